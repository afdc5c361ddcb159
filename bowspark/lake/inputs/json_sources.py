"""Settle what planning cannot tell from one JSON file's start: late fields, and side files."""

import posixpath
from dataclasses import replace
from functools import partial

import pyarrow as pa

from bowspark.errors import listing
from bowspark.lake.inputs.columns import Wanted, given_names
from bowspark.lake.inputs.corpus import Source, StoredScans
from bowspark.lake.inputs.discovery import FoundFile
from bowspark.lake.inputs.formats.json_records import JsonLayout
from bowspark.lake.inputs.formats.unpacking import unpacked_name
from bowspark.lake.inputs.names import LABEL_LIST_NAMES, LABEL_NAMES, TEXT_NAMES, simplified
from bowspark.lake.inputs.sources import naming
from bowspark.lake.records import digest
from bowspark.settings import InputSettings

# What published data sets call the files that describe them, as `simplified` spells it.
_SIDE_FILES = (
    *LABEL_LIST_NAMES, "labels", "labelnames", "classnames", "labelmap", "labelmapping", "mapping",
    "id2label", "label2id", "intents", "info", "datasetinfo", "datasetinfos", "datasetdict",
    "datasetmetadata", "metadata", "meta", "config", "state", "schema", "datapackage", "manifest",
)  # fmt: skip


def with_late_fields(
    source: Source, settings: InputSettings, wanted: Wanted, scans: StoredScans
) -> Source:
    """Find the fields of a whole file of JSON Lines, if its start lacks one that the job needs.

    That takes a reading of the file, so the output folder remembers the result.
    """
    layout = source.layout
    if not isinstance(layout, JsonLayout) or layout.knows_all_fields:
        return source
    needed = _needed_fields(settings, wanted) - set(map(simplified, source.partition))
    known = {simplified(field.name) for field in source.schema if field.type != pa.null()}
    if not wanted.keeps_all and needed <= known:
        return source
    familiar = {*TEXT_NAMES, *LABEL_NAMES, *LABEL_LIST_NAMES, "id"}
    sought = None if wanted.keeps_all else needed | familiar

    def scan(layout: JsonLayout) -> str:
        with naming(source.origin), source.open(0) as stream:
            return layout.whole_schema(stream, sought).serialize().to_pybytes().hex()

    key = digest(source.version, sorted(sought or ()))
    stored = scans.recalled(key, str, partial(scan, layout))
    schema = pa.ipc.read_schema(pa.py_buffer(bytes.fromhex(stored)))
    if schema.equals(source.schema, check_metadata=True):
        return source
    version = digest(source.version, str(schema))
    return replace(source, schema=schema, version=version, layout=replace(layout, schema=schema))


def _needed_fields(settings: InputSettings, wanted: Wanted) -> set[str]:
    """Name the fields that the job looks for. Without an id, it makes its own."""
    usual = {"text": "text", "label": "label"} | wanted.usual
    usual.pop("id", None)
    if settings.label_col or wanted.label == "no":
        del usual["label"]
    if settings.text_col:
        usual = {role: name for role, name in usual.items() if role == "label"}
    names = given_names(settings, replace(wanted, usual=usual))
    return {simplified(name) for name in names if not name.isdecimal()}


def without_side_files(
    sources: list[Source], files: list[FoundFile]
) -> tuple[list[Source], list[str]]:
    """Leave out JSON files that only describe a folder's data, and return a note that names them.

    Such a file has a name like categories.json, and lacks a column of each file that has not.
    """
    found = {file.name for file in files if not file.is_named and _is_side_name(file.name)}
    shapes = {frozenset(source.schema.names) for source in sources if source.name not in found}
    side = [
        source.name
        for source in sources
        if source.name in found
        and shapes
        and not any(shape <= {*source.schema.names} for shape in shapes)
    ]
    notes = [f"Not taken for data: {listing(side, 5)}. To read one, give its name."] * bool(side)
    return [source for source in sources if source.name not in side], notes


def _is_side_name(name: str) -> bool:
    stem, ending = posixpath.splitext(posixpath.basename(unpacked_name(name)))
    return ending.lower() == ".json" and simplified(stem) in _SIDE_FILES
