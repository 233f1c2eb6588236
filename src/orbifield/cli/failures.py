"""The inputs that a command could not use: named as they come, and counted at the end."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Any

from typer import Exit

from orbifield.cli.display.console import say
from orbifield.errors import Failure, OrbifieldError, StructureError

MOST_ALIKE = 100  # failures of one file and cause that are named


@dataclass
class Failures:
    word: str = "Failed"
    found: list[Failure] = field(default_factory=list)
    alike: Counter[tuple[str, str]] = field(default_factory=Counter)

    def add(self, failure: Failure) -> None:
        self.found.append(failure)
        self.alike[kind := (failure.source, failure.cause)] += 1
        if self.alike[kind] <= MOST_ALIKE:
            hint = _hint(failure)
            say(f"{self.word}: {failure}" + (f". {hint}" if hint else ""))
        elif self.alike[kind] == MOST_ALIKE + 1:
            say(f"{self.word}: {failure.source}: more with this cause, which are only counted")

    def exit_if_any(self, some_are_done: bool) -> None:
        if self.found:
            rest = "; the rest are done" if some_are_done else ""
            say(f"{len(self.found):,} of the inputs failed{rest}.")
            raise Exit(1)


def _hint(failure: Failure) -> str:
    """What was probably meant by a file among the structures that holds none."""
    if failure.cause.startswith("none of its columns"):
        return "Labels go after --labels, in train, evaluate and explain"
    is_model = not failure.id and PurePath(failure.source).suffix.lower() == ".orbi"
    return "A model goes after --model" if is_model else ""


@contextmanager
def stopping_or_skipping(
    skip_bad: bool, jobs: int | None
) -> Iterator[tuple[dict[str, Any], list[Failure]]]:
    """Yield the arguments that reading and learning share, and the list of what they skip."""
    skipped = Failures("Skipped")
    try:
        yield {"on_failure": skipped.add if skip_bad else None, "n_jobs": jobs or -1}, skipped.found
    except StructureError as error:
        failed = Failures()
        for failure in error.failures:
            failed.add(failure)
        hint = "" if skip_bad else " Mend them, or leave them out with --skip-bad"
        raise OrbifieldError(
            f"{len(error.failures):,} of the inputs cannot be used.{hint}"
        ) from None
