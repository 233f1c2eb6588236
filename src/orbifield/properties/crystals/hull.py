"""The exact convex hull of known phases: the lowest energy of any mixture with a composition.

That is a linear program with a row for each element. They are tiny and come by the million, so
the simplex method is written out here: SciPy takes far longer to set one up than this to solve it.
"""

from typing import NamedTuple, TypeAlias

import numpy as np
import scipy.sparse

from orbifield._jit import kernel
from orbifield.structures.elements import SYMBOLS

N_ELEMENTS = len(SYMBOLS)
TOLERANCE = 1e-10

Amounts: TypeAlias = np.ndarray | scipy.sparse.csr_array  # column Z of a row is element Z


class Mixtures(NamedTuple):
    """The most stable mixture for each composition, which has at most a phase an element."""

    energies: np.ndarray  # (n,) eV/atom
    offsets: np.ndarray  # (n + 1,) into the next two
    phases: np.ndarray  # a phase's row, or minus the atomic number for a pure element at 0
    shares: np.ndarray  # of the atoms; 0 for a place that is not used


class Hull:
    """Of phases with formation energies in eV/atom. Pure elements need no row: they are at 0."""

    def __init__(self, amounts: Amounts, energies: np.ndarray) -> None:
        offsets, numbers, fractions = atomic_fractions(amounts)
        # Phases are filed under their two heaviest elements, so that few need a look.
        last = offsets[1:] - 1
        keys = numbers[last] * N_ELEMENTS + numbers[np.maximum(last - 1, offsets[:-1])]
        useful = np.flatnonzero(energies < 0)
        filed = useful[np.argsort(keys[useful], kind="stable")]
        self._index = np.searchsorted(keys[filed], np.arange(N_ELEMENTS**2 + 1)), filed
        self._phases = offsets, numbers, fractions, np.array(energies, np.float64)

    def mixtures(self, amounts: Amounts) -> Mixtures:
        offsets, numbers, fractions = atomic_fractions(amounts)
        found = Mixtures(np.empty(len(offsets) - 1), offsets, -numbers, fractions)
        most = int(np.diff(offsets).max(initial=0))
        scratch = np.full(N_ELEMENTS, -1), np.empty_like(self._index[1]), np.empty((most + 2, most))
        _solve_all(self._index, self._phases, numbers, scratch, found)
        return found


def atomic_fractions(amounts: Amounts) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each row's run of elements, their rising atomic numbers, and their shares of the atoms."""
    if isinstance(amounts, np.ndarray):
        owners, numbers = np.divmod(np.flatnonzero(amounts != 0), amounts.shape[1])
        held = amounts[owners, numbers]
    else:
        entries = amounts.sorted_indices().tocoo()
        owners, numbers, held = entries.row, entries.col.astype(np.int64), entries.data
    offsets = owners.searchsorted(np.arange(amounts.shape[0] + 1))
    return offsets, numbers, held / np.bincount(owners, held)[owners]


@kernel
def _solve_all(
    index: tuple, phases: tuple, wanted: np.ndarray, scratch: tuple, found: Mixtures
) -> None:
    starts, filed = index
    offsets, numbers, _, _ = phases
    places, competitors, work = scratch
    for row in range(len(found.energies)):
        first, end = found.offsets[row], found.offsets[row + 1]
        for a in range(first, end):
            places[wanted[a]] = a - first
        count = 0
        for a in range(first, end):
            for b in range(first, a + 1):
                key = wanted[a] * N_ELEMENTS + wanted[b]
                for phase in filed[starts[key] : starts[key + 1]]:
                    inside = True
                    for entry in range(offsets[phase], offsets[phase + 1]):
                        inside &= places[numbers[entry]] >= 0
                    if inside:
                        competitors[count] = phase
                        count += 1
        basis, shares = found.phases[first:end], found.shares[first:end]
        found.energies[row] = _simplex(
            phases, wanted[first:end], places, competitors[:count], work, basis, shares
        )
        for a in range(first, end):
            places[wanted[a]] = -1


@kernel
def _simplex(
    phases: tuple,
    wanted: np.ndarray,
    places: np.ndarray,
    competitors: np.ndarray,
    work: np.ndarray,
    basis: np.ndarray,
    shares: np.ndarray,
) -> float:
    """Start from the pure elements in `basis`, and keep swapping in the phase furthest below.

    Ties for the phase to leave go by the lexicographic rule, which cannot cycle.
    """
    offsets, numbers, fractions, energies = phases
    n = len(basis)
    inverse, potentials, column = work[:n], work[n], work[n + 1]
    for a in range(n):
        potentials[a] = 0.0
        for b in range(n):
            inverse[a, b] = a == b
    energy = 0.0
    while True:
        entering, gain = 0, -TOLERANCE
        for number in wanted:  # an element that has left may have to come back
            if -potentials[places[number]] < gain:
                entering, gain = -number, -potentials[places[number]]
        for phase in competitors:
            height = energies[phase]
            for entry in range(offsets[phase], offsets[phase + 1]):
                height -= fractions[entry] * potentials[places[numbers[entry]]]
            if height < gain:
                entering, gain = phase, height
        if gain == -TOLERANCE:
            return energy
        leaving = -1
        for a in range(n):
            if entering < 0:
                column[a] = inverse[a, places[-entering]]
            else:
                column[a] = 0.0
                for entry in range(offsets[entering], offsets[entering + 1]):
                    column[a] += inverse[a, places[numbers[entry]]] * fractions[entry]
            if column[a] > TOLERANCE and (
                leaving < 0 or _runs_out_first(a, leaving, shares, inverse, column)
            ):
                leaving = a
        basis[leaving] = entering
        shares[leaving] /= column[leaving]
        energy += gain * shares[leaving]
        for b in range(n):
            inverse[leaving, b] /= column[leaving]
            potentials[b] += gain * inverse[leaving, b]
        for a in range(n):
            if a != leaving:
                shares[a] = max(shares[a] - column[a] * shares[leaving], 0.0)
                for b in range(n):
                    inverse[a, b] -= column[a] * inverse[leaving, b]


@kernel(inline=True)
def _runs_out_first(
    a: int, other: int, shares: np.ndarray, inverse: np.ndarray, column: np.ndarray
) -> bool:
    lead = shares[a] / column[a] - shares[other] / column[other]
    for b in range(len(shares)):
        if abs(lead) > 1e-13:
            break
        lead = inverse[a, b] / column[a] - inverse[other, b] / column[other]
    return lead < 0.0
