"""Read the settings of one call of a command, and report its result or its failure."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from bowspark.cli.terminal import printable
from bowspark.errors import BowsparkError, InputError, without_secrets
from bowspark.imports import import_libraries
from bowspark.progress import Progress

if TYPE_CHECKING:
    from bowspark.lake.storage import Location
    from bowspark.settings import Settings, SparkSettings

_WITHOUT_TASKS = ("explain", "export", "predict --text", "runs", "tokens")


@dataclass
class Attempt:
    """What is known about a call that has failed, or may yet fail."""

    summary: str | None = None
    published_run: str | None = None
    spark: "SparkSettings | None" = None  # They say how a URL is reached, once they are known.
    started: float = field(default_factory=time.monotonic)
    _remote_summary: "Location | None" = field(default=None, init=False)

    def write_summary(self, content: bytes) -> None:
        """Replace the `--summary` file, if one was asked for."""
        if not self.summary:
            return
        if _is_url(self.summary):
            self._remote_summary = self._remote_summary or _locate(self.summary, self.spark)
            entry = self._remote_summary.entry()
            if not (entry and entry.is_folder):
                self._remote_summary.write_bytes(content)
                return
        elif not (file := Path(self.summary)).is_dir():
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content)
            return
        raise InputError(f"--summary {self.summary} is a folder. Name a file.")

    def write_running(self) -> None:
        """Replace the summary, so that an earlier success is not taken for this call's."""
        try:
            self.write_summary(self._failure("The command is still running, or was killed.", None))
        except OSError as error:
            raise InputError(
                f"Cannot write --summary {self.summary}: {error}. Name another file."
            ) from None

    def write_failure(self, error: str, status: int) -> None:
        """Put the error in the summary, or warn that the summary is out of date."""
        try:
            self.write_summary(self._failure(error, status))
        except (OSError, BowsparkError):
            warning = f"Warning: this error is not in --summary {self.summary}."
            click.echo(printable(without_secrets(warning)), err=True)

    def _failure(self, error: str, status: int | None) -> bytes:
        failure = {"error": error, "status": status, "published": self.published_run is not None}
        return _as_json(failure | {"run": self.published_run})


@dataclass(frozen=True)
class Call:
    """One call of a command, with its shared options parsed into settings."""

    settings: "Settings"
    as_json: bool

    @classmethod
    def of(cls, options: dict[str, Any], command: str) -> "Call":
        """Layer the options into settings, and refuse any that this command would ignore."""
        from bowspark.settings.conflicts import refuse_unused
        from bowspark.settings.loading import load_settings, parse_assignment, spark_settings

        flags = {
            n.replace("__", "."): v for n, v in options.items() if "__" in n and v not in (None, ())
        }
        if "input.keep" in flags:
            flags["input.keep"] = [
                name for names in flags["input.keep"] for name in names.split(",")
            ]
        assigned = [parse_assignment(given) for given in options.get("assignments", ())]
        attempt = click.get_current_context().ensure_object(Attempt)
        attempt.spark = spark_settings(*assigned, flags)
        settings = load_settings(
            *assigned,
            flags,
            config=options.get("config"),
            preset=options.get("preset"),
            read_file=_read_config,
        )
        attempt.spark = settings.spark
        refuse_unused(settings, command)
        _give_spark_a_head_start(settings.spark, command)
        import_libraries()
        return cls(settings, options["as_json"])

    def run(self, work: Callable[[Progress], Any], show: Callable[[Any], None]) -> Any:
        """Do the work with a progress display, then give its result in the forms asked for."""
        from bowspark.cli.progress_display import progress_display

        attempt = click.get_current_context().ensure_object(Attempt)
        attempt.write_running()
        with progress_display(self.as_json, attempt.started) as progress:
            try:
                result = work(progress)
            finally:
                attempt.published_run = progress.published_run
        content = _as_json(result)
        attempt.write_summary(content)
        if self.as_json:
            click.echo(content, nl=False)
        else:
            show(result)
        return result


def _give_spark_a_head_start(settings: "SparkSettings", command: str) -> None:
    """Start the JVM that the user asked for now, since the command's imports take as long."""
    is_asked = settings.engine == "spark" or (settings.engine == "auto" and settings.master)
    if is_asked and command not in _WITHOUT_TASKS:
        from bowspark.engines.spark.local import start_early

        start_early(settings)


def _is_url(path: str) -> bool:
    """Tell a URL from a plain path, which is on this machine even where Spark's default is not."""
    return ":/" in path and "/" not in path.partition(":")[0]


def _locate(url: str, settings: "SparkSettings | None") -> "Location":
    from bowspark.engines.driver_files import locate_on_driver
    from bowspark.settings import SparkSettings

    return locate_on_driver(url, settings or SparkSettings())


def _read_config(path: str, settings: "SparkSettings") -> bytes:
    from bowspark.engines.driver_files import read_config

    return read_config(path, settings)


def _as_json(value: Any) -> bytes:
    import msgspec

    return msgspec.json.format(msgspec.json.encode(value)) + b"\n"
