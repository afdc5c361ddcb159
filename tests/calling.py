"""Call the command line in this process, or in a new one."""

import io
import json
import os
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path

from bowspark.cli import run

ROOT = Path(__file__).parent.parent
BIN = Path(sys.executable).parent
COMMAND = [sys.executable, "-m", "bowspark"]


@dataclass
class Outcome:
    status: int
    out: str
    err: str


def sets(**values):
    """sets(text__stemmer="none") gives --set text.stemmer=none."""
    pairs = (f"{key.replace('__', '.')}={value}" for key, value in values.items())
    return [part for pair in pairs for part in ("--set", pair)]


class Bowspark:
    def __init__(self, options=()):
        self.options = list(options)

    def call(self, *arguments):
        out, err = (io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(2))
        with redirect_stdout(out), redirect_stderr(err):
            status = run([str(part) for part in (*arguments, *self.options)])
        return Outcome(status, out.buffer.getvalue().decode(), err.buffer.getvalue().decode())

    def json(self, *arguments, status=0):
        outcome = self.call(*arguments, "--json")
        assert outcome.status == status, outcome.err
        return json.loads(outcome.out)

    def train(self, data, out, *options, status=0):
        return self.json("train", data, "--out", out, *options, status=status)

    def refusal(self, *arguments):
        """The message of a call that must fail as wrong input."""
        outcome = self.call(*arguments)
        assert (outcome.status, outcome.out) == (2, ""), outcome.err
        assert "Traceback" not in outcome.err
        return outcome.err[outcome.err.index("Error: ") :]


def environment(**changes):
    """As a shell has it once this Python's virtual environment is activated."""
    inherited = {
        k: v for k, v in os.environ.items() if not k.startswith(("PYSPARK_", "SPARK_HOME"))
    }
    return inherited | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"} | changes


def process(*command, status=0, env=None, **options):
    done = subprocess.run(
        [str(part) for part in command],
        capture_output=True,
        text=True,
        timeout=900,
        env=env or environment(),
        **options,
    )
    assert done.returncode == status, done.stdout[-4000:] + done.stderr[-4000:]
    return done
