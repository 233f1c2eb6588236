"""Every quoted count and length is measured again, by ASE's neighbours and SciPy's Voronoi."""

import re

import numpy as np
import pytest
from ase import Atoms
from ase.build import bulk, fcc111
from ase.neighborlist import neighbor_list
from ase.spacegroup import Spacegroup, crystal
from hypothesis import given
from hypothesis import strategies as st
from samples import ROOT, random_atoms
from scipy.spatial import ConvexHull, Voronoi

import orbifield as of
from orbifield.cli.display.explanations import show_explanations
from orbifield.explain.quantities.differences import Geometry, find_differences
from orbifield.structures.elements import SYMBOLS


def make(symbols, basis, group, *edges):
    gamma = 120 if group[0] == 191 else 90
    return crystal(
        symbols.split(), basis, spacegroup=Spacegroup(*group), cellpar=[*edges, 90, 90, gamma]
    )


def example(name):
    return of.read(ROOT / "examples" / f"{name}.cif").to_ase()[0]


def uranium_dipnictide(other, a, c):
    basis = [(0.25, 0.25, 0.28), (0.75, 0.25, 0), (0.25, 0.25, 0.638)]
    return make(f"U {other} {other}", basis, (129, 2), a, a, c)


CRYSTALS = {
    "Fe3O4": make("Fe Fe O", [[0.125] * 3, [0.5] * 3, [0.2549] * 3], (227, 2), *[8.396] * 3),
    "TiB2": make("Ti B", [(0, 0, 0), (1 / 3, 2 / 3, 0.5)], (191, 1), 3.03, 3.03, 3.229),
    "USb2": uranium_dipnictide("Sb", 4.27, 8.746),
    "Si": example("Si"),
    "Nd2Fe14B": example("Nd2Fe14B"),
}


class Ruler:
    def __init__(self, atoms):
        self.atoms, self.symbols = atoms, np.array(atoms.get_chemical_symbols())
        self.centres, others, self.lengths, self.vectors = neighbor_list("ijdD", atoms, 8.0)
        self.others = self.symbols[others]

    def sites(self, element):
        return np.flatnonzero(self.symbols == element)

    def distances(self, sites, element, within=8.0):
        is_wanted = np.isin(self.centres, sites) & (self.others == element)
        return self.lengths[is_wanted & (self.lengths <= within)]

    def check_bond(self, sites, element, count, shortest, longest, mean=None):
        found = self.distances(sites, element, round(longest, 2) + 0.005)
        assert len(found) / len(sites) == pytest.approx(count, rel=5e-3)
        assert (found.min(), found.max()) == pytest.approx((shortest, longest), abs=0.0051)
        assert mean is None or found.mean() == pytest.approx(mean)

    def faces(self, site):
        """The element, length and solid angle of each face, and the cell's volume."""
        own = np.flatnonzero((self.centres == site) & (self.lengths < 7))
        cells = Voronoi(np.vstack([np.zeros(3), self.vectors[own]]))
        found = []
        for pair, corners in zip(cells.ridge_points, cells.ridge_vertices, strict=True):
            if 0 in pair:
                other, rays = own[pair.max() - 1], cells.vertices[corners]
                found.append((self.others[other], self.lengths[other], _solid_angle(rays)))
        return found, ConvexHull(cells.vertices[cells.regions[cells.point_region[0]]]).volume

    def measure(self, quantity, sites):
        """From the name alone. `sites` are the rows of a site target, or None."""
        if found := re.fullmatch(
            r"number of (\w+) neighbours(?: of (\w+))? within (.+) Å", quantity
        ):
            sites = self.sites(found[2]) if found[2] else sites
            return len(self.distances(sites, found[1], float(found[3]))) / len(sites)
        if found := re.fullmatch(r"distance to the nearest (\w+)", quantity):
            return np.mean([self.distances([site], found[1]).min() for site in sites])
        if found := re.fullmatch(r"shortest (\w+)–(\w+) distance", quantity):
            return self.distances(self.sites(found[1]), found[2]).min()
        if found := re.fullmatch(r"fraction of (\w+)", quantity):
            return np.mean(self.symbols == found[1])
        if quantity == "volume per atom":
            return self.atoms.get_volume() / len(self.atoms)
        groups = [range(len(self.atoms))] if sites is None else [[site] for site in sites]
        if quantity == "shortest bond":
            return np.mean([self.lengths[np.isin(self.centres, own)].min() for own in groups])
        if quantity == "Voronoi volume":
            return np.mean([self.faces(site)[1] for site in sites])
        pattern = r"solid-angle-weighted mean (?:distance to (\w+)|(?:(\w+)–(\w+) )?bond length)"
        to, first, second = re.fullmatch(pattern, quantity).groups()
        groups = [self.sites(first)] if first else groups
        return np.mean([self.weighted_mean(own, to or second) for own in groups])

    def weighted_mean(self, sites, element):
        """Over all faces of 1% or more. The product leaves out some far ones, of little weight."""
        faces = [face for site in sites for face in self.faces(site)[0] if face[2] > 0.04 * np.pi]
        lengths, angles = np.array([f[1:] for f in faces if element in (None, f[0])]).T
        return np.average(lengths, weights=angles)


def _solid_angle(corners):
    """Of a convex polygon, whose corners come in any order."""
    middle = corners.mean(axis=0)
    across = np.linalg.svd(corners - middle)[2][:2]
    rays = corners[np.argsort(np.arctan2(*across @ (corners - middle).T))]
    a, b = middle / np.linalg.norm(middle), rays / np.linalg.norm(rays, axis=1, keepdims=True)
    c = np.roll(b, 1, axis=0)
    return 2 * np.arctan2(abs(np.cross(b, c) @ a), 1 + b @ a + c @ a + (b * c).sum(axis=1)).sum()


def assert_measured(ruler, quantity, sites, value):
    if "weighted mean bond" in quantity:  # of all elements, so it depends on what is a bond
        return
    assert ruler.measure(quantity, sites) == pytest.approx(value, abs=2e-3), quantity


@pytest.mark.parametrize("name", ["Fe3O4", "Nd2Fe14B"])
def test_what_is_said_of_sites(name, capsys):
    ruler = Ruler(CRYSTALS[name])
    (found,) = of.explain_predictions("site-moment", ruler.atoms)
    for bond in found.bonds.itertuples():
        ruler.check_bond(
            [bond.site], bond.neighbour, bond.count, bond.shortest, bond.longest, bond.length
        )
    for line in found.lengths.itertuples():
        assert_measured(ruler, line.quantity, [line.site], line.value)
    for line in found.differences.itertuples():
        others = found.sites.query("element == @line.element and like != @line.site").site
        assert_measured(ruler, line.quantity, [line.site], line.here)
        assert_measured(ruler, line.quantity, others.to_numpy(), line.there)
    show_explanations([found])
    lines = capsys.readouterr().out.splitlines()
    table = [line for line in lines if " × " in line]
    assert len(lines) <= 45 and len(table) == found.sites.like.nunique()
    for line in table:
        site = int(re.search(r"site (\d+)", line)[1])
        bonds = re.findall(r"(\d+) ([A-Z][a-z]?) (\d\.\d\d)(?:–(\d\.\d\d))?", line)
        assert bonds
        for count, element, shortest, longest in bonds:
            ruler.check_bond(
                [site], element, int(count), float(shortest), float(longest or shortest)
            )


def test_tetrahedral_iron_is_told_from_octahedral():
    (found,) = of.explain_predictions("site-moment", CRYSTALS["Fe3O4"])
    lines = found.differences[found.differences.site == found.find_site("8a")]
    pairs = {
        line.quantity: (round(line.here, 2), round(line.there, 2)) for line in lines.itertuples()
    }
    assert pairs["number of O neighbours within 2.1 Å"] == (4, 6)
    assert pairs["distance to the nearest Fe"] == (3.48, 2.97)
    assert not any("Fe neighbours" in name for name in pairs)
    assert "O 2p – O 2p" not in set(found.bonds.orbitals)


@pytest.mark.parametrize("name", CRYSTALS)
def test_what_is_said_of_crystals(name):
    ruler, other = Ruler(CRYSTALS[name]), Ruler(uranium_dipnictide("Sb", 4.0, 9.6))
    (found,) = of.explain_predictions("formation-energy", ruler.atoms, against=other.atoms)
    for bond in found.bonds.itertuples():
        sites = ruler.sites(bond.centre)
        ruler.check_bond(
            sites, bond.neighbour, bond.count, bond.shortest, bond.longest, bond.length
        )
    assert len(found.differences) and set(found.differences.their_source) == {"predicted"}
    for line in found.differences.itertuples():
        assert_measured(ruler, line.quantity, None, line.here)
        assert_measured(other, line.quantity, None, line.there)


@given(st.integers(0, 1000), st.booleans())
def test_counts_hold_in_any_crystal(seed, per_site):
    rulers = [Ruler(random_atoms(seed + n, 5, elements=("Fe", "Fe", "O", "La"))) for n in (0, 1)]
    here, there = (Geometry(of.as_structures(each.atoms), per_site) for each in rulers)
    for row, a, b, _, _, count, mean, shortest, longest in zip(*here.kinds, strict=True):
        sites = [row] if per_site else rulers[0].sites(SYMBOLS[a])
        rulers[0].check_bond(sites, SYMBOLS[b], count, shortest, longest, mean)
    for quantity, *values in find_differences(here, 0, there, np.zeros(1, int), {}):
        for ruler, value in zip(rulers, values, strict=True):
            if not re.search("weighted|Voronoi", name := quantity.name(per_site)):
                assert_measured(ruler, name, [0] if per_site else None, value)


def test_no_bond_crosses_a_vacuum_or_joins_the_halves_of_a_split_site():
    slab = of.as_structures(fcc111("Ni", (1, 1, 3), vacuum=8, periodic=True))
    assert Geometry(slab, True).kinds.number.tolist() == [9, 12, 9]
    split = of.as_structures(Atoms("Fe2", [(0, 0, 0), (0.3, 0, 0)], cell=bulk("Fe").cell, pbc=True))
    split.occupancies[:] = 0.5
    assert Geometry(split, True).kinds.shortest.min() > 2


def test_covalent_bonds_are_credited_or_left_unnamed():
    silicon, boride = of.explain_predictions("formation-energy", [CRYSTALS["Si"], CRYSTALS["TiB2"]])
    (bond,) = silicon.bonds.itertuples()
    assert bond.confirmed and bond.count == 4 and bond.contribution < -0.3
    assert boride.bonds[boride.bonds.confirmed].orbitals[0] == "Ti 3d – B 2p"
    assert not boride.bonds.set_index("orbitals").confirmed["B 2p – B 2p"]
    assert "B 2p – B 2p" not in str(of.figures.bonds(boride).to_dict())
    assert of.figures.orbital_map(boride).data[0].text[0, 0] == "?"


def test_a_prediction_is_never_quoted_as_a_label(alloys):
    (found,) = of.explain_predictions("uranium-order", uranium_dipnictide("P", 3.81, 7.76))
    assert re.search(r"Against U\w+ put in this same structure \(predicted: ", found.summary)
    y = alloys.sum_sites(1.0 * alloys.numbers)
    (found,) = of.explain_predictions(of.train(alloys[1:60], y[1:60], "ofm-krr"), alloys[0])
    assert "(training label: " in found.summary and found.differences.their_value[0] in y


def test_the_page_says_what_terms_are_and_which_way_is_stable(tmp_path):
    of.write_report(of.explain_predictions("formation-energy", CRYSTALS["Si"]), tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text("utf-8")
    assert "not what causes the property" in page and "lower energy is more stable" in page
