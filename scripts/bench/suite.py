"""Time bowspark against its peers, and print Markdown tables. Run nothing else meanwhile."""

import argparse
import platform
import statistics
from importlib.metadata import version
from pathlib import Path

import psutil
from accuracy import accuracy_table, noise_table
from bench_files import HERE, Bench
from contests import CONTESTS, Command
from in_process import library_table, options_table
from measuring import Measurement, measure

TABLES = {
    "options": options_table,
    "library": library_table,
    "accuracy": accuracy_table,
    "noise": noise_table,
}
ROOT = HERE.parent.parent


def run_contests(bench: Bench, names: list[str], repeats: int) -> None:
    timed: dict[Command, Measurement] = {}

    def median(command: Command) -> Measurement:
        if command not in timed:
            runs = [measure(command(bench)) for _ in range(repeats)]
            seconds = statistics.median(run.seconds for run in runs)
            timed[command] = Measurement(seconds, max(run.python_gb for run in runs), "")
        return timed[command]

    print("| Work | Peer | Peer, s | Ours, s | Ratio | Largest Python, GB: peer, ours |")
    print("|---|---|--:|--:|--:|--:|")
    for contest in (CONTESTS[name] for name in names):
        ours, theirs = median(contest.ours), median(contest.theirs)
        print(
            f"| {contest.work} | {contest.peer} | {theirs.seconds:.1f} | {ours.seconds:.1f} "
            f"| **{theirs.seconds / ours.seconds:.2f}** "
            f"| {theirs.python_gb:.1f}, {ours.python_gb:.1f} |",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/benchmark", description=__doc__)
    parser.add_argument(
        "names", nargs="*", help=f"all by default: {', '.join([*CONTESTS, *TABLES])}"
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
    if unknown := set(args.names) - {*CONTESTS, *TABLES}:
        parser.error(f"no such benchmark: {', '.join(unknown)}")
    usual = [
        args.corpora / c / f"{s}.parquet"
        for c in ("20newsgroups", "imdb")
        for s in ("train", "test")
    ]
    sources = args.source or usual
    if missing := [path for path in sources if not path.exists()]:
        parser.error(f"{missing[0]} does not exist. Give your own corpus with --source.")
    args.work.mkdir(parents=True, exist_ok=True)
    bench = Bench(args.corpora, args.work.resolve(), sources, args.seed, args.scale)

    libraries = ", ".join(
        f"{name} {version(name)}" for name in ("pyspark", "pyarrow", "scikit-learn")
    )
    memory = psutil.virtual_memory().total / 2**30
    print(
        f"{psutil.cpu_count()} cores, {memory:.0f} GiB, "
        f"Python {platform.python_version()}, {libraries}"
    )
    print(f"Seed {args.seed}, scale {args.scale:g}, median of {args.repeats}\n")
    names = args.names or [*CONTESTS, *TABLES]
    if contests := [name for name in names if name in CONTESTS]:
        run_contests(bench, contests, args.repeats)
    for table in (TABLES[name] for name in names if name in TABLES):
        print()
        for row in table(bench, args.repeats):
            print("| " + " | ".join(row) + " |", flush=True)


if __name__ == "__main__":
    main()
