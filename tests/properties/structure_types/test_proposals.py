"""The shipped types give the structures that a textbook does, with the formula that was asked."""

import numpy as np
import pytest
from ase.build import bulk
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import ROOT

import orbifield as of
from orbifield.properties.structure_types import proposals
from orbifield.properties.structure_types.cells import build_cells
from orbifield.properties.structure_types.hosts import ordered_hosts, ratio_counts
from orbifield.properties.structure_types.library import TYPES_FILE, bundled_library
from orbifield.properties.structure_types.mixing import find_hosts
from orbifield.properties.structure_types.proposals import likeliest_structures
from orbifield.properties.structure_types.relaxing import relax
from orbifield.properties.structure_types.search import find_matches
from orbifield.properties.structure_types.systems import likely_compounds
from orbifield.properties.structure_types.templates import as_templates
from orbifield.structures.composition import element_amounts, element_fractions, formulas, systems
from orbifield.structures.elements import SYMBOLS
from orbifield.structures.symmetry import space_groups

# The space group, the sites of the primitive cell, and the measured volume in Å³ an atom
TEXTBOOK = {
    "Fe": (229, 1, 11.8),
    "Cu": (225, 1, 11.8),
    "Si": (227, 2, 20.0),
    "NaCl": (225, 2, 22.4),
    "MgO": (225, 2, 9.3),
    "GaAs": (216, 2, 22.6),
    "ZnO": (186, 4, 11.9),
    "Fe2O3": (167, 10, 10.1),
    "LiFePO4": (62, 28, 10.4),
    "SmCo5": (191, 6, 14.3),
    "Nd2Fe14B": (136, 68, 13.9),
}


def propose(texts, *arguments, **options):
    return likeliest_structures(of.as_structures(texts), *arguments, **options)


def test_textbook_compounds_come_first():
    found = propose(list(TEXTBOOK), 1)
    groups, sizes, volumes = map(list, zip(*TEXTBOOK.values(), strict=True))
    assert found.space_groups.tolist() == space_groups(found.cells).tolist() == groups
    assert found.cells.sizes.tolist() == sizes
    assert found.cells.volumes / found.cells.n_atoms == pytest.approx(volumes, rel=0.1)


def test_chances_fall_with_the_rank_and_leave_room_for_others():
    found = propose(["TiO2", "Y3Fe2B5"], 4)
    for owner in range(2):
        own = found.take(found.owners == owner)
        assert own.ranks.tolist() == list(range(1, len(own) + 1))
        assert (np.diff(own.probabilities) <= 0).all() and 0 < own.probabilities.sum() < 1


def test_a_formula_gets_the_same_answer_however_it_is_written_and_whatever_is_beside_it():
    alone, among = propose("SrTiO3"), propose(["Fe0.65Co0.35", "O6Ti2Sr2"])
    among = among.take(among.owners == 1)
    assert among.probabilities == pytest.approx(alone.probabilities, abs=1e-3)
    assert among.cells.cells == pytest.approx(alone.cells.cells, abs=1e-3)


@pytest.mark.parametrize(
    ("formula", "name", "mix"),
    [
        ("La0.7Sr0.3MnO3", "perovskite", [0.7, 0.3]),
        ("Fe0.65Co0.35", "bcc", [0.65, 0.35]),
        ("Fe65Co35", "bcc", [0.65, 0.35]),
        ("CrMnFeCoNi", "fcc", [0.2] * 5),
        ("Fe70Cr19Ni11", "fcc", [0.7, 0.19, 0.11]),
        ("Fe64Ni36", "fcc", [0.64, 0.36]),
        ("Fe77Ni23", "bcc", [0.77, 0.23]),
        ("Fe83Cr17", "bcc", [0.83, 0.17]),
        ("Fe0.95O", "rock salt", [0.95]),
        ("NbMoTaW", "bcc", [0.25] * 4),
        ("Na0.5Cl0.5", "rock salt", [1]),
    ],
)
def test_a_doped_formula_gets_its_host(formula, name, mix):
    found = propose(formula, 1)
    site = found.cells.occupancies[found.cells.occupancies[:, 0].argmin()]
    assert name in found.names[0] and site[site > 0] == pytest.approx(mix)


@given(st.dictionaries(st.integers(3, 83), st.integers(1, 400), min_size=1, max_size=9))
@settings(max_examples=40, deadline=None, derandomize=True)
def test_every_host_has_the_composition_of_its_formula(hundredths):
    amounts = np.zeros((1, 104))
    amounts[0, list(hundredths)] = np.array(list(hundredths.values())) / 100
    hosts = find_hosts(bundled_library(), amounts)
    assert len(hosts.owners) and hosts.occupancies.sum(axis=2).max() < 1 + 1e-9
    for counts, elements, occupancies in zip(*hosts[1:4], strict=True):
        held = np.bincount(elements.ravel(), (counts[:, None] * occupancies).ravel(), 104)
        assert held / held.sum() == pytest.approx(amounts[0] / amounts.sum(), rel=3e-3)


def test_cells_have_their_stated_symmetry_whatever_the_elements():
    library, rng = bundled_library(), np.random.default_rng(0)
    counts = ratio_counts(rng.choice(library.orderings.ratios, 40))
    elements = np.array([rng.permutation(np.arange(1, 95))[:8] for _ in counts]) * (counts > 0)
    hosts = ordered_hosts(np.arange(40), counts, elements)
    matches = find_matches(library, hosts, 1)
    stated = library.orderings.space_groups[matches.orderings]
    cells = build_cells(library, hosts, matches).cells[stated > 0]
    assert len(cells) > 20 and space_groups(cells, 1e-3).tolist() == stated[stated > 0].tolist()


def test_the_search_adds_up_what_plain_loops_do():
    library = bundled_library()
    hosts = find_hosts(library, element_amounts(of.as_structures("SmCo5"))).take([0])
    best, families = find_matches(library, hosts, 1), library.families
    own, total = library.orderings.types[best.orderings[0]], 0.0
    for family in range(*library.types.family_offsets[own : own + 2]):
        term = families.weights[family]
        for role, element in enumerate([62, 27], families.role_offsets[family]):
            terms = slice(*families.share_offsets[role : role + 2])
            affinities = np.exp(library.affinities[0, element, families.elements[terms]])
            term *= families.shares[terms] @ affinities
        total += term
    assert best.evidence[0] == pytest.approx(np.log(total), abs=1e-4)


def test_a_space_group_narrows_the_search():
    found = propose(["ZnS", "Nd2Fe14B"], space_group=186)
    assert set(found.space_groups) == set(space_groups(found.cells)) == {186}
    assert found.names[0] == "wurtzite" and "in space group 186" in found.causes[1]


def test_a_repeated_formula_is_worked_out_once(monkeypatch):
    texts = ["NaCl", "XeF2", "TiO2", "ClNa", "XeF2", "LiD", "TiO2", "LiH"]
    alone, relaxed = [propose(text, 3) for text in texts], []
    monkeypatch.setattr(proposals, "relax", lambda cells: relaxed.append(cells) or relax(cells))
    found = propose(texts, 3)
    propose(["NaCl", "TiO2", "LiD", "LiH"], 3)
    assert len(relaxed[0]) == len(relaxed[1]) and list(found.causes) == [1, 4]
    for row, expected in enumerate(alone):
        own = found.take(found.owners == row)
        assert formulas(own.cells).tolist() == formulas(expected.cells).tolist()
        assert own.ranks.tolist() == expected.ranks.tolist()
        assert own.probabilities == pytest.approx(expected.probabilities, abs=1e-3)


def test_deuterium_stays_deuterium():
    assert formulas(propose(["LiD", "LiH"], 1).cells).tolist() == ["LiD", "LiH"]


def test_rows_without_a_structure_say_why():
    found = propose(["Fe500O701", "NaCl", "XeF2"], 1)
    assert found.owners.tolist() == [1]
    assert "1,201 atoms" in found.causes[0] and "too little Xe" in found.causes[2]


def test_a_template_gives_a_ratio_that_no_type_has():
    crystal = bulk("NaCl", "rocksalt", a=5.6).repeat((7, 7, 1))
    crystal.numbers[[0, 2, 4]], crystal.numbers[1] = [3, 19, 19], 35
    templates = as_templates(of.as_structures([crystal.repeat((1, 1, 2))]))
    found = propose("LiRb2Na46BrCl48", 20, templates=templates)
    assert set(formulas(found.cells[found.cells.sizes == 98])) == {"Rb2Na46LiBrCl48"}


def test_a_template_that_repeats_a_type_is_listed_once():
    found = propose("KBr", templates=as_templates(of.read(ROOT / "examples")))
    assert found.names.tolist().count("rock salt") == 1 and found.cells.sizes[0] == 2
    assert found.space_groups.tolist().count(225) == 1


def test_a_system_holds_its_known_compounds():
    found = likely_compounds([[27, 62], [5, 26, 60]], 60)
    assert np.bincount(found.owners).tolist() == [60, 60]
    assert systems(found.cells).tolist() == ["Co-Sm"] * 60 + ["B-Fe-Nd"] * 60
    assert {"SmCo5", "Sm2Co17", "Nd2Fe14B"} <= set(formulas(found.cells))
    assert len(np.unique(element_fractions(found.cells), axis=0)) > 50


def test_the_file_is_small():
    assert TYPES_FILE.stat().st_size < 10e6


def test_no_element_gets_a_structure_far_from_its_own_energy():
    elements = [SYMBOLS[number] for number in of.load("stability").domain.elements]
    assert np.abs(of.propose(elements, top=1).info["predicted_energy"]).max() < 0.2


def test_a_narrowed_search_says_that_its_probabilities_are():
    assert "assume" in of.propose("NaCl", top=1, space_group=221).info["note"][0]
    assert not of.propose("NaCl", top=1).info["note"][0]
