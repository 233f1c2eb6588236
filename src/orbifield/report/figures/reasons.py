"""One explanation's orbital map and what-ifs, and a whole model's bonds and curves."""

from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from orbifield.errors import OrbifieldError
from orbifield.explain.overview.whole import Overview
from orbifield.explain.quantities.measures import HILL_LIMIT, U_TO_U
from orbifield.explain.reasons.wording import name_bond, of_site, real_changes
from orbifield.explain.results import Explanation
from orbifield.report.figures import theme as t
from orbifield.report.figures.explained import MOST_GROUPS, name_quantity, pick_row

MOST_MAP_ROWS, MOST_CHANGES, MOST_POINTS = 16, 16, 2500
MOST_BINS, BIN_POINTS = 12, 10


def orbital_map(explanation: Explanation) -> go.Figure:
    """The term of each pair of subshells; for a site target, a row for each kind of site."""
    bonds, target = explanation.bonds, explanation.target
    if bonds.empty:
        raise OrbifieldError(f"the explanation of {explanation.structure.ids[0]} has no bonds")
    ends = bonds["orbitals"].str.split(" – ", expand=True).set_axis(["row", "column"], axis=1)
    terms = bonds["contribution"] * bonds["confirmed"]
    cells = ends.assign(z=terms, hover=list(map(name_bond, bonds.itertuples())))
    if target.per_site:
        cells["row"] = [explanation.site_names[site] for site in bonds["site"]]
    else:
        mirrored = cells.rename(columns={"row": "column", "column": "row"})
        cells = pd.concat([cells, mirrored]).drop_duplicates(["row", "column"])
    rows, columns = cells["row"].unique(), sorted(cells["column"].unique())
    drawn = rows[:MOST_MAP_ROWS] if target.per_site else columns
    z, hover = (
        cells.pivot(index="row", columns="column", values=key).loc[drawn, columns]
        for key in ("z", "hover")
    )
    largest = z.abs().max().max() or 1.0
    decimals = max(0, 2 - int(np.floor(np.log10(largest))))
    texts = z.map(lambda v: "" if pd.isna(v) else f"{v:+z.{decimals}f}".replace("-", "−"))
    texts = texts.mask(z == 0, "?")
    unit = "probability" if target.classes else target.unit
    return t.make(
        [
            go.Heatmap(
                z=z.to_numpy(),
                zmin=-largest,
                zmax=largest,
                colorscale=[t.BLUE, "#f4f6f8", t.ORANGE],
                colorbar=t.colour_bar_below(f"contribution ({unit})".removesuffix(" ()")),
                text=texts.to_numpy(),
                texttemplate="%{text}",
                hovertext=hover.fillna("").to_numpy(),
                hoverinfo="text",
                hoverongaps=False,
                xgap=2,
                ygap=2,
            )
        ],
        f"Orbital map{t.thinned(len(drawn), len(rows))}",
        "What each kind of bond adds in this model; a gap is no bond, and ? is a small or "
        "unconfirmed term. The subshells are those of neutral atoms."
        + " Each unlike pair is drawn twice."
        * (not target.per_site),
        xaxis=t.labelled(columns, 8, side="top", showline=False) | t.axis("neighbour"),
        yaxis=t.labelled(drawn, range=[len(drawn) - 0.5, -0.5], showline=False),
        height=220 + max(34 * len(drawn), 150),
    )


def what_if(explanation: Explanation, site: int | None = None) -> go.Figure:
    """How the prediction moves with the volume, and with the likeliest substitutions."""
    site, where = pick_row(explanation, site)
    tried = of_site(explanation.what_if, site)
    reading = (
        "A substitution replaces every atom of an element, in a cell scaled by covalent radii."
    )
    if explanation.by_elements:
        reading = "A substitution replaces all of an element."
    if len(changes := real_changes(tried)) < len(tried):
        reading += " This model is of the relaxed crystal, and ignores the given volume."
    drawn = changes.head(MOST_CHANGES)
    return t.bars(
        drawn["change"].tolist(),
        f"What if{where}{t.thinned(len(drawn), len(changes))}",
        reading,
        t.axis(
            f"change in {name_quantity(explanation, site)}", 32, zeroline=True, zerolinecolor=t.GREY
        ),
        x=drawn["step"],
        marker_color=[t.ORANGE if step > 0 else t.BLUE for step in drawn["step"]],
        hovertext=[f"{row.change}: {t.digits(row.prediction)}" for row in drawn.itertuples()],
    )


def bond_ranking(overview: Overview, by_subshells: bool = False) -> go.Figure:
    """The kinds of bond, or the pairs of subshells, that move a model's predictions most."""
    table = overview.orbitals if by_subshells else overview.bonds
    if table.empty:
        raise OrbifieldError("this overview has no bonds")
    top, target = table.head(MOST_GROUPS), overview.target
    names = top["subshells" if by_subshells else "orbitals"].tolist()
    what = "Orbital pairs" if by_subshells else "Bonds"
    signs = "" if target.classes else " Orange ones raise it on average, and blue ones lower it."
    size = "mean size of the term"
    return t.bars(
        names,
        f"{what} that matter{t.thinned(len(top), len(table))}",
        f"How far each moves the prediction, from a sample of {table.attrs['n_drawn']}.{signs} The "
        "subshells are those of neutral atoms.",
        t.axis(f"{size} (probability)" if target.classes else t.with_unit(size, target), 36),
        x=top["importance"],
        marker_color=[t.ORANGE if value > 0 else t.BLUE for value in top["contribution"]],
        hovertext=[
            f"{name}<br>in {n} of the sample" for name, n in zip(names, top["n"], strict=True)
        ],
    )


def curve(overview: Overview, number: int = 0) -> go.Figure:
    """The predictions, or the labels, against the quantity in this row of `overview.trends`."""
    if number not in range(len(overview.trends)):
        raise OrbifieldError(
            f"this overview has {len(overview.trends)} curves, so none is {number}"
        )
    trend, target = overview.trends.iloc[number], overview.target
    points = overview.points[overview.points["curve"] == number]
    drawn = points.sample(min(len(points), MOST_POINTS), random_state=0)
    traces, y_axis, reading = (_classes if target.classes else _numbers)(drawn, overview)
    of = "predictions" if "prediction" in points else "labels"
    reading += (
        f" This quantity alone accounts for {trend['explained']:.0%} of the variance of the {of}."
        if trend["explained"]
        else " There is no trend beyond chance."
    )
    whose = f", at {trend['element']} sites" * bool(trend["element"])
    figure = t.make(
        traces,
        f"Against {trend['quantity']}{whose}{t.thinned(len(drawn), len(points))}",
        reading,
        xaxis=t.axis(f"{trend['quantity']} ({trend['unit']})".removesuffix(" ()")),
        yaxis=y_axis,
    )
    if trend["quantity"] == U_TO_U.name(False):
        figure.add_vline(HILL_LIMIT, line=t.GUIDE)
        label = {"text": "Hill limit", "showarrow": False, "xanchor": "left", "yanchor": "top"}
        figure.add_annotation(x=HILL_LIMIT, y=1, yref="paper", **label)
    return figure


def _numbers(points: pd.DataFrame, overview: Overview) -> tuple[list[Any], Any, str]:
    key = "prediction" if "prediction" in points else "true"
    dots = _dots(points, points[key], {"color": t.SKY})
    what = "predicted" if key == "prediction" else "true"
    reading = f"Each dot is a {what} value, and the line joins medians."
    axis = t.axis(f"{what} {overview.target.label}", 36)
    return [dots, _line(points["x"], points[key])], axis, reading


def _classes(points: pd.DataFrame, overview: Overview) -> tuple[list[Any], Any, str]:
    """A strip for each class. The true one is shown if it is known."""
    key, classes = "true" if "true" in points else "prediction", overview.target.classes
    heights = points[key].map(classes.index) + np.random.default_rng(0).uniform(
        -0.3, 0.3, len(points)
    )
    strips = [
        _dots(points[own], heights[own], t.mark(number))
        for number, name in enumerate(classes)
        if (own := points[key] == name).any()
    ]
    axis = t.labelled(classes, range=[-0.5, len(classes) - 0.35]) | t.axis(
        "true class" if key == "true" else "predicted class"
    )
    return strips, axis, "Each dot is a row, moved up or down at random so that all can be seen."


def _dots(points: pd.DataFrame, y: pd.Series, marker: dict[str, Any]) -> go.Scatter:
    return go.Scatter(
        x=points["x"].round(4),
        y=y.astype(np.float32),
        mode="markers",
        marker=t.dots(len(points)) | marker,
        hovertext=t.row_names(points),
        hoverinfo="text+x",
    )


def _line(x: pd.Series, y: pd.Series) -> go.Scatter:
    """Through bins of equal width that hold enough points."""
    bins = pd.DataFrame({"x": x, "y": y}).groupby(pd.cut(x, MOST_BINS), observed=True)
    middles = bins.median()[bins.size() >= min(BIN_POINTS, len(x) // 8)]
    line = {"color": t.INK, "width": 2}
    return go.Scatter(x=middles["x"], y=middles["y"], mode="lines", line=line, hoverinfo="skip")
