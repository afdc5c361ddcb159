"""Turn INPUT into a corpus. Whatever can be wrong with it before the scan is found here."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pyarrow as pa

from bowspark.errors import InputError, listing
from bowspark.lake.digest import digest
from bowspark.lake.inputs.columns import (
    GROUP,
    Wanted,
    check_text_column,
    choose_columns,
    find_name,
    shared_type,
)
from bowspark.lake.inputs.corpus import Corpus, Shard, Source
from bowspark.lake.inputs.discovery import FoundFile, find_files
from bowspark.lake.inputs.parquet import ParquetLayout
from bowspark.lake.inputs.where import chosen_partitions
from bowspark.lake.partitions import partition_folder
from bowspark.lake.storage import Locate
from bowspark.settings import InputSettings

_OUR_COLUMNS = {
    "id", "label", "split", "features", "prediction", "probability", "known_terms", "model_run",
    "norm", "topic", "topics",
}  # fmt: skip
_NOT_DATA = (".md", ".txt", ".json", ".yaml", ".yml", ".log")


def plan_files(
    paths: Sequence[str], locate: Locate, settings: InputSettings, wanted: Wanted
) -> Corpus:
    found = find_files(paths, locate)
    names = [str(locate(path)) for path in paths]
    files = [f for f in found.files if not f.name.lower().endswith(_NOT_DATA)]
    if not files:
        raise InputError(f"0 rows were read: {listing(names)} holds no data file. Check the path.")
    keys = list(dict.fromkeys(key for file in files for key in file.partition))
    chosen = chosen_partitions([file.partition for file in files], settings.where)
    shards = _describe([file for file, is_chosen in zip(files, chosen, strict=True) if is_chosen])
    return replace(plan_shards(names, shards, keys, settings, wanted), roots=found.roots)


def plan_shards(
    names: list[str], shards: list[Shard], keys: list[str], settings: InputSettings, wanted: Wanted
) -> Corpus:
    columns = choose_columns(shards, settings, wanted)
    check_text_column(shards, columns["text"])
    kinds = {"id": pa.string()}
    kinds |= {role: shared_type(shards, role, n) for role, n in columns.items() if role != "text"}
    taken = _OUR_COLUMNS | {name.lower() for name in wanted.keep if name not in keys}
    renamed = {key: f"input_{key}" if key.lower() in taken else key for key in keys}
    sources = [_source(shard, columns, renamed) for shard in shards]
    if any("id" not in source.columns for source in sources):
        kinds["id"] = pa.string()  # The ids that we make are text.
    schema = pa.schema(kinds)
    sources = [replace(source, key=_key(source, str(schema))) for source in sources]
    return Corpus(
        names=names,
        roots=[],
        sources=sorted(sources, key=lambda source: source.folder),
        schema=schema,
        partition_keys=list(renamed.values()),
        column_names={role: columns[role] for role in ("text", "label", "id") if role in columns},
        notes=_lacking(sources, columns, "label"),
    )


def _describe(files: list[FoundFile]) -> list[Shard]:
    """Read every footer, so that all damaged files are named at once."""
    remote = any(file.entry.location.origin for file in files)
    with ThreadPoolExecutor(16 if remote else 1) as pool:
        described = list(pool.map(_shard, files))
    if problems := [problem for problem in described if isinstance(problem, str)]:
        raise InputError(
            f"{len(problems):,} of {len(files):,} files cannot be read as Parquet:\n"
            + "".join(f"  {problem}\n" for problem in problems)
            + "Restore them, or move them out of the input."
        )
    return [shard for shard in described if isinstance(shard, Shard)]


def _shard(file: FoundFile) -> Shard | str:
    entry = file.entry
    try:
        layout = ParquetLayout.of(entry.location)
    except (OSError, pa.ArrowException) as error:
        return f"{entry.location}: {error if entry.size else 'it has zero bytes'}"
    version = digest(str(entry.location), entry.size, entry.modified_ms, layout.signature)
    return Shard(file.name, file.partition, layout.schema, version, entry, layout)


def _source(shard: Shard, columns: dict[str, str], renamed_keys: dict[str, str]) -> Source:
    found = {role: find_name(name, shard.schema.names) for role, name in columns.items()}
    in_folders = (role for role in ("label", GROUP) if role in columns and found[role] is None)
    constants = {
        r: shard.partition[columns[r]] for r in in_folders if columns[r] in shard.partition
    }
    values = {renamed_keys[key]: value for key, value in shard.partition.items()}
    folder = partition_folder(list(renamed_keys.values()), values)
    return Source(shard, 0, folder, {r: name for r, name in found.items() if name}, constants)


def _key(source: Source, schema: str) -> int:
    shard = source.shard
    made_ids = None if "id" in source.columns else shard.name
    parts = (shard.version, made_ids, source.folder, source.columns, source.constants, schema)
    return int(digest(*parts)[:15], 16)


def _lacking(sources: list[Source], columns: dict[str, str], role: str) -> list[str]:
    lacking = (s for s in sources if role not in s.columns and role not in s.constants)
    names = [source.shard.name for source in lacking] if role in columns else []
    if not names:
        return []
    return [
        f"There is no column {columns[role]!r} in {listing(names, 3)}: those rows are unlabelled."
    ]
