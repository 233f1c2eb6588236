"""Pages under a mouse, and under fingers on a phone 400 pixels wide."""

import pandas as pd
import plotly.graph_objects as go
import pytest
from report.test_browser import card, column
from report.test_printing import deep_tree

import orbifield as of
from orbifield.explain.rules import RuleTree
from orbifield.report import figures, write_page

PHONE = {"viewport": {"width": 400, "height": 700}, "has_touch": True, "is_mobile": True}
on_a_phone = pytest.mark.parametrize("device", [PHONE], ids=["phone"])
BALLS = "plot => plot.data.find(trace => trace.hovertext)"
FE4 = 48  # the first site of that label in Nd2Fe14B


def settle(page):
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")


def middle(element):
    element.scroll_into_view_if_needed()
    box = element.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def swipe(page, *fingers):
    """Each finger is its first x and y, and how far it goes in each."""
    session = page.context.new_cdp_session(page)
    for step in range(9):
        points = [
            {"x": x + right * step / 8, "y": y + down * step / 8, "id": number}
            for number, (x, y, right, down) in enumerate(fingers)
        ]
        kind = "touchMove" if step else "touchStart"
        session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
        settle(page)
    session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    settle(page)


def spread(plot):
    x = plot.evaluate(BALLS)["x"]
    return max(x) - min(x)


@on_a_phone
def test_a_swipe_over_a_plot_scrolls_the_page_and_a_tap_names_a_point(visit, path):
    dots = go.Scatter(x=[1, 2, 3], y=[1, 2, 3], mode="markers", hovertext=["one", "two", "three"])
    write_page("Swipe", {"": [figures.style(go.Figure(dots)), *["text"] * 60]}, path)
    page = visit(1)
    plot, ranges = page.locator(".plot"), "p => [p.layout.xaxis.range, p.layout.yaxis.range]"
    page.touchscreen.tap(*middle(plot.locator(".point").nth(1)))
    assert "two" in plot.locator(".hovertext").text_content()
    before = plot.evaluate(ranges)
    swipe(page, (*middle(plot), 30, -150))
    assert page.evaluate("scrollY") > 80 and plot.evaluate(ranges) == before


@on_a_phone
def test_a_tree_moves_sideways(visit, path):
    of.write_report([RuleTree("Fe", 61, deep_tree())], path)
    page = visit(1)
    assert page.locator("figure.cut").count() == 1
    box = page.locator("figure .scroll")
    swipe(page, (330, box.bounding_box()["y"] + 100, -250, 0))
    assert box.evaluate("box => box.scrollLeft") > 150
    assert page.evaluate("document.documentElement.scrollWidth") == 400


@on_a_phone
def test_a_wide_table_shows_every_value(visit, path):
    wide = pd.DataFrame(
        {"id": ["a-long-name-" * 3, "b"]} | {f"value {k}": [k, -1] for k in range(9)}
    )
    write_page("Wide", {"": [wide, wide.iloc[1:, :2]]}, path)
    page = visit()
    table, narrow = page.locator(".table").all()
    ends = "all => all.map(cell => cell.getBoundingClientRect().right)"
    assert max(table.locator("td, th").evaluate_all(ends)) < 400
    assert "stacked" not in narrow.get_attribute("class")
    table.get_by_role("button", name="value 8").tap()
    assert column(table, 10) == ["-1", "8"]
    page.set_viewport_size({"width": 760, "height": 400})
    page.wait_for_function("() => !document.querySelector('.stacked')")
    first, second = table.locator("td").first, table.locator("td").nth(1)
    before = first.bounding_box()["x"], second.bounding_box()["x"]
    table.locator(".scroll").evaluate("box => { box.scrollLeft = 300; }")
    assert first.bounding_box()["x"] == before[0] and second.bounding_box()["x"] < before[1]


@on_a_phone
def test_fingers_turn_zoom_and_pick_in_a_structure(visit, path, magnet):
    write_page("Magnet", {"": [figures.structure(magnet, FE4), *["text"] * 30]}, path)
    page = visit(1)
    plot = page.locator(".plot")
    front = middle(plot.locator(".scatterlayer .point").last)
    ball = plot.evaluate(BALLS)["customdata"][-1]
    page.touchscreen.tap(*front)
    assert f"site {ball}" in plot.locator(".hovertext").text_content()
    assert page.locator("select").input_value() == ""
    page.touchscreen.tap(*front)
    assert page.locator("select").input_value() == str(ball)
    settle(page)
    (x, y), before = middle(plot), spread(plot)
    swipe(page, (x - 30, y, -30, 0), (x + 30, y, 30, 0))
    assert spread(plot) == pytest.approx(2 * before, rel=0.1)
    before = plot.evaluate(BALLS)["x"]
    swipe(page, (x, y, 80, 0))
    assert plot.evaluate(BALLS)["x"] != before and page.evaluate("scrollY") == 0
    swipe(page, (x, y, 0, -150))
    assert page.evaluate("scrollY") > 80


def test_the_pointer_names_the_ball_in_front(visit, path, magnet):
    write_page("Magnet", {"": figures.structure(magnet)}, path)
    page = visit(1)
    plot = page.locator(".plot")
    drawn = plot.evaluate(BALLS)
    boxes = plot.locator(".scatterlayer .point").evaluate_all(
        "all => all.map(ball => ball.getBoundingClientRect().toJSON())"
    )
    centres = [complex(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2) for box in boxes]
    n_hidden = 0
    for rank, centre in enumerate(centres):  # from the back to the front
        depths = [
            box["width"] / 2 - abs(centre - own) for box, own in zip(boxes, centres, strict=True)
        ]
        front = max(k for k, depth in enumerate(depths) if depth > -4)
        if front > rank and depths[front] > 3.5 and n_hidden < 8:
            n_hidden += 1
            page.mouse.move(centre.real, centre.imag)
            name = magnet.site_names[drawn["customdata"][front]]
            plot.locator(".hovertext", has_text=name).wait_for(timeout=20_000)
    assert n_hidden == 8


def test_a_site_is_outlined_and_shown_with_its_neighbours(visit, path, magnet):
    write_page("Magnet", {"": [figures.structure(magnet, FE4), *["text"] * 30]}, path)
    page = visit(1)
    plot = page.locator(".plot")
    balls = plot.evaluate(BALLS)
    outlines = zip(balls["customdata"], balls["marker"]["line"]["width"], strict=True)
    assert {site for site, width in outlines if width > 1} == {FE4}

    page.locator("select").select_option(label="Around Fe4 (8j), site 48")
    settle(page)
    texts = [text for text in plot.evaluate(BALLS)["hovertext"] if "from the centre" in text]
    atoms = magnet.structure.to_ase()[0]
    nearest = sorted(atoms.get_distances(FE4, range(len(atoms)), mic=True))[1:15]  # 12 Fe, 2 Nd
    shown = sorted(float(text.rpartition("<br>")[2].split()[0]) for text in texts)
    assert shown == pytest.approx(nearest, abs=0.007)

    before = spread(plot)
    page.get_by_label("Zoom in").click()
    settle(page)
    assert spread(plot) == pytest.approx(1.4 * before)
    page.mouse.click(*middle(plot.locator(".scatterlayer .point").last))
    assert page.locator("select").input_value() != str(FE4)
    settle(page)
    before = spread(plot)
    page.mouse.wheel(0, -100)
    page.wait_for_function(
        f"before => {{ const {{x}} = ({BALLS})(document.querySelector('.plot'));"
        "return Math.max(...x) - Math.min(...x) > 1.1 * before; }",
        arg=before,
    )


def test_the_filter_finds_labels_and_numbers(visit, path):
    rows = pd.DataFrame(
        {
            "site": ["Fe4 (8j), site 48", "Fe1 (16k), site 8", "Nd1 (4f), site 0"],
            "distance": [2.4567, 3.14, -0.312],
            "Tc": [1043.2, 104.0, 48.5],
        }
    )
    write_page("Filter", {"Rows": pd.concat([rows, rows], ignore_index=True)}, path)
    table = card(visit(), "")
    for query, labels in {
        "Fe4": "Fe4",
        "8j": "Fe4",
        "6k": "",
        "nd": "Nd1",
        "2.46": "Fe4",
        "2.456": "Fe4",
        "3.": "Fe1",
        "−0.31": "Nd1",
        ".31": "Nd1",
        "-2.4": "",
        "1043": "Fe4",
        "104": "Fe1",
        "site 48": "Fe4",
        "Fe 3.1": "Fe1",
    }.items():
        table.locator("input").fill(query)
        assert {text.split()[0] for text in column(table, 1)} == set(labels.split()), query
