"""The command line. It imports nothing heavy until a command runs, so that `--help` is quick."""

import os
import sys
from typing import Annotated

import typer

import orbifield
from orbifield.cli import fetch, learn, screen
from orbifield.cli.console import reporting, say
from orbifield.errors import OrbifieldError

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for command in (screen.predict, learn.train, learn.evaluate, screen.featurize, screen.inspect):
    app.command()(command)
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
    try:
        with reporting():
            app(arguments, prog_name="orbifield")
    except OrbifieldError as error:
        say(f"Error: {error}")
        sys.exit(1)
    except MemoryError:
        say("Error: out of memory. Try fewer --jobs, or fewer structures at a time")
        sys.exit(1)
    except SystemExit as stop:
        if stop.code == 130:  # Ctrl-C: outputs are already tidied, so do not wait for threads
            say("Stopped.")
            sys.stdout.flush()
            os._exit(130)
        raise
