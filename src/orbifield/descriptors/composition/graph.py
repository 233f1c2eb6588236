"""A formula as a graph, in which each element reads from every other."""

import numpy as np
import scipy.sparse

from orbifield.descriptors.composition.charges import DOPANT, SLIGHT, assign_charges, net_charges
from orbifield.descriptors.composition.statistics import list_terms
from orbifield.descriptors.fingerprint.chemistry import blocks, properties, standard_properties
from orbifield.descriptors.fingerprint.graph import SiteGraph
from orbifield.structures.batch import join_ranges, offsets_from_sizes

POLAR = 1.5  # a difference in electronegativity
RATIOS = np.array([2, 3, 4, 6, 8])  # waves in the fraction, which tell simple ratios apart


def build_element_graph(fractions: np.ndarray) -> SiteGraph:
    """A node for each element. Edges are split by polarity, and by the neighbour's block."""
    starts, owners, numbers, shares = list_terms(fractions)
    offsets = np.append(starts, len(owners))
    charges = assign_charges(starts, owners, numbers, shares)
    net, unbalanced = net_charges(starts, shares, charges)
    balance = [net[:, 1] / 2, *(np.arcsinh(each / SLIGHT) / 3 for each in (net[:, 1], unbalanced))]
    features = np.column_stack(
        [
            standard_properties()[numbers],
            6 * shares - 2,
            4 * np.sqrt(shares) - 2,
            2 * np.exp(-shares / DOPANT),
            np.cos(np.pi * shares[:, None] * RATIOS),
            2.0 * (charges[:, 1] < 0),
            np.column_stack(balance)[owners],
        ]
    )
    sizes = np.diff(offsets)[owners]
    centres, others = np.arange(len(owners)).repeat(sizes), join_ranges(starts[owners], sizes)
    centres, others = centres[centres != others], others[centres != others]
    electronegativity = properties()["electronegativity"][numbers]
    polarity = ((electronegativity[others] - electronegativity[centres]) / POLAR).clip(-1, 1)
    by_polarity = (1 - np.abs(polarity[:, None] - [-1, 0, 1])).clip(0)
    s, p, d, f = blocks()[numbers[others]].T * softened_fractions(owners, shares)[others]
    nodes = np.arange(len(owners) + 1)
    return SiteGraph(
        offsets,
        features,
        scipy.sparse.csr_array(
            (np.ones(len(owners)), numbers - 1, nodes), (len(owners), fractions.shape[1])
        ),
        shares,
        offsets_from_sizes(sizes - 1),
        others - centres,
        np.column_stack([shares[others, None] * by_polarity, p, d, s + f]),
    )


def softened_fractions(owners: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Weights that add up to 1 in each formula, and that give a dopant more than its fraction."""
    roots = np.sqrt(shares)
    return roots / np.bincount(owners, roots)[owners]
