"""The benchmark's inputs and scratch space."""

import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow.csv
import pyarrow.parquet as pq
from make_lake import write_lake
from shapes import Shape

HERE = Path(__file__).resolve().parent
BOWSPARK = (sys.executable, "-m", "bowspark")
SPARK = ("--master", "local[2]")
EMBEDDED = ("--engine", "embedded")
DATAFRAMES = ("--set", "spark.io=dataframe")
Command = Callable[["Bench"], list[object]]
Table = Iterator[list[str]]


def spark_conf(settings: Mapping[str, object]) -> list[str]:
    return [part for k, v in settings.items() for part in ("--set", f"spark.conf.spark.{k}={v}")]


def set_up(script: str) -> None:
    """Run a line of shell in the checkout, with the functions of `scripts/setup.sh`."""
    command = ["bash", "-ec", f"source scripts/setup.sh; {script}"]
    subprocess.run(command, cwd=HERE.parents[1], check=True)


@dataclass(frozen=True)
class Bench:
    corpora: Path
    work: Path
    sources: tuple[Path, ...]
    seed: int
    scale: float

    def corpus(self, name: str) -> Path:
        return self.corpora / name

    def lake(
        self,
        megabytes: float,
        *,
        short: bool = False,
        source: str | None = None,
        shape: Shape | None = None,
    ) -> Path:
        """Made once, and kept for later runs."""
        sources = sorted(self.corpus(source).glob("*.parquet")) if source else [*self.sources]
        kind = "+".join(dict.fromkeys(path.parent.name for path in sources)) + "-short" * short
        lake = self.work / f"lake-{kind}-{megabytes * self.scale:g}mb-seed{self.seed}"
        self.made(
            lake, lambda out: write_lake(out, megabytes * self.scale, short, self.seed, sources)
        )
        if shape is None:
            return lake
        rng, shaped = np.random.default_rng(self.seed), Path(f"{lake}-{shape.__name__}")
        self.made(shaped, lambda out: shape(pq.read_table(lake, partitioning=None), out, rng))
        return shaped

    def made(self, lake: Path, write: Callable[[Path], None]) -> Path:
        """Write a folder unless an earlier run has, and give its path."""
        if not lake.exists():
            write(draft := self.fresh("draft"))
            draft.rename(lake)
        return lake

    def csv(self, megabytes: float) -> Path:
        file = (lake := self.lake(megabytes)).with_name(f"{lake.name}.csv")
        if not file.exists():
            pyarrow.csv.write_csv(pq.read_table(lake, partitioning=None), file)
        return file

    def texts(self, name: str, split: str = "train") -> tuple[list[str], list[str]]:
        """A corpus's texts and labels."""
        table = pq.read_table(self.corpus(name) / f"{split}.parquet")
        return table["text"].to_pylist(), table["label"].to_pylist()

    def fresh(self, name: str) -> Path:
        shutil.rmtree(self.work / name, ignore_errors=True)
        return self.work / name

    def train(self, data: Path, *options: object, out: Path | None = None) -> list[object]:
        """The command that matches the peers."""
        where = (data, "--out", out or self.fresh("ours"))
        return [
            *BOWSPARK,
            "train",
            *where,
            "--holdout",
            0,
            "--set",
            "vocabulary.min_docs=2",
            *options,
        ]

    def submit(self, command: object, *arguments: object) -> list[object]:
        """With none of the settings that our own local session has."""
        submit = ("spark-submit", *SPARK, "--conf", "spark.driver.host=127.0.0.1")
        return [*submit, HERE.parents[1] / f"jobs/{command}.py", *arguments]

    def fasttext(self, recipe: str, data: Path, *, zeroed: bool = False) -> list[object]:
        """Give fastText's command. `zeroed` has glibc clear the memory that it hands out.

        On two threads fastText initializes only a fifth of its matrix. A large one comes zeroed
        from the system, but a small one may hold leftovers, and training then ends in NaN.
        """
        prefix = ["env", "MALLOC_PERTURB_=255"] if zeroed else []
        job = (HERE / "fasttext_peer.py", recipe, data, self.fresh("peer"))
        return [*prefix, sys.executable, *job]

    def peer(self, name: str, data: Path, *options: object) -> list[object]:
        return [sys.executable, HERE / "peers.py", name, data, self.fresh("peer"), *options]
