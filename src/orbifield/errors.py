"""The errors that bad input raises. Anything else that escapes is a bug."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches

FAILURES_SHOWN = 20


class OrbifieldError(ValueError):
    """Bad input, with a message meant for the user."""


@dataclass(frozen=True)
class Failure:
    """Why a file or one structure cannot be used. `source` or `id` is empty if unknown.

    `index` is the structure's place in the batch that was being worked on, if it was in one.
    """

    source: str
    id: str
    cause: str
    index: int = field(default=-1, compare=False)

    def __str__(self) -> str:
        structure = f"structure {self.id!r}" if self.id else ""
        return ": ".join(part for part in (self.source, structure, self.cause) if part)


class StructureError(OrbifieldError):
    """One or more files or structures cannot be used; `failures` lists them all."""

    def __init__(self, failures: Sequence[Failure]) -> None:
        super().__init__(failures)
        self.failures = list(failures)

    @property
    def causes(self) -> dict[int, str]:
        """The failures by index."""
        return {failure.index: failure.cause for failure in self.failures}

    def __str__(self) -> str:
        lines = [str(failure) for failure in self.failures[:FAILURES_SHOWN]]
        if len(self.failures) > FAILURES_SHOWN:
            lines.append(f"and {len(self.failures) - FAILURES_SHOWN:,} more")
        return "\n".join(lines)


OnFailure = Callable[[Failure], None] | None


def report_failures(failures: Sequence[Failure], on_failure: OnFailure) -> None:
    """Tell `on_failure` of each. Without one, they raise."""
    if on_failure is not None:
        for failure in failures:
            on_failure(failure)
    elif failures:
        raise StructureError(failures)


class GeometryError(OrbifieldError):
    """A structure, known only by its index in the batch, is past a limit of a kernel."""

    def __init__(self, index: int, cause: str) -> None:
        super().__init__(index, cause)
        self.causes = {index: cause}


def check_choice(what: str, value: object, choices: Sequence[object]) -> None:
    """Refuse a value that is not one of `choices`, and list them."""
    if value not in choices:
        names = [str(choice) for choice in choices]
        close = get_close_matches(str(value), names, n=1)
        hint = f" Did you mean {close[0]!r}?" if close else ""
        raise OrbifieldError(f"unknown {what} {value!r}.{hint} Choose from: {', '.join(names)}")
