import numpy as np
import pandas as pd
import pytest
from ase.build import bulk

import orbifield as of
from orbifield.structures import as_structures
from orbifield.structures.building import concatenate


def unlike_neighbours(atoms):
    """For each site of a bcc crystal, the share of its eight neighbours that are unlike it."""
    near = np.isclose(atoms.get_all_distances(mic=True), 2.87 * 3**0.5 / 2)
    return (near & (atoms.numbers[:, None] != atoms.numbers)).sum(axis=1) / 8


@pytest.fixture(scope="module")
def alloys():
    rng, found = np.random.default_rng(0), []
    for index in range(60):
        atoms = bulk("Fe", a=2.87, cubic=True).repeat((2, 2, 2 + index % 2))
        atoms.numbers[rng.random(len(atoms)) < index / 59] = 24
        mixing = unlike_neighbours(atoms)
        atoms.arrays["spin"] = np.where(atoms.numbers == 26, 2.2 - mixing, 0.3)
        atoms.info = {"mixing": mixing.mean(), "total": atoms.arrays["spin"].sum()}
        atoms.info["kind"] = "rich" if (atoms.numbers == 26).mean() > 0.5 else "poor"
        found.append(atoms)
    return found


@pytest.fixture(scope="module")
def models(alloys):
    recipes = {"mixing": "auto", "total": "auto", "kind": "ofm-forest", "spin": "ofm-krr"}
    return {key: of.train(alloys, key, recipe, group_by="none") for key, recipe in recipes.items()}


@pytest.fixture(scope="module")
def alloy(mixed):
    return lambda x: mixed(bulk("Fe", a=2.87, cubic=True), Fe={"Fe": 1 - x, "Cr": x})


def test_a_disordered_cell_gets_the_value_of_the_random_alloy(models, alloy):
    found = models["mixing"].predict(concatenate([alloy(0.2), alloy(0.4)]))
    np.testing.assert_allclose(found.prediction, [2 * 0.2 * 0.8, 2 * 0.4 * 0.6], atol=0.03)
    assert found.note.str.contains("mean over random arrangements").all()
    assert models["kind"].predict(alloy(0.2)).prediction[0] == "rich"


def test_a_total_is_that_of_the_cell_and_not_of_its_supercell(models, alloy):
    assert models["total"].ensemble.transform.size == "cell"
    expected = 2 * (0.7 * (2.2 - 0.3) + 0.3 * 0.3)
    assert models["total"].predict(alloy(0.3)).prediction[0] == pytest.approx(expected, abs=0.15)


def test_a_dopant_changes_the_answer_in_proportion(models, alloy):
    cells = [as_structures(bulk("Fe", a=2.87)), alloy(1e-5), alloy(0.0025), alloy(0.005)]
    pure, trace, some, twice = models["mixing"].predict(concatenate(cells)).prediction
    assert trace == pytest.approx(pure, abs=1e-4)
    assert twice - pure == pytest.approx(2 * (some - pure), rel=1e-3)
    assert twice != pytest.approx(pure, abs=1e-5)


def test_a_mixed_site_has_a_row_for_each_element(models, alloy):
    table = models["spin"].predict(alloy(0.3))
    assert table.site.tolist() == [0, 0, 1, 1]
    assert table.element.tolist() == ["Fe", "Cr"] * 2
    np.testing.assert_allclose(table.prediction, [1.9, 0.3] * 2, atol=0.06)
    # Iron's moment differs from atom to atom, and chromium's does not.
    iron, chromium = (table.high - table.low)[:2]
    assert iron > 2 * chromium


@pytest.mark.parametrize("target", ["mixing", "spin", "kind"])
def test_batches_and_saving_change_nothing(models, alloy, alloys, target, tmp_path):
    cells = [alloy(0.37), as_structures(alloys[20]), alloy(0.005)]
    models[target].save(tmp_path / "model.orbi")
    together = of.load(tmp_path / "model.orbi").predict(concatenate(cells))
    apart = pd.concat([models[target].predict(cell) for cell in cells], ignore_index=True)
    pd.testing.assert_frame_equal(together, apart, atol=1e-6)


@pytest.mark.parametrize("target", ["mixing", "total", "spin", "kind"])
def test_explanations_add_up(models, alloy, target):
    (found,) = of.explain_predictions(models[target], alloy(0.3))
    start, end = found.span()
    assert found.contributions.contribution.sum() == pytest.approx(end - start, abs=1e-6)


def test_a_model_that_learned_from_disorder_keeps_its_averaged_atoms(alloy):
    shares = np.linspace(0.02, 0.98, 30)
    model = of.train(concatenate([alloy(x) for x in shares]), shares, "ofm-krr", group_by="none")
    found = model.predict(alloy(0.3))
    assert "arrangements" not in found.note[0]
    assert found.prediction[0] == pytest.approx(0.3, abs=0.01)
