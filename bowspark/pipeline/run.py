"""The three jobs that make a run, each as its steps in order."""

from functools import partial

from bowspark.features.holdout import AllRows, Holdout
from bowspark.features.summaries import SummaryPlan
from bowspark.lake.count_cache import CountCache
from bowspark.lake.runs.manifest import Manifest
from bowspark.lake.storage import Location
from bowspark.models.model import Model
from bowspark.pipeline.classifier import fit, limit_model_size, plan_weights
from bowspark.pipeline.count import count
from bowspark.pipeline.job import Job
from bowspark.pipeline.label_kind import with_label_kind
from bowspark.pipeline.measure import measure
from bowspark.pipeline.request import Request
from bowspark.pipeline.save import save, save_trained
from bowspark.pipeline.topics import find_topics, telling_terms, write_topic_mixes
from bowspark.pipeline.tune import tune
from bowspark.pipeline.vectors import WeightPlan, vector_sink, weigh
from bowspark.pipeline.vocabulary import choose_vocabulary
from bowspark.settings import Settings


def train(job: Job, request: Request, cache: CountCache, folder: Location) -> Manifest:
    """Turn labelled text into vectors and a classifier, and save them in a run's folder."""
    steps = partial(_train, job, request, cache, folder)
    return with_label_kind(
        job, request.corpus, request.settings, steps, had_several=request.had_several_labels
    )


def _train(
    job: Job, request: Request, cache: CountCache, folder: Location, suited: Settings
) -> Manifest:
    tuned = tune(job, request.corpus, suited)
    settings, options = tuned.settings, tuned.settings.training
    refits = options.refit and options.holdout > 0
    sink = vector_sink(folder, request.corpus) if options.vectors else None

    summaries = SummaryPlan(options.holdout, settings.vocabulary.hash_buckets)
    counts = count(
        job,
        request.corpus,
        cache,
        settings.text,
        settings.model.max_classes,
        summaries,
        request.poll,
    )
    vocabulary = choose_vocabulary(
        job, counts, Holdout(options.holdout), settings, limit_model_size
    )
    plan = plan_weights(job, counts, vocabulary, settings)
    weighed = weigh(job, counts, vocabulary, plan, None if refits else sink)
    fitted = fit(job, weighed, settings.model, folder)
    del weighed  # Its class sums are as large as the model, and saving needs the room.
    measured = measure(job, fitted.model, counts, vocabulary, request.test, settings.report)

    if refits:  # The measurement stands, and the model learns from the held-out rows too.
        vocabulary = choose_vocabulary(job, counts, Holdout(0), settings, limit_model_size)
        plan = plan_weights(job, counts, vocabulary, settings)
        fitted = fit(job, weigh(job, counts, vocabulary, plan, sink), settings.model, folder)

    return save_trained(job, request, folder, tuned, counts, vocabulary, fitted, measured)


def vectorize(job: Job, request: Request, cache: CountCache, folder: Location) -> Manifest:
    """Turn all rows into a vocabulary and vectors, and save them in a run's folder."""
    settings = request.settings
    sink = vector_sink(folder, request.corpus) if settings.training.vectors else None

    summaries = SummaryPlan(hash_buckets=settings.vocabulary.hash_buckets)
    counts = count(job, request.corpus, cache, settings.text, plan=summaries, poll=request.poll)
    vocabulary = choose_vocabulary(job, counts, AllRows(), settings)
    plan = WeightPlan.plain(vocabulary, settings)
    weigh(job, counts, vocabulary, plan, sink)

    return save(job, request, folder, counts, vocabulary, Model(plan.vectorizer))


def topics(job: Job, request: Request, cache: CountCache, folder: Location) -> Manifest:
    """Find topics and each document's mix of them, and save them in a run's folder."""
    settings = request.settings

    summaries = SummaryPlan(hash_buckets=settings.vocabulary.hash_buckets)
    counts = count(job, request.corpus, cache, settings.text, plan=summaries, poll=request.poll)
    vocabulary = choose_vocabulary(job, counts, AllRows(), settings, telling_terms)
    found = find_topics(job, counts, vocabulary, settings.topics)
    write_topic_mixes(job, counts, vocabulary, found, folder)

    model = Model(WeightPlan.plain(vocabulary, settings).vectorizer, fitted_topics=found)
    described = found.topics(vocabulary.terms, settings.topics.words)
    return save(job, request, folder, counts, vocabulary, model, described)
