from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from samples import toy_crystals

import orbifield as of
from orbifield.learning.data.inputs import Input, at_values

MELT = {"route": "melt"}


def test_every_member_sees_the_inputs(zt_model):
    rows = pd.DataFrame({"formula": "MgO", "temperature": [300, 700, 700]})
    rows["route"] = ["melt", "melt", "sinter"]
    features = zt_model.featurizer.describe(of.as_structures(rows), None)[0]
    for member in zt_model.ensemble.members:
        assert (np.diff(member.ask(features, 0)[0]) > 0).all()
    np.testing.assert_allclose(np.diff(zt_model.predict(rows).prediction), [2, 1], atol=0.3)


def test_a_compound_stays_on_one_side(zt_model):
    table = zt_model.validation.predictions
    assert (table.groupby("formula").split.nunique() == 1).all()
    assert set(table.temperature) == {300, 500, 700}


def test_a_list_of_values_replaces_the_column(zt_model, tmp_path):
    zt_model.save(tmp_path / "m.orbi")
    frame = pd.DataFrame({"formula": ["MgO", "CaS"], "Temperature": 1.0}, [7, 9])
    table = of.load(tmp_path / "m.orbi").predict(frame, inputs={"temperature": [300, 400]} | MELT)
    assert table.index.tolist() == [7, 7, 9, 9] and table.temperature.tolist() == [300, 400] * 2
    one = zt_model.predict("CaS", inputs={"temperature": 400, "route": " Melt"})
    assert one.prediction[0] == pytest.approx(table.prediction.iloc[3]) and one.route[0] == "melt"


def test_what_training_did_not_cover_is_marked(zt_model):
    notes = zt_model.predict(
        "MgO", inputs={"temperature": [500, 701], "route": ["melt", "sol"]}
    ).note
    assert ["outside the trained range, 300 to 700 K" in note for note in notes] == [0, 0, 1, 1]
    assert ["never saw route 'sol'" in note for note in notes] == [0, 1, 0, 1]


@pytest.mark.parametrize(
    ("columns", "inputs", "message"),
    [
        ({}, MELT, "no value for the input 'temperature': add that column"),
        ({"temperature": np.nan}, MELT, "no value for the input 'temperature'"),
        ({"temperature (°C)": 300}, MELT, "in °C here, but the model learned it in K"),
        ({"temperature": "hot"}, MELT, "must be a number, not 'hot'"),
        ({}, {"temperature": "hot"} | MELT, "takes values such as 500"),
        ({}, {"pressure": 1}, "no input 'pressure'. Its inputs are"),
    ],
)
def test_a_missing_or_odd_input_is_an_error(zt_model, columns, inputs, message):
    with pytest.raises(of.OrbifieldError, match=message):
        zt_model.predict(pd.DataFrame({"formula": ["MgO"]} | columns), inputs=inputs)


def test_refusals_in_training(series):
    with pytest.raises(of.OrbifieldError, match="given twice"):
        of.train(series, "ZT", inputs="zt")
    with pytest.raises(of.StructureError, match="no value for the input 'route'"):
        of.train(series.assign(route=series.route[1:]), "ZT", inputs="route")
    toys = replace(
        of.as_structures(toy_crystals(8)), info={"y": np.arange(8.0), "T": np.arange(8.0)}
    )
    with pytest.raises(of.OrbifieldError, match="ofm-krr takes no inputs"):
        of.train(toys, "y", "ofm-krr", inputs="T")


def test_an_input_over_decades_counts_by_its_logarithm():
    rows = of.as_structures(pd.DataFrame({"formula": "Fe", "rate": 10.0 ** np.arange(-4, 5)}))
    found = Input.of(rows, "rate")
    steps = np.diff(found.encode(found.read(rows))[2:, 0])
    np.testing.assert_allclose(steps, steps[0], rtol=0.01)


def test_explanations_name_the_inputs(zt_model):
    (found,) = of.explain_predictions(zt_model, "MgO", inputs={"temperature": 700} | MELT)
    shares = found.contributions.set_index("group").contribution
    assert shares["temperature 700 K, not 500"] == pytest.approx(1, abs=0.3)
    assert {"temperature", "route"} <= set(of.group_importance(zt_model).group[:4])


def test_inputs_with_structures(tmp_path):
    toys = of.as_structures(toy_crystals(40))
    rows, heat = toys[np.arange(160) % 40], np.arange(160) // 40 * 100.0
    rows = replace(rows, info={"T": heat, "y": heat / 50 + rows.volumes / rows.volumes.mean()})
    model = of.train(rows, "y", inputs="T")
    assert len(model.ensemble.members) == 3
    features = model.featurizer.describe(rows[[0, 120]], None)[0]
    for member in model.ensemble.members:
        assert np.diff(member.ask(features, 0)[0])[0] > 0
    model.save(tmp_path / "m.orbi")
    table = of.load(tmp_path / "m.orbi").predict(toys[0], inputs={"T": [0, 300]})
    assert np.diff(table.prediction)[0] == pytest.approx(6, abs=0.5)
    (found,) = of.explain_predictions(model, rows[120])
    assert found.contributions.group[0] == "T" == of.group_importance(model).group[0]
    assert sum(found.contributions.contribution) == pytest.approx(np.diff(found.span())[0])


def test_regressor_on_a_frame(series):
    columns = of.table_of(lambda structures, pooling: [of.CompositionFingerprint()])
    recipe = of.Recipe(
        "forest", columns, lambda _: [of.ForestRegressor(n_trees=9, max_features=0.5)]
    )
    X = series[["formula", "temperature (K)", "route"]]
    assert (
        of.Regressor(recipe, inputs=["temperature", "route"]).fit(X, series.ZT).score(X, series.ZT)
        > 0.9
    )


def test_categories_that_differ_by_a_sign_stay_apart():
    grades = ["V", "V-", "V+", "ball-milled"]
    rows = replace(of.as_structures(["Fe"] * 4), info={"grade": np.array(grades, object)})
    learned = Input.of(rows, "grade")
    assert learned.read(rows).tolist() == grades
    typed = at_values(rows[:1], [learned], {"grade": ["v-", "v", "Ball milled"]})[0]
    assert learned.read(typed).tolist() == ["V-", "V", "ball-milled"]


def test_given_values_of_nines_are_not_missing():
    rows = replace(of.as_structures(["Fe"] * 2), info={"T": np.array([4.0, 1200])})
    given = at_values(rows[:1], [Input.of(rows, "T")], {"T": ["4", "20", "999"]})[0]
    assert given.info["T"].tolist() == [4, 20, 999]
