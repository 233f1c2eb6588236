"""The exact hull against SciPy's linear programming and pymatgen."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linprog

from orbifield.properties.crystals.hull import N_ELEMENTS, Hull
from orbifield.structures.elements import SYMBOLS


def random_amounts(rng, n, elements):
    """Small whole numbers, so that compositions repeat and fall on each other's tie lines."""
    amounts = np.zeros((n, N_ELEMENTS))
    amounts[:, elements] = rng.integers(0, 4, (n, len(elements))) * (
        rng.random((n, len(elements))) < 0.4
    )
    amounts[np.arange(n), rng.choice(elements, n)] += 1
    return amounts


@settings(max_examples=60)
@given(st.integers(0, 10**6), st.integers(1, 9), st.integers(1, 30))
def test_it_agrees_with_linear_programming(seed, n_elements, n_phases):
    rng = np.random.default_rng(seed)
    elements = rng.choice(np.arange(1, 100), n_elements, replace=False)
    phases, energies = random_amounts(rng, n_phases, elements), rng.integers(-8, 2, n_phases) / 4
    wanted = np.vstack([random_amounts(rng, 4, elements), phases[:3]])
    found = Hull(phases, energies).mixtures(wanted)

    # Pure elements count from the end, as their negative numbers do.
    columns = np.vstack([phases / phases.sum(axis=1)[:, None], np.eye(N_ELEMENTS)[:0:-1]])
    costs = np.append(energies, np.zeros(N_ELEMENTS - 1))
    for row, amounts in enumerate(wanted):
        fractions, own = amounts / amounts.sum(), slice(*found.offsets[row : row + 2])
        best = linprog(costs, A_eq=columns.T, b_eq=fractions).fun
        assert found.energies[row] == pytest.approx(best, abs=1e-8)
        assert found.shares[own] @ costs[found.phases[own]] == pytest.approx(best, abs=1e-8)
        np.testing.assert_allclose(
            found.shares[own] @ columns[found.phases[own]], fractions, atol=1e-9
        )


def test_a_metal_is_displaced_from_its_salt():
    amounts = np.zeros((3, N_ELEMENTS))
    amounts[:, [11, 53, 67]] = [1, 1, 0], [0, 3, 1], [1, 3, 1]  # NaI, HoI3 and NaHoI3
    found = Hull(amounts[:2], np.array([-1.5, -1.7])).mixtures(amounts[2:])
    assert sorted(found.phases) == [-67, 0, 1]
    assert found.energies[0] == pytest.approx((2 * -1.5 + 8 / 3 * -1.7) / 5)


def test_it_agrees_with_pymatgen():
    diagrams = pytest.importorskip("pymatgen.analysis.phase_diagram")
    rng, elements = np.random.default_rng(0), [3, 8, 15, 26]
    phases = np.vstack([np.eye(N_ELEMENTS)[elements], random_amounts(rng, 60, elements)])
    energies = -rng.random(len(phases)) * (np.count_nonzero(phases, axis=1) > 1)
    wanted = random_amounts(rng, 20, elements)

    def entry(amounts, energy=0.0):
        return diagrams.PDEntry({SYMBOLS[z]: amounts[z] for z in elements}, energy * amounts.sum())

    diagram = diagrams.PhaseDiagram(list(map(entry, phases, energies)))
    expected = [diagram.get_hull_energy_per_atom(entry(row).composition) for row in wanted]
    np.testing.assert_allclose(
        Hull(phases, energies).mixtures(wanted).energies, expected, atol=1e-9
    )
