"""From DFT spins to a magnet's moments: add the 4f shells, and allow for what is not known."""

from functools import partial
from typing import NamedTuple

import numpy as np

from orbifield.learning.ensemble.ensemble import Prediction
from orbifield.learning.flags import Flag, Level
from orbifield.properties.magnetism.chemistry import saltiness
from orbifield.properties.magnetism.rare_earths import (
    ALONG_3D,
    CE,
    FREE_IONS,
    IN_CRYSTAL_FIELD,
    LANTHANIDES,
    Shells,
)
from orbifield.properties.magnetism.spins import Sums
from orbifield.properties.ramp import ramp

QUENCHED = 0.15  # the share of a 4f moment that crystal fields and canting may take
LOOSE = 0.5  # the same, in a ferromagnet where no 3d magnet holds it
NEARLY_PARALLEL, PARALLEL_BY_DFT = 0.98, 0.75  # net spins, as shares of the ions' total
NET_ERROR, TOTAL_ERROR = 0.2, 0.06  # half the interval of the sublattices' sum, as shares of those
LEFT_OVER = 0.1  # the share that canting or uneven sublattices may leave of spins that cancel
SLIGHT = 0.02  # μB an atom, which is not worth a note
Marks = dict[Flag, np.ndarray]  # flags, and the rows that get each
_caution, _info = partial(Flag, Level.CAUTION), partial(Flag, Level.INFO)


class Net(NamedTuple):
    """In μB an atom."""

    moment: Prediction
    of_4f: np.ndarray  # the part of it that 4f shells give; negative if they oppose it
    marks: Marks
    d_direction: np.ndarray  # 1 if the net d spin lies along it, or else -1
    f_direction: np.ndarray  # the same for the moments of light 4f ions


class Arranged(NamedTuple):
    """What superexchange says about each crystal. Spins are in μB an atom, and 1 is true."""

    net: np.ndarray
    total: np.ndarray  # if all were parallel
    is_known: np.ndarray  # whether `net` is believed
    cancels: np.ndarray  # whether, if not, most spins must cancel all the same


def net_moments(
    fractions: np.ndarray,
    shells: Shells,
    spins: Prediction,
    sums: Sums,
    sublattices: np.ndarray | None = None,
) -> Net:
    """`spins` are net, in μB an atom. Without `sublattices`, a crystal may have any order.

    With them it is a ferro- or ferrimagnet. They have the columns of `Arranged`.
    """
    is_known = is_opposed = np.zeros(len(fractions), bool)
    if sublattices is not None:
        arranged = Arranged(*sublattices.T)
        (spins, is_opposed), is_known = _by_sublattices(spins, arranged), arranged.is_known > 0
    assert spins.interval is not None
    amounts, salt = fractions[:, LANTHANIDES], saltiness(fractions)
    moments = amounts * shells.moments * np.where(is_opposed[:, None], IN_CRYSTAL_FIELD, 1)
    local, holders = moments.sum(axis=1), (amounts * shells.local).sum(axis=1)
    cerium = shells.local[:, CE]
    spin = spins.value - ~is_opposed * cerium * sums.cerium_spins.clip(0, spins.value)
    # Without a transition metal, the DFT spin is what the 4f spins induce, and lies along them.
    partner = ramp(sums.transition_sizes / (sums.sizes + 1e-9), 0.3, 0.7)
    along = moments @ ALONG_3D
    turn = np.where(local > 0, 1 - 2 * (1 - partner) * ramp(holders, 0, 0.05), 1)
    signed = along + spin * turn
    value, direction = np.abs(signed), np.where(signed < 0, -1, 1)

    unsure = (amounts * shells.uncertainty) @ FREE_IONS
    width = np.hypot(spins.interval[:, 1] - spins.value, np.hypot(unsure, QUENCHED * local))
    held = ramp(partner * spin / (holders + 1e-9), 0.3, 1.0)  # by the exchange with a 3d magnet
    loose, parallel = (1 - held) * local, sums.sizes - cerium * sums.cerium_sizes + local
    is_open = (salt > 0.2) & (parallel - loose > 4 * SLIGHT) & ~is_known
    is_metal = (salt <= 0.2) & (sums.sizes > 10 * SLIGHT)
    marks = {
        _info("the 4f moments oppose the others"): (held > 0.5) & (along < -SLIGHT),
        _info("the 4f moment of Ce, Sm, Eu or Yb is uncertain"): unsure > SLIGHT,
        _info("its spins partly or wholly cancel"): is_metal
        & (spin < sums.sizes / 2)
        & (partner > 0.5),
    }
    if sublattices is None:
        is_early = (sums.manganese_sizes > sums.sizes / 2) & (spin >= sums.sizes / 2)
        marks = _unknown_order(is_open, loose > np.maximum(SLIGHT, local / 2)) | marks
        why = "such Mn or Cr metals may be antiferromagnets, which training seldom tried"
        marks[_caution(why)] = is_metal & is_early
    else:
        salt, loose = salt * is_open, LOOSE * loose
        marks[_info("a ferrimagnet: superexchange opposes its sublattices")] = is_opposed
        marks[_info("superexchange does not tell how its spins lie: some may cancel")] = is_open
    low = (1 - salt) * (value - width - loose).clip(0)
    high = value + width + salt * (parallel - value).clip(0)
    moment = Prediction(value, np.column_stack([low, high]))
    return Net(
        moment, along * direction + 0.0, marks, direction * np.where(turn < 0, -1, 1), direction
    )


def _by_sublattices(spins: Prediction, arranged: Arranged) -> tuple[Prediction, np.ndarray]:
    """The net spins, and where superexchange opposes whole sublattices.

    Where both it and DFT have the spins parallel, DFT knows their size better.
    """
    assert spins.interval is not None
    total, is_known, cancels = arranged.total, arranged.is_known > 0, arranged.cancels > 0
    net = np.where(cancels, np.minimum(LEFT_OVER * total, spins.value + 1e-3), arranged.net)
    is_opposed = is_known & (net < NEARLY_PARALLEL * total)
    is_used = cancels | is_opposed | (is_known & (spins.value < PARALLEL_BY_DFT * total))
    reach = np.outer(np.hypot(NET_ERROR * net, TOTAL_ERROR * total), [-1, 1])
    interval = np.where(is_used[:, None], net[:, None] + reach, spins.interval)
    return Prediction(np.where(is_used, net, spins.value), interval), is_opposed


def _unknown_order(is_salt: np.ndarray, is_loose: np.ndarray) -> Marks:
    return {
        _caution("order unknown: in a salt the spins often cancel"): is_salt,
        _caution("order unknown: no 3d magnet holds the 4f moments, which are taken as aligned"): (
            is_loose
        ),
    }


def site_moments(
    numbers: np.ndarray, owners: np.ndarray, shells: Shells, sizes: Prediction
) -> tuple[Prediction, Marks]:
    """For sites from Ce to Yb. `owners` are their rows in `shells`."""
    assert sizes.interval is not None
    columns = numbers - LANTHANIDES.start
    moments, unsure, local = (each[owners, columns] for each in (*shells, shells.local))
    doubt, by_dft = unsure * FREE_IONS[columns], (columns == CE) * (1 - local)
    low = (1 - QUENCHED) * (moments - doubt).clip(0) + by_dft * sizes.interval[:, 0]
    high = np.minimum(moments + doubt, FREE_IONS[columns]) + sizes.interval[:, 1]
    marks = {
        _info("the free ion's 4f moment, by Hund's rules"): local >= 0.5,
        _info("taken to have a valence with no local 4f moment"): local < 0.5,
        _info("its valence or its moment is uncertain"): unsure > 0.2,
    }
    return Prediction(moments + by_dft * sizes.value, np.column_stack([low, high])), marks
