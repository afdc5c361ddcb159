"""Read fastText's lines, in which the words that begin with `__label__` are the labels."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import pyarrow as pa
import pyarrow.compute as pc

from bowspark.lake.inputs.formats.lines import LinesLayout
from bowspark.lake.inputs.layout import STREAM_READERS, Opener, Part, Rows, Share

PREFIX = "__label__"
_LABEL = re.compile(rf"(?<!\S){PREFIX}(\S+)", re.ASCII)
_LABEL_AND_SPACE = rf"(^|\s+){PREFIX}\S+"
# A comma or a semicolon right after the label is a table's, and there the label is a cell.
_LABELLED_LINE = re.compile(rf"^\s*{PREFIX}[^\s,;]+(\s|$)|\s{PREFIX}[^\s,;\"]+\s*$")
_SCHEMA = pa.schema({"text": pa.string(), "label": pa.list_(pa.string())})


def is_fasttext(head: str) -> bool:
    """Tell whether most lines begin or end with a label."""
    lines = [line for line in head.split("\n") if line.strip()]
    labelled = sum(PREFIX in line and bool(_LABELLED_LINE.search(line)) for line in lines)
    return 2 * labelled > len(lines)


@dataclass(frozen=True, kw_only=True)
class FastTextLayout(LinesLayout):
    """A text file in which each line is a document with its labels, or is unlabelled."""

    @classmethod
    def sized(cls, size: int, encoding: str) -> "FastTextLayout":
        """Describe a file of this many bytes."""
        parts = [Part(size, most_readers=STREAM_READERS)]
        return cls(schema=_SCHEMA, parts=parts, encoding=encoding)

    def read_share(
        self, opener: Opener, part: Part, columns: Mapping[str, str], share: Share
    ) -> Iterator[Rows]:
        plain = LinesLayout(schema=_SCHEMA.remove(1), parts=self.parts, encoding=self.encoding)
        for rows in plain.read_share(opener, part, columns, share):
            lines = rows.batch["text"]
            labels = pa.array(
                (_LABEL.findall(line) or None for line in lines.to_pylist()), _SCHEMA[1].type
            )
            texts = pc.utf8_trim_whitespace(pc.replace_substring_regex(lines, _LABEL_AND_SPACE, ""))
            yield replace(rows, batch=pa.record_batch([texts, labels], schema=_SCHEMA))
