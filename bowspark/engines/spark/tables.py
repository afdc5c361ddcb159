"""Plan a catalog table, a query or a DataFrame as input, and select its rows for the tasks."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import compress
from typing import Any, TypeVar

import pyarrow as pa
from pyspark.sql import Column, DataFrame, functions, types

from bowspark.engines.spark.catalog import Table, open_query, open_table
from bowspark.engines.spark.columns import ORIGIN, ROW_NUMBER, coded_name, column, for_arrow
from bowspark.engines.spark.session import Session
from bowspark.errors import InputError, listing, suggestion
from bowspark.lake.inputs.columns import TESTED, Wanted
from bowspark.lake.inputs.corpus import (
    DATA_FRAME,
    QUERY,
    Corpus,
    Extent,
    Source,
    StoredScans,
    TableInput,
)
from bowspark.lake.inputs.left_out import LeftOutPartitions
from bowspark.lake.inputs.members import wanted_members
from bowspark.lake.inputs.names import find_name
from bowspark.lake.inputs.reading import SAMPLE_ROWS, is_plain
from bowspark.lake.inputs.selection import plan_sources, testable_values
from bowspark.lake.inputs.where import chosen_partitions, comparisons_in, parse_where
from bowspark.lake.partitions import Partition, partition_folder
from bowspark.lake.records import digest
from bowspark.lake.spark_types import arrow_field
from bowspark.settings import InputSettings

_DAY = "bowspark_day"
_MICROSECONDS_IN_A_DAY = 86_400 * 10**6
_MOST_PARTITIONS = 10_000
T = TypeVar("T")


@dataclass(frozen=True)
class _Scanned:
    """What one pass finds in one partition. It is plain data, so that it can be stored."""

    origin: str
    rows: int
    checksum: str
    tested_checksums: dict[str, str]
    extents: dict[str, tuple[int, int, bool]]  # The least, the greatest, and whether any is null.


def with_member_columns(
    frame: DataFrame, settings: InputSettings, wanted: Wanted
) -> tuple[DataFrame, dict[str, tuple[str, ...]]]:
    """Add a column for each member of a struct that the job may need, and give their paths."""
    paths = {".".join(p): p for p in wanted_members(_arrow_schema(frame), settings, wanted)}
    added = (column(*path).alias(name) for name, path in paths.items())
    return frame.select("*", *added) if paths else frame, paths


def plan_table(
    session: Session, given: TableInput | DataFrame, settings: InputSettings, wanted: Wanted
) -> Corpus:
    """Plan a table, a query or a DataFrame as a corpus in which each partition is a source.

    One pass counts each partition's rows and checksums its used columns, which gives its version.
    A snapshot that an earlier job has scanned needs no pass.
    """
    scans = given.scans if isinstance(given, TableInput) else StoredScans()
    name, shown, table = _open(session, given)
    frame, members = with_member_columns(table.frame, settings, wanted)
    table, schema = replace(table, frame=frame), _arrow_schema(frame)
    if settings.partition_by:
        table = replace(table, keys=[_partition_column(settings.partition_by, schema)])
    keys, sampler = table.keys, cache(partial(_sample, table.frame))
    if wanted.stores_counts and table.hidden_time and not settings.partition_by:
        table = _split_by_day(table, table.hidden_time)

    def plan(
        sources: list[Source], wanted: Wanted = wanted, settings: InputSettings = settings
    ) -> Corpus:
        sources = [replace(source, members=members) for source in sources]
        return plan_sources([shown], sources, keys, settings, wanted, sampler)

    def plan_whole(sources: list[Source], wanted: Wanted) -> Corpus:
        return _registered(session, frame, plan(sources, wanted, replace(settings, where=())))

    def recalled(kind: type[T], scan: Callable[[], T], *what: object) -> T:
        if table.snapshot is None:
            return scan()
        # The session's zone shapes the text of a key that is a timestamp.
        zone = table.frame.sparkSession.conf.get("spark.sql.session.timeZone")
        key = digest(name, table.snapshot, str(schema), table.keys, zone, *what)
        return scans.recalled(key, kind, scan)

    partitions: list[Partition] = [{}]
    found: list[Partition] = []
    left_out = None
    if any(find_name(test.column, keys) for test in comparisons_in(parse_where(settings.where))):
        counts = recalled(dict[str, int], partial(_row_counts, table), "rows")
        found = [_partition(table, origin) for origin in counts]
        kept = chosen_partitions([testable_values(p, schema) for p in found], settings.where)
        partitions = list(compress(found, kept)) or partitions
        others = [
            Source(name, partition, schema, str(rows), table_rows=rows)
            for partition, rows, is_kept in zip(found, counts.values(), kept, strict=True)
            if not is_kept
        ]
        left_out = LeftOutPartitions(others, plan_whole)
        table = _only(table, partitions) if found else table
    # A trial plan refuses a column that cannot be used before any row is read.
    trial = plan([Source(name, partition, schema, "") for partition in partitions])
    roles = {role: own for source in trial.sources for role, own in source.columns.items()}
    used = sorted({own for role, own in roles.items() if not role.startswith(TESTED)})
    tested = sorted(own for role, own in roles.items() if role.startswith(TESTED))
    scan = partial(_scan, table, used, tested)
    scanned = recalled(list[_Scanned], scan, partitions, used, tested)
    if not scanned:
        raise InputError(f"0 rows were read: the table {name} is empty.")
    if settings.partition_by and len(scanned) > _MOST_PARTITIONS:
        raise InputError(
            f"--partition-by {keys[0]} makes over {_MOST_PARTITIONS:,} partitions, which is the "
            "limit. Choose a column with fewer values."
        )
    corpus = plan([_source(name, table, schema, used, own) for own in scanned])
    versions = [table.version] if table.version else []
    unread = _folders(corpus, found + [_partition(table, own.origin) for own in scanned])
    unread -= {source.folder for source in corpus.sources}
    corpus = replace(corpus, table_versions=versions, unread_folders=unread, left_out=left_out)
    return _registered(session, table.frame, corpus)


def _folders(corpus: Corpus, partitions: list[Partition]) -> frozenset[str]:
    """Name the output's folders for these partitions."""
    keys = corpus.partition_keys
    named = (dict(zip(keys, partition.values(), strict=False)) for partition in partitions)
    return frozenset(partition_folder(keys, values) for values in named)


def _open(session: Session, given: TableInput | DataFrame) -> tuple[str, str, Table]:
    """Open the input, and give its name as a source and its name in messages."""
    if not isinstance(given, TableInput):
        return DATA_FRAME, f"table:{DATA_FRAME}", Table(given)
    if given.is_query:  # Its text may hold a secret, so only a digest is shown or stored.
        table = open_query(session.spark_session(), given.text)
        return QUERY, f"sql:{digest(given.text)[:12]}", table
    return given.text, f"table:{given.text}", open_table(session.spark_session(), given.text)


def _partition_column(given: str, schema: pa.Schema) -> str:
    name = find_name(given, schema.names)
    if name is None or schema.names.count(name) > 1 or pa.types.is_nested(schema.field(name).type):
        raise InputError(
            f"--partition-by {given} must name one column of plain values."
            f"{suggestion(given, schema.names)} The input has {listing(schema.names)}."
        )
    return name


def _split_by_day(table: Table, time: str) -> Table:
    """Add a key that no output shows, so that a new day leaves the other days' counts alone."""
    number = _as_number(column(time), table.frame.schema[time].dataType)
    is_date = isinstance(table.frame.schema[time].dataType, types.DateType)
    if number is None:  # A timestamp without a zone.
        day = column(time).cast("date")
    else:
        day = number if is_date else functions.floor(number / _MICROSECONDS_IN_A_DAY)
    return replace(table, frame=table.frame.withColumn(_DAY, day), keys=[*table.keys, _DAY])


def _scan(table: Table, used: list[str], tested: list[str]) -> list[_Scanned]:
    """Count and checksum each partition, in one pass over the used and the tested columns."""
    kinds = {own: table.frame.schema[own].dataType for own in [*used, *tested]}
    row = [_hash(column(own), kinds[own]) for own in used]

    def checksum(*more: Column) -> Column:
        # A sum does not depend on the order of the rows, and as a decimal it cannot overflow.
        return functions.sum(functions.xxhash64(*row, *more).cast("decimal(38,0)"))

    figures = {"rows": functions.count("*"), "checksum": checksum()}
    for n, own in enumerate(tested):
        figures[f"checksum{n}"] = checksum(_hash(column(own), kinds[own]))
        if (number := _as_number(column(own), kinds[own])) is not None:
            figures[f"least{n}"], figures[f"most{n}"] = functions.min(number), functions.max(number)
            figures[f"filled{n}"] = functions.count(number)
    # Unused columns go first, since Spark refuses to aggregate beside one of some types.
    narrow = table.frame.select(*map(column, dict.fromkeys([*kinds, *table.keys])))
    grouped = narrow.groupBy(_origin(table).alias(ORIGIN))
    totals = grouped.agg(*(figure.alias(name) for name, figure in figures.items())).collect()
    return [
        _Scanned(
            found[ORIGIN],
            found["rows"],
            str(found["checksum"]),
            {own: str(found[f"checksum{n}"]) for n, own in enumerate(tested)},
            {
                own: (found[f"least{n}"], found[f"most{n}"], found[f"filled{n}"] < found["rows"])
                for n, own in enumerate(tested)
                if found.get(f"filled{n}")
            },
        )
        for found in (total.asDict() for total in sorted(totals))
    ]


def _as_number(value: Column, kind: types.DataType) -> Column | None:
    """Give a whole number, a date or an instant as Arrow stores it, which no zone affects."""
    if isinstance(kind, types.TimestampType):
        return functions.unix_micros(value)
    if isinstance(kind, types.DateType):
        return functions.unix_date(value)
    return value if isinstance(kind, types.IntegralType) else None


def _source(name: str, table: Table, schema: pa.Schema, used: list[str], found: _Scanned) -> Source:
    # Equal partitions must differ in their version where no folder tells them apart: a data set
    # knows a DataFrame by its version alone.
    place = [found.origin] if _DAY in table.keys or (name == DATA_FRAME and table.keys) else []
    extents = {
        own: Extent(pa.array([least, most], schema.field(own).type), has_nulls)
        for own, (least, most, has_nulls) in found.extents.items()
    }
    return Source(
        name,
        _partition(table, found.origin),
        schema,
        version=digest(name, used, found.rows, found.checksum, *place),
        table_rows=found.rows,
        tested_versions=found.tested_checksums,
        extents=extents,
    )


def plan_frame(
    session: Session, frame: DataFrame, settings: InputSettings, wanted: Wanted
) -> Corpus:
    """Plan a DataFrame without a pass to checksum it, for work that is never repeated."""
    frame, _ = with_member_columns(frame, settings, wanted)
    sources = [Source(DATA_FRAME, {}, _arrow_schema(frame), "")]
    corpus = plan_sources(["the DataFrame"], sources, [], settings, wanted, partial(_sample, frame))
    return _registered(session, frame, corpus)


def _registered(session: Session, frame: DataFrame, corpus: Corpus) -> Corpus:
    """Leave the DataFrame with the session, so that the corpus stays plain data."""
    key = str(len(session.tables))
    session.tables[key] = frame
    return replace(corpus, table=key)


def table_rows(frame: DataFrame, corpus: Corpus) -> DataFrame:
    """Select the used columns of the corpus's partitions, with ORIGIN and ROW_NUMBER."""
    partitions = [source.partition for source in corpus.sources]
    table = _only(Table(frame, list(partitions[0])), partitions)
    names = corpus.sources[0].columns
    text, row_number = column(names["text"]), functions.lit(0)
    if any("id" not in source.columns for source in corpus.sources):
        # A table's rows have no position, so an id that we make comes from the text. A plain
        # string has the hash of its bytes, and a cast would copy them.
        is_plain_string = frame.schema[names["text"]].dataType == types.StringType()
        text_hash = functions.xxhash64(text if is_plain_string else text.cast("binary"))
        row_number = functions.shiftrightunsigned(text_hash, 1)
    used = [
        for_arrow(column(name), table.frame.schema[name].dataType).alias(coded_name(name))
        for name in sorted({name for source in corpus.sources for name in source.columns.values()})
    ]
    return table.frame.select(*used, _origin(table).alias(ORIGIN), row_number.alias(ROW_NUMBER))


def origin_of(partition: Partition) -> str:
    """Give the value of ORIGIN in a partition's rows."""
    return "/".join("-" if value is None else value.encode().hex() for value in partition.values())


def _sample(frame: DataFrame) -> dict[str, list[Any]]:
    """Fetch the first values of the columns that could be a text or a label."""
    schema = _arrow_schema(frame)
    plain = {f"c{n}": field.name for n, field in enumerate(schema) if is_plain(field.type)}
    numbered = frame.toDF(*(f"c{n}" for n in range(len(schema))))  # Names may repeat.
    rows = numbered.select(*plain).limit(SAMPLE_ROWS).collect()
    return {
        name: [bytes(row[n]) if isinstance(row[n], bytearray) else row[n] for row in rows]
        for n, name in enumerate(plain.values())
    }


def _arrow_schema(frame: DataFrame) -> pa.Schema:
    return pa.schema([arrow_field(f.name, f.dataType.jsonValue()) for f in frame.schema])


def _hash(value: Column, kind: types.DataType) -> Column:
    """Hash a value of any type so that different values differ.

    Spark's own hash refuses maps, skips nulls, flattens arrays, takes -0.0 for 0.0 and may ignore
    case under a collation.
    """
    parts: list[Column]
    match kind:
        case types.UserDefinedType():
            return _hash(functions.unwrap_udt(value), kind.sqlType())
        case types.StructType():
            parts = [_hash(value.getField(member.name), member.dataType) for member in kind]
        case types.ArrayType(elementType=element):
            parts = [functions.transform(value, lambda item: _hash(item, element))]
        case types.MapType(keyType=key, valueType=item):
            entries = functions.transform(
                functions.map_entries(value),
                lambda e: functions.xxhash64(_hash(e["key"], key), _hash(e["value"], item)),
            )
            parts = [functions.sort_array(entries)]
        case types.StringType() | types.CharType() | types.VarcharType():
            parts = [value.cast("binary")]
        case types.FloatType() | types.DoubleType():
            parts = [value, functions.when(value == 0, value.cast("string"))]
        case _:
            parts = [value]
    return functions.xxhash64(value.isNull(), *parts)


def _origin(table: Table) -> Column:
    texts = (column(key).cast("string") for key in table.keys)
    # An empty text shares the folder of the nulls, so it is of their partition.
    values = (
        functions.when(functions.length(t) > 0, functions.lower(functions.hex(t))) for t in texts
    )
    if not table.keys:
        return functions.lit("")
    return functions.concat_ws("/", *(functions.coalesce(v, functions.lit("-")) for v in values))


def _partition(table: Table, origin: str) -> Partition:
    values = (None if part == "-" else bytes.fromhex(part).decode() for part in origin.split("/"))
    return dict(zip(table.keys, values, strict=False))


def _row_counts(table: Table) -> dict[str, int]:
    """Count each partition's rows, by its value of ORIGIN."""
    counted = table.frame.select(_origin(table).alias(ORIGIN)).groupBy(ORIGIN).count()
    return dict(sorted((origin, rows) for origin, rows in counted.collect()))


def _only(table: Table, partitions: list[Partition]) -> Table:
    test = _origin(table).isin([origin_of(partition) for partition in partitions])
    for key in table.keys:  # Redundant, but these are the tests that every catalog prunes by.
        values = [partition[key] for partition in partitions]
        kind = table.frame.schema[key].dataType
        if None in values and isinstance(kind, types.StringType | types.BinaryType):
            values.append("")
        if isinstance(kind, types.TimestampType):
            continue  # When clocks go back, one local time stands for two instants.
        among = column(key).isin([functions.lit(v).cast(kind) for v in {*values} if v is not None])
        test &= among | column(key).isNull() if None in values else among
    return replace(table, frame=table.frame.where(test))
