"""The numbers in each figure, against plain tallies of the public tables."""

import html
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import plotly.graph_objects as go
import pytest
from ase.build import bulk, molecule
from hypothesis import given
from hypothesis import strategies as st
from samples import smco5, water
from scipy.stats import binomtest

import orbifield as of
from orbifield.explain.rules import Branch, Leaf, RuleTree
from orbifield.report import figures, tallies
from orbifield.report.figures import theme


def held_out(evaluation, recipe):
    rows = evaluation.predictions.query("recipe == @recipe")
    return rows.assign(error=(rows.prediction - rows.true).abs())


def test_parity_draws_each_row_under_its_own_name(regression):
    points = figures.parity(regression, "ofm-knn").data[0]
    drawn = {
        html.unescape(text.partition("</b> ")[2]): (x, y)
        for text, x, y in zip(points.text, points.x, points.y, strict=True)
    }
    rows = held_out(regression, "ofm-knn")
    assert drawn == {row.id: (row.true, row.prediction) for row in rows.itertuples()}


def test_sites_keep_their_names_in_any_order(spin_model):
    evaluation = spin_model.validation
    some = tallies.tabulate(evaluation.held_out[0]).iloc[::-7]
    rows = tallies.named(some, evaluation.dataset)
    keys = ["id", "formula", "site", "element", "true", "prediction"]
    assert len(rows.merge(evaluation.predictions, on=keys)) == len(some) > 10


def test_errors_by_element_sit_in_the_periodic_table(regression):
    rows = held_out(regression, "ofm-tree")
    errors = figures.errors_by_element(regression).data[1].z
    for symbol, place in {"Fe": (3, 7), "O": (1, 15), "Al": (2, 12), "U": (9, 5)}.items():
        assert errors[place] == pytest.approx(rows.error[rows.formula.str.contains(symbol)].mean())
    assert np.isfinite(errors).sum() == 6


def test_errors_by_family_count_rows_once_and_average_all_splits(classification):
    rows = classification.predictions
    wrong = (rows.prediction != rows.true).groupby(rows.formula.str.contains("O")).mean()
    figure = figures.errors_by_family(classification)
    drawn = dict(zip(figure.layout.yaxis.ticktext, figure.data[0].x, strict=True))
    assert drawn == pytest.approx({"oxides (24)": wrong[True], "intermetallics (24)": wrong[False]})


def test_molecules_have_families_of_their_own(regression):
    structures = of.as_structures([water(), bulk("Fe"), bulk("NaCl", "rocksalt", a=5.6), smco5()])
    dataset = replace(regression.dataset, structures=structures, y=np.zeros(4))
    assert tallies.families_of(dataset).idxmax(axis=1).tolist() == [
        "molecules with O",
        "elements",
        "halides",
        "intermetallics",
    ]


def test_coverage_has_wilson_bounds(crystals):
    # With every row a group of its own, each is one trial.
    regression = of.evaluate(
        crystals, "energy", "ofm-tree", folds=3, group_by="none", calibrate=True
    )
    rows = held_out(regression, "ofm-tree")
    inside = int(rows.true.between(rows.low, rows.high).sum())
    bounds = binomtest(inside, len(rows)).proportion_ci(method="wilson")
    points = figures.coverage(regression).data[0]
    assert points.y[0] == pytest.approx(inside / len(rows))
    assert points.y[0] - points.error_y.arrayminus[0] == pytest.approx(bounds.low, abs=1e-4)
    assert points.y[0] + points.error_y.array[0] == pytest.approx(bounds.high, abs=1e-4)


def test_class_figures_agree_with_the_predictions(classification):
    rows = classification.predictions
    right = rows.true == rows.prediction
    counts = figures.confusion(classification).data[0].customdata
    assert np.array_equal(counts, pd.crosstab(rows.true, rows.prediction))

    points = figures.calibration(classification).data[0]
    assert np.average(points.y, weights=points.customdata) == pytest.approx(right.mean())
    assert np.average(points.x, weights=points.customdata) == pytest.approx(rows.confidence.mean())

    bars, curve = figures.accuracy_histogram(classification).data
    by_split = right.groupby(rows.split).mean()
    assert bars.y.sum() == 30
    assert curve.x[curve.y.argmax()] == pytest.approx(by_split.mean(), abs=0.01)
    peak = 30 * (bars.x[1] - bars.x[0]) / (by_split.std() * np.sqrt(2 * np.pi))
    assert curve.y.max() == pytest.approx(peak, rel=0.01)

    first = rows.drop_duplicates("id")
    symbols = np.concatenate(
        [t.marker.symbol for t in figures.confidence(classification).data[1::2]]
    )
    assert sum(s.endswith("open") for s in symbols) == (first.true != first.prediction).sum() > 0


def test_recipes_are_ranked_above_the_baseline(regression):
    figure, scores = figures.recipes(regression), regression.scores.sort_values("mae")
    assert list(figure.layout.yaxis.ticktext) == [*scores.recipe, "always the mean"]
    assert list(figure.data[0].x) == [*scores.mae, scores.baseline_mae.iloc[0]]


@pytest.mark.parametrize("n_groups", [3, 30])
def test_the_steps_of_a_waterfall_end_at_the_prediction(energy_model, crystals, n_groups):
    (explanation,) = of.explain_predictions(energy_model, crystals[0])
    start, end = explanation.span()
    sizes = np.cos(np.arange(n_groups))
    sizes[0] += end - start - sizes.sum()
    steps = pd.DataFrame({"group": [f"g{k}" for k in range(n_groups)], "contribution": sizes})
    bars = figures.contributions(replace(explanation, contributions=steps)).data[0]
    assert len(bars.x) <= 12
    assert bars.base[1] == start
    assert np.add(bars.base[1:-1], bars.x[1:-1]) == pytest.approx([*bars.base[2:-1], end])


def test_a_structure_has_its_corners_and_greys_its_blank_sites(spin_model):
    (explanation,) = of.explain_predictions(spin_model, smco5())
    traces = figures.structure(explanation).data
    place = next(k for k, trace in enumerate(traces) if trace.hovertext)
    cell, atoms = traces[place - 1 : place + 1]
    assert {"Sm", "Co"} <= {trace.name for trace in traces if trace.showlegend}
    assert cell.x.count(None) == 12
    assert atoms.text.count("Sm") == 8
    assert atoms.text.count("Co") == 9
    assert [c == theme.GREY for c in atoms.marker.color] == [s == "Sm" for s in atoms.text]
    assert "other elements" in atoms.hovertext[0].replace("<br>", " ")
    with pytest.raises(of.OrbifieldError, match="no prediction for Sm \\(1a\\), site 0"):
        figures.contributions(explanation, 0)
    with pytest.raises(of.OrbifieldError, match="sites are 0 to 5"):
        figures.contributions(explanation, 6)


def test_a_molecule_is_drawn_with_its_bonds():
    names = ["CH4", "H2O", "CH3OH", "C2H6", "CH3CH2OH"]
    model = of.train([molecule(name) for name in names], np.arange(5.0), "ofm-tree")
    (ethanol,) = of.explain_predictions(model, molecule("CH3CH2OH"))
    bonds, cell = figures.structure(ethanol).data[:2]
    assert (len(cell.x), bonds.x.count(None)) == (0, 8)


def test_the_rows_of_the_heat_map_are_the_centre():
    descriptor = of.OrbitalFieldMatrix(pooling="none")
    samarium = descriptor.transform(smco5())[0]
    figure = figures.ofm_heat_map(samarium)
    labels, matrix = figure.layout.yaxis.ticktext, figure.data[0].z
    assert matrix[labels.index("f6"), labels.index("d7")] > 0
    assert matrix[labels.index("d7"), labels.index("f6")] == 0
    assert np.ravel(figure.data[0].text).tolist() == list(descriptor.get_feature_names_out())


def test_a_tree_leads_from_yes_to_the_cases_above():
    high, low = Leaf("2 to 3", (2, 3), 2.4, 1200, 7), Leaf("0 to 1", (0, 1), 0.2, 30, 0)
    root = Branch("(d6,d6)", 1.5, "weighted coordination by Fe", high, low)
    boxes = figures.tree(RuleTree("Fe", 1237, root)).layout.annotations
    at = {box.text: box.y for box in boxes}
    assert at["yes"] == next(y for text, y in at.items() if "P 1,200 · N 7" in text)
    assert at["no"] == next(y for text, y in at.items() if "0 to 1" in text)
    assert any("(d6,d6) &gt; 1.5" in text for text in at)


def test_thinning_keeps_outliers():
    x, y = np.random.default_rng(0).normal(size=(2, 50_000))
    kept, crowding = tallies.thin(x, y)
    assert len(kept) == tallies.MOST_POINTS
    assert set(np.flatnonzero(np.hypot(x, y) > 3.5)) <= set(kept)
    assert crowding.max() > 50


@given(st.text("<>&%${}ab; #"))
def test_plain_text_survives_and_holds_no_markup(text):
    assert html.unescape(theme.plain(text)) == text
    assert not re.search("[<>%$]", theme.plain(text))


def test_style_is_that_of_the_figures(regression):
    styled = of.figures.style(go.Figure())
    assert styled.layout.template == figures.recipes(regression).layout.template


def test_figures_refuse_what_they_cannot_draw(regression, classification, crystals, kind_model):
    uncalibrated = of.evaluate(crystals, "energy", "ofm-knn", folds=2)
    for draw, arguments, message in [
        (figures.parity, [classification], "is for numbers"),
        (figures.confusion, [regression], "is for classes"),
        (figures.parity, [regression, "auto"], "Choose from: ofm-tree, ofm-knn"),
        (figures.coverage, [uncalibrated], "calibrate=True"),
        (figures.confidence, [regression.predictions], "no predicted class"),
        (figures.ranking, [kind_model.predict(crystals)], "no predicted number"),
        (figures.ofm_heat_map, [np.ones(39 * 39)], "32 × 32 or flat"),
    ]:
        with pytest.raises(of.OrbifieldError, match=message):
            draw(*arguments)
