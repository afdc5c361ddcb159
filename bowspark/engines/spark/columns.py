"""Name a DataFrame's columns, and carry any name and any type through `mapInArrow` unharmed."""

from functools import partial

import pyarrow as pa
from pyspark.sql import Column, functions, types

ORIGIN = "bowspark_origin"
ROW_NUMBER = "bowspark_row"


def column(*path: str) -> Column:
    """Refer to a column, or to a member of one, by names that may hold dots or backticks."""
    return functions.col(".".join("`" + name.replace("`", "``") + "`" for name in path))


def coded_name(name: str) -> str:
    """Spell a column's name in hexadecimal, since `mapInArrow` fails on a name with a dot."""
    return name.encode().hex()


def decoded(batch: pa.RecordBatch) -> pa.RecordBatch:
    """Give the columns with a `coded_name` their own names back."""
    ours = (ORIGIN, ROW_NUMBER)
    names = [n if n in ours else bytes.fromhex(n).decode() for n in batch.schema.names]
    return batch.rename_columns(names)


def for_arrow(value: Column, kind: types.DataType) -> Column:
    """Cast a column, if `mapInArrow` would fail on its type, in a way that loses nothing."""
    return value if _suits_arrow(kind) else value.cast(_rebuilt(kind, for_python=True))


def from_arrow(value: Column, kind: types.DataType) -> Column:
    """Undo `for_arrow`, given the type that the column had."""
    return value if _suits_arrow(kind) else value.cast(_rebuilt(kind, for_python=False))


def _suits_arrow(kind: types.DataType) -> bool:
    carrier = _rebuilt(kind, for_python=True)
    return isinstance(kind, types.NullType) or carrier.simpleString() == kind.simpleString()


def _rebuilt(kind: types.DataType, *, for_python: bool) -> types.DataType:
    """Rebuild a type with nulls allowed everywhere and, for Python, with only what Arrow holds."""
    inner = partial(_rebuilt, for_python=for_python)
    match kind:
        case types.ArrayType():
            return types.ArrayType(inner(kind.elementType))
        case types.MapType():
            return types.MapType(inner(kind.keyType), inner(kind.valueType))
        case types.StructType():
            renames = for_python and len(set(kind.names)) < len(kind)
            names = map(str, range(len(kind))) if renames else kind.names
            members = zip(names, kind, strict=True)
            return types.StructType([types.StructField(n, inner(m.dataType)) for n, m in members])
        case types.NullType() | types.CharType() | types.VarcharType():
            return types.StringType()  # For good: nothing can be cast to these.
        case types.YearMonthIntervalType() if for_python:
            return types.IntegerType()
    # pyspark 3.5 has no class for a calendar interval.
    return types.StringType() if for_python and kind.simpleString() == "interval" else kind
