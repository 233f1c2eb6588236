"""What an ordered cell adds to its formula: DFT spins, their distances, and superexchange."""

import numpy as np
import scipy.sparse

from orbifield.descriptors.fingerprint.bond_graph import BondGraph
from orbifield.descriptors.fingerprint.bonds import (
    BY_LENGTH,
    BY_RATIO,
    LENGTHS,
    N_BOND_COLUMNS,
    NODE_L_MAX,
)
from orbifield.properties.magnetism.cells import MagneticCells
from orbifield.properties.magnetism.order.formula_evidence import Evidence, marks
from orbifield.properties.magnetism.rare_earths import LANTHANIDES
from orbifield.structures.elements import SPECIES
from orbifield.structures.types import Columns

SHORTEST = 2  # the first of the `LENGTHS` that two metal atoms can have
_SURROUNDINGS = (
    *(f"{kind} order of degree {n + 1}" for kind in ("bond", "near") for n in range(NODE_L_MAX)),
    *("room", "room for its size", "stretch", "faces"),
)


def describe_cells(found: MagneticCells) -> Evidence:
    graph, owners = found.graph, found.owners
    d_spins = found.sizes * marks("transition-metals")[graph.numbers]
    columns = (graph.numbers - LANTHANIDES.start).clip(0, 14)
    is_4f = marks("lanthanides")[graph.numbers]
    f_shells = is_4f * found.shells.local[owners, columns] + (graph.numbers > SPECIES["Th"])
    # A mean over each cell's magnetic atoms takes these weights.
    of_d = d_spins / (found.atoms @ d_spins + 0.01)[owners]
    of_f = f_shells / (found.atoms @ f_shells + 1e-4)[owners]
    weights = of_d + 0.3 * of_f
    weights /= (found.atoms @ weights + 1e-3)[owners]
    around = found.atoms @ (weights[:, None] * graph.features[:, N_BOND_COLUMNS:])
    strong, is_early = d_spins.clip(max=2) / 2, marks("Cr Mn")[graph.numbers]
    pairs = {
        "d-d": (of_d, strong),
        "f-f": (of_f, f_shells),
        "f-d": (of_f, strong),
        "Cr or Mn": (of_d * is_early, strong * is_early),
    }
    return {
        "DFT spins": _spins(found, d_spins),
        "distances between moments": _distances(graph, pairs),
        "surroundings of the moments": dict(zip(_SURROUNDINGS, around.T, strict=True)),
        "superexchange": _superexchange(found),
    }


def _spins(found: MagneticCells, d_spins: np.ndarray) -> Columns:
    numbers, atoms, firsts = found.graph.numbers, found.atoms, found.graph.offsets[:-1]
    has_f = (numbers == SPECIES["Ce"]) | (numbers > SPECIES["Th"])
    mean, net = atoms @ d_spins, atoms @ found.spins
    return {
        "d spin an atom": np.sqrt(mean + 1e-4),
        "d spin a volume": mean / found.volumes,
        "largest d spin": np.maximum.reduceat(d_spins, firsts),
        "typical d spin": atoms @ d_spins**2 / (mean + 0.01),
        "largest f spin": np.maximum.reduceat(found.sizes * has_f, firsts),
        "net spin": net,
        "net spin of all spins": net / (atoms @ found.sizes + 0.02),
        "induced spin": atoms @ (found.spins * (1 - marks("transition-metals")[numbers])),
        "log volume": np.log(found.volumes),
    }


def _distances(graph: BondGraph, pairs: dict[str, tuple[np.ndarray, np.ndarray]]) -> Columns:
    """Each kind of pair has a weight for its centre, and one for the neighbour."""
    centres = np.arange(len(graph.numbers)).repeat(np.diff(graph.edge_offsets))
    layout = np.arange(len(centres)), graph.edge_offsets[graph.offsets]
    histograms = graph.bonds[:, BY_LENGTH + SHORTEST : BY_RATIO].astype(np.float64)
    lengths, columns = LENGTHS[SHORTEST:], {}
    for name, (own, other) in pairs.items():
        weights = (own * graph.shares)[centres] * other[centres + graph.steps]
        counts = scipy.sparse.csr_array((weights, *layout)) @ histograms
        columns[f"{name} bonds"] = total = counts.sum(axis=1)
        columns[f"{name} distance"] = counts @ lengths / (total + 1e-3)
        names = (f"{name} bonds near {length:.1f} Å" for length in lengths)
        columns |= dict(zip(names, counts.T, strict=True))
    return columns


def _superexchange(found: MagneticCells) -> Columns:
    cells, (first, second, couplings, spins, anions) = found.cells, found.exchange
    n_ions, arranged = cells.sum_sites(spins > 0) + 1e-9, found.sublattices

    def for_each_ion(values: np.ndarray) -> np.ndarray:
        return np.bincount(cells.owners[first], values, len(cells)) / n_ions

    quantum = np.sqrt((spins + 2) / (spins + 0.3))  # about the root of S (S + 1) / S²
    mean_field = for_each_ion(np.abs(couplings) * quantum[first] * quantum[second])
    return {
        "anions an ion": cells.sum_sites(anions) / n_ions,
        "paths": for_each_ion(np.ones(len(first))),
        "opposing exchange": for_each_ion(couplings.clip(0)),
        "aligning exchange": for_each_ion((-couplings).clip(0)),
        "mean-field temperature": mean_field,
        "satisfied exchange": arranged.satisfied,
        "uncompensated share": arranged.net / (arranged.total + 1e-9),
        "has a net moment": 1.0 * arranged.is_magnet,
        "net moment of the sublattices": arranged.is_magnet * arranged.net,
        "mean-field Curie temperature": arranged.is_magnet * arranged.satisfied * mean_field,
    }
