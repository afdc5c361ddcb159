"""Offer the members of struct columns as columns, such as `review.text`, as JSON has them."""

from collections.abc import Iterator
from dataclasses import replace

import pyarrow as pa
from pyarrow import types

from bowspark.lake.inputs.columns import Wanted, given_names
from bowspark.lake.inputs.corpus import Source
from bowspark.lake.inputs.names import LABEL_NAMES, simplified
from bowspark.settings import InputSettings

Path = tuple[str, ...]  # A column's name, and then that of the member at each depth.
_TEXT_TYPES = (pa.string(), pa.large_string(), pa.string_view(), pa.binary(), pa.large_binary())


def wanted_members(
    schema: pa.Schema, settings: InputSettings, wanted: Wanted
) -> dict[Path, pa.DataType]:
    """Choose the members that a job may need, with their types.

    These are the members of each struct that a given name reaches into, so that an error can list
    them. Where no column of its own could be the text, they are the members of all structs.
    """
    structs = [f for f in schema if types.is_struct(f.type) and schema.names.count(f.name) == 1]
    if not structs:
        return {}
    given = [simplified(name) for name in given_names(settings, wanted)]
    texts = {simplified(field.name) for field in schema if field.type in _TEXT_TYPES}
    others = (*LABEL_NAMES, "id", settings.label_col or "", settings.id_col or "")
    lacks_text = not settings.text_col and texts <= set(map(simplified, others))
    return {
        path: kind
        for field in structs
        if lacks_text or any(name.startswith(simplified(field.name) + ".") for name in given)
        for path, kind in _leaves((field.name,), field.type)
        if ".".join(path) not in schema.names
    }


def with_members(source: Source, settings: InputSettings, wanted: Wanted) -> Source:
    """Add the wanted members to the columns of a file's source."""
    found = wanted_members(source.schema, settings, wanted) if source.layout else {}
    if not found:
        return source
    fields = [pa.field(".".join(path), kind) for path, kind in found.items()]
    members = {".".join(path): path for path in found}
    return replace(source, schema=pa.schema([*source.schema, *fields]), members=members)


def _leaves(path: Path, kind: pa.DataType) -> Iterator[tuple[Path, pa.DataType]]:
    if not types.is_struct(kind):
        yield path, kind
        return
    for member in kind:
        if kind.get_field_index(member.name) >= 0:  # Otherwise the name is repeated.
            yield from _leaves((*path, member.name), member.type)
