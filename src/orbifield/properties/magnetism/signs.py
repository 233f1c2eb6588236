"""Which way each moment of a crystal points, where that is known."""

import numpy as np

from orbifield.learning.ensemble.ensemble import Prediction
from orbifield.properties.magnetism.cells import MagneticCells
from orbifield.properties.magnetism.moments import Arranged, net_moments
from orbifield.properties.magnetism.order.trees import AFM, FM
from orbifield.properties.magnetism.rare_earths import ALONG_3D, LANTHANIDES, find_shells
from orbifield.properties.magnetism.spins import Sums
from orbifield.properties.magnetism.sublattices import find_antiferromagnets
from orbifield.properties.magnetism.valence import find_valences
from orbifield.structures.composition import element_fractions

LEAST_SIZE, CLEAR = 0.15, 0.4  # μB; and the share of it that the networks must agree to point
AGREED = 0.8  # the mean sign over the arrangements of a disordered crystal


def arrange_spins(found: MagneticCells) -> np.ndarray:
    """For each structure, the columns of `Arranged`."""
    own, means = found.sublattices, found.arranged.structure_means
    by_cell = [own.net * own.is_magnet, own.total, own.is_magnet, own.cancels]
    net, total, is_magnet, cancels = (means @ np.column_stack(by_cell)).T
    is_known = is_magnet >= 0.5
    return np.column_stack([net / is_magnet.clip(1e-9), total, is_known, ~is_known & (cancels > 0)])


def find_signs(found: MagneticCells, sums: Sums, orders: np.ndarray) -> np.ndarray:
    """1, -1 or NaN for each element of each site. `sums` and `orders` are the structures'.

    In a ferro- or ferrimagnet, 1 is along the net moment.
    """
    cells, nodes, fractions = (
        found.cells,
        found.bonded.nodes,
        element_fractions(found.arranged.batch),
    )
    parents, sublattices = found.arranged.parents[cells.owners], arrange_spins(found)
    shells, spins = find_shells(fractions, find_valences(fractions)), sums.spins.clip(0)
    net = net_moments(
        fractions, shells, Prediction(spins, np.outer(spins, [1, 1])), sums, sublattices
    )

    sizes, along = found.sizes[nodes], found.spins[nodes]
    by_dft = np.sign(along) * ((sizes > LEAST_SIZE) & (np.abs(along) > CLEAR * sizes))
    known = Arranged(*sublattices[parents].T)
    by_dft *= known.cancels == 0
    is_arranged = found.sublattices.is_magnet[cells.owners] & (known.is_known > 0)
    signs = net.d_direction[parents] * np.where(is_arranged, found.sublattices.signs, by_dft)
    sites = np.flatnonzero(
        (cells.numbers >= LANTHANIDES.start) & (cells.numbers < LANTHANIDES.stop)
    )
    owners, columns = parents[sites], cells.numbers[sites] - LANTHANIDES.start
    signs[sites] = (
        (shells.local[owners, columns] >= 0.5) * ALONG_3D[columns] * net.f_direction[owners]
    )

    signs *= orders[parents] == FM
    is_afm = ((orders == AFM) & ~found.arranged.batch.is_disordered)[parents]
    if is_afm.any():
        signs[is_afm] = find_antiferromagnets(cells, found.exchange)[is_afm]
    means = found.arranged.site_means @ signs
    return np.where(np.abs(means) > AGREED, np.sign(means), np.nan)
