"""Each kind of page, opened from a file in Chromium with no WebGL."""

from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import plotly.graph_objects as go
import pytest
from samples import ROOT, smco5

import orbifield as of
from orbifield.learning.ensemble.ensemble import Prediction
from orbifield.learning.scores import HeldOut
from orbifield.report import figures, write_page
from orbifield.report.contents import models

SCRIPT = "<script>alert(1)</script>"


def card(page, title):
    return page.locator("figure, .table").filter(has=page.locator("h3", has_text=title)).first


def hover(figure, mark=".scatterlayer .point"):
    figure.locator(mark).last.hover(force=True)
    return figure.locator(".hovertext").text_content()


def column(table, number):
    return table.locator(f"td:nth-child({number})").all_text_contents()


def save(page, box):
    with page.expect_download() as download:
        box.locator(".save").click()
    return download.value.path()


def test_screening(visit, path, crystals, energy_model, kind_model):
    changes = np.array(["none", "Co→Fe", "Co→Ni", "Co→U"] * 12, object)
    origins = {"parent": np.full(48, SCRIPT, object), "change": changes}
    found = of.screen(
        replace(crystals, info=origins), minimize=energy_model, maximize=(kind_model, SCRIPT), top=2
    )
    of.write_report(found, path)
    page = visit(6)  # the trade-off, the funnel, an effect on each aim, and two structures
    assert page.locator("figure h3", has_text="Effect on").count() == 2
    assert f"{SCRIPT}toy" in hover(card(page, "against"))
    assert column(card(page, "Effect of each"), 1)[:3] == ["Co→Fe", "Co→Ni", "Co→U"]
    assert SCRIPT in page.locator("figcaption").last.text_content()


def test_regression(visit, path, regression):
    of.write_report(regression, path)
    page = visit()
    label = regression.dataset.target.label
    assert page.locator("h1").text_content() == f"Evaluation of {label}"
    assert page.locator("figcaption").count() == page.locator(".plot").count() > 8
    parity = card(page, "Predicted against true")
    assert SCRIPT in parity.locator(".xtitle").text_content()
    assert "%{y}$a$" in parity.locator(".xtitle").text_content()
    assert f"{SCRIPT}toy" in hover(parity)
    assert f"{SCRIPT}toy" in hover(card(page, "Map of the data"))
    assert SCRIPT in hover(card(page, "Error by family"), ".barlayer .point")

    picture = ElementTree.parse(save(page, parity)).getroot()
    assert sum(node.get("class") == "point" for node in picture.iter()) == 48
    assert picture.findtext("{*}title") == picture.findtext("{*}text") == "Predicted against true"

    worst = card(page, "Worst cases")
    errors = np.abs(regression.held_out[0].errors), np.abs(regression.held_out[1].errors)
    errors = np.sort(min(errors, key=np.mean))
    for wanted in (errors[::-1], errors, errors[::-1]):
        assert np.abs(list(map(float, column(worst, 5)))) == pytest.approx(wanted[:12], abs=0.006)
        worst.get_by_role("button", name="error").click()

    page.set_viewport_size({"width": 360, "height": 700})
    page.wait_for_function("() => document.querySelector('.main-svg').clientWidth < 360")
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_classification(visit, path, classification):
    of.write_report(classification, path)
    page = visit()
    confidence = card(page, "Confidence against next best")
    assert (
        confidence.locator(".legendtext").all_text_contents()
        == classification.dataset.target.classes
    )
    assert f"predicted {SCRIPT}" in hover(confidence)
    assert SCRIPT in card(page, "Confusion matrix").locator(".xtick").all_text_contents()
    assert SCRIPT in column(card(page, "Worst cases"), 3)


def test_trained_site_model(visit, path, spin_model):
    of.write_report(spin_model, path)
    assert ", site " in hover(card(visit(), "Predicted against true"))


def test_predictions_sort_filter_and_save(visit, path, energy_model, crystals):
    rows = energy_model.predict(crystals)
    rows.loc[2, ["prediction", "note"]] = np.nan, SCRIPT
    of.write_report(rows, path, model=energy_model)
    page = visit(1)
    table = card(page, "Predicted energy (eV)")
    assert column(table, 1) == rows.id[:25].tolist()
    assert SCRIPT in table.locator(".noted td").all_text_contents()

    for ascending in (True, False):
        table.get_by_role("button", name="prediction (eV)").click()
        wanted = rows.prediction.sort_values(ascending=ascending)[:25].tolist()
        assert list(map(float, column(table, 3))) == pytest.approx(wanted, abs=0.006)
    table.locator(".next").click()
    assert column(table, 3)[-1] == ""

    saved = pd.read_csv(save(page, table))
    assert set(saved.id) == set(rows.id.replace("=1+1", "'=1+1"))
    table.locator("input").fill("=1")
    assert column(table, 1) == ["=1+1"]


def test_the_filter_knows_sites_and_elements(visit, path):
    structures = of.read([ROOT / "examples" / f"{name}.cif" for name in ("Nd2Fe14B", "Si", "NaCl")])
    rows = of.load("site-moment").predict(structures).assign(note="Since some sites are odd")
    of.write_report(rows, path, structures=structures)
    page = visit(1)
    table = card(page, "Predicted site moment")
    for query, labels in {
        "Si": "Si1",
        "si": "Si1",
        "S": "",
        "N": "",
        "cl": "Na1 Cl1",
        "14": "Fe1",
        "site 5": "Nd2 Si1 Cl1",
        "NaCl 5": "Cl1",
        "16k": "Fe1 Fe2",
        "fe3": "Fe3",
        "Fe1": "Fe1",
        "68": "",
        "[(": "",
    }.items():
        table.locator("input").fill(query)
        assert column(table, 4) == labels.split(), query


def test_an_explained_structure_turns(visit, path, spin_model):
    atoms = smco5()
    atoms.info["id"] = SCRIPT
    of.write_report(of.explain_predictions(spin_model, atoms), path)
    page = visit()
    assert page.locator("h2").first.text_content() == f"SmCo5 ({SCRIPT})"
    view = card(page, "Structure")
    balls = view.locator(".scatterlayer .point")
    assert balls.count() == 17
    assert "site" in hover(view)
    places = "plot => JSON.stringify(plot.data.find(trace => trace.hovertext).x)"
    before, box = view.locator(".plot").evaluate(places), view.bounding_box()
    page.mouse.down()
    page.mouse.move(box["x"] + 20, box["y"] + 100, steps=2)
    page.mouse.up()
    page.evaluate("new Promise(requestAnimationFrame)")
    assert view.locator(".plot").evaluate(places) != before
    assert balls.count() == 17
    assert "Co 3d" in card(page, "Orbital map").text_content()
    assert "(d" in hover(card(page, "Orbital-field matrix"), ".nsewdrag")


def test_explained_classes(visit, path, kind_model, crystals):
    of.write_report(of.explain_predictions(kind_model, crystals[:2]), path)
    title = card(visit(), "What moved").locator(".xtitle")
    assert title.locator(".line").all_text_contents() == ["probability of", SCRIPT]


def test_trees(visit, path, crystals):
    of.write_report(of.explain_target(crystals, "kind"), path)
    boxes = visit(1).locator(".annotation-text").all_text_contents()
    assert sum("P 24 · N 0" in box for box in boxes) == 2
    assert any(SCRIPT in box for box in boxes)


def test_importance(visit, path, energy_model):
    table = of.group_importance(energy_model)
    of.write_report(table, path)
    assert column(card(visit(1), "All groups"), 1) == table.group.tolist()


def test_a_page_of_other_figures(visit, path):
    frame = pd.DataFrame({"x": [np.inf, 1e-12, np.nan, -3e-12]}, pd.Index([*"abc", "</script>"]))
    figure = figures.style(go.Figure(go.Bar(y=[1, 2]), {"title": "Own <i>bars</i>"}))
    write_page("<!--", {"One": [SCRIPT, figure], "Two": frame}, path)
    page = visit(1)
    assert page.locator("p.text").text_content() == SCRIPT
    assert page.locator("figure h3").text_content() == "Own bars"
    page.get_by_role("button", name="x", exact=True).click()
    assert column(page, 1) == ["</script>", "b", "a", "c"]
    assert column(page, 2) == ["-3.00e-12", "1.00e-12", "Infinity", ""]


def test_35000_rows_make_small_pages(visit, path, regression):
    n, rng, small = 35_000, np.random.default_rng(0), regression.dataset
    ids = np.array([f"compound-{number}" for number in range(n)], object)
    structures = replace(small.structures[np.arange(n) % len(small)], ids=ids)
    distinct = dict.fromkeys(["groups", "copies", "near_copies"], np.arange(n))
    dataset = replace(small, structures=structures, y=rng.normal(size=n), **distinct)
    value = dataset.y + rng.normal(0, 0.2, n)
    predicted = Prediction(value, value[:, None] + np.outer(rng.uniform(0.2, 0.5, n), [-1, 1]))
    large = of.Evaluation(
        [replace(regression.experiments[0], dataset=dataset)],
        [HeldOut("auto", dataset, np.arange(n), np.arange(n) % 3, predicted)],
        regression.settings,
    )
    report = models.evaluation_report(large, models.Analyses("", "", "", ""))
    write_page(report.title, report.sections, path)
    assert path.stat().st_size < 15e6
    assert "compound-" in hover(card(visit(5), "(8,000 of 35,000 drawn)"))

    of.write_report(large.predictions.drop(columns=["recipe", "split", "true"]), path)
    assert path.stat().st_size < 15e6
    table = card(visit(1), "Prediction")
    table.get_by_role("button", name="prediction").click()
    assert column(table, 1)[0] == ids[predicted.value.argmin()]
