"""Models that are exact functions of the geometry have known explanations."""

from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
import pytest
from ase.build import bulk
from samples import ROOT, smco5

import orbifield as of
from orbifield.explain.orbitals import open_subshells
from orbifield.learning.ensemble.ensemble import Prediction
from orbifield.learning.flags import Flags
from orbifield.learning.model.answer import Answer
from orbifield.structures.elements import SPECIES

MANY = list(range(1, 84))


@dataclass(repr=False, kw_only=True)
class Oracle(of.Model):
    function: Any

    def _answer(self, chunk, cache, n_jobs):
        values = self.function(chunk)
        if not self.target.per_site:
            values = chunk.sum_sites(values) / chunk.sizes
        interval = values[:, None] + [-0.01, 0.01]
        return Answer(Prediction(values, interval), Flags.none(len(values)))


@pytest.fixture(scope="module")
def oracle(alloys):
    shells = [of.train(alloys, y, "ofm-tree") for y in (alloys.volumes, alloys.numbers * 1.0)]

    def make(function, per_site=False, elements=MANY):
        shell = shells[per_site]
        parts = {field.name: getattr(shell, field.name) for field in fields(shell)}
        parts |= {"examples": None, "scores": shell.scores | {"mae": 0.01, "r2": 1.0}}
        parts["domain"] = replace(shell.domain, elements=elements)
        return Oracle(**parts, function=function)

    return make


def solid_angle(centre, neighbour):
    """For each site, the share of the sphere that such bonds take."""

    def by_site(batch):
        faces, numbers = of.voronoi(batch), batch.numbers
        is_kind = numbers[faces.centre] == SPECIES[centre]
        is_kind &= numbers[faces.neighbour] == SPECIES[neighbour]
        return np.bincount(faces.centre, is_kind * faces.solid_angle, len(numbers)) / (4 * np.pi)

    return by_site


def distance_to(neighbour):
    def by_site(batch):
        faces, n = of.voronoi(batch), len(batch.numbers)
        weights = faces.solid_angle * (batch.numbers[faces.neighbour] == SPECIES[neighbour])
        totals = np.bincount(faces.centre, weights, n).clip(1e-9)
        return np.bincount(faces.centre, weights * faces.distance, n) / totals

    return by_site


@pytest.fixture(scope="module")
def magnet():
    return of.read(ROOT / "examples" / "Nd2Fe14B.cif")


def assert_adds_up(found):
    for site in found.sites.like.unique() if found.target.per_site else [0]:
        terms = [t[t.site == site] if "site" in t else t for t in (found.bonds, found.atoms)]
        start, end = found.span(site)
        assert start + sum(t.contribution.sum() for t in terms) == pytest.approx(end)


@pytest.mark.parametrize("pair", [("Fe", "B"), ("Fe", "Fe"), ("Nd", "Nd"), ("Nd", "Fe")])
@pytest.mark.parametrize("elements", [MANY, [5, 26, 60]], ids=["references", "none to spare"])
def test_a_sum_over_one_kind_of_bond_goes_wholly_to_it(oracle, magnet, pair, elements):
    (found,) = of.explain_predictions(oracle(solid_angle(*pair), elements=elements), magnet)
    top, value = found.bonds.iloc[0], found.span()[1]
    assert {top.centre, top.neighbour} == set(pair)
    assert top.contribution == pytest.approx(value, rel=0.03)
    assert found.bonds.contribution[1:].abs().sum() < 0.05 * value
    assert top.orbitals in found.summary
    assert_adds_up(found)


def test_a_sum_over_atoms_goes_to_no_bond(oracle):
    (found,) = of.explain_predictions(oracle(lambda batch: 1.2 * (batch.numbers == 27)), smco5())
    assert found.atoms.set_index("term").contribution["Co atoms themselves"] == pytest.approx(1.0)
    assert found.bonds.contribution.abs().max() < 1e-9
    assert "No one kind of bond" in found.summary


def test_a_site_keeps_its_atom_while_its_own_images_go(oracle):
    model = oracle(solid_angle("Fe", "Fe"), per_site=True)
    (found,) = of.explain_predictions(model, bulk("Fe", a=2.87))
    (bond,) = found.bonds.itertuples()
    assert (bond.orbitals, bond.count) == ("Fe 3d – Fe 3d", 14)
    assert (bond.shortest, bond.contribution) == pytest.approx((2.87 * 0.75**0.5, 1.0))


def test_each_site_gets_its_own_bonds_and_is_compared_with_the_others(oracle, magnet):
    function = solid_angle("Fe", "Fe")
    (found,) = of.explain_predictions(oracle(function, per_site=True), magnet)
    like = found.bonds[found.bonds.orbitals == "Fe 3d – Fe 3d"]
    np.testing.assert_allclose(like.contribution, function(magnet)[like.site], atol=0.02)
    assert_adds_up(found)
    site = like.site[like["count"].idxmax()]
    here = found.differences[found.differences.site == site].set_index("quantity").here
    assert here.filter(like="neighbours within").sort_index().tolist()[:2] == [0, 12]
    assert here["distance to the nearest Fe"] == pytest.approx(2.63, abs=0.005)
    assert "(8j)" in found.summary_of(site) and "no B neighbours" in found.summary_of(site)


@pytest.mark.parametrize("per_site", [False, True])
def test_every_choice_of_cell_has_the_same_explanation(oracle, per_site):
    model = oracle(
        lambda batch: solid_angle("Co", "Co")(batch) ** 2 * distance_to("Sm")(batch), per_site
    )
    other = smco5().repeat((2, 1, 3))[::-1]
    other.rotate(40, (1, 2, 3), rotate_cell=True)
    first, second = of.explain_predictions(model, [smco5(), other])
    for table, key in (("bonds", "contribution"), ("lengths", "slope"), ("what_if", "step")):
        values = (np.sort(getattr(each, table)[key]) for each in (first, second))
        np.testing.assert_allclose(*values, atol=1e-6)


def test_a_length_is_named_with_its_slope(oracle, magnet):
    (found,) = of.explain_predictions(
        oracle(lambda batch: -2 * distance_to("Nd")(batch), True), magnet
    )
    first = found.lengths.groupby("site").first()
    assert first.quantity.str.endswith(" Nd").all()
    assert (
        first.quantity[first.element != "B"] == "solid-angle-weighted mean distance to Nd"
    ).all()
    np.testing.assert_allclose(first.slope, -2, rtol=0.15)
    assert "It falls as the solid-angle-weighted mean distance to Nd" in found.summary


def test_what_if_is_what_the_model_predicts(oracle):
    model = oracle(
        lambda batch: (batch.volumes / batch.sizes)[batch.owners] * (batch.numbers == 26)
    )
    (found,) = of.explain_predictions(model, bulk("Fe", a=2.87))
    changes, value = found.what_if.set_index("change"), 2.87**3 / 2
    assert changes.prediction["volume +5%"] == pytest.approx(1.05 * value)
    assert changes.step["Co for Fe"] == pytest.approx(-value)


def test_subshells():
    names = {"Fe": "3d", "O": "2p", "Sm": "4f/5d", "U": "5f/6d", "La": "5d", "Cu": "3d/4s"}
    names |= {"H": "1s", "Mg": "3s", "Zn": "4s", "Pd": "4d", "Ga": "4p", "Pt": "5d"}
    assert {symbol: open_subshells(SPECIES[symbol]) for symbol in names} == names


def test_the_default_model_names_a_planted_bond(alloys):
    y = alloys.sum_sites(solid_angle("Ni", "Al")(alloys))
    model = of.train(alloys[20:], y[20:] / 4)
    tops = [e.bonds.iloc[0] for e in of.explain_predictions(model, alloys[:20][y[:20] > 0.1])]
    assert len(tops) > 3 and all({top.centre, top.neighbour} == {"Ni", "Al"} for top in tops)
    overview = of.explain_model(model)
    assert (
        overview.bonds.orbitals[0] == "Ni 3d – Al 3p"
        and overview.orbitals.subshells[0] == "3d – 3p"
    )
    assert tuple(overview.trends.loc[0, ["quantity", "direction"]]) == (
        "Ni–Al bonds per atom",
        "rises",
    )


def test_a_saved_default_model_names_a_planted_length_and_its_nearest_compound(alloys, tmp_path):
    known = replace(alloys[1:], info={"length": -(alloys.volumes[1:] ** (1 / 3))})
    of.train(known, "length", unit="Å").save(tmp_path / "m.orbi")
    (found,) = of.explain_predictions(tmp_path / "m.orbi", alloys[0], known=known)
    assert found.lengths.trend[0] > 0.9 and found.summary.split(". ")[1].startswith("It falls as")
    nearest = found.analogues[found.analogues.formula != found.predictions.formula[0]].iloc[0]
    assert found.differences.against[0].startswith(nearest.formula)
    assert found.differences.their_value[0] == nearest.value
    larger = replace(alloys[0], positions=1.1 * alloys[0].positions, cells=1.1 * alloys[0].cells)
    (found,) = of.explain_predictions(tmp_path / "m.orbi", alloys[0], against=larger)
    ratios = found.differences.there / found.differences.here
    assert set(ratios.round(3)) <= {1.1, 1.331} and len(ratios)


def test_shuffled_labels_claim_nothing(alloys):
    model = of.train(alloys[:60], np.random.default_rng(0).permutation(alloys.volumes[:60]))
    (found,) = of.explain_predictions(model, alloys[60])
    assert all(t.empty for t in (found.bonds, found.lengths, found.differences, found.what_if))
    assert_adds_up(found)
    overview = of.explain_model(model)
    assert overview.bonds.empty and overview.trends.empty
    assert all("no better than guessing" in each.summary for each in (found, overview))


@pytest.mark.parametrize(
    ("name", "formula"),
    [("formation-energy", "TiO2"), ("volume", "NaCl"), ("magnetization", "SmCo5")],
)
def test_replacing_the_blamed_neighbour_undoes_its_bond(name, formula):
    model, one = of.load(name), of.read(ROOT / "examples" / f"{formula}.cif")
    (found,) = of.explain_predictions(model, one)
    top = found.bonds.iloc[0]
    species = np.where(one.species == SPECIES[top.neighbour], SPECIES["Ag"], one.species)
    step = model.predict(replace(one, species=species)).prediction[0] - found.span()[1]
    assert step * top.contribution < 0
    assert_adds_up(found)
