"""Write a run's model as a folder of its own, with nothing in it about single rows or files."""

from dataclasses import replace

import numpy as np

from bowspark.errors import InputError
from bowspark.features.spellings import Spellings
from bowspark.lake.ownership import claim, owner_of
from bowspark.lake.records import read_record
from bowspark.lake.runs.manifest import Inputs, Manifest
from bowspark.lake.runs.model_files import save_model
from bowspark.lake.runs.store import MANIFEST, Run
from bowspark.lake.storage import Location
from bowspark.models.model import Model
from bowspark.settings import VocabularySettings

_OWNER = "export --model"


def save_exported(run: Run, folder: Location) -> None:
    """Write a folder that opens as the run does. Its manifest comes last, as in a run."""
    model = run.model()
    if run.manifest.format_version == 1:
        model = _without_stray_words(model, run.manifest)
    _check_free(folder, run)
    claim(folder, _OWNER, [])
    save_model(folder / "model", model)
    (folder / MANIFEST).write_json(_exported_manifest(run))


def _check_free(folder: Location, run: Run) -> None:
    """Allow a new folder, or a retry. Another model stays, since a service may be reading it."""
    entry = folder.entry()
    if entry is None or (entry.is_folder and not folder.children()):
        return
    if entry.is_folder and owner_of(folder) == _OWNER:
        finished = read_record(folder / MANIFEST, Manifest)
        if finished is None or finished.exported_run == run.name:
            return
    raise InputError(f"{folder} exists. Delete it, or choose another name.")


def _exported_manifest(run: Run) -> Manifest:
    """Copy only what is known to be harmless. Notes and reasons, for one, may name a file."""
    whole = run.manifest
    return Manifest(
        exported_run=run.name,
        fingerprint=whole.fingerprint,
        engine=whole.engine,
        route=whole.route,
        versions=whole.versions,
        settings=whole.settings,
        files=whole.files,
        rows=whole.rows,
        test_rows=whole.test_rows,
        irregular=whole.irregular,
        terms=whole.terms,
        labels=whole.labels,
        class_rows=whole.class_rows,
        classifier=whole.classifier,
        metrics=whole.metrics,
        topics=whole.topics,
        notes=[],
        held_back=["The quality gate held this run back."] if whole.held_back else [],
        inputs=Inputs(
            paths=[],
            where=[],
            columns=whole.inputs.columns,
            skipped=[],
            files=[],
            label_separator=whole.inputs.label_separator,
            class_names=whole.inputs.class_names,
        ),
        test_inputs=None,
    )


def _without_stray_words(model: Model, manifest: Manifest) -> Model:
    """Drop the words that format version 1 stored though they were rare or had no column."""
    vocabulary = model.vectorizer.vocabulary
    words = vocabulary.spellings.table
    seen_once = Spellings(words.append_column("doc_count", [np.ones(len(words), np.int64)]))
    cuts = manifest.settings["vocabulary"]
    kept = seen_once.within(
        vocabulary.terms,
        VocabularySettings(min_docs=cuts["min_docs"], hash_buckets=cuts["hash_buckets"]),
    )
    vectorizer = replace(model.vectorizer, vocabulary=replace(vocabulary, spellings=kept))
    return replace(model, vectorizer=vectorizer)
