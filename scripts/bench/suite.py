"""Time bowspark against its peers, and print Markdown tables. Run nothing else meanwhile."""

import argparse
import compileall
import platform
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from pathlib import Path

import psutil
from accuracy import accuracy_table, labels_table, noise_table
from bench_files import DATAFRAMES, EMBEDDED, HERE, Bench, Table
from contests import CONTESTS, OTHERS, TARGETS, contest_table
from decisions import decisions_table
from in_process import library_table, options_table, scoring_table
from interfaces import growth_table, interfaces_table
from linear import ACCURATE, SVM, accurate_table, autotune_table, lake_table
from nights import ENGINES, GIGABYTES, disk_table, night_table
from scaling import SMALL_DRIVER, help_table, shapes_table, size_table, traffic_table
from shapes import unique_words
from tables import tables_table

SCALE: dict[str, Callable[[Bench, int], Table]] = {
    "size": partial(size_table, SMALL_DRIVER, 1_000, None),
    "embedded-size": partial(size_table, EMBEDDED, 1_000, None),
    "shapes": partial(shapes_table, SMALL_DRIVER),
    "embedded-shapes": partial(shapes_table, EMBEDDED),
    "traffic": traffic_table,
    "help": help_table,
    "tables": tables_table,
}
TABLES: dict[str, Callable[[Bench, int], Table]] = SCALE | {
    "frame-shapes": partial(shapes_table, (*SMALL_DRIVER, *DATAFRAMES)),
    "unique-size": partial(size_table, SMALL_DRIVER, 100, unique_words),
    "embedded-unique-size": partial(size_table, EMBEDDED, 100, unique_words),
    "night": partial(night_table, [*ENGINES], GIGABYTES),
    **{
        f"night-{engine}-{size}": partial(night_table, [engine], [size])
        for engine in ENGINES
        for size in GIGABYTES
    },
    "night-disk": disk_table,
    "interfaces": interfaces_table,
    "growth": growth_table,
    "options": options_table,
    "library": library_table,
    "scoring": scoring_table,
    "accuracy": accuracy_table,
    "noise": noise_table,
    "labels": labels_table,
    "svm-250": partial(lake_table, SVM, "default", 250),
    "svm-1000": partial(lake_table, SVM, "default", 1_000),
    "svm-size": partial(size_table, (*SMALL_DRIVER, *SVM), 1_000, None),
    "embedded-svm-size": partial(size_table, (*EMBEDDED, *SVM), 1_000, None),
    "embedded-svm-shapes": partial(shapes_table, (*EMBEDDED, *SVM)),
    "accurate-250": partial(lake_table, ACCURATE, "pairs", 250),
    "accurate": accurate_table,
    "autotune": autotune_table,
    "decisions": decisions_table,
}
GROUPS = {"targets": [*TARGETS, "scoring"], "others": [*OTHERS], "scale": [*SCALE]}
ROOT = HERE.parent.parent


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/benchmark", description=__doc__)
    parser.add_argument(
        "names",
        nargs="*",
        help=f"`targets` if there is none. Any of: {', '.join([*GROUPS, *CONTESTS, *TABLES])}",
    )
    parser.add_argument("--corpora", type=Path, default=ROOT.parent / "shared/data")
    parser.add_argument(
        "--source", type=Path, nargs="+", help="make lakes from these Parquet files"
    )
    parser.add_argument("--work", type=Path, default=ROOT / "out/benchmark", help="for lakes")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--scale", type=float, default=1, help="multiplies the size of each lake")
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    if unknown := set(args.names) - {*GROUPS, *CONTESTS, *TABLES}:
        parser.error(f"no such benchmark: {', '.join(unknown)}")
    usual = [
        args.corpora / c / f"{s}.parquet"
        for c in ("20newsgroups", "imdb")
        for s in ("train", "test")
    ]
    sources = args.source or usual
    if missing := [path for path in sources if not path.exists()]:
        parser.error(f"{missing[0]} does not exist. Give your own corpus with --source.")
    # pip compiles the peers as it installs them, but not a checkout, and Python may be told not to.
    compileall.compile_dir(ROOT / "bowspark", quiet=1)
    args.work.mkdir(parents=True, exist_ok=True)
    bench = Bench(args.corpora, args.work.resolve(), tuple(sources), args.seed, args.scale)

    libraries = ", ".join(
        f"{name} {version(name)}" for name in ("pyspark", "pyarrow", "scikit-learn")
    )
    memory = psutil.virtual_memory().total / 2**30
    print(
        f"{psutil.cpu_count()} cores, {memory:.0f} GiB, "
        f"Python {platform.python_version()}, {libraries}"
    )
    print(f"Seed {args.seed}, scale {args.scale:g}, median of {args.repeats}")
    asked = args.names or ["targets"]
    names = dict.fromkeys(name for given in asked for name in GROUPS.get(given, [given]))
    tables = [TABLES[name] for name in names if name in TABLES]
    if contests := [name for name in names if name in CONTESTS]:
        tables.insert(0, partial(contest_table, contests))
    for table in tables:
        print()
        for row in table(bench, args.repeats):
            print("| " + " | ".join(row) + " |", flush=True)


if __name__ == "__main__":
    main()
