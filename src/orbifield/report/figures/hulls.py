"""The convex hull of two elements, and the triangle of three."""

from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from orbifield.discover.phases.diagram import LIKELY
from orbifield.properties.summary import percent
from orbifield.report.figures import theme as t

CORNERS = np.array([[0.5, 0.75**0.5], [0.0, 0.0], [1.0, 0.0]])
ENERGY = "formation energy (eV/atom)"


def binary_hull(rows: pd.DataFrame, symbols: list[str]) -> go.Figure:
    """`rows` are those of a `PhaseDiagram`, with each element's fraction and `on_hull`."""
    x, y = rows[symbols[1]].to_numpy(), rows["energy"].to_numpy()
    corners = rows[rows["on_hull"]].sort_values(symbols[1])
    line = _lines([0, *corners[symbols[1]], 1], [0, *corners["energy"], 0])
    return t.make(
        [line, *_points(rows, x, y, "bottom center")],
        f"Convex hull of {'-'.join(symbols)}",
        "Phases on the line are stable. Point at one for its chance and what it competes with.",
        xaxis=t.axis(f"share of {symbols[1]} atoms", range=[-0.04, 1.04]),
        yaxis=t.axis(ENERGY),
        showlegend=True,
    )


def ternary_hull(rows: pd.DataFrame, symbols: list[str], ties: np.ndarray) -> go.Figure:
    """`ties` are the fractions at both ends of each tie line, as (n, 2, 3)."""
    x, y = (rows[symbols].to_numpy() @ CORNERS).T
    edges = np.concatenate([ties @ CORNERS, list(combinations(CORNERS, 2))])
    path = np.pad(edges, ((0, 0), (0, 1), (0, 0)), constant_values=np.nan).reshape(-1, 2)
    names = go.Scatter(
        x=CORNERS[:, 0] + [0, -0.03, 0.03],
        y=CORNERS[:, 1] + [0.04, -0.03, -0.03],
        text=[f"<b>{symbol}</b>" for symbol in symbols],
        mode="text",
        textfont={"size": 15},
        hoverinfo="skip",
        showlegend=False,
    )
    places = np.select(
        [y < 1e-6, rows[symbols[2]] == 0, rows[symbols[1]] == 0],
        ["bottom center", "middle left", "middle right"],
        "top center",
    )
    return t.make(
        [_lines(*path.T), *_points(rows, x, y, places), names],
        f"Phase diagram of {'-'.join(symbols)} at 0 K",
        "Lines join stable phases that can coexist. Point at a phase for its chance.",
        "wide",
        xaxis={"visible": False, "range": [-0.12, 1.12], "constrain": "domain"},
        yaxis={"visible": False, "range": [-0.08, 0.95], "scaleanchor": "x", "constrain": "domain"},
        showlegend=True,
        height=680,
    )


def _lines(x: object, y: object) -> go.Scatter:
    line = {"color": t.GREY, "width": 1.2}
    return go.Scatter(x=x, y=y, mode="lines", line=line, hoverinfo="skip", showlegend=False)


def _points(rows: pd.DataFrame, x: np.ndarray, y: np.ndarray, places: Any) -> list[go.Scatter]:
    """Stable phases are named, and so are those that a reference is most likely to lack."""
    is_known, on_hull = (rows["source"] == "reference").to_numpy(), rows["on_hull"].to_numpy()
    is_likely = ~is_known & ~on_hull & (rows["p_stable"] >= LIKELY).to_numpy()
    texts = np.array(
        [
            f"<b>{t.plain(row.formula)}</b><br>{row.stability:z.3f} eV/atom from the hull"
            + f"<br>chance of being stable: {percent(row.p_stable)}" * (row.source == "proposed")
            + f"<br>{t.wrapped(row.decomposition, 44)}"
            for row in rows.itertuples()
        ],
        object,
    )
    kinds = (
        ("unlikely", ~on_hull & ~is_likely, {"color": t.GREY, "size": 6}),
        (
            "likely, but off the hull",
            is_likely,
            {"color": t.ORANGE, "size": 9, "symbol": "diamond"},
        ),
        ("on the hull, proposed", on_hull & ~is_known, {"color": t.BLUE, "size": 10}),
        (
            "on the hull, reference",
            on_hull & is_known,
            {"color": t.INK, "size": 9, "symbol": "square"},
        ),
    )
    return [
        go.Scatter(
            x=x[own],
            y=y[own],
            name=name,
            mode="markers+text" if number else "markers",
            marker=marker,
            text=[t.plain(formula) for formula in rows["formula"][own]],
            textposition=np.broadcast_to(places, len(rows))[own].tolist(),
            textfont={"size": 11},
            hovertext=texts[own],
            hoverinfo="text",
            cliponaxis=False,
        )
        for number, (name, own, marker) in enumerate(kinds)
        if own.any()
    ]
