"""Keep hold of the partitions that `--where` left out, without reading any of them."""

import posixpath
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field, replace

from bowspark.lake.datasets.ledger import file_identity
from bowspark.lake.inputs.columns import Wanted, header_names
from bowspark.lake.inputs.corpus import Corpus, Source
from bowspark.lake.inputs.discovery import FoundFile
from bowspark.lake.inputs.selection import plan_sources
from bowspark.lake.inputs.sources import damage_error, describe, sort_files
from bowspark.lake.partitions import Partition, partition_folder
from bowspark.lake.tables.snapshot import Snapshot
from bowspark.settings import InputSettings


@dataclass(frozen=True)
class LeftOutFile:
    """A file that is not read, or such a partition of a Spark table, as a ledger would name it."""

    identity: str
    version: str  # A file's time or the version of its live rows, or a partition's row count.
    home: str  # The identity of its table, or else of its own folder.
    folder: str  # Its partition's folder in our output.
    found: FoundFile | tuple[Snapshot, Source] | Source = field(repr=False)


@dataclass(frozen=True)
class LeftOutFiles:
    """The files that were found but not chosen, and what it takes to plan them after all."""

    files: list[FoundFile]
    logged: list[tuple[Snapshot, list[Source]]]
    keys: list[str]
    settings: InputSettings
    wanted: Wanted

    def files_in(self, corpus: Corpus, folders: Collection[str]) -> Iterator[LeftOutFile]:
        """List the files whose rows would go to these folders of the output."""
        renamed = dict(zip(self.keys, corpus.partition_keys, strict=True))

        def folder_of(partition: Partition) -> str:
            values = {renamed[key]: value for key, value in partition.items()}
            return partition_folder(corpus.partition_keys, values)

        for file in self.files:
            if (folder := folder_of(file.partition)) in folders:
                path, time = file_identity(file.entry.location.resolved()), file.entry.modified_ms
                yield LeftOutFile(path, str(time), posixpath.dirname(path), folder, file)
        for snapshot, sources in self.logged:
            table = snapshot.identity()
            for source in sources:
                if (folder := folder_of(source.partition)) in folders:
                    path = f"{table}/{source.name}"
                    yield LeftOutFile(path, source.version, table, folder, (snapshot, source))

    def planned(self, corpus: Corpus, files: list[LeftOutFile]) -> Corpus:
        """Plan all the rows of some of the files, with the text and id columns of the corpus."""
        settings = replace(self.settings, where=())
        wanted = Wanted(usual=corpus.column_names)
        plain = sort_files([f.found for f in files if isinstance(f.found, FoundFile)], settings)
        described = describe(plain.tables, settings, header_names(settings, self.wanted), None)
        if described.damaged:
            raise damage_error(described.damaged)
        logged = [file.found for file in files if isinstance(file.found, tuple)]
        sources = [own for own in described.sources if own.schema] + [own for _, own in logged]
        if not sources:
            return corpus.only([])
        planned = plan_sources(corpus.names, sources, self.keys, settings, wanted)
        tables = {source.version: snapshot for snapshot, source in logged}
        return planned.only(
            tables[own.version].finished(own) if own.version in tables else own
            for own in planned.sources
        )


@dataclass(frozen=True)
class LeftOutPartitions:
    """The partitions of a Spark table or a query that were counted but not chosen."""

    sources: list[Source]
    plan: Callable[[list[Source], Wanted], Corpus]  # Without any test.

    def files_in(self, corpus: Corpus, folders: Collection[str]) -> Iterator[LeftOutFile]:
        """List the partitions whose rows would go to these folders of the output."""
        keys = corpus.partition_keys
        for own in self.sources:
            folder = partition_folder(keys, dict(zip(keys, own.partition.values(), strict=False)))
            if folder in folders:
                yield LeftOutFile(f"{own.name}/{folder}", own.version, own.name, folder, own)

    def planned(self, corpus: Corpus, files: list[LeftOutFile]) -> Corpus:
        """Plan all the rows of some partitions, with the text and id columns of the corpus."""
        sources = [file.found for file in files if isinstance(file.found, Source)]
        return self.plan(sources, Wanted(usual=corpus.column_names)) if sources else corpus.only([])
