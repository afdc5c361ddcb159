"""The command line. Commands import their workflows when they run, so that --help is quick."""

import io
import os
import signal
import sys
import traceback
from typing import NoReturn

import click

from bowspark import __version__
from bowspark.cli import applying, exploring, run_management, training
from bowspark.cli.terminal import printable
from bowspark.engines.allocator import keep_freed_memory
from bowspark.errors import BowsparkError, without_secrets


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__)
def bowspark() -> None:
    """Turn a data lake of text into bag-of-words features and a classifier.

    \b
    Example:
      bowspark train lake/ --out model
      bowspark predict model --text "win a free prize"

    Exit status: 0 done, 2 wrong settings or input, 3 held back by the quality gate, 1 otherwise.
    """


for module in (training, applying, exploring, run_management):
    for command in module.COMMANDS:
        bowspark.add_command(command)


def run(arguments: list[str]) -> int:
    """Run one command and return its exit status."""
    try:
        return bowspark.main(arguments, "bowspark", standalone_mode=False) or 0
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return 2
    except click.UsageError as error:
        command = error.ctx.command_path if error.ctx else "bowspark"
        return _failed(f"{error.format_message()} See `{command} --help`.", 2)
    except BowsparkError as error:
        return _failed(str(error), error.exit_status)
    except click.Abort:
        return _failed("Interrupted. What was published is unchanged.", 1)
    except OSError as error:
        return _failed(f"{error}. Fix that and run again: what was published is unchanged.", 1)
    except Exception:
        return _failed(f"This is a fault in bowspark.\n{traceback.format_exc()}", 1)


def main(command: str | None = None) -> NoReturn:
    """`jobs/*.py` name their command; the `bowspark` program takes it from its arguments."""
    # Schedulers stop a job with SIGTERM. Unwinding clears its files and stops Spark.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):  # Cron may give an encoding that lacks a label.
        sys.stdout.reconfigure(errors="backslashreplace")
    keep_freed_memory()
    sys.exit(run([command, *sys.argv[1:]] if command else sys.argv[1:]))


def _failed(message: str, status: int) -> int:
    if os.environ.get("BOWSPARK_TRACEBACK"):
        click.echo(without_secrets(traceback.format_exc()), err=True)
    lines = without_secrets(message).split("\n")
    click.echo("Error: " + "\n".join(map(printable, lines)), err=True)
    return status
