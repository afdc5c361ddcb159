"""Describe what a run is to be made from, with a fingerprint that equal requests share."""

from dataclasses import dataclass, replace

from bowspark import __version__
from bowspark.features.frequencies import with_terms_listed
from bowspark.lake.inputs.corpus import Corpus
from bowspark.lake.records import digest
from bowspark.pipeline.count import text_recipe
from bowspark.pipeline.language import LanguagePoll
from bowspark.settings import Settings
from bowspark.text.analyzer import in_language, self_contained

MODEL_SECTIONS = ("text", "vocabulary", "weighting", "model")
RESULT_SECTIONS = (*MODEL_SECTIONS, "training", "topics", "tune")


@dataclass(frozen=True)
class Request:
    """The command, the input and the settings of one run, as the user gave them."""

    command: str
    corpus: Corpus
    test: Corpus | None
    settings: Settings
    poll: LanguagePoll | None = None  # Where `text.language` is from, if the user left it to us.
    had_several_labels: bool = False  # Whether the folder's newest run gives lists of labels.

    def in_language_of(self, poll: LanguagePoll) -> "Request":
        """Put the poll's present choice in the place of `text.language=auto`."""
        text = in_language(self.settings.text, poll.choice.language)
        return replace(self, settings=replace(self.settings, text=text), poll=poll)

    def corpora(self) -> list[Corpus]:
        """List all that the run reads."""
        return [self.corpus, self.test] if self.test else [self.corpus]

    def fingerprint(self) -> str:
        """Digest all that shapes the run, so that a repeated request can reuse it."""
        settings = self.settings
        left_alone = sorted(key for key in settings.given if key.startswith(MODEL_SECTIONS))
        return digest(
            __version__,
            self.command,
            [corpus.fingerprint() for corpus in self.corpora()],
            [getattr(settings, section) for section in (*RESULT_SECTIONS, "report")],
            text_recipe(settings.text),
            self.poll is not None,  # A language that was set says nothing of whether a guess holds.
            left_alone if settings.tune.enabled else None,
            *([left_alone, settings.preset] if self._may_have_several_labels() else []),
        )

    def _may_have_several_labels(self) -> bool:
        """Tell whether the labels may change those defaults that the user has left alone."""
        has_lists = any(f.name == "label" and f.type.num_fields for f in self.corpus.schema)
        return has_lists or bool(self.settings.model.multi_label)


def ready_for_tasks(settings: Settings) -> Settings:
    """Read in every word list that the settings name, since executors may not reach its file."""
    text, vocabulary = self_contained(settings.text), with_terms_listed(settings.vocabulary)
    return replace(settings, text=text, vocabulary=vocabulary)
