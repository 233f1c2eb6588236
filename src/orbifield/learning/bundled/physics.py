"""The models that come with the package, and what a physicist must be told with each answer."""

from pathlib import Path

import numpy as np

from orbifield._files import PathLike
from orbifield.errors import OrbifieldError
from orbifield.learning.bundled.uranium import has_other_moments, is_hexavalent
from orbifield.learning.data.targets import is_among
from orbifield.learning.notes import BY_RULE, Columns, add_note
from orbifield.structures import Structures
from orbifield.structures.composition import element_amounts, formula_units
from orbifield.structures.elements import FAMILIES, SPECIES

FOLDER = Path(__file__).parent
TESLA = 11.654064  # μ0·μB in T·Å³
FROZEN_4F = [
    number for number in range(SPECIES["Ce"], SPECIES["Yb"] + 1) if number != SPECIES["Gd"]
]


class Physics:
    """What a bundled model says beyond its number. `summary` is printed under its table."""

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
    quantity = "distance to the convex hull (eV/atom)"
    summary = (
        "The distance to the convex hull in eV/atom, at 0 K; 0 or less is stable. A known stable "
        "compound is itself on the hull, and so comes out near 0."
    )
    also_shown = ("p_stable", "decomposition")


class Volume(Physics):
    quantity = "relaxed volume (Å³/atom)"
    summary = (
        "The volume in Å³/atom once the crystal has relaxed with DFT, which tends to be a few "
        "percent above the measured one."
    )
    digits = 2


class SiteMoment(Physics):
    digits = 2
    quantity = "size of the collinear DFT spin moment (μB)"
    summary = (
        "The size of each site's collinear DFT spin moment in μB, with no orbital part. The sum "
        "for a formula unit holds only if all spins are parallel, and leaves out blank sites."
    )

    def applies(self, batch: Structures) -> np.ndarray:
        return is_among(batch.elements, FROZEN_4F).sum(axis=1) == 0

    def annotate(
        self, batch: Structures, columns: Columns, notes: np.ndarray, usable: np.ndarray
    ) -> Columns:
        usable, frozen = usable[batch.owners], ~self.applies(batch)
        notes[usable & frozen] = "no answer: the training data has no 4f moment for this element"
        add_note(
            notes,
            usable & ~frozen & (batch.sum_sites(frozen) > 0)[batch.owners],
            "the sums leave out the 4f sites",
        )
        actinide = is_among(batch.elements, FAMILIES["actinides"]).any(axis=1)
        add_note(
            notes, usable & ~frozen & actinide, "spin only: an actinide's orbital moment opposes it"
        )
        moments = columns["prediction"]
        totals = batch.sum_sites(np.nan_to_num(moments) * batch.filling)
        totals[batch.sum_sites(~np.isnan(moments)) == 0] = np.nan
        units = formula_units(batch)
        with np.errstate(invalid="ignore", divide="ignore"):
            return {
                "parallel_spins_muB_per_formula": (totals / units)[batch.owners],
                "parallel_spins_tesla": (TESLA * totals / batch.volumes)[batch.owners],
            } | super().annotate(batch, columns, notes, usable)


class UraniumOrder(Physics):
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
