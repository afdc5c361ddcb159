"""Parquet files."""

import hashlib
from collections.abc import Iterator, Mapping
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from bowspark.lake.inputs.layout import Layout, Opener, Part, Rows

_BATCH_BYTES = 2**22
_MOST_BATCH_ROWS = 16_384
_LEAST_ROW_BYTES = 64


class ParquetLayout(Layout):
    @classmethod
    def of(cls, stream: IO[bytes]) -> "ParquetLayout":
        parquet, footer = pq.ParquetFile(stream), pa.BufferOutputStream()
        parquet.metadata.write_metadata_file(footer)
        groups = [parquet.metadata.row_group(n) for n in range(parquet.num_row_groups)]
        parts, first_row = [], 0
        for number, group in enumerate(groups):
            size = max(group.total_byte_size, group.num_rows * _LEAST_ROW_BYTES)
            parts += (
                [Part(size, number, first_row, group.num_rows, streams=True)]
                if group.num_rows
                else []
            )
            first_row += group.num_rows
        blank = _blank_columns(parquet.metadata, groups)
        fields = [(f.name, pa.null() if f.name in blank else f.type) for f in parquet.schema_arrow]
        signature = hashlib.blake2b(footer.getvalue(), digest_size=16).hexdigest()
        return cls(schema=pa.schema(fields), parts=parts, signature=signature)

    def read(self, opener: Opener, part: Part, columns: Mapping[str, str]) -> Iterator[Rows]:
        with opener(0) as stream:
            # Buffered, or pyarrow would hold a whole row group, which can be the whole file.
            parquet = pq.ParquetFile(
                stream, pre_buffer=False, buffer_size=_BATCH_BYTES, page_checksum_verification=True
            )
            batch_rows = min(max((part.rows or 1) * _BATCH_BYTES // part.size, 1), _MOST_BATCH_ROWS)
            row, names = part.first_row, list({*columns.values()})
            for batch in parquet.iter_batches(batch_rows, [part.number], names, use_threads=False):
                yield Rows(batch, np.arange(row, row := row + len(batch)))


def _blank_columns(metadata: pq.FileMetaData, groups: list[pq.RowGroupMetaData]) -> set[str]:
    """Writers give a column of nulls any type: pandas makes it double."""

    def is_blank(column: int) -> bool:
        statistics = (group.column(column).statistics for group in groups if group.num_rows)
        return all(s is not None and s.has_null_count and s.num_values == 0 for s in statistics)

    return {metadata.schema.column(n).path for n in range(metadata.num_columns) if is_blank(n)}
