"""The spins that a DFT run of a crystal should start from."""

from dataclasses import replace
from itertools import groupby

import numpy as np

from orbifield.learning.model.model import Model
from orbifield.learning.model.predicting import predict_together
from orbifield.properties.magnetism.rare_earths import ALONG_3D, COUNTS, EU, FREE_IONS, LANTHANIDES
from orbifield.structures import Structures

# VASP finds a state best from somewhat larger moments, and never leaves a start of exactly 0.
ENLARGED, LEAST = 1.2, 0.1
_HALF_FILLED = 7


def format_magmom(site_moment: Model, cell: Structures) -> str | None:
    """Lines for an INCAR, for one ordered cell. None if the model has no answer for it."""
    # As a POSCAR has it, with one whole atom on each site
    cell = replace(cell, species=cell.species[:, :1], occupancies=np.ones((len(cell.species), 1)))
    answer = predict_together([site_moment], cell).by_model[0].answer
    if answer.is_blank.any():
        return None
    sizes, signs = answer.prediction.value, answer.extras["sign"]
    spins = (ENLARGED * sizes).clip(LEAST) * np.nan_to_num(signs, nan=1)
    # A 4f site's answer includes its orbital moment, which in a light ion opposes the spin.
    sites = np.flatnonzero(
        (cell.numbers > LANTHANIDES.start) & (cell.numbers < LANTHANIDES.stop - 1)
    )
    columns = cell.numbers[sites] - LANTHANIDES.start
    unpaired = np.where(columns == EU, _HALF_FILLED, np.minimum(COUNTS, 14 - COUNTS)[columns])
    is_local = sizes[sites] > FREE_IONS[columns] / 2
    direction = np.nan_to_num(-ALONG_3D[columns] * signs[sites], nan=1)
    spins[sites[is_local]] = (unpaired * direction)[is_local]

    runs = ((len(list(same)), text) for text, same in groupby(f"{spin:.1f}" for spin in spins))
    words = (text if count == 1 else f"{count}*{text}" for count, text in runs)
    is_guess = np.isnan(signs[sizes > 0.5]).any()
    warning = "# Some signs are not known, and are set to +. Try other orders too.\n" * bool(
        is_guess
    )
    return f"{warning}ISPIN = 2\nMAGMOM = {' '.join(words)}\n"
