"""Write rows as one CSV or JSON Lines file, for people and for programs that read no Parquet."""

import io
from collections.abc import Iterable
from itertools import chain
from pathlib import PurePosixPath
from typing import IO, Any

import msgspec
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from bowspark.errors import InputError
from bowspark.lake.storage import Location
from bowspark.spreadsheets import FORMULA_START

_DELIMITERS = {".csv": ",", ".tsv": "\t"}
_JSON_LINES = (".jsonl", ".ndjson")
# A folder of Parquet under such a name would only mislead.
_OTHER_FILES = (".json", ".txt", ".xlsx", ".xls", ".ods", ".gz", ".zip")
_ROWS_AT_ONCE = 2**14
_JSON = msgspec.json.Encoder(enc_hook=str, decimal_format="number")


def names_a_single_file(out: Location) -> bool:
    """Tell whether `--out` asks for one file. A folder that exists stays one, whatever its name."""
    ending = _ending(out)
    if ending not in (*_DELIMITERS, *_JSON_LINES, *_OTHER_FILES):
        return False
    if (entry := out.entry()) and entry.is_folder:
        return False
    if ending in _OTHER_FILES:
        raise InputError(
            f"bowspark writes no {ending} file. Give --out a folder, for Parquet, or a name that "
            "ends in .csv, .tsv or .jsonl."
        )
    return True


def write_single_file(file: Location, names: list[str], tables: Iterable[pa.Table]) -> None:
    """Write these columns of the tables, in the format that the file's name asks for."""
    batches = (b for table in tables for b in table.select(names).to_batches(_ROWS_AT_ONCE))
    with file.create() as stream:
        if delimiter := _DELIMITERS.get(_ending(file)):
            _write_csv(stream, names, batches, delimiter)
            return
        for batch in batches:
            rows = zip(*map(_python_values, batch.columns), strict=True)
            stream.write(_JSON.encode_lines([dict(zip(names, row, strict=True)) for row in rows]))


def read_single_file(file: Location) -> Any:
    """Read a file that `write_single_file` wrote into a pandas table."""
    import pandas

    content = io.BytesIO(file.read_bytes())
    if delimiter := _DELIMITERS.get(_ending(file)):
        return pandas.read_csv(content, sep=delimiter, keep_default_na=False, na_values=[""])
    return pandas.read_json(content, lines=True, dtype=False)


def _ending(file: Location) -> str:
    return PurePosixPath(file.name).suffix.lower()


def _write_csv(
    stream: IO[bytes], names: list[str], batches: Iterable[pa.RecordBatch], delimiter: str
) -> None:
    options = pyarrow.csv.WriteOptions(include_header=False, delimiter=delimiter)
    header = pa.record_batch([pa.array([name]) for name in names], names)
    for batch in chain([header], batches):
        pyarrow.csv.write_csv(pa.table(list(map(_cells, batch.columns)), names), stream, options)


def _cells(column: pa.Array) -> pa.Array:
    """Make a column fit for CSV: lists as JSON, and text that no spreadsheet would run."""
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    kind = column.type
    if pa.types.is_string(kind) or pa.types.is_large_string(kind):
        texts = column.cast(pa.string())
    elif pa.types.is_nested(kind) or "binary" in str(kind):
        encoded = (v if v is None else _JSON.encode(v) for v in _python_values(column))
        texts = pa.array(encoded, pa.string())
    else:
        return column
    # A label such as -1 is no formula, and must still match its input.
    is_number = pc.match_substring_regex(texts, r"^-\d+(\.\d+)?$")
    is_formula = pc.and_not(pc.match_substring_regex(texts, FORMULA_START), is_number)
    return pc.binary_join_element_wise(pc.if_else(is_formula, "'", ""), texts, "")


def _python_values(column: pa.Array) -> list[Any]:
    values: list[Any] = column.to_pylist()
    if pa.types.is_map(column.type):  # Arrow gives a map as a list of pairs.
        return [pairs if pairs is None else dict(pairs) for pairs in values]
    return values
