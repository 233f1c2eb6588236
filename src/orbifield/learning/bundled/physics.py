"""The models that come with the package, and what a physicist must be told with each answer."""

from pathlib import Path

import numpy as np

from orbifield._files import PathLike
from orbifield.errors import OrbifieldError
from orbifield.learning.bundled.chemistry import TESLA, can_be_magnetic, fractions_by_number
from orbifield.learning.bundled.uranium import has_other_moments, is_hexavalent
from orbifield.learning.notes import BY_RULE, Columns
from orbifield.structures import Structures
from orbifield.structures.composition import element_amounts, formula_units
from orbifield.structures.disorder import split_sites
from orbifield.structures.elements import SPECIES

FOLDER = Path(__file__).parent


class Physics:
    """What a bundled model says beyond its number. `summary` is printed under its table."""

    title = "formation energy"  # for headings and axes
    quantity = "formation energy (eV/atom)"
    summary = (
        "The formation energy in eV/atom once the crystal has relaxed, at 0 K, as the Materials "
        "Project computes it with DFT."
    )
    digits = 3  # in a line that shows all models...
    also_shown: tuple[str, ...] = ()  # ...beside these columns

    def applies(self, batch: Structures) -> np.ndarray | bool:
        """Which rows the model answers for."""
        return True

    def annotate(
        self, batch: Structures, columns: Columns, notes: np.ndarray, usable: np.ndarray
    ) -> Columns:
        """Add to the notes of the usable structures, and return further columns."""
        return {"quantity": np.full(len(notes), self.quantity, object)}


class Stability(Physics):
    title = "distance to the convex hull"
    quantity = "distance to the convex hull (eV/atom)"
    summary = (
        "The distance to the convex hull in eV/atom, at 0 K; 0 or less is stable. A known stable "
        "compound is itself on the hull, and so comes out near 0."
    )
    also_shown = ("p_stable", "decomposition")


class Volume(Physics):
    title = "relaxed volume"
    quantity = "relaxed volume (Å³/atom)"
    summary = (
        "The volume in Å³/atom once the crystal has relaxed with DFT, which tends to be a few "
        "percent above the measured one."
    )
    digits = 2


class Magnetization(Physics):
    title = "net magnetization"
    quantity = "net magnetization at 0 K (T)"
    summary = (
        "The net μ₀M at 0 K in tesla once the crystal has relaxed: collinear DFT spins, with no "
        "orbital part, and the 4f moments of free ions."
    )
    digits = 2


class CurieTemperature(Physics):
    title = "Curie temperature"
    quantity = "Curie temperature, if it is a ferro- or ferrimagnet (K)"
    summary = (
        "The Curie temperature in K, from the formula. It assumes a ferro- or ferrimagnet, and "
        "does not say whether this is one."
    )
    digits = 0

    def applies(self, batch: Structures) -> np.ndarray:
        return can_be_magnetic(fractions_by_number(batch))

    def annotate(
        self, batch: Structures, columns: Columns, notes: np.ndarray, usable: np.ndarray
    ) -> Columns:
        notes[usable & ~self.applies(batch)] = "no answer: none of its atoms usually has a moment"
        return super().annotate(batch, columns, notes, usable)


class SiteMoment(Physics):
    digits = 2
    title = "site moment"
    quantity = "size of the collinear DFT spin moment, or a free ion's 4f moment (μB)"
    summary = (
        "The size of each site's collinear DFT spin moment in μB, or a free ion's 4f moment. Their "
        "sum for a formula unit holds only if all are parallel: see magnetization for the net one."
    )

    def annotate(
        self, batch: Structures, columns: Columns, notes: np.ndarray, usable: np.ndarray
    ) -> Columns:
        rows, moments = split_sites(batch), columns["prediction"]
        totals = rows.sum_sites(np.nan_to_num(moments) * rows.filling)
        totals[~usable] = np.nan
        with np.errstate(invalid="ignore", divide="ignore"):
            return {
                "parallel_spins_muB_per_formula": (totals / formula_units(batch))[rows.owners],
                "parallel_spins_tesla": (TESLA * totals / batch.volumes)[rows.owners],
            } | super().annotate(batch, columns, notes, usable)


class UraniumOrder(Physics):
    title = "magnetic order"
    quantity = "magnetic order (most training labels are model-labelled)"
    summary = (
        "Magnetic order of a uranium compound: FM, AFM, or PM for none. Most of the training "
        "labels, and all for PM, are model-labelled."
    )

    def applies(self, batch: Structures) -> np.ndarray:
        return element_amounts(batch)[:, SPECIES["U"]] > 0

    def annotate(
        self, batch: Structures, columns: Columns, notes: np.ndarray, usable: np.ndarray
    ) -> Columns:
        notes[usable & ~self.applies(batch)] = "no answer: not a uranium compound"
        # Training had next to no such compound, so the model's own answer says nothing about one.
        rows = np.flatnonzero(usable)[is_hexavalent(batch[usable])]
        is_open = has_other_moments(batch[rows])
        by_rule = {"prediction": "PM", "p_PM": 1.0, "confidence": 1.0}
        for key in ("prediction", "p_AFM", "p_FM", "p_PM", "confidence", "next_best"):
            columns[key][rows] = by_rule.get(key, 0.0)
            columns[key][rows[is_open]] = None
        notes[rows] = f"{BY_RULE}likely U(VI), which has no 5f electron and so no moment"
        notes[rows[is_open]] = "no answer: likely U(VI), so only its other ions could order"
        return super().annotate(batch, columns, notes, usable)


BUNDLED = {
    "formation-energy": Physics(),
    "stability": Stability(),
    "volume": Volume(),
    "magnetization": Magnetization(),
    "curie-temperature": CurieTemperature(),
    "site-moment": SiteMoment(),
    "uranium-order": UraniumOrder(),
}


def bundled_path(model: PathLike) -> Path:
    """The file of a bundled model's name, or the path as it is."""
    if model in BUNDLED:
        return FOLDER / f"{model}.orbi"
    if not Path(model).exists():
        raise OrbifieldError(
            f"{model}: no such model file. The bundled models are {', '.join(BUNDLED)}"
        )
    return Path(model)
