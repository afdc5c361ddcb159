"""Write a small lake of real text: the standard library's docstrings, labelled by package."""

import ast
import sys
import sysconfig
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

PACKAGES = ("asyncio", "email", "http", "importlib", "logging", "unittest", "urllib", "xml")
DAYS = 3
LEAST_WORDS = 8


def docstrings(package: str) -> Iterator[dict[str, str]]:
    library = Path(sysconfig.get_path("stdlib"))
    for file in sorted((library / package).rglob("*.py")):
        name = file.relative_to(library)
        if "test" in name.parts:
            continue
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
                text = ast.get_docstring(node) or ""
                if len(text.split()) >= LEAST_WORDS:
                    yield {"id": f"{name}:{node.lineno}", "text": text, "label": package}


def write_lake(out: Path) -> None:
    rows = [row for package in PACKAGES for row in docstrings(package)]
    for day in range(DAYS):
        folder = out / f"day=2026-01-{day + 1:02d}"
        folder.mkdir(parents=True, exist_ok=True)
        pq.write_table(pa.Table.from_pylist(rows[day::DAYS]), folder / "part-0.parquet")
    print(f"Wrote {len(rows):,} docstrings of {len(PACKAGES)} standard packages to {out}")


if __name__ == "__main__":
    write_lake(Path(sys.argv[1]))
