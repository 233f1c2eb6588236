"""The bundled models of magnetism."""

import numpy as np

from orbifield.learning.data.targets import Target
from orbifield.learning.model.answer import Answer, Extra
from orbifield.learning.model.declaration import Declaration, Scope
from orbifield.properties.magnetism.chemistry import TESLA, can_be_magnetic, fractions_by_number
from orbifield.properties.magnetism.uranium import has_uranium, overrule_hexavalent
from orbifield.structures import Structures
from orbifield.structures.composition import formula_units
from orbifield.structures.disorder import split_sites

SHELLS = "4f shells, by Hund's rules"


def _may_have_moments(batch: Structures) -> np.ndarray:
    return can_be_magnetic(fractions_by_number(batch))


def _add_up_moments(answer: Answer, _: Target, batch: Structures, is_usable: np.ndarray) -> None:
    rows = split_sites(batch)
    totals = rows.sum_sites(np.nan_to_num(answer.prediction.value) * rows.filling)
    totals[~is_usable] = np.nan
    with np.errstate(invalid="ignore", divide="ignore"):
        answer.extras |= {
            "parallel_spins_muB_per_formula": (totals / formula_units(batch))[rows.owners],
            "parallel_spins_tesla": (TESLA * totals / batch.volumes)[rows.owners],
        }


DECLARATIONS = [
    Declaration(
        name="magnetization",
        title="net magnetization",
        short="μ₀M",
        unit="T",
        digits=2,
        quantity="net magnetization at 0 K (T)",
        caption="The net μ₀M at 0 K in tesla once the crystal has relaxed: collinear DFT spins, "
        "with no orbital part, and the 4f moments of free ions.",
        extras=(
            Extra("muB_per_formula", "net moment (μB/formula)", on_card=True),
            Extra("muB_4f_per_formula", "4f part (μB/formula)"),
            Extra("volume_per_atom", "volume (Å³/atom)"),
        ),
        added_term=SHELLS,
        needs_crystal=True,
    ),
    Declaration(
        name="curie-temperature",
        title="Curie temperature",
        short="Curie",
        unit="K",
        digits=0,
        quantity="Curie temperature, if it is a ferro- or ferrimagnet (K)",
        caption="The Curie temperature in K, from the formula. It assumes a ferro- or ferrimagnet, "
        "and does not say whether this is one.",
        scope=Scope(_may_have_moments, "none of its atoms usually has a moment"),
    ),
    Declaration(
        name="site-moment",
        title="site moment",
        unit="μB",
        least_shown=0.2,
        digits=2,
        quantity="size of the collinear DFT spin moment, or a free ion's 4f moment (μB)",
        caption="The size of each site's collinear DFT spin moment in μB, or a free ion's 4f "
        "moment. Their sum for a formula unit holds only if all are parallel: see magnetization "
        "for the net one.",
        extras=(
            Extra("parallel_spins_muB_per_formula", "all spins parallel (μB/formula)"),
            Extra("parallel_spins_tesla", "all spins parallel (T)"),
        ),
        needs_crystal=True,
        amend=_add_up_moments,
        added_term=SHELLS,
    ),
    Declaration(
        name="uranium-order",
        title="magnetic order",
        short="U order",
        quantity="magnetic order (most training labels are model-labelled)",
        caption="Magnetic order of a uranium compound: FM, AFM, or PM for none. Most of the "
        "training labels, and all for PM, are model-labelled.",
        needs_crystal=True,
        caveat="most of its training labels are model-labelled",
        scope=Scope(has_uranium, "not a uranium compound"),
        amend=overrule_hexavalent,
        explains_by_hill_limit=True,
    ),
]
