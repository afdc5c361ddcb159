"""Find the text, label and id columns, and one type for each across all files."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import pyarrow as pa
from pyarrow import types

from bowspark.errors import InputError, listing, suggestion
from bowspark.features.documents import KEPT
from bowspark.lake.inputs.corpus import Shard
from bowspark.lake.spark_types import portable
from bowspark.settings import InputSettings

GROUP = "by"  # Our name for the column of `--by`.
_PLAIN_INTEGER = re.compile(r"0|-?[1-9]\d{0,17}")


@dataclass(frozen=True)
class Wanted:
    """What a command needs of its input, beside the text and an id."""

    label: Literal["needed", "if there", "no"] = "no"
    keep: Sequence[str] = ()
    group: str | None = None
    # The names that a model was trained with. They are tried before `text`, `label` and `id`.
    usual: dict[str, str] = field(default_factory=dict)


def find_name(name: str, names: Sequence[str]) -> str | None:
    """The exact name, or else the one name that differs only in case and spacing."""
    if name in names:
        return name
    alike = [other for other in names if _simplified(other) == _simplified(name)]
    return alike[0] if len(alike) == 1 else None


def _simplified(name: str) -> str:
    return re.sub(r"[\s_-]+", "", name).casefold()


def choose_columns(shards: list[Shard], settings: InputSettings, wanted: Wanted) -> dict[str, str]:
    """From our name of each column to the user's."""
    data = list(dict.fromkeys(name for shard in shards for name in shard.schema.names))
    keys = list(dict.fromkeys(key for shard in shards for key in shard.partition))
    every = list(dict.fromkeys(data + keys))
    roles = [("text", settings.text_col, data), ("id", settings.id_col, data)]
    roles += [("label", settings.label_col, every)] if wanted.label != "no" else []
    roles += [(GROUP, wanted.group, every)] if wanted.group else []
    chosen = {}
    for role, given, names in roles:
        tries = [given] if given else [wanted.usual.get(role, role), role]
        if found := next((name for name in tries if _is_among(name, names)), None):
            chosen[role] = find_name(found, names) or found
        elif given or role == "text" or (role == "label" and wanted.label == "needed"):
            raise _missing(tries[0], "--by" if role == GROUP else f"--{role}-col", every)
    if chosen.get("label") == chosen["text"]:
        raise InputError(f"{chosen['text']} is both the text and the label. Check --label-col.")
    for name in wanted.keep:
        if not _is_among(name, every):
            raise _missing(name, "--keep", every)
        own = find_name(name, data)
        # Partition keys and the id pass through anyway.
        if own and not (own.lower() == "id" and own == chosen.get("id")):
            chosen[KEPT + own] = own
    return chosen


def _is_among(name: str, names: list[str]) -> bool:
    return any(_simplified(name) == _simplified(other) for other in names)


def _missing(name: str, option: str, names: list[str]) -> InputError:
    return InputError(
        f"The input has no column {name!r}. Its columns are {listing(names, 30)}. "
        f"Name the right one with {option}.{suggestion(name, names)}"
    )


def check_text_column(shards: list[Shard], name: str) -> None:
    for shard in shards:
        own = find_name(name, shard.schema.names)
        if own is None:
            raise InputError(
                f"{shard.name} has no column {name!r} of type string, as other files do. It has "
                f"{listing(f'{f.name} ({f.type})' for f in shard.schema)}. Fix or move the file, "
                "or leave it out with --where."
            )
        if _carried(shard, own) not in (pa.string(), pa.binary(), pa.null()):
            raise InputError(
                f"Column {own!r} of {shard.name} has type {shard.schema.field(own).type}, but text "
                "must be string or binary. Fix the file, or name another column with --text-col."
            )


def shared_type(shards: list[Shard], role: str, name: str) -> pa.DataType:
    """The type that holds the column's values from every file."""
    kind, holder = pa.null(), ""
    for shard in shards:
        own = _own_type(shard, role, name)
        if own == kind or types.is_null(own):
            continue
        try:
            both = [pa.schema({name: kind}), pa.schema({name: own})]
            kind = pa.unify_schemas(both, promote_options="permissive").field(0).type
            holder = shard.name
        except (pa.ArrowTypeError, pa.ArrowInvalid):
            raise InputError(
                f"Column {name!r} is {own} in {shard.name} but {kind} in {holder}. Rewrite one of "
                "them so that the types agree, or leave it out with --where."
            ) from None
    if role in ("label", GROUP) and _are_integer_folders(shards, name):
        return pa.int64()
    return pa.string() if types.is_null(kind) else kind


def _own_type(shard: Shard, role: str, name: str) -> pa.DataType:
    own = find_name(name, shard.schema.names)
    if own is None:
        return pa.null()
    kind = _carried(shard, own)
    if role == GROUP and types.is_nested(kind):
        raise InputError(f"Column {own!r} has type {kind}. --by needs one plain value in each row.")
    if role != "label":
        return kind
    if types.is_decimal(kind) and kind.scale == 0:
        return pa.int64()
    if kind in (pa.binary(), pa.string()):
        return pa.string()
    if types.is_integer(kind) or types.is_floating(kind) or kind in (pa.bool_(), pa.null()):
        return kind
    raise InputError(
        f"Column {own!r} of {shard.name} has type {kind}, but a label must be one string, number "
        "or boolean. Name another column with --label-col."
    )


def _are_integer_folders(shards: list[Shard], name: str) -> bool:
    """`label=7` is a number, unless a folder such as `label=007` shows that the spelling counts."""
    if any(find_name(name, shard.schema.names) for shard in shards):
        return False
    return all(_PLAIN_INTEGER.fullmatch(shard.partition.get(name) or "0") for shard in shards)


def _carried(shard: Shard, name: str) -> pa.DataType:
    if shard.schema.names.count(name) > 1:
        raise InputError(f"{shard.name} has several columns named {name!r}. Rename all but one.")
    try:
        return portable(shard.schema.field(name).type)
    except TypeError as error:
        raise InputError(
            f"Column {name!r} of {shard.name} has type {error}, which Spark cannot hold. "
            "Convert it, or use another column."
        ) from None
