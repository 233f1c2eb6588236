"""Whatever takes structures takes paths and formulas too."""

import numpy as np
import pytest
from ase.build import bulk
from samples import ROOT, toy_crystals
from sklearn.model_selection import KFold

import orbifield as of

EXAMPLES = ROOT / "examples"


def test_paths_formulas_and_objects_mix_in_order():
    given = [EXAMPLES / "Fe.cif", "La0.7Sr0.3MnO3", str(EXAMPLES / "SmCo5.cif"), bulk("Cu")]
    for batch in (of.as_structures(given), of.as_structures(iter(given))):
        assert batch.n_atoms.tolist() == pytest.approx([2, 5, 6, 1])
        assert batch.is_formula.tolist() == [False, True, False, False]
    assert of.read(given[:3]).ids.tolist() == ["Fe", "La0.7Sr0.3MnO3", "SmCo5"]


def test_a_folder_named_as_a_formula_is_a_path_only_where_paths_come_first(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "Cu").mkdir()
    of.write(bulk("Cu"), "Cu/relaxed.cif")
    assert of.as_structures("Cu").is_formula[0]
    assert not of.as_structures("Cu/").is_formula[0] and not of.read("Cu").is_formula[0]


@pytest.mark.parametrize(
    ("given", "message"),
    [("lost.cif", "no such file or folder$"), ("Fe2Qq3", "Qq|not a"), ("data/", "no such file")],
)
@pytest.mark.parametrize("function", [of.as_structures, of.read])
def test_what_is_neither_says_why(function, given, message):
    with pytest.raises(of.OrbifieldError, match=message):
        function(given)


def test_each_public_function_takes_both(tmp_path):
    folder = str(EXAMPLES)
    volumes = of.read(folder).volumes
    model = of.train(folder, volumes, "ofm-krr")
    assert len(model.predict(folder)) == len(volumes)
    assert of.OrbitalFieldMatrix().fit_transform(folder).shape[0] == len(volumes)
    assert of.screen("Fe3Pt", maximize="curie-temperature").n_candidates == 1
    assert of.screen([EXAMPLES / "Fe.cif", bulk("Cu"), "NaCl"], minimize="price").n_candidates == 3
    of.inspect_files(["Fe3Pt", EXAMPLES / "Fe.cif"], tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text().count("\n") == 3


def test_scikit_learn_habits_work_or_get_a_pointer():
    crystals = toy_crystals(12)
    y = np.array([[atoms.info["energy"]] for atoms in crystals])
    column, flat = (of.Regressor("ofm-krr").fit(crystals, own) for own in (y, y[:, 0]))
    np.testing.assert_array_equal(column.predict(crystals), flat.predict(crystals))
    with pytest.raises(of.OrbifieldError, match="KFold, use cv="):
        of.evaluate(crystals, "energy", folds=KFold(3))
