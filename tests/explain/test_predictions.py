from dataclasses import replace

import numpy as np
import pytest
from ase import Atoms
from ase.build import bulk, fcc111, molecule
from samples import ROOT, random_atoms, smco5, water
from sklearn.dummy import DummyRegressor

import orbifield as of
from orbifield.cli.display.explanations import show_explanations
from orbifield.estimators.features import TableFeatures
from orbifield.estimators.foreign import Foreign
from orbifield.explain.attribution.shares import SIZE
from orbifield.explain.reasons.wording import of_site
from orbifield.learning.data.featurizers import TableFeaturizer
from orbifield.learning.model.space import fit_space
from orbifield.properties.catalogue import BUNDLED

GROUPS = {"composition", "neighbours", "charge transfer", "bond lengths"}
GROUPS |= {"packing", "angles", "outer shells"}
SORTED_SINE = of.Recipe(
    "sine", of.table_of(lambda *_: [of.SineMatrix()]), lambda _: [of.KernelRidge()]
)


def assert_adds_up(model, structures):
    explanations = of.explain_predictions(model, structures)
    table, first = model.predict(structures), 0
    for explanation in explanations:
        found, rows = explanation.contributions, explanation.predictions
        for site in explanation.sites.like.unique() if model.target.per_site else [0]:
            row = table.iloc[first + site]
            own = found[found.site == site] if model.target.per_site else found
            if row.isna().prediction:
                assert own.empty and row.note
                continue
            value = row[f"p_{row.prediction}"] if model.target.classes else row.prediction
            total = explanation.span(site)[0] + own.contribution.sum()
            assert total == pytest.approx(value, rel=1e-5, abs=1e-6)
        first += len(rows)
    last = explanations[-1]
    for site in last.inquiry.sites:
        terms = [of_site(each, site).contribution.sum() for each in (last.bonds, last.atoms)]
        assert last.span(site)[0] + sum(terms) == pytest.approx(last.span(site)[1])
    assert last.summary.endswith(".")
    assert len({str(each.baseline) for each in explanations if len(each.contributions)}) == 1
    assert any(len(explanation.contributions) for explanation in explanations)
    return explanations


def entry(structures, name, **options):
    ofm = of.OrbitalFieldMatrix(**options)
    return ofm.transform(structures)[:, list(ofm.get_feature_names_out()).index(name)]


@pytest.fixture(scope="module")
def spins(toys):
    return of.train(toys, "spin", "ofm-tree", absolute=True, elements="Fe,Co,Ni")


@pytest.mark.parametrize(
    ("recipe", "name", "pooling"),
    [
        ("ofm-krr", "(d6,d6)", "auto"),
        ("ofm-krr", "(s2,d6)", "auto"),
        ("ofm-tree", "(d7,p1)", "none"),
        ("ofm-tree", "(d6,d6)", "auto"),
    ],
)
def test_a_target_made_of_one_entry_ranks_that_entry_first(alloys, recipe, name, pooling):
    y = entry(alloys, name, pooling=pooling)
    model = of.train(alloys, y, recipe)
    top = np.argsort(-y)[:3]
    for explanation in assert_adds_up(
        model, alloys[alloys.owners[top] if pooling == "none" else top]
    ):
        found = explanation.contributions
        assert found.group[found.contribution.idxmax()].startswith(name)
    assert of.group_importance(model).group[0].startswith(name)


def test_contributions_of_a_linear_model_are_its_terms(alloys):
    X, names = of.OrbitalFieldMatrix().transform(alloys), ["(d6,d6)", "(d7,d6)"]
    columns = [list(of.OrbitalFieldMatrix().get_feature_names_out()).index(n) for n in names]

    class Linear(of.Estimator):
        def predict(self, table):
            return table[:, columns] @ [2.0, -1.0] + 50

        def reference_rows(self):
            return X

    linear = Linear()
    model = of.train(alloys, linear.predict(X), "ofm-tree")
    ofm = TableFeaturizer([of.OrbitalFieldMatrix()])
    model = replace(model, featurizer=ofm, examples=None)
    model.ensemble.members, model.domain.space = [linear], fit_space(TableFeatures(X))
    rows = np.argsort(-X[:, columns].prod(axis=1))[:2]
    first, second = assert_adds_up(model, alloys[rows])
    steps = first.contributions.set_index("group") - second.contributions.set_index("group")
    terms = (X[rows[0]] - X[rows[1]])[columns] * [2, -1]
    found = steps.contribution[["(d6,d6): Fe around Fe", "(d7,d6): Fe around Co"]]
    np.testing.assert_allclose(found, terms)
    assert first.contributions.contribution[2:].abs().sum() < 1e-9
    assert first.baseline == pytest.approx(
        linear.predict(X).mean(), abs=0.1 * linear.predict(X).std()
    )


@pytest.mark.parametrize("target", ["kind", "spin"])
def test_ensembles_add_up(toys, recipes, target):
    model = of.train(toys, target, recipes["ensemble"], absolute=target == "spin")
    slab = bulk("FeO", "rocksalt", a=4.3)
    slab.pbc = True, True, False
    structures = [*(random_atoms(seed) for seed in range(2)), smco5(), slab]
    for explanation in assert_adds_up(model, structures):
        assert set(explanation.contributions.group) == GROUPS


@pytest.mark.parametrize(
    ("recipe", "target", "group"),
    [
        ("ofm-knn", "kind", "(p4,s2): any element around O"),
        ("ofm-tree", "kind", "("),
        ("soap-krr", "energy", "distances to O"),
        ("soap-forest", "kind", "fraction of O"),
        ("ofm-forest", "energy", "(s2,p4): O around any element"),
        (SORTED_SINE, "energy", "pairs of nuclei"),
        ("coulomb-krr", "spin", "site–neighbour repulsion"),
    ],
)
def test_other_recipes_add_up_in_physical_groups(toys, recipe, target, group):
    model = of.train(toys, target, recipe, absolute=target == "spin")
    found = assert_adds_up(model, toys[:2])[0].contributions
    assert found.group.str.startswith(group).any()


def test_a_log_target_that_grows_with_size_adds_up(toys):
    y = np.exp(4 * toys.info["energy"]) * toys.n_atoms
    model = of.train(toys, y, group_by="none")
    assert (model.ensemble.transform.curve, model.ensemble.transform.size) == ("log", "cell")
    for explanation, n_atoms in zip(assert_adds_up(model, toys[:3]), toys.n_atoms, strict=False):
        found = explanation.contributions.set_index("group").contribution
        assert found[SIZE] == pytest.approx((n_atoms - 1) * explanation.baseline)


def test_molecules_and_a_lone_atom_add_up(recipes):
    names = "H2O", "CH4", "C2H6", "CO2", "CH3OH", "C2H4", "H2O2", "H2CO", "C2H2", "HCOOH"
    molecules = [molecule(name) for name in names]
    model = of.train(molecules, [float(m.numbers.sum()) for m in molecules], recipes["ensemble"])
    assert assert_adds_up(model, [water(), Atoms("O")])[1].neighbours.empty


def test_a_supercell_is_explained_like_its_cell(toys, recipes):
    model = of.train(toys, "spin", recipes["network"], absolute=True)
    cell, repeated = assert_adds_up(model, [smco5(), smco5().repeat((2, 1, 2))])
    assert repeated.sites.like.tolist() == [0, 1, 1, 3, 3, 3] * 4
    np.testing.assert_allclose(
        repeated.contributions.contribution, cell.contributions.contribution, atol=1e-8
    )


def test_neighbours_and_matrix_of_iron(spins):
    found = of.explain_predictions(spins, bulk("Fe", a=2.87, cubic=True))[0]
    np.testing.assert_allclose(found.neighbours.distance, [2.87 * 0.75**0.5] * 8 + [2.87] * 6)
    assert found.neighbours.weight.sum() == pytest.approx(10.16, abs=0.005)
    expected = (found.neighbours.weight / found.neighbours.distance).sum()
    assert found.ofm.shape == (32, 32) and found.ofm.loc["d6", "d6"] == pytest.approx(expected)


def test_a_training_row_is_its_own_first_analogue(toys, spins, tmp_path):
    model = of.train(toys, "energy", "ofm-knn")
    model.save(tmp_path / "m.orbi", keep_examples=True)
    found = of.explain_predictions(tmp_path / "m.orbi", toys[7])[0].analogues
    assert (found.id[0], found.value[0]) == ("toy7", toys.info["energy"][7])
    assert found.distance[0] < 1e-3 and found.distance.is_monotonic_increasing
    sites = of.explain_predictions(spins, smco5())[0].analogues
    assert set(sites.for_site) == {1, 3} and set(sites.element) == {"Co"}
    assert of.explain_predictions(replace(model, examples=None), toys[7])[0].analogues is None


def test_a_tree_gives_the_rules_that_a_row_meets(alloys):
    iron = entry(alloys, "(d6,d6)", distance="none")
    model = of.train(alloys, 3.0 * (iron > 2), "ofm-tree")
    high, low = of.explain_predictions(model, alloys[[iron.argmax(), iron.argmin()]])
    assert high.rules.rule[0].startswith("(d6,d6) > ")
    assert high.rules.rule[0].endswith(f"(here {iron.max():.3g})")
    assert low.rules.rule[0].startswith("(d6,d6) ≤ ") and "of Fe by Fe" in low.rules.rule[0]


def test_blank_rows_stay_blank(spins):
    some, none = of.explain_predictions(spins, [smco5(), bulk("Al")])
    assert some.site_values.isna().tolist() == [True] + [False] * 5
    assert set(some.contributions.site) == {1, 3}
    assert none.contributions.empty and none.analogues.empty and none.rules.empty
    assert list(none.contributions) == ["site", "element", "group", "contribution"]


@pytest.mark.parametrize("name", BUNDLED)
def test_bundled_models_add_up(name):
    structures = of.read([ROOT / "examples" / f"{n}.cif" for n in ("SmCo5", "UO2", "Nd2Fe14B")])
    assert assert_adds_up(of.load(name), structures)[0].caveat == BUNDLED[name].caption


def test_a_new_model_on_a_bond_network_needs_no_attribution_code():
    class Sign(of.Estimator):
        reads_graph = True

        def predict_proba(self, X):
            chance = 1 / (1 + np.exp(X["energy"] + 1))
            return np.column_stack([chance, 1 - chance])

    model = of.load("formation-energy")
    model = replace(
        model,
        target=replace(model.target, classes=["deep", "shallow"], unit=""),
        ensemble=replace(model.ensemble, members=[Sign()], n_classes=2, widths=None),
        scores=model.scores | {"macro_f1": 0.9},
    )
    names = "TiO2", "Fe", "MgO", "Ni"
    structures = of.read([ROOT / "examples" / f"{name}.cif" for name in names])
    oxide = assert_adds_up(model, structures)[0]
    assert oxide.predictions.prediction[0] == "deep"
    assert oxide.contributions.group[0] == "composition" and oxide.contributions.contribution[0] > 0
    first = of.group_importance(model, structures, ["deep", "shallow"] * 2).iloc[0]
    assert first.group == "composition" and first.importance > 0.05


def test_threads_change_nothing(toys):
    model = of.train(toys, "energy", "ofm-krr")
    serial, threaded = (of.explain_predictions(model, toys[:4], n_jobs=n) for n in (1, 2))
    assert all(
        a.contributions.equals(b.contributions) for a, b in zip(serial, threaded, strict=True)
    )


def test_refused_structures_are_named_or_passed_on(spins):
    structures, failures = [water(), smco5(), bulk("Fe").repeat(13)], []
    with pytest.raises(of.StructureError, match="it is a molecule"):
        of.explain_predictions(spins, structures)
    found = of.explain_predictions(spins, structures, on_failure=failures.append)
    assert [e.predictions.formula[0] for e in found] == ["SmCo5"]
    assert "2,197 sites are more than the 2,000" in failures[1].cause


def test_what_cannot_be_explained_is_refused(toys, spins):
    with pytest.raises(of.OrbifieldError, match="1,001 structures are too many"):
        of.explain_predictions(spins, toys[[0] * 1001])
    large = [bulk("Fe", a=a).repeat((33, 1, 1)) for a in np.linspace(2.7, 3.0, 6)]
    with pytest.raises(of.OrbifieldError, match="eigenvalues"):
        of.explain_predictions(of.train(large, np.arange(6.0), "sine-krr"), large[0])
    foreign = replace(spins, ensemble=replace(spins.ensemble, members=[Foreign(DummyRegressor())]))
    with pytest.raises(of.OrbifieldError, match=r"DummyRegressor\(\) cannot be explained"):
        of.explain_predictions(foreign, smco5())


@pytest.mark.parametrize(
    ("model", "other", "ending"),
    [
        ("curie-temperature", "NaCl", "no answer for NaCl, so the two are not compared."),
        ("site-moment", "NaCl", "NaCl has no Fe site with a prediction to compare with."),
        ("site-moment", "Fe", "much the same as the Fe sites of Fe."),
    ],
)
def test_a_comparison_that_gives_nothing_says_why(model, other, ending):
    iron, other = (of.read(ROOT / "examples" / f"{name}.cif") for name in ("Fe", other))
    (explanation,) = of.explain_predictions(model, iron, against=other)
    assert explanation.differences.empty and explanation.summary.endswith(ending)


def test_a_count_of_neighbours_is_said_once():
    (explanation,) = of.explain_predictions("site-moment", fcc111("Ni", (1, 1, 3), vacuum=8))
    assert explanation.summary.count("(9 against 12)") == 1


def test_explanations_say_which_inputs_they_are_at(tmp_path, capsys):
    ph = np.tile(np.arange(10.0), 4)
    rows = of.as_structures(np.repeat(["FeO", "NiO", "CoO", "MnO"], 10).tolist())
    model = of.train(replace(rows, info={"pH": ph}), ph, inputs="pH")
    found = of.explain_predictions(model, ["ZnO"], inputs={"pH": [1, 9]})
    assert found[1].summary.startswith("ZnO at pH 9: the model")
    assert ". What counts most is pH 9, not 4.5:" in found[1].summary
    nearest = found[1].analogues.iloc[0]
    assert f"Against {nearest.formula} at pH {nearest.pH:g}, the" in found[1].summary
    of.write_report(found, tmp_path / "r.html")
    assert "<h2>ZnO at pH 1</h2>" in (tmp_path / "r.html").read_text("utf-8")
    show_explanations(found)
    assert "\nZnO at pH 1\n" in capsys.readouterr().out


def test_a_probability_that_does_not_move_follows_no_length(toys):
    volumes = toys.volumes / toys.n_atoms
    model = of.train(toys, np.where(volumes > np.median(volumes), "large", "small"))
    (explanation,) = of.explain_predictions(model, toys[0])
    first = explanation.lengths.iloc[0]
    assert first.trend > 0.5 and abs(first.slope) < 0.05
    assert "for 0.1 Å" not in explanation.summary


def test_site_values_in_a_list_for_each_structure_are_refused():
    with pytest.raises(of.OrbifieldError, match="unequal length"):
        of.explain_target([bulk("Fe"), bulk("Mg")], [[2.2], [0.0, 0.0]])
