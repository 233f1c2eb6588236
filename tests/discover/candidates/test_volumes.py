"""Candidates are scaled to the model's volumes, and interpolated between them."""

import numpy as np
import pytest
from ase.build import bulk, fcc111
from samples import smco5

import orbifield as of
from orbifield.discover.candidates import series, substitution, volumes


def test_whole_changes_have_the_volume_that_the_model_predicts(make, sm2fe17):
    arguments = [smco5(), sm2fe17], "Sm,Co=La,Zr,Ni"
    found, unscaled = (run(*arguments, insert="N") for run in (of.substitute, make))
    predicted = of.load("volume").predict(found).prediction.to_numpy()
    assert found.volumes / found.n_atoms == pytest.approx(predicted, rel=1e-3)
    scales = np.cbrt(found.volumes / unscaled.volumes)
    assert found.cells == pytest.approx(unscaled.cells * scales[:, None, None])
    assert found.positions == pytest.approx(unscaled.positions * scales[found.owners, None])


def test_candidates_that_share_a_geometry_get_the_faces_that_each_has_alone(make):
    found = make(smco5(), "Sm=Y,La,Ce")
    together, alone = of.voronoi(found), of.voronoi(found[2])
    last = together.centre >= found.offsets[2]
    np.testing.assert_array_equal(together.neighbour[last], alone.neighbour + found.offsets[2])
    np.testing.assert_array_equal(together.vector[last], alone.vector)
    assert len(together.centre) == 3 * len(alone.centre)


def test_measured_lattice_constants():
    salts = of.substitute(bulk("NaCl", "rocksalt", a=5.64), ["Na=K,Li", "Cl=I"])
    edges = dict(zip(salts.info["change"], np.cbrt(4 * salts.volumes), strict=True))
    for change, measured in {"Na→K": 6.29, "Na→Li": 5.14, "Na→K; Cl→I": 7.07}.items():
        assert edges[change] == pytest.approx(measured, rel=0.03)


@pytest.mark.parametrize("change", [{"replace": "Ni=Au"}, {"insert": "C"}])
def test_partial_changes_and_their_orderings_follow_vegard(change):
    none, quarter, whole = of.substitute(bulk("Ni"), fraction="0,0.25,1", **change).volumes
    assert quarter == pytest.approx(0.75 * none + 0.25 * whole)
    assert whole > 1.2 * none
    ordered = of.substitute(bulk("Ni"), fraction=0.25, orderings=True, **change)
    assert ordered.volumes == pytest.approx(4 * quarter)


def test_a_mixed_parent_has_the_volume_of_the_same_mix(make):
    alloy = make(smco5(), "Co=Mn", fraction=0.4)
    direct = of.substitute(smco5(), "Co=Ni", fraction=0.4)
    assert of.substitute(alloy, "Mn=Ni").volumes == pytest.approx(direct.volumes, rel=1e-4)


def test_a_few_vacancies_change_little():
    full, nearly = of.substitute(bulk("Ni"), "Ni=vacancy", fraction="0,0.05").volumes
    assert nearly == pytest.approx(full)


def test_without_an_answer_the_parents_volume_stays(caplog):
    slab = fcc111("Ni", (1, 1, 3), vacuum=10, periodic=True)
    found = of.substitute([bulk("Ni"), slab], "Ni=Og,Au")
    ratios = found.volumes / np.repeat([bulk("Ni").get_volume(), slab.get_volume()], 2)
    assert ratios[[0, 2, 3]] == pytest.approx(1)
    assert ratios[1] > 1.4
    assert "no answer for 3 of the candidates, such as 0_Ni-Og" in caplog.text


def test_chunks_and_forgetting_do_not_matter(monkeypatch):
    def run():
        return of.substitute(smco5(), ["Sm=Y,La", "Co=Fe"], fraction="0.5,1").volumes

    whole = run()
    monkeypatch.setattr(volumes, "MAX_REMEMBERED", 2)
    for module in series, substitution:
        monkeypatch.setattr(module, "CHUNK_SITES", 50)
    assert run() == pytest.approx(whole, rel=1e-4)
