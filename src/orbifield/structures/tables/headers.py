"""Column names as people type them: in any case or spacing, and with or without their unit."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from orbifield.errors import OrbifieldError
from orbifield.structures.tables.cell_values import tidy

_WITH_UNIT = re.compile(
    r"(?!(?:log|log10|ln|exp|sqrt|abs)\([^()]*\)$)(.+?) ?"
    r"(?:\(((?:[^()]|\([^()]*\))+)\)|\[([^][]+)\]|(?:[/,]| in) ?(K|°C|m?eV(?:/atom)?|T|[MG]Pa))"
)


class Key(NamedTuple):
    """A key as a batch has it, `temperature(K)`; its name, `temperature`; and its unit, `K`."""

    key: str
    name: str
    unit: str


def resolve_key(name: str, keys: Iterable[str]) -> Key | None:
    """The one of `keys` that someone means by `name`; None if there is none.

    Letter case, spaces and the unit may be left out. A name that fits several keys is an error.

    Examples
    --------
    >>> resolve_key("Temperature", ["ZT", "temperature(K)"])
    Key(key='temperature(K)', name='temperature', unit='K')
    """
    keys = list(dict.fromkeys(keys))
    position = keys.index(name) if name in keys else find_position(keys, name)
    return None if position is None else Key(keys[position], *split_unit(keys[position]))


@lru_cache(maxsize=4096)
def split_unit(header: str) -> tuple[str, str]:
    """`Tc (K)`, `Tc [K]` or `Tc / K` as `Tc` and `K`."""
    found = _WITH_UNIT.fullmatch(header) if len(header) < 200 else None
    return (found[1], (found[2] or found[3] or found[4]).strip()) if found else (header, "")


def with_unit(name: str, unit: str) -> str:
    return f"{name} ({unit})" if unit and not split_unit(name)[1] else name


def fold(header: Any) -> str:
    return re.sub(r"[\s_()\[\]-]+", " ", tidy(header).casefold()).strip("# ")


def bare(header: Any) -> str:
    """Folded, and without its unit."""
    return fold(split_unit(tidy(header))[0])


def find_positions(header: Sequence[Any], name: str) -> list[int]:
    """Where `name` stands: as written, else before a unit, else so in another case or spacing."""
    spellings: list[tuple[Callable[[Any], str], str]] = [
        (tidy, tidy(name)),
        (lambda cell: split_unit(tidy(cell))[0], tidy(name)),
        (fold, fold(name)),
        (bare, fold(name)),
    ]
    for spell, wanted in spellings:
        if wanted and (found := [i for i, cell in enumerate(header) if spell(cell) == wanted]):
            return found
    return []


def find_position(header: Sequence[Any], name: str) -> int | None:
    found = find_positions(header, name)
    if len(found) > 1:
        names = [repr(tidy(header[position])) for position in found]
        if len(set(names)) < len(names):
            raise OrbifieldError(f"{len(found)} columns are named {name!r}: rename all but one")
        raise OrbifieldError(f"{name!r} may mean {' or '.join(names)}: give the whole name")
    return found[0] if found else None
