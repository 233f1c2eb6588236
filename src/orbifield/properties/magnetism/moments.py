"""From DFT spins to a magnet's moments: add the 4f shells, and allow for an unknown order."""

from functools import partial
from typing import NamedTuple

import numpy as np

from orbifield.learning.ensemble.ensemble import Prediction
from orbifield.learning.flags import Flag, Level
from orbifield.properties.magnetism.chemistry import ramp, saltiness
from orbifield.properties.magnetism.rare_earths import (
    ALONG_3D,
    CE,
    FREE_IONS,
    LANTHANIDES,
    Ions,
    find_ions,
)
from orbifield.properties.magnetism.spins import Sums

QUENCHED = 0.15  # the share of a 4f moment that crystal fields and canting may take
SLIGHT = 0.02  # μB an atom, which is not worth a note
Marks = dict[Flag, np.ndarray]  # flags, and the rows that get each
_caution, _info = partial(Flag, Level.CAUTION), partial(Flag, Level.INFO)


class Net(NamedTuple):
    """In μB an atom."""

    moment: Prediction
    of_4f: np.ndarray  # the part of it that 4f shells give; negative if they oppose it
    marks: Marks


def net_moments(fractions: np.ndarray, spins: Prediction, sums: Sums) -> Net:
    """`spins` are the net DFT spins, in μB an atom."""
    assert spins.interval is not None
    ions, amounts = _ions(fractions, sums), fractions[:, LANTHANIDES]
    shells = amounts * ions.local * FREE_IONS
    local, holders = shells.sum(axis=1), (amounts * ions.local) @ (FREE_IONS > 0)
    spin = spins.value - ions.local[:, CE] * sums.cerium_spins.clip(0, spins.value)
    # Without a transition metal, the DFT spin is what the 4f spins induce, and lies along them.
    partner = ramp(sums.transition_sizes / (sums.sizes + 1e-9), 0.3, 0.7)
    along = shells @ ALONG_3D
    signed = along + spin * np.where(local > 0, 1 - 2 * (1 - partner) * ramp(holders, 0, 0.05), 1)
    value = np.abs(signed)

    unsure = (amounts * ions.uncertainty) @ FREE_IONS
    width = np.hypot(spins.interval[:, 1] - spins.value, np.hypot(unsure, QUENCHED * local))
    held = ramp(partner * spin / (holders + 1e-9), 0.3, 1.0)  # by the exchange with a 3d magnet
    salt, loose = saltiness(fractions), (1 - held) * local
    parallel = sums.sizes - ions.local[:, CE] * sums.cerium_sizes + local
    low = (1 - salt) * (value - width - loose).clip(0)
    high = value + width + salt * (parallel - value).clip(0)

    is_open = (salt > 0.2) & (parallel - loose > 4 * SLIGHT)
    is_metal = (salt <= 0.2) & (sums.sizes > 10 * SLIGHT)
    marks = {
        _caution("order unknown: in a salt the spins often cancel"): is_open,
        _caution("order unknown: no 3d magnet holds the 4f moments, which are taken as aligned"): (
            loose > np.maximum(SLIGHT, local / 2)
        ),
        _info("the 4f moments oppose the others"): (held > 0.5) & (along < -SLIGHT),
        _info("the 4f moment of Ce, Sm, Eu or Yb is uncertain"): unsure > SLIGHT,
        _info("its spins partly or wholly cancel"): is_metal
        & (spin < sums.sizes / 2)
        & (partner > 0.5),
        _caution("such Mn or Cr metals may be antiferromagnets, which training seldom tried"): (
            is_metal & (sums.manganese_sizes > sums.sizes / 2) & (spin >= sums.sizes / 2)
        ),
    }
    of_4f = along * np.where(signed < 0, -1, 1) + 0.0
    return Net(Prediction(value, np.column_stack([low, high])), of_4f, marks)


def site_moments(
    numbers: np.ndarray, fractions: np.ndarray, sizes: Prediction, sums: Sums
) -> tuple[Prediction, Marks]:
    """For sites from Ce to Yb. `fractions` and `sums` are those of each site's crystal."""
    assert sizes.interval is not None
    columns = numbers - LANTHANIDES.start
    local, unsure = (each[np.arange(len(columns)), columns] for each in _ions(fractions, sums))
    free, by_dft = FREE_IONS[columns], (columns == CE) * (1 - local)
    low = (1 - QUENCHED) * free * (local - unsure).clip(0) + by_dft * sizes.interval[:, 0]
    high = free * (local + unsure).clip(max=1) + sizes.interval[:, 1]
    marks = {
        _info("the free ion's 4f moment, by Hund's rules"): local >= 0.5,
        _info("taken to have a valence with no local 4f moment"): local < 0.5,
        _info("its valence or its moment is uncertain"): unsure > 0.2,
    }
    return Prediction(local * free + by_dft * sizes.value, np.column_stack([low, high])), marks


def _ions(fractions: np.ndarray, sums: Sums) -> Ions:
    return find_ions(fractions, sums.cerium_sizes / (fractions[:, LANTHANIDES][:, CE] + 1e-12))
