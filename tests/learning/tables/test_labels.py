"""Repeated measurements, and labels that are likely to be wrong."""

import numpy as np
import pandas as pd
import pytest
from samples import toy_crystals

import orbifield as of
from orbifield.learning.data.dataset import make_dataset
from orbifield.learning.data.repeats import find_explaining_column, list_disagreements


@pytest.fixture(scope="module")
def repeated(compounds):
    table = pd.concat([compounds] * 3, ignore_index=True)
    table["gap"] += np.random.default_rng(0).normal(0, 0.2, len(table))
    table["source"] = np.repeat(["Ito", "Ng", "Roy"], len(compounds))
    return table


def test_scatter_widens_the_intervals(repeated, compounds):
    table = repeated.copy()
    table.loc[0, "gap"] += 3
    model = of.train(table, "gap")
    assert model.scores["n"] == 153 and model.scores["mae"] > 0.14  # the noise alone gives 0.16
    assert "153 rows are repeated measurements" in model.validation.scatter
    found = model.predict(compounds)
    again = compounds.gap + np.random.default_rng(1).normal(0, 0.2, len(found))
    assert ((found.low <= again) & (again <= found.high)).mean() > 0.75
    assert found.high[0] >= table.gap[0] > found.high[1:].max()
    assert model.validation.disagreements.id.tolist() == ["LiO"]


def test_the_column_that_explains_them_is_named(series, repeated):
    rng = np.random.default_rng(0)
    rows = series.assign(power=series.ZT * rng.uniform(0.9, 1.1, len(series)), route="melt")
    assert find_explaining_column(make_dataset(rows, "ZT")) == "temperature (K)"
    assert find_explaining_column(make_dataset(rows[:15], "ZT")) == "temperature (K)"
    assert find_explaining_column(make_dataset(rows, "ZT", inputs="temperature")) is None
    assert find_explaining_column(make_dataset(repeated, "gap")) is None
    few = pd.concat([repeated[:51], repeated[51:53]])
    assert find_explaining_column(make_dataset(few, "gap")) is None
    by_route = repeated.assign(route=repeated.source, gap=repeated.gap + (repeated.source == "Ng"))
    assert find_explaining_column(make_dataset(by_route.drop(columns="source"), "gap")) == "route"


def test_a_table_of_labels_brings_the_column_that_explains_them(tmp_path, caplog):
    toys = of.as_structures(toy_crystals(8))
    table = pd.DataFrame({"id": toys.ids, "y": toys.volumes, "colour": "grey"})
    table = pd.concat(table.assign(load=load, y=table.y + 9 * load) for load in (0, 1, 2))
    table.to_csv(tmp_path / "y.csv", index=False)
    labelled, _ = of.attach_labels(toys, tmp_path / "y.csv", "y")
    assert "colour" not in labelled.info
    of.train(labelled, "y", "ofm-knn")
    assert "add --input load" in caplog.text


def test_classes_that_disagree_are_listed(compounds):
    table = pd.concat([compounds, compounds[:2].assign(kind="other")])
    found = list_disagreements(make_dataset(table, "kind"))
    assert found[["id", "n", "values"]].values.tolist() == [["LiO", 2, "other, oxide"]]


def test_a_slipped_decimal_point_comes_first(compounds):
    table = compounds.copy()
    table.loc[9, "gap"] /= 10
    first = of.train(table, "gap").validation.suspect_labels.iloc[0]
    assert (first.id, first.hint) == ("MgO", "× 10 would fit")
