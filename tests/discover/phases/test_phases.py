"""`phases` against well-known diagrams, and its hull against linear programming."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linprog

import orbifield as of
from orbifield.discover.phases.diagram import tie_lines
from orbifield.discover.phases.search import Phases, heights_above_others
from orbifield.discover.phases.systems import name_system, parse_systems, subsystems
from orbifield.structures.elements import SYMBOLS


def likely(found):
    return set(found.table["formula"][found.table["p_stable"] > 0.5])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Y-Fe-B", ["Y-Fe-B"]),
        ("y – fe", ["Y-Fe"]),
        ("Y,La-Fe,Co", ["Y-Fe", "Y-Co", "La-Fe", "La-Co"]),
        ("Fe,Co-Fe,Co", ["Fe-Co"]),
        ("alkali-metals-Cl", ["Li-Cl", "Na-Cl", "K-Cl", "Rb-Cl", "Cs-Cl"]),
    ],
)
def test_systems_as_people_write_them(text, expected):
    assert list(map(name_system, parse_systems(text))) == expected


def test_a_family_has_no_radioactive_element_and_subsystems_come_once():
    assert "Pm-N" not in map(name_system, parse_systems("rare-earths-N"))
    assert len(subsystems(parse_systems("Y,La-Fe-B"))) == 5 + 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Fe", "two to four"),
        ("Fe-Co-Ni-Cr-Mn", "this has 5"),
        ("Fe-Xx", "unknown element 'Xx'"),
        ("Fe-Fe", "each element once"),
        ("Fe-He", "too little He"),
        ("3d,4d,5d-3d,4d,5d-rare-earths-halogens", "past the limit"),
    ],
)
def test_bad_systems(text, message):
    with pytest.raises(of.OrbifieldError, match=message):
        of.phases(text)


def test_salt_is_found_and_copper_and_tungsten_form_nothing():
    salt = of.phases("Na-Cl")
    assert likely(salt) == {"NaCl"} and salt.table["space_group"][0] == 225
    assert salt.table["stability"][0] < 0 and "formation_energy" not in salt.structures.info
    assert not likely(of.phases("Cu-W"))


def test_a_reference_gives_the_known_phases_and_the_missing_one_is_found():
    names = ["SrO", "TiO2", "Sr2TiO4", "Ti2O3", "TiO"]
    energies = of.load("formation-energy").predict(names)["prediction"]
    found = of.phases("Sr-Ti-O", reference=pd.DataFrame({"formula": names, "e_form": energies}))
    by_source = found.table.groupby("source")["formula"].agg(list)
    assert set(by_source["reference"]) <= set(names) and {"SrO", "TiO2"} <= set(
        by_source["reference"]
    )
    assert "SrTiO3" in found.table["formula"][found.table["system"] == "O-Sr-Ti"].tolist()[:2]
    assert not set(by_source["proposed"]) & set(names)
    assert found.table["p_stable"][: len(by_source["proposed"])].is_monotonic_decreasing
    with pytest.raises(of.OrbifieldError, match="no phase with Fe"):
        of.phases("Fe-O", reference=pd.DataFrame({"formula": names, "e_form": energies}))


def random_phases(seed):
    rng = np.random.default_rng(seed)
    return rng.dirichlet([1, 1, 1], 9), rng.uniform(-1, 0.1, 9)


def lowest_mixture(fractions, energies, wanted):
    return linprog([*energies, 0, 0, 0], A_eq=np.vstack([fractions, np.eye(3)]).T, b_eq=wanted).fun


@given(st.integers(0, 1000))
def test_each_height_is_against_the_hull_of_the_others(seed):
    fractions, energies = random_phases(seed)
    amounts = scipy.sparse.csr_array(np.pad(fractions, ((0, 0), (1, len(SYMBOLS) - 4))))
    phases = Phases(amounts, energies)
    found = heights_above_others(phases, phases[np.empty(0, int)], np.ones(9, bool))
    for row in range(9):
        hull = lowest_mixture(
            np.delete(fractions, row, 0), np.delete(energies, row), fractions[row]
        )
        assert found[row] == pytest.approx(energies[row] - hull, abs=1e-7)


@given(st.integers(0, 1000))
def test_the_middle_of_a_tie_line_is_on_the_hull(seed):
    fractions, energies = random_phases(seed)
    is_stable = [
        e <= lowest_mixture(fractions, energies, x) + 1e-9
        for x, e in zip(fractions, energies, strict=True)
    ]
    ties = tie_lines(fractions[is_stable], energies[is_stable])
    assert len(ties) == 3 + 3 * sum(is_stable)  # as in any triangulation with a triangular rim
    for ends in ties:
        at_ends = [lowest_mixture(fractions, energies, end) for end in ends]
        assert lowest_mixture(fractions, energies, ends.mean(0)) == pytest.approx(
            np.mean(at_ends), abs=1e-7
        )


def test_a_screen_of_found_phases_keeps_the_correction_for_luck():
    found = of.phases("Y-Fe")
    searched, plain = found.table.set_index("id")["p_stable"], replace(found.structures, info={})
    for limit in (0, 0.02):
        own, naive = (
            of.screen(cells, require=f"stability<{limit}", top=99).table.set_index("id")["chance"]
            for cells in (found.structures, plain)
        )
        assert (own <= naive[own.index] + 1e-9).all() and (naive - own).max() > 0.1
        assert limit or (own <= searched[own.index] + 1e-9).all()
