"""Have Spark read each kind of input, and turn its rows into documents inside a task."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from urllib.parse import unquote

import pyarrow as pa
from pyspark.sql import DataFrame, DataFrameReader, SparkSession, functions
from pyspark.sql.types import StructType

from bowspark.arrays import consecutive_groups
from bowspark.engines.spark.columns import ORIGIN, ROW_NUMBER, coded_name, column, decoded
from bowspark.engines.spark.jobs import carrying_errors
from bowspark.engines.spark.session import Session, Shared
from bowspark.engines.spark.tables import origin_of, table_rows
from bowspark.engines.tasks import Parallelism
from bowspark.errors import InputError, listing
from bowspark.features.documents import Documents
from bowspark.lake.inputs.corpus import Corpus, Source
from bowspark.lake.inputs.formats.parquet import ParquetLayout
from bowspark.lake.inputs.formats.table_files import TableFileLayout
from bowspark.lake.inputs.layout import WHOLE, Opener, Rows
from bowspark.lake.inputs.reading import as_documents, read_part
from bowspark.lake.inputs.sources import naming
from bowspark.lake.spark_types import leaf_types, portable, spark_schema
from bowspark.lake.storage import Location

CONTENT = "bowspark_content"
_WHOLE_FILE = pa.schema({ORIGIN: pa.string(), CONTENT: pa.binary()})
_LARGE_GROUP_BYTES = 2**28
_MOST_WHOLE_FILE_BYTES = 500 * 10**6


def spark_struct(schema: pa.Schema) -> StructType:
    """Convert a schema of portable Arrow types to Spark's."""
    return StructType.fromJson(spark_schema(schema))


def spark_url(location: Location) -> str:
    """Spell a location with its scheme, so that Spark does not use its default filesystem."""
    return str(location) if location.origin else f"file://{location}"


def read_parquet(spark: SparkSession, files: Sequence[Location], schema: pa.Schema) -> DataFrame:
    """Read these columns of exactly these files."""
    return _reader(spark).schema(spark_struct(schema)).parquet(*map(_literal, files))


def input_frames(session: Session, corpus: Corpus) -> list[DataFrame]:
    """Make the DataFrames that together hold a corpus, for a `Decoder` to read.

    Spark decodes tables and most Parquet. Other files come whole, as bytes, for our own readers.
    """
    if corpus.table is not None:
        return [table_rows(session.tables[corpus.table], corpus)]
    groups: dict[tuple[tuple[pa.Field, ...], tuple[str, ...]], list[Source]] = defaultdict(list)
    others = []
    for source in corpus.sources:
        if _spark_decodes(source):
            fields = (source.schema.field(name) for name in source.stored_columns())
            stored = (f.with_type(portable(f.type)) for f in fields if f.type != pa.null())
            used = (
                n for n in {*source.columns.values()} if source.schema.field(n).type != pa.null()
            )
            groups[tuple(stored), tuple(sorted(used))].append(source)
        else:
            others.append(source)
    frames = [
        _parquet_rows(
            session.spark_session(), sources, pa.schema(fields), used, session.parallelism()
        )
        for (fields, used), sources in groups.items()
    ]
    return frames + whole_file_frames(session, others)


def _spark_decodes(source: Source) -> bool:
    layout = source.layout
    if not isinstance(layout, ParquetLayout) or _is_hidden(source):
        return False
    structs = {source.members[name][0] for name in source.members.keys() & source.columns.values()}
    return layout.beyond_spark.isdisjoint(source.stored_columns()) and all(
        _has_spark_type(source.schema.field(name).type) for name in structs
    )


def _has_spark_type(struct: pa.DataType) -> bool:
    """Tell whether Spark can be told a struct's whole type, even of the members that go unused."""
    try:
        return pa.null() not in leaf_types(portable(struct))
    except TypeError:
        return False


def _is_hidden(source: Source) -> bool:
    """Tell whether Spark would skip one of the files in silence, even when given its name."""
    names = (entry.location.name for entry in source.entries)
    return any(name.startswith(("_", ".")) or name.endswith("._COPYING_") for name in names)


def _parquet_rows(
    spark: SparkSession,
    sources: list[Source],
    schema: pa.Schema,
    used: Sequence[str],
    parallelism: Parallelism,
) -> DataFrame:
    """Read Parquet files whose used columns have the same names and types."""
    rows = read_parquet(spark, [s.entries[0].location for s in sources], schema).select(
        *(column(*sources[0].path_of(name)).alias(coded_name(name)) for name in used),
        functions.col("_metadata.file_path").alias(ORIGIN),
        functions.col("_metadata.row_index").alias(ROW_NUMBER),
    )
    sizes = [part.size for source in sources for part in source.parts]
    tasks = parallelism.task_count(sum(sizes))
    # Spark gives a row group to one task. A shuffle pays only if most cores would wait for it.
    is_lopsided = max(sizes, default=0) > max(
        2 * sum(sizes) / parallelism.cores, _LARGE_GROUP_BYTES
    )
    return rows.repartition(tasks) if is_lopsided else rows.coalesce(tasks)


def fits_in_a_row(source: Source) -> bool:
    """Tell whether each of a source's files is small enough to be one value of a DataFrame."""
    return all(entry.size <= _MOST_WHOLE_FILE_BYTES for entry in source.entries)


def whole_file_frames(session: Session, sources: list[Source]) -> list[DataFrame]:
    """Make DataFrames with a row for each file, in which a source's files are in one task."""
    spark, parallelism = session.spark_session(), session.parallelism()

    def contents(group: list[Source]) -> DataFrame:
        files = [_literal(e.location) for source in group for e in source.entries if e.size]
        frame = _reader(spark).format("binaryFile").load(files)
        return frame.select(
            functions.col("_metadata.file_path").alias(ORIGIN), frame["content"].alias(CONTENT)
        )

    if large := [source for source in sources if not fits_in_a_row(source)]:
        raise _too_large(large[0])
    # Spark lists no empty file, so a source without any bytes is named by a row of its own.
    held = [source for source in sources if not any(entry.size for entry in source.entries)]
    filed = [source for source in sources if any(entry.size for entry in source.entries)]
    hidden = [source for source in filed if _is_hidden(source)]
    filed = [source for source in filed if not _is_hidden(source)]
    single = [source for source in filed if len(source.entries) == 1]
    frames = [contents([source]).coalesce(1) for source in filed if len(source.entries) > 1]
    if single:
        frames.append(
            contents(single).coalesce(parallelism.task_count(sum(s.size for s in single)))
        )
    if hidden:
        frames.append(_sent_by_driver(session, hidden))
    if held:
        keys = [(str(source.key), bytearray()) for source in held]
        frames.append(spark.createDataFrame(keys, spark_struct(_WHOLE_FILE)))
    return frames


def _sent_by_driver(session: Session, sources: list[Source]) -> DataFrame:
    """Read files on the driver and send them, since no reader of Spark's will open them."""

    def sent(source: Source) -> list[tuple[str, Shared]]:
        files = (entry.location for entry in source.entries if entry.size)
        with naming(source.origin):
            return [(_comparable(spark_url(f)), session.share(f.read_bytes())) for f in files]

    def rows(numbers: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for number in (n for batch in numbers for n in batch["id"].to_pylist()):
            for url, content in contents[number]:
                yield pa.record_batch([[url], [content.value]], schema=_WHOLE_FILE)

    contents = list(map(sent, sources))
    tasks = min(len(sources), session.parallelism().task_count(sum(s.size for s in sources)))
    numbered = session.spark_session().range(len(sources), numPartitions=tasks)
    return numbered.mapInArrow(carrying_errors(rows), spark_struct(_WHOLE_FILE))


def _too_large(source: Source) -> InputError:
    layout = source.layout
    if isinstance(layout, TableFileLayout):
        what = "a table's file that Spark cannot decode alone, such as one with deletes"
        remedy = "Rewrite the table into smaller files"
    elif not isinstance(layout, ParquetLayout):
        what = "a file that is not Parquet when Spark reads it"
        remedy = "Split it, convert it with `bowspark ingest`"
    elif columns := layout.beyond_spark.intersection(source.stored_columns()):
        what = f"a file in which Spark cannot decode a column exactly ({listing(sorted(columns))})"
        remedy = "Split it, rewrite it with Snappy and timestamps in microseconds"
    else:
        what, remedy = "a file whose name hides it from Spark", "Rename it"
    return InputError(
        f"{source.origin} is over 500 MB, the limit for {what}. {remedy}, or pass "
        "--set spark.io=direct."
    )


def _reader(spark: SparkSession) -> DataFrameReader:
    return spark.read.options(
        recursiveFileLookup=True,  # Turns off Spark's own reading of partition folders.
        ignoreCorruptFiles=False,
        ignoreMissingFiles=False,
        # Early dates are taken as they stand, as by pyarrow, unless the footer says otherwise.
        datetimeRebaseMode="CORRECTED",
        int96RebaseMode="CORRECTED",
    )


def _literal(file: Location) -> str:
    """Escape a file's URL, since Spark takes every path for a glob."""
    return re.sub(r"[*?\[\]{}\\]", r"\\\g<0>", spark_url(file))


class Decoder:
    """Turns rows into documents, finding each row's source by its file or its partition."""

    def __init__(self, corpus: Corpus) -> None:
        self._schema = corpus.schema
        self._places: dict[str, tuple[Source, int, int]] = {}
        for source in corpus.sources:
            # Tasks get it without its locations, since Hadoop's cannot leave the driver's JVM.
            bare = replace(source, entries=(), name_in_full=source.origin)
            files = sum(entry.size > 0 for entry in source.entries)
            own = origin_of(source.partition) if corpus.table else str(source.key)
            self._places[own] = (bare, -1, 1)
            for number, entry in enumerate(source.entries):
                self._places[_comparable(spark_url(entry.location))] = (bare, number, files)

    def documents(self, batches: Iterator[pa.RecordBatch]) -> Iterator[Documents]:
        """Decode the batches of any frame that `input_frames` made."""
        gathered: dict[int, pa.Buffer] = {}
        for batch in batches:
            if CONTENT in batch.schema.names:
                for source, opener in self.whole_sources(batch, gathered):
                    yield from self.read(source, opener)
                continue
            for origin, rows in consecutive_groups(decoded(batch), ORIGIN):
                source = self._place(origin)[0]
                yield as_documents(Rows(rows, rows[ROW_NUMBER].to_numpy()), source, self._schema)

    def whole_sources(
        self, batch: pa.RecordBatch, gathered: dict[int, pa.Buffer]
    ) -> Iterator[tuple[Source, Opener]]:
        """Yield each source once its last file has come. `gathered` holds the earlier ones."""
        for origin, content in zip(batch[ORIGIN].to_pylist(), batch[CONTENT], strict=True):
            source, number, files = self._place(origin)
            gathered[number] = content.as_buffer()
            if len(gathered) == files:
                yield source, lambda number: pa.BufferReader(gathered.get(number, b""))
                gathered.clear()

    def read(self, source: Source, opener: Opener) -> Iterator[Documents]:
        """Read a whole source with our own reader."""
        for part in source.parts:
            yield from read_part(source, part, self._schema, WHOLE, opener)

    def _place(self, origin: str) -> tuple[Source, int, int]:
        return self._places.get(origin) or self._places[_comparable(unquote(origin))]


def _comparable(url: str) -> str:
    """Spell a URL one way: without an authority, Hadoop writes one slash or three."""
    return re.sub(r":/+", ":/", url, count=1)
