"""Define the command line. Commands import their work when they run, so that --help is quick."""

import io
import os
import signal
import sys
import traceback
from typing import NoReturn

import click

from bowspark import __version__
from bowspark.cli import applying, erasing, exploring, run_management, training
from bowspark.cli.calls import Attempt
from bowspark.cli.terminal import printable
from bowspark.engines.allocator import keep_freed_memory
from bowspark.errors import BowsparkError, without_secrets
from bowspark.imports import prefer_installed_pyspark


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__)
def bowspark() -> None:
    """Turn a data lake of text into bag-of-words features and a classifier.

    \b
    Example:
      bowspark train lake/ --out model
      bowspark predict model --text "win a free prize"

    `bowspark COMMAND --help` describes each command. The exit status is 0 on success, 2 for wrong
    settings or input, 3 if a quality gate held the result back, and 1 for any other failure.
    """


for module in (training, applying, exploring, run_management, erasing):
    for command in module.COMMANDS:
        bowspark.add_command(command)


def run(arguments: list[str]) -> int:
    """Run one command and return its exit status."""
    attempt = Attempt(_summary_file(arguments))
    try:
        return bowspark.main(arguments, "bowspark", standalone_mode=False, obj=attempt) or 0
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return 2
    except click.UsageError as error:
        command = error.ctx.command_path if error.ctx else "bowspark"
        return _failed(attempt, f"{error.format_message()} See `{command} --help`.", 2)
    except BowsparkError as error:
        return _failed(attempt, str(error), error.exit_status)
    except click.Abort:
        return _failed(attempt, "Interrupted. It is safe to run the command again.", 1)
    except OSError as error:
        return _failed(attempt, f"{error}. Fix that, and run the command again.", 1)
    except Exception:
        return _failed(attempt, f"This is a fault in bowspark.\n{traceback.format_exc()}", 1)


def main(command: str | None = None) -> NoReturn:
    """Run as a program. `jobs/*.py` name their command, and `bowspark` is given it."""
    # Schedulers stop a job with SIGTERM. Unwinding clears its files and stops Spark.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):  # Cron may give an encoding that lacks a label.
        sys.stdout.reconfigure(errors="backslashreplace")
    keep_freed_memory()
    prefer_installed_pyspark()
    sys.exit(run([command, *sys.argv[1:]] if command else sys.argv[1:]))


def _summary_file(arguments: list[str]) -> str | None:
    """Find `--summary` alone, so that even a call with a misspelled option can report there."""
    finder = click.Command(None, params=[click.Option(["--summary"])])
    parsed = finder.make_context(
        None, [*arguments], ignore_unknown_options=True, resilient_parsing=True
    )
    found: str | None = parsed.params["summary"]
    return found


def _failed(attempt: Attempt, message: str, status: int) -> int:
    if os.environ.get("BOWSPARK_TRACEBACK"):
        click.echo(without_secrets(traceback.format_exc()), err=True)
    if attempt.published_run:
        message += f"\nBy then {attempt.published_run} had been published."
    message = "\n".join(map(printable, without_secrets(message).split("\n")))
    attempt.write_failure(message, status)
    click.echo(f"Error: {message}", err=True)
    return status
