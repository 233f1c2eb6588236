"""Each kind of page, printed from three widths of window, and read back from the PDF."""

import html
import re
import shutil
import subprocess
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from samples import ROOT

import orbifield as of
from orbifield.explain.rules import Branch, Leaf, RuleTree
from orbifield.report import write_page

pytestmark = pytest.mark.skipif(not shutil.which("pdftotext"), reason="needs Poppler's pdftotext")

MARGIN = 33  # points; 12 mm, less rounding
WORD = re.compile(r'<word xMin="(.*?)" yMin="(.*?)" xMax="(.*?)" yMax="(.*?)">(.*?)</word>')
# What a reader can reach on the screen: the text, and all rows of each table.
ON_SCREEN = """() => ({
  texts: [...document.querySelectorAll("h1, h2, h3, p, dt, dd, figcaption, pre, th")]
    .map((node) => node.textContent),
  tables: [...document.querySelectorAll(".table")].map((box) => data[box.dataset.index])
    .map((columns) => columns[0].values.map((_, row) => columns.map((c) => cellText(c, row)))),
})"""
# As the page goes to print, note the text in each plot, and write in two corners of it.
MARK_PLOTS = """() => addEventListener("beforeprint", () => {
  document.querySelectorAll(".corner").forEach((node) => node.remove());
  document.querySelectorAll(".plot").forEach((plot, k) => {
    const svg = plot.querySelector(".main-svg");
    const [width, height] = ["width", "height"].map((name) => svg.getAttribute(name));
    svg.insertAdjacentHTML("beforeend", `<text class="corner" y="9" font-size="9">top${k}left</text>
      <text class="corner" x="${width - 1}" y="${height - 3}" font-size="9" text-anchor="end">
      bottom${k}right</text>`);
  });
  window.inPlots = [...document.querySelectorAll(".plot text")].map((node) => node.textContent);
})"""


def packed(text):
    return re.sub(r"[\s\u200b]", "", text)


def print_out(page):
    """The text of the PDF with no spaces, once every word has been found within the margins."""
    command = ["pdftotext", "-raw", "-bbox", "-", "-"]
    pdf = page.pdf(format="A4")
    boxes = subprocess.run(command, input=pdf, capture_output=True, check=True).stdout.decode()
    size = np.array(re.search('<page width="(.*?)" height="(.*?)"', boxes).groups(), float)
    words = np.array(WORD.findall(boxes))
    corners = words[:, :4].astype(float)
    outside = (corners[:, :2] < MARGIN) | (corners[:, 2:] > size - MARGIN)
    assert words[outside.any(axis=1), 4].tolist() == []
    return packed(html.unescape("".join(words[:, 4]))).replace("ﬁ", "fi").replace("ﬀ", "ff")


def deep_tree(depth=0):
    if depth == 5:
        return Leaf("last leaf", None, None, 5, 1)
    return Branch(
        f"column {depth}",
        0.5,
        "its meaning",
        Leaf(f"leaf {depth}", None, None, 9, 2),
        deep_tree(depth + 1),
    )


def result_of(kind, fixture):
    """Something to report on, and any further arguments."""
    crystals, smco5 = fixture("crystals"), of.read(ROOT / "examples" / "SmCo5.cif")
    match kind:
        case "predict":  # more rows than a page of the table, and more columns than the paper
            structures = of.read(ROOT / "examples")
            return of.load("site-moment").predict(structures), {"structures": structures}
        case "train":
            return fixture("spin_model"), {}
        case "evaluate":
            return fixture("classification"), {}
        case "several targets":
            models = of.train(crystals, ["energy", "kind"], "ofm-tree")
            return models.predict(crystals), {"model": models}
        case "explain":
            return of.explain_predictions("site-moment", smco5), {}
        case "rules":
            return [*of.explain_target(crystals, "kind"), RuleTree("Fe", 61, deep_tree())], {}
    candidates = of.substitute(smco5, replace={"Co": ["Fe", "Ni"]})
    aims = ["magnetization", "curie-temperature"]
    return of.screen(candidates, maximize=aims, require="stability<1", top=1), {}


@pytest.mark.parametrize(
    "kind", ["predict", "train", "evaluate", "several targets", "explain", "rules", "screen"]
)
def test_printing_loses_nothing(visit, path, request, kind):
    result, arguments = result_of(kind, request.getfixturevalue)
    of.write_report(result, path, **arguments)
    page = visit()
    wanted = page.evaluate(ON_SCREEN)
    page.evaluate(MARK_PLOTS)
    for width in (1280, 900, 400):
        page.set_viewport_size({"width": width, "height": 900})
        printed = print_out(page)
        in_plots = page.evaluate("inPlots")
        assert "top0left" in in_plots
        lost = [text for text in wanted["texts"] + in_plots if packed(text) not in printed]
        for row in (row for table in wanted["tables"] for row in table):
            # A cell follows its neighbour or, where the table is cut in parts, the first cell.
            lost += [
                (row[0], cell)
                for before, cell in pairwise(row)
                if not any(packed(left + cell) in printed for left in (before, row[0]))
            ]
        assert lost == [], width
    fits = "p => p.style.width || p.querySelector('svg').clientWidth === p.clientWidth"
    page.wait_for_function(f"() => [...document.querySelectorAll('.plot')].every({fits})")


def test_a_table_prints_what_the_filter_left_and_admits_to_a_cut(visit, path):
    names = ["UO2", "SiC"] * 2600
    write_page("Long", {"": pd.DataFrame({"formula": names})}, path)
    page = visit()
    page.evaluate("dispatchEvent(new Event('beforeprint'))")  # a hundred pages take long
    assert "first 5,000 of 5,200 rows" in page.locator(".printed p").text_content()
    page.locator("input").fill("Si")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert page.locator(".printed p").text_content().startswith("2,600 of 5,200 rows match “Si”")
    assert page.locator(".printed tbody").text_content() == "SiC" * 2600
