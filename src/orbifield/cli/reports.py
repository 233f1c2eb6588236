"""What the commands with `--report` share."""

import shlex
from pathlib import Path
from typing import Any

from typer import Context

from orbifield._files import hide_folders
from orbifield.cli.display.console import show
from orbifield.errors import Failure

MOST_FILES = 20  # that a command names; a shell's * can stand for thousands


def write_report(
    result: Any,
    report: Path,
    context: Context,
    failures: list[Failure],
    jobs: int | None,
    model: Any = None,
) -> None:
    from orbifield.workflows import reporting

    command = command_line(context)
    reporting.write_report(
        result, report, model=model, command=command, failures=failures, n_jobs=jobs or -1
    )
    show(f"\nWrote {report}")


def command_line(context: Context) -> str:
    """The command that is running, as it could be typed again."""
    words = ["orbifield", str(context.info_name)]
    for parameter in context.command.params:
        value = context.params[str(parameter.name)]
        if parameter.param_type_name == "argument":
            words += [_typed(file) for file in value[:MOST_FILES]]
            words += [f"[and {len(value) - MOST_FILES:,} more]"] * (len(value) > MOST_FILES)
        elif isinstance(value, bool):
            if value != parameter.default:
                words.append((parameter.opts if value else parameter.secondary_opts)[0])
        elif value not in (None, ""):
            for one in value if isinstance(value, list | tuple) else [value]:
                words += [parameter.opts[0], _typed(one)]
    return " ".join(words)


def _typed(value: object) -> str:
    return shlex.quote(hide_folders(str(value)))
