"""Weigh the hosts of a formula against each other. The ranking knows only ordered crystals."""

from collections.abc import Sequence

import numpy as np

from orbifield.descriptors.composition.charges import valence_electrons
from orbifield.properties.alloys import is_austenite
from orbifield.properties.structure_types.candidates import Candidates, ranks
from orbifield.properties.structure_types.hosts import Hosts
from orbifield.properties.structure_types.library import TypeLibrary
from orbifield.properties.structure_types.search import find_matches

MIXED_HOSTS, HOST_RANGE = 3, 8.0  # for each formula: how many, and how far below the best in odds
SYNTHESIS = 0.12  # eV: Boltzmann's constant times the temperature at which disorder freezes in
DOUBT = 0.025  # eV/atom of free energy that make a structure e times less likely
UNKNOWN_HOST = -7.0  # the log of the odds of a host that was not tried
# The valence-electron rule: an alloy of three or more main elements is fcc from 8 electrons on.
CONCENTRATED, FCC_ELECTRONS, FCC_ODDS = 1.0, (7.99, 11.0), 100.0  # the first is an entropy
AUSTENITE_ODDS = 9.0  # of fcc against all other structures, whatever their energies


def choose_hosts(libraries: Sequence[TypeLibrary], hosts: Hosts, space_group: int) -> Hosts:
    """Each formula's ordered host, and the few with disorder that look better."""
    is_ordered = hosts.entropies == 0
    rows = np.flatnonzero(np.isin(hosts.owners, hosts.owners[~is_ordered]))
    odds = np.full(len(hosts.owners), -np.inf)
    for library in libraries:
        matches = find_matches(library, hosts.take(rows), 1, space_group)
        np.logaddexp.at(odds, rows[matches.hosts], matches.evidence)
    odds = odds.clip(max=0) / 2 + hosts.log_odds + hosts.entropies * SYNTHESIS / DOUBT
    order = np.lexsort((-odds, hosts.owners))
    owners, odds = hosts.owners[order], odds[order]
    is_typed = (is_ordered & (hosts.log_odds == 0))[order]
    bars = np.full(owners.max(initial=0) + 1, -np.inf)
    bars[owners[is_typed]] = odds[is_typed]
    floors = np.maximum(odds[owners.searchsorted(owners)] - HOST_RANGE, bars[owners])
    return hosts.take(np.sort(order[is_typed | ((odds > floors) & (ranks(owners) < MIXED_HOSTS))]))


def allow_for_disorder(
    chances: np.ndarray, hosts: Hosts, found: Candidates, amounts: np.ndarray
) -> np.ndarray:
    """From each candidate's chance within its host to that within its formula.

    A solid solution resembles no known crystal closely, so among its structures the energy counts
    for more. It also keeps to small cells, since disorder evens out distortions. `amounts` are
    those of the formulas, by atomic number.
    """
    own, lowest = found["host"], np.full(len(hosts.owners), np.inf)
    np.minimum.at(lowest, own, found["energy"])
    odds = chances * np.exp((lowest[own] - found["energy"]) / DOUBT) / found.cells.sizes
    is_fcc = (found.cells.sizes == 1) & (found["space_group"] == 225)
    odds[is_fcc & _favours_fcc(hosts)[own]] *= FCC_ODDS
    is_steel = is_austenite(amounts / amounts.sum(axis=1, keepdims=True))[hosts.owners] > 0.5
    odds += (is_fcc & is_steel[own]) * AUSTENITE_ODDS * np.bincount(own, odds)[own]
    shared_anew = odds / np.bincount(own, odds + 1e-300)[own] * np.bincount(own, chances)[own]
    chances = np.where(found.cells.is_disordered, shared_anew, chances)
    return chances * _weigh_hosts(hosts, lowest - SYNTHESIS * hosts.entropies)[own]


def _favours_fcc(hosts: Hosts) -> np.ndarray:
    electrons = (hosts.shares[:, 0] * valence_electrons()[hosts.elements[:, 0]]).sum(axis=1)
    low, high = FCC_ELECTRONS
    return (hosts.entropies > CONCENTRATED) & (low < electrons) & (electrons <= high)


def _weigh_hosts(hosts: Hosts, free_energies: np.ndarray) -> np.ndarray:
    """Each host's chance among those of its formula."""
    lowest = np.full(hosts.owners.max(initial=0) + 1, 1e9)
    np.minimum.at(lowest, hosts.owners, free_energies)
    odds = np.exp(hosts.log_odds - (free_energies - lowest[hosts.owners]) / DOUBT)
    totals = np.bincount(hosts.owners, odds)[hosts.owners]
    return odds / (totals + np.exp(UNKNOWN_HOST) * (hosts.entropies > 0) + 1e-300)
