"""Choose which columns and rows of the sources a job reads, and make the corpus."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import types

from bowspark.arrays import table_from_bytes, table_to_bytes
from bowspark.errors import InputError, listing, suggestion
from bowspark.features.documents import WEIGHT
from bowspark.lake.inputs.column_types import (
    check_tested_column,
    check_text_column,
    has_lists,
    label_type,
    shared_type,
)
from bowspark.lake.inputs.columns import GROUP, TESTED, ColumnChoice, Sampler, Wanted, is_text
from bowspark.lake.inputs.comparisons import ORDERS, Comparison, compare
from bowspark.lake.inputs.corpus import Corpus, Extent, Source
from bowspark.lake.inputs.formats.memory import MemoryLayout
from bowspark.lake.inputs.formats.parquet import ParquetLayout
from bowspark.lake.inputs.label_columns import label_reading, with_class_names
from bowspark.lake.inputs.members import with_members
from bowspark.lake.inputs.names import find_name
from bowspark.lake.inputs.reading import passing_rows, sample_values
from bowspark.lake.inputs.row_weights import check_weight_column
from bowspark.lake.inputs.sources import naming
from bowspark.lake.inputs.where import (
    SQL_HINT,
    NoMatchError,
    Test,
    comparisons_in,
    parse_where,
    remaining_tests,
    simplified_test,
)
from bowspark.lake.partitions import Partition, partition_folder
from bowspark.lake.records import digest
from bowspark.settings import InputSettings

_REMOTE_THREADS = 16
_RECORDED_ROLES = ("label", "id", WEIGHT)
_OUR_COLUMNS = {
    "id", "label", "split", "features", "norm", "prediction", "probability", "known_terms",
    "model_run", "topic", "topics", "top_labels", "top_probabilities",
}  # fmt: skip


def plan_sources(
    names: list[str],
    sources: list[Source],
    keys: list[str],
    settings: InputSettings,
    wanted: Wanted,
    sampler: Sampler | None = None,
) -> Corpus:
    """Choose the columns of the sources and one type for each, and make the corpus."""
    sources = [with_members(source, settings, wanted) for source in sources]
    if settings.where:
        sources = _with_tests(sources, keys, settings.where)
    choice = ColumnChoice(sources, settings, wanted, sampler or partial(sample_values, sources))
    columns, kinds = choice.columns, {"id": pa.string()}
    if settings.exact_labels is not None and columns.keys() & {"label", GROUP}:
        sources = [replace(own, exact_labels=settings.exact_labels) for own in sources]
    for role, name in columns.items():
        if role in ("label", GROUP):
            usual = wanted.class_names if name == columns.get("label") else ()
            sources = with_class_names(sources, role, name, usual)
        if is_text(role):
            check_text_column(sources, name)
        elif role == WEIGHT:
            check_weight_column(sources, name)
            kinds[role] = pa.float64()
        elif role == "label" or (
            role == GROUP and wanted.group_may_be_list and has_lists(sources, name, settings)
        ):
            kinds[role] = label_type(sources, role, name, settings, wanted)
        else:
            kinds[role] = shared_type(sources, role, name)
    taken = _OUR_COLUMNS | {name.lower() for name in wanted.keep if name not in keys}
    taken |= kinds.keys() & {WEIGHT}
    renamed = {key: f"input_{key}" if key.lower() in taken else key for key in keys}
    sources = [_with_columns(source, columns, renamed) for source in sources]
    if wanted.label in ("needed", "if plain"):  # Elsewhere nothing depends on the labels.
        sources = [replace(own, refuses_indicators=True) for own in sources]
    if settings.label_separator and {"label", GROUP} & columns.keys():
        sources = [replace(own, label_separator=settings.label_separator) for own in sources]
    if any("id" not in source.columns for source in sources):
        kinds["id"] = pa.string()  # The ids that we make are text.
    schema = pa.schema(kinds)
    layout_notes = dict.fromkeys(
        n for source in sources if source.layout for n in source.layout.notes
    )
    keyed = (replace(source, key=_key(source, str(kinds))) for source in sources)
    return Corpus(
        names=names,
        roots=[],
        sources=sorted(keyed, key=lambda source: source.folder),
        schema=schema,
        partition_keys=list(renamed.values()),
        column_names={r: n for r, n in columns.items() if is_text(r) or r in _RECORDED_ROLES},
        notes=[*layout_notes, *choice.notes, *_lacking_labels(sources, columns)],
        label_reading=label_reading(sources),
    )


def testable_values(partition: Partition, schema: pa.Schema) -> Partition:
    """Leave out the keys that are timestamp columns too, since a key's text names no zone."""
    times = {field.name for field in schema if types.is_timestamp(field.type)} if partition else ()
    return {key: value for key, value in partition.items() if key not in times}


def _with_tests(sources: list[Source], keys: list[str], clauses: tuple[str, ...]) -> list[Source]:
    """Give each source only the part of `--where` that its rows must be read to decide.

    That part goes into its key, so a window that moves leaves the sources inside it as they were.
    """
    test = parse_where(clauses)
    _check_names(test, list(dict.fromkeys(n for s in sources for n in s.schema.names)), keys)
    partitions = [testable_values(source.partition, source.schema) for source in sources]
    pairs = zip(sources, remaining_tests(partitions, test), strict=True)
    named = (replace(s, where=simplified_test(own, partial(_in_own_terms, s))) for s, own in pairs)
    chosen = [source for source in named if source.where is not False]
    if not chosen:
        raise NoMatchError(f"--where {' and '.join(clauses)} matches no row. Check the test.")
    if isinstance(layout := chosen[0].layout, MemoryLayout) and layout.is_numbered:
        return list(_numbered_again(chosen))
    is_remote = any(entry.location.origin for source in chosen for entry in source.entries)
    with ThreadPoolExecutor(_REMOTE_THREADS if is_remote else 1) as pool:
        return list(pool.map(_decided_by_extents, chosen))


def _check_names(test: Test, columns: list[str], keys: list[str]) -> None:
    names = list(dict.fromkeys([*keys, *columns]))
    for comparison in comparisons_in(test):
        name = comparison.column
        if not any(find_name(name, [other]) for other in names):
            raise InputError(
                f"The test names {name}, which is no column or partition key of the input."
                f"{suggestion(name, names)} {SQL_HINT}"
            )
        words = (value.text for value in comparison.values if not value.is_quoted)
        other = next((w for w in words if w in names and not w.isdigit()), None)
        if other and not find_name(name, keys):
            raise InputError(
                f"The test compares {name} with {other}, which is a column too. For the text, "
                f"write '{other}' in quotes. {SQL_HINT}"
            )


def _in_own_terms(source: Source, comparison: Comparison) -> Test:
    """Name the column as the source does. One that it lacks is null in every row."""
    name = find_name(comparison.column, source.schema.names)
    if name is None:
        return bool(compare(comparison, pa.nulls(1))[0])
    check_tested_column(source, name)
    own = replace(comparison, column=name)
    if source.layout is None or isinstance(source.layout, ParquetLayout):
        # Compare no rows, so that a wrong type is refused before any scan.
        compare(own, pa.nulls(0, source.schema.field(name).type))
    return own


def _numbered_again(sources: list[Source]) -> Iterator[Source]:
    """Number only the rows in memory that pass: a data set counts on ids that have no gaps."""
    first = 0
    for source in sources:
        if not isinstance(source.layout, MemoryLayout):
            raise TypeError(f"{source.origin} is not data in memory.")
        tested = {test.column: str(first) for test in comparisons_in(source.where)}
        if "id" in tested:
            raise InputError("The test names id, but the data has no such column. Add one.")
        table = table_from_bytes(source.layout.content)
        own = replace(source, columns={name: name for name in tested})
        batches = (passing_rows(rows.batch, source) for rows in own.read(source.parts[0]))
        passes = np.concatenate([np.zeros(0, bool), *batches])
        ids = pa.array(first + np.cumsum(passes) - 1)
        content = table_to_bytes(table.drop_columns("id").append_column("id", ids))
        layout, count = replace(source.layout, content=content), int(passes.sum())
        yield replace(source, layout=layout, passing_rows=count, tested_versions=tested)
        first += count


def _decided_by_extents(source: Source) -> Source:
    """Decide each test of order that a column's least and greatest value answer alike."""
    names = {test.column for test in comparisons_in(source.where) if test.sign in ORDERS}
    extents = source.extents or _parquet_extents(source, names)

    def decide(comparison: Comparison) -> Test:
        extent = extents.get(comparison.column)
        if extent is None or comparison.sign not in (*ORDERS, "is null"):
            return comparison
        if comparison.sign == "is null":
            return comparison if extent.has_nulls else comparison.negated
        passes = compare(comparison, extent.ends)
        if passes.all():
            return not extent.has_nulls or Comparison(comparison.column, "is null", negated=True)
        return comparison if passes.any() else False

    return replace(source, where=simplified_test(source.where, decide), extents={})


def _parquet_extents(source: Source, names: set[str]) -> dict[str, Extent]:
    """Read the extents of whole numbers, dates and times, whose statistics are exact."""
    layout = source.layout
    if type(layout) is not ParquetLayout or not layout.parts:
        return {}
    names = names - layout.int96 - layout.old_calendar - source.members.keys()
    kinds = {name: source.schema.field(name).type for name in names}
    exact = (types.is_signed_integer, types.is_date32, types.is_timestamp)
    kinds = {name: kind for name, kind in kinds.items() if any(is_a(kind) for is_a in exact)}
    if not kinds:
        return {}
    with naming(source.origin), source.open(0) as stream:
        file = pq.ParquetFile(stream, pre_buffer=False)
    paths = [file.schema.column(number).path for number in range(len(file.schema))]
    groups = [file.metadata.row_group(number) for number in range(file.num_row_groups)]
    extents = {}
    for name in kinds.keys() & {path for path in paths if paths.count(path) == 1}:
        found = [group.column(paths.index(name)).statistics for group in groups if group.num_rows]
        if found and all(s is not None and s.has_min_max and s.has_null_count for s in found):
            ends = [min(s.min_raw for s in found), max(s.max_raw for s in found)]
            extents[name] = Extent(pa.array(ends, kinds[name]), any(s.null_count for s in found))
    return extents


def _with_columns(source: Source, columns: dict[str, str], renamed_keys: dict[str, str]) -> Source:
    found = {role: find_name(name, source.schema.names) for role, name in columns.items()}
    in_folders = (role for role in ("label", GROUP) if role in columns and found[role] is None)
    constants = {
        r: source.partition[columns[r]] for r in in_folders if columns[r] in source.partition
    }
    values = {
        renamed_keys[key]: value for key, value in source.partition.items() if key in renamed_keys
    }
    folder = partition_folder(list(renamed_keys.values()), values)
    own = {r: name for r, name in found.items() if name}
    own |= {TESTED + test.column: test.column for test in comparisons_in(source.where)}
    return replace(source, folder=folder, columns=own, constants=constants)


def _key(source: Source, schema: str) -> int:
    made_ids = None if "id" in source.columns else source.name
    parts = (source.version, made_ids, source.folder, source.columns, source.constants, schema)
    return int(digest(*parts, *source.filter_version())[:15], 16)


def _lacking_labels(sources: list[Source], columns: dict[str, str]) -> list[str]:
    names = [s.name for s in sources if "label" not in {*s.columns, *s.constants}]
    if not names or "label" not in columns:
        return []
    return [f"{listing(names, 3)} has no column {columns['label']!r}: those rows are unlabelled."]
