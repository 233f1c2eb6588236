"""The command line. It imports nothing heavy until a command runs, so that `--help` is quick."""

import gc
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

import orbifield
from orbifield.cli.commands import (
    explain,
    fetch,
    learn,
    phases,
    propose,
    screen,
    stream,
    substitute,
)
from orbifield.cli.display.console import reporting, say
from orbifield.cli.display.progress import showing_progress
from orbifield.cli.options import OneTarget
from orbifield.errors import OrbifieldError

INTERRUPTED, TERMINATED = 128 + signal.SIGINT, 128 + signal.SIGTERM
OUTPUT_OPTIONS = ("-o", "--output", "--report", "--predictions", "--structures")

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for command in (
    stream.predict,
    learn.train,
    learn.evaluate,
    explain.explain,
    stream.featurize,
    stream.inspect,
    propose.propose,
    phases.phases,
    substitute.substitute,
    screen.screen,
):
    app.command(cls=OneTarget)(command)
app.add_typer(fetch.app, name="fetch")


def _show_version(asked: bool) -> None:
    if asked:
        print(f"orbifield {orbifield.__version__}")
        raise typer.Exit


@app.callback()
def _overview(
    version: Annotated[
        bool,
        typer.Option("--version", help="Show the version.", callback=_show_version, is_eager=True),
    ] = False,
) -> None:
    """Learn material properties from structures, without DFT, and explain them.

    \b
    Example:
      orbifield predict examples/
    """


def main(arguments: list[str] | None = None) -> None:
    """Exits with 0 if all is done, 1 for bad input or a failed structure, and 2 for wrong usage."""
    words = sys.argv[1:] if arguments is None else arguments
    writes_files = any(word.startswith(OUTPUT_OPTIONS) for word in words)
    try:
        with reporting(writes_files), showing_progress(), _tidy_on_sigterm():
            app(arguments, prog_name="orbifield")
    except OrbifieldError as error:
        say(f"Error: {error}")
        sys.exit(1)
    except MemoryError:
        say("Error: out of memory. Try fewer --jobs, or fewer structures at a time")
        sys.exit(1)
    except SystemExit as stop:
        if stop.code in (INTERRUPTED, TERMINATED):  # outputs are tidied: do not wait for threads
            say("Stopped.")
            os._exit(int(stop.code))
        raise


def run() -> None:
    """The program's entry point, as opposed to a call of `main` from Python."""
    # Imports make a million lasting objects, which the collector would go through again and again.
    gc.set_threshold(200_000)
    try:
        main()
    finally:
        gc.freeze()


@contextmanager
def _tidy_on_sigterm() -> Iterator[None]:
    """Treat the signal of `timeout` and of batch systems like Ctrl-C."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGTERM, lambda *_: sys.exit(TERMINATED))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)
