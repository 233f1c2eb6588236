"""Read VASP's XDATCAR: a POSCAR for each frame, without a header while that stays the same."""

import re

from orbifield.errors import OrbifieldError
from orbifield.structures.building import Entry
from orbifield.structures.io.text import plain_text, separate_numbers
from orbifield.structures.io.vasp.poscar import parse_poscar

_FRAME = re.compile(r"^[ \t]*((?:direct|cartesian)(?: +configuration.*)?)[ \t]*\n", re.M | re.I)
_COUNTS = re.compile(r"^[ \t]*[A-Za-z].*\n((?:[ \t]*\d+(?:[ \t]+\d+)*[ \t]*\n)+)\s*\Z", re.M)


def read_xdatcar(data: bytes, path: str = "") -> list[Entry | OrbifieldError]:
    header, *rest = _FRAME.split(separate_numbers(plain_text(data)))
    if not rest:
        return [parse_poscar(header, path)]
    results: list[Entry | OrbifieldError] = []
    for mode, body in zip(rest[::2], rest[1::2], strict=True):
        counts = _COUNTS.search(header) or re.search(r"(?m)^([ \t\d]+)\n\s*\Z", header)
        n_sites = sum(map(int, counts[1].split())) if counts else 0
        following = body.split("\n", n_sites)[n_sites:]
        next_header = following[0] if following and following[0].count("\n") >= 6 else ""
        try:
            sites = body.removesuffix(next_header)
            results.append(parse_poscar(f"{header}{mode[0]}\n{sites}", path))
        except OrbifieldError as error:
            results.append(error)
        header = next_header or header
    return results
