"""The site moments of a magnetic CIF."""

from typing import Any

import numpy as np

from orbifield.errors import OrbifieldError
from orbifield.structures.elements import SYMBOLS
from orbifield.structures.io.cif.orbits import Images, Listed
from orbifield.structures.io.cif.space_groups import Operators
from orbifield.structures.io.cif.syntax import Block

_MOMENT = "_atom_site_moment_"


def read_moments(
    block: Block, listed: Listed, images: Images, operators: Operators, cell: np.ndarray
) -> dict[str, np.ndarray]:
    """Cartesian moments in μB. An atom that the moment list leaves out has none."""
    if not (labels := block.texts(_MOMENT + "label")):
        return {}
    known = set(block.texts("_atom_site_label"))
    labels = [label if label in known else _meant_by(label, listed, labels) for label in labels]
    by_label = dict(zip(labels, _along_axes(block, len(labels), cell), strict=True))
    moments = np.array([by_label.get(label, np.zeros(3)) for label in listed.labels])
    # A moment is an axial vector: inversion leaves it alone, and time reversal flips it.
    signs = operators.signs * np.sign(np.linalg.det(operators.rotations))
    turns = (operators.rotations * signs[:, None, None])[images.operators]
    return {"magmom": np.einsum("nij,nj->ni", turns, moments[images.rows]) @ cell}


def _along_axes(block: Block, count: int, cell: np.ndarray) -> np.ndarray:
    """The listed moments in units of the cell's vectors."""

    def given(columns: list[Any]) -> bool:
        return all(len(column) == count for column in columns) and not np.isnan(columns).all()

    if given(axes := block.vectors(_MOMENT + "crystalaxis")):
        return np.transpose(axes) / np.linalg.norm(cell, axis=1)
    if given(cartesian := block.vectors(_MOMENT + "cartn")):
        return np.transpose(cartesian) @ np.linalg.inv(cell)
    names = ("modulus", "polar", "azimuthal")
    if given(spherical := [block.numbers(f"{_MOMENT}spherical_{name}") for name in names]):
        polar, azimuth = np.radians(spherical[1:])
        unit = [np.sin(polar) * np.cos(azimuth), np.sin(polar) * np.sin(azimuth), np.cos(polar)]
        return (spherical[0] * unit).T @ np.linalg.inv(cell)
    if all(len(column) == count for column in axes):
        return np.transpose(axes)  # all unknown
    raise OrbifieldError("its moments lack crystal-axis, Cartesian or spherical components")


def _meant_by(label: str, listed: Listed, taken: list[str]) -> str:
    """The one atom that a label can mean: `FE1` is Fe1, and `Fe` the only atom of iron."""
    own = {name for name in listed.labels if name.lower() == label.lower()} or {
        name
        for name, code in zip(listed.labels, listed.species.tolist(), strict=True)
        if SYMBOLS[code] == label.rstrip("0123456789_")
    }
    if len(own) != 1 or not own.isdisjoint(taken):
        raise OrbifieldError(f"it gives a moment for {label!r}, which is not in its atom list")
    return own.pop()
