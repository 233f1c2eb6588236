import numpy as np
import pandas as pd
import pytest
from samples import rock_salt, water

import orbifield as of
from orbifield.structures.composition import formulas


def column(*items):
    return pd.Series(list(items), dtype=object).to_numpy()


def test_other_columns_become_keys():
    frame = pd.DataFrame(
        {
            "gap": pd.array([5, None], "Int64"),
            "atoms": column(rock_salt(), water()),
            "kind": pd.Categorical(["salt", None]),
            "solid": [True, False],
        },
        index=["a", "b"],
    )
    batch = of.as_structures(frame)
    assert batch.ids.tolist() == of.as_structures(frame.atoms).ids.tolist() == ["a", "b"]
    np.testing.assert_equal(
        {key: values.tolist() for key, values in batch.info.items()},
        {"gap": [5, np.nan], "kind": ["salt", None], "solid": [True, False]},
    )
    assert of.as_structures(frame.assign(id=[7, 8])).ids.tolist() == ["7", "8"]
    assert of.as_structures(frame.set_axis([5, 3])).ids.tolist() == ["0", "1"]
    assert len(of.as_structures(frame[:0])) == 0


def test_a_row_without_a_structure_gives_its_formula():
    frame = pd.DataFrame({"Formula": ["?", "Fe2O3"], "structure": column(rock_salt(), None)})
    batch = of.as_structures(frame)
    assert formulas(batch).tolist() == ["NaCl", "Fe2O3"]
    assert batch.is_formula.tolist() == [False, True]


def test_the_column_of_formulas_is_found():
    frame = pd.DataFrame({"dopant": ["Co", "Ni"], "what": ["Fe2O3", "MgO"], "y": [1, 2]})
    batch = of.as_structures(frame)
    assert batch.ids.tolist() == ["Fe2O3", "MgO"] and list(batch.info) == ["dopant", "y"]
    with pytest.raises(of.OrbifieldError, match="'what' and 'substrate' both hold formulas"):
        of.as_structures(frame.assign(substrate="SrTiO3"))
    with pytest.raises(of.OrbifieldError, match="no column of structures or formulas among: y"):
        of.as_structures(frame[["y"]])
    with pytest.raises(of.OrbifieldError, match="item 1 is empty"):
        of.as_structures(pd.Series(["Fe", np.nan]))


def test_descriptors_keep_the_index_of_a_frame():
    frame = pd.DataFrame({"structure": column(rock_salt(), water()), "y": [1, 2]}, index=[9, 4])
    by_structure = of.OrbitalFieldMatrix().set_output(transform="pandas")
    assert by_structure.fit_transform(frame).index.tolist() == [9, 4]
    assert by_structure.transform(frame).index.tolist() == [9, 4]
    by_site = of.OrbitalFieldMatrix(pooling="none").set_output(transform="pandas")
    assert len(by_site.fit_transform(frame)) == len(by_site.transform(frame)) == 5


def test_a_frame_is_written_with_its_ids_and_keys(tmp_path):
    frame = pd.DataFrame({"structure": column(rock_salt(), water()), "gap": [5, 7]}, ["a", "b"])
    of.write(frame, tmp_path / "frame.extxyz")
    found = of.read(tmp_path / "frame.extxyz")
    assert (found.ids.tolist(), found.info["gap"].tolist()) == (["a", "b"], [5, 7])
