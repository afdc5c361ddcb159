"""Which input files a lake already holds, and in which of its pieces."""

from collections.abc import Callable

from bowspark.errors import InputError, listing
from bowspark.lake.digest import digest
from bowspark.lake.inputs.corpus import Corpus, Source
from bowspark.lake.inputs.formats.document_files import DocumentFilesLayout
from bowspark.lake.outputs.dataset import Piece


def work_left(corpus: Corpus, pieces: dict[str, Piece]) -> tuple[Corpus, set[str]]:
    """The sources to read, and the pieces that they replace. All other pieces stay."""
    keys = _fingerprints(corpus)
    done, replaced = set[str](), set()
    for name, piece in pieces.items():
        given = piece.summary.keys() & keys.keys()
        is_same = all(piece.summary[identity] == keys[identity] for identity in given)
        if not given or (is_same and piece.fingerprint):
            done |= given
        elif absent := piece.summary.keys() - given:
            raise InputError(
                f"{listing(sorted(given), 3)} changed since it was ingested together with "
                f"{listing(sorted(absent), 3)}. Give those too, or choose a new --out."
            )
        else:
            replaced.add(name)
    return corpus.only(s for s in corpus.sources if _identity(s) not in done), replaced


def piece_name(run: str, depth: int, folder: str) -> str:
    """A run adds one piece for each partition of its input."""
    return "/".join([run, *folder.split("/")[:depth]])


def new_pieces(corpus: Corpus, name_of: Callable[[str], str]) -> dict[str, Piece]:
    pieces: dict[str, Piece] = {}
    fingerprints = _fingerprints(corpus)
    for source in corpus.sources:
        piece = pieces.setdefault(name_of(source.folder), Piece("whole", {}))
        piece.summary[_identity(source)] = fingerprints[_identity(source)]
    return pieces


def _identity(source: Source) -> str:
    """What stays the same when a source's content changes."""
    shard = source.shard
    # Documents are grouped anew when one is added to their folder.
    if isinstance(shard.layout, DocumentFilesLayout):
        return str(shard.entries[0].location.parent)
    if shard.layout is None:  # A partition of a table.
        return f"{shard.name}/{source.folder}"
    return shard.origin if shard.entries else shard.version


def _fingerprints(corpus: Corpus) -> dict[str, str]:
    """Unlike a source's key, these do not depend on what else is in the input."""
    return {
        identity: digest([(source.shard.version, source.columns) for source in own.sources])
        for identity, own in corpus.grouped(_identity).items()
    }
