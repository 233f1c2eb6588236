"""The bundled models of magnetism."""

from dataclasses import replace
from typing import Any

import numpy as np

from orbifield.learning.data.targets import Target
from orbifield.learning.ensemble.ensemble import Prediction
from orbifield.learning.model.answer import Answer, Extra
from orbifield.learning.model.declaration import ChanceBelow, Condition, Declaration, Scope
from orbifield.properties.magnetism.chemistry import TESLA, can_be_magnetic
from orbifield.properties.magnetism.order.trees import FM
from orbifield.properties.magnetism.order.uranium import has_uranium, overrule_hexavalent
from orbifield.structures import Structures
from orbifield.structures.composition import element_fractions, formula_units
from orbifield.structures.disorder import split_sites

SHELLS = "4f shells, by Hund's rules"
USUAL_ERROR = 0.2  # of a ferromagnet's moment, for a row whose interval no longer shows it


def _may_have_moments(batch: Structures) -> np.ndarray:
    return can_be_magnetic(element_fractions(batch))


def _add_up_moments(answer: Answer, _: Target, batch: Structures, is_usable: np.ndarray) -> None:
    rows = split_sites(batch)
    totals = rows.sum_sites(np.nan_to_num(answer.prediction.value) * rows.filling)
    totals[~is_usable] = np.nan
    with np.errstate(invalid="ignore", divide="ignore"):
        answer.extras |= {
            "parallel_spins_muB_per_formula": (totals / formula_units(batch))[rows.owners],
            "parallel_spins_tesla": (TESLA * totals / batch.volumes)[rows.owners],
        }


def _ferromagnet_below(answer: Answer, limit: float, by_interval: ChanceBelow) -> np.ndarray:
    """The chance of being a ferro- or ferrimagnet with a value under the limit.

    An interval that reaches down to 0 may do so for another order, so its upper half is mirrored.
    """
    assert answer.prediction.interval is not None
    value, (low, high) = answer.prediction.value, answer.prediction.interval.T
    assumed = np.fmin(
        answer.extras["if_ferromagnetic"], np.where(high > 0, high, np.nan) / (1 + USUAL_ERROR)
    )
    value = np.where(value == 0, assumed, value)
    high = np.where(high > 0, high, (1 + USUAL_ERROR) * value)
    ends = np.column_stack([np.where(low > 0, low, 2 * value - high), high])
    return answer.extras["p_FM"] * by_interval(Prediction(value, ends), limit)


def _magnetization_below(answer: Answer, limit: float, by_interval: ChanceBelow) -> np.ndarray:
    return 1 - answer.extras["p_FM"] + _ferromagnet_below(answer, limit, by_interval)


def _as_ferromagnet(answer: Answer) -> Answer:
    return replace(answer, extras=answer.extras | {"p_FM": np.ones(len(answer))})


def _as_class_fm(answer: Answer) -> Answer:
    return replace(answer, prediction=Prediction(np.eye(3)[np.full(len(answer), FM)]))


def _lacks_order(model: Any) -> bool:
    return getattr(model, "order", None) is None


def _is_specialist(model: Any) -> bool:
    return model.recipe == "auto"


_P_FM = Extra("p_FM", "p(FM)", ".0%")
_IF_FM = Extra("if_ferromagnetic", "if ferromagnetic", is_own=True)
_IS_FM = Condition("FM", lambda answer: answer.extras["p_FM"], _as_ferromagnet)
_CLASS_IS_FM = Condition("FM", lambda answer: answer.prediction.value[:, FM], _as_class_fm)
_PRIOR = "The probabilities take the three classes to be equally common."

# As they were saved in format 2, before they knew the order
_MAGNETIZATION = Declaration(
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
    needs_crystal=True,
    added_term=SHELLS,
)
_CURIE = Declaration(
    name="curie-temperature",
    title="Curie temperature",
    short="T Curie",
    in_overview=False,  # the ordering temperature includes it
    unit="K",
    digits=0,
    quantity="Curie temperature, if it is a ferro- or ferrimagnet (K)",
    caption="The Curie temperature in K, from the formula. It assumes a ferro- or ferrimagnet, "
    "and does not say whether this is one.",
    scope=Scope(_may_have_moments, "none of its atoms usually has a moment"),
)
_SITE_MOMENT = Declaration(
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
)
_URANIUM = Declaration(
    name="uranium-order",
    title="magnetic order",
    quantity="magnetic order (most training labels are model-labelled)",
    caption="Magnetic order of a uranium compound: FM, AFM, or PM for none. Most of the "
    "training labels, and all for PM, are model-labelled.",
    needs_crystal=True,
    caveat="most of its training labels are model-labelled",
    scope=Scope(has_uranium, "not a uranium compound"),
    amend=overrule_hexavalent,
    explains_by_hill_limit=True,
)

DECLARATIONS = [
    Declaration(
        name="magnetic-order",
        title="magnetic order",
        short="order",
        quantity="magnetic order at low temperature",
        caption="The magnetic order at low temperature: FM (ferrimagnets included), AFM, or NM for "
        f"none. {_PRIOR}",
        condition=_CLASS_IS_FM,
        added_term="its measured order was in the training data",
    ),
    Declaration(
        name="ordering-temperature",
        title="ordering temperature",
        short="T order",
        unit="K",
        digits=0,
        quantity="Curie or Néel temperature (K)",
        caption="The Curie or Néel temperature in K, whichever the likeliest order has. Where the "
        "order is in doubt, the interval spans both.",
        extras=(
            _IF_FM._replace(style=".0f"),
            Extra("if_antiferromagnetic", "if antiferromagnetic", ".0f"),
        ),
        added_term="a Curie point in place of the Néel point",
    ),
    replace(
        _MAGNETIZATION,
        caption="The net μ₀M at 0 K in tesla once the crystal has relaxed, and 0 unless it is "
        "likely a ferro- or ferrimagnet: collinear spins, with no orbital part, and 4f moments.",
        extras=(*_MAGNETIZATION.extras, _IF_FM, _P_FM),
        chance_below=_magnetization_below,
        condition=_IS_FM,
        added_term="its order, sublattices and 4f shells",
        earlier=(_lacks_order, _MAGNETIZATION),
    ),
    replace(
        _CURIE,
        quantity="Curie temperature (K)",
        caption="The Curie temperature in K, from the formula. There is none unless the compound "
        "is likely a ferro- or ferrimagnet.",
        scope=None,
        extras=(_IF_FM._replace(style=".0f"), _P_FM),
        chance_below=_ferromagnet_below,
        condition=_IS_FM,
        earlier=(_lacks_order, _CURIE),
    ),
    replace(
        _SITE_MOMENT,
        extras=(Extra("sign", "sign", "+.0f"), *_SITE_MOMENT.extras),
        earlier=(_lacks_order, _SITE_MOMENT),
    ),
    replace(
        _URANIUM, title="uranium order", needs_crystal=False, earlier=(_is_specialist, _URANIUM)
    ),
]
