"""The bundled models of a crystal once it has relaxed."""

import numpy as np

from orbifield.learning.model.answer import Answer, Extra
from orbifield.learning.model.declaration import ChanceBelow, Declaration
from orbifield.properties.crystals.stability import allow_for_search, chance_below_hull


def _chance_below_gap(answer: Answer, limit: float, by_interval: ChanceBelow) -> np.ndarray:
    """A metal's gap is 0, and so under any limit."""
    metal = answer.extras["p_metal"]
    if limit <= 0:
        return metal
    return metal + (1 - metal) * by_interval(answer.prediction, limit)


def _modulus(kind: str, short: str) -> Declaration:
    return Declaration(
        name=f"{kind}-modulus",
        title=f"{kind} modulus",
        short=short,
        is_minor=True,
        unit="GPa",
        digits=0,
        quantity=f"{kind} modulus (GPa)",
        caption=f"The {kind} modulus in GPa of a dense polycrystal (the Voigt-Reuss-Hill average) "
        "at 0 K, as DFT gives it. That tends to be below the measured one.",
        needs_crystal=True,
    )


DECLARATIONS: list[Declaration] = [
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
        amend=allow_for_search,
        chance_below=chance_below_hull,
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
    Declaration(
        name="band-gap",
        title="band gap",
        short="gap",
        unit="eV",
        digits=2,
        quantity="band gap at the HSE06 level (eV)",
        caption="The band gap in eV, as DFT gives it with the hybrid functional HSE06; 0 is a "
        "metal. Measured gaps of wide-gap insulators are larger.",
        extras=(
            Extra("pbe", "gap with PBE (eV)"),
            Extra("p_metal", "chance of being a metal", ".0%", on_card=True, is_mixed=True),
        ),
        needs_crystal=True,
        chance_below=_chance_below_gap,
        added_term="more likely a metal than not",
    ),
    _modulus("bulk", "bulk"),
    _modulus("shear", "shear"),
]
