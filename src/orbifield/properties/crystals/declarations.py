"""The bundled models of a crystal once it has relaxed."""

import numpy as np

from orbifield.learning.model.answer import Answer, Extra
from orbifield.learning.model.declaration import ChanceBelow, Declaration


def _chance_below_hull(answer: Answer, limit: float, by_interval: ChanceBelow) -> np.ndarray:
    """The chance at the hull itself is calibrated apart, and bounds that at any other limit."""
    chance, stable = by_interval(answer.prediction, limit), answer.extras["p_stable"]
    return stable if limit == 0 else (np.maximum if limit > 0 else np.minimum)(chance, stable)


DECLARATIONS = [
    Declaration(
        name="formation-energy",
        title="formation energy",
        short="E form",
        is_minor=True,
        unit="eV/atom",
        quantity="formation energy (eV/atom)",
        lowest_structure_wins=True,
        caption="The formation energy in eV/atom once the crystal has relaxed, at 0 K, as the "
        "Materials Project computes it with DFT. A lower energy is more stable.",
        needs_crystal=True,
    ),
    Declaration(
        name="stability",
        title="distance to the convex hull",
        short="E hull",
        unit="eV/atom",
        quantity="distance to the convex hull (eV/atom)",
        caption="The distance to the convex hull in eV/atom, at 0 K. Lower is more stable, and 0 "
        "or less is stable. A known stable compound is itself on the hull, so it comes out near 0.",
        extras=(Extra("p_stable", "chance of being stable", ".0%", short="stable", on_card=True),),
        needs_crystal=True,
        lowest_structure_wins=True,
        takes_reference=True,
        chance_below=_chance_below_hull,
    ),
    Declaration(
        name="volume",
        title="relaxed volume",
        short="volume",
        is_minor=True,
        unit="Å³/atom",
        digits=2,
        quantity="relaxed volume (Å³/atom)",
        caption="The volume in Å³/atom once the crystal has relaxed with DFT, which tends to be a "
        "few percent above the measured one.",
        needs_crystal=True,
    ),
]
