"""The look that all figures share, and users' text made safe for them."""

import textwrap
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from plotly.colors import hex_to_rgb, sequential, unlabel_rgb

from orbifield.explain.reasons.wording import amount as amount
from orbifield.explain.reasons.wording import digits as digits
from orbifield.explain.reasons.wording import name_site
from orbifield.learning.data.targets import Target
from orbifield.report.site_rows import LABEL, WYCKOFF

# The colours of Okabe and Ito, which stay apart under each kind of colour blindness
BLUE, ORANGE, GREEN, RED, SKY, PINK, YELLOW = COLOURS = (
    "#0072b2",
    "#e69f00",
    "#009e73",
    "#d55e00",
    "#56b4e9",
    "#cc79a7",
    "#f0e442",
)
INK, MUTED, GREY, FAINT = "#1c2530", "#596573", "#aab3bd", "#e9edf1"
SYMBOLS = ("circle", "square", "diamond", "triangle-up", "cross", "triangle-down", "x", "star")
SCALE = sequential.Viridis
BLUES = ["#ffffff", "#9ccbe8", BLUE, "#06304d"]
MOST_IN_LEGEND = 12
GUIDE = {"color": MUTED, "width": 1, "dash": "dash"}

_AXIS = {
    "automargin": True,
    "gridcolor": FAINT,
    "linecolor": GREY,
    "showline": True,
    "tickcolor": GREY,
    "ticks": "outside",
    "ticklen": 4,
    "title": {"standoff": 8, "font": {"size": 13}},
    "zeroline": False,
    "exponentformat": "power",
}
_TEMPLATE = go.layout.Template(
    layout={
        "font": {"family": "Inter, Helvetica, Arial, sans-serif", "size": 12, "color": INK},
        "title": {"x": 0.01, "y": 1, "yanchor": "top", "pad": {"t": 12}, "font": {"size": 16}},
        "colorway": COLOURS,
        "colorscale": {"sequential": SCALE, "diverging": [BLUE, "#f7f7f7", RED]},
        "paper_bgcolor": "white",
        "plot_bgcolor": "white",
        "margin": {"l": 12, "r": 16, "t": 72, "b": 12},
        "xaxis": _AXIS,
        "yaxis": _AXIS,
        "legend": {"orientation": "h", "x": 0, "y": 1.01, "yanchor": "bottom"},
        "hovermode": "closest",
        "hoverlabel": {"bgcolor": "white", "bordercolor": GREY, "font": {"color": INK}},
    }
)
# Plotly reads tags, "%{...}" as a template and "$...$" as LaTeX.
_ESCAPES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", "%": "&#37;", "$": "&#36;"})


def style(figure: go.Figure) -> go.Figure:
    """Give a figure that was made elsewhere the shared fonts, colours and axes, and return it."""
    figure.layout.template = _TEMPLATE
    return figure


def make(traces: Sequence[Any], title: str, reading: str, *hints: str, **layout: Any) -> go.Figure:
    """A styled figure. `title` and `reading` are plain text.

    `hints` are for a page: "wide" takes a whole row, "square" is lower on a narrow screen, and
    "turnable" is projected from 3D.
    """
    meta = {"reading": reading} | dict.fromkeys(hints, True)
    shared = {"template": _TEMPLATE, "title": plain(title), "meta": meta, "height": 440}
    return go.Figure(traces, shared | {"showlegend": False} | layout)


def plain(text: object) -> str:
    """Text that Plotly shows as it is."""
    return str(text).translate(_ESCAPES)


def wrapped(text: object, width: int, lines: int | None = None) -> str:
    """`plain` text, broken into lines."""
    parts = textwrap.wrap(str(text), width, max_lines=lines, placeholder="…")
    return "<br>".join(map(plain, parts))


def axis(title: str, width: int = 48, /, **more: Any) -> dict[str, Any]:
    return {"title": {"text": wrapped(title, width)}} | more


def labelled(
    labels: Iterable[object], width: int = 28, lines: int = 3, **more: Any
) -> dict[str, Any]:
    """An axis with a label at 0, 1, 2... Plotly's categories would take "1" for a number."""
    texts = [wrapped(label, width, lines) for label in labels]
    ticks = {"tickvals": list(range(len(texts))), "ticktext": texts, "ticks": ""}
    return ticks | {"showgrid": False, "ticklabelstandoff": 6} | more


def bars(
    labels: Sequence[object], title: str, reading: str, quantity: dict[str, Any], **bar: Any
) -> go.Figure:
    """Horizontal bars, the first on top."""
    rows = np.arange(len(labels))
    names = labelled(labels, range=[len(rows) - 0.4, -0.6], showline=False)
    breaks = max((text.count("<br>") for text in names["ticktext"]), default=0)
    pitch = (26, 33, 46)[breaks]
    return make(
        [go.Bar(y=rows, orientation="h", width=18 / pitch, hoverinfo="text", **bar)],
        title,
        reading,
        xaxis=quantity,
        yaxis=names | {"tickfont": {"size": 11 if breaks else 12}},
        height=140 + pitch * (len(rows) + 1),
    )


def whiskers(plus: Any, minus: Any = None) -> dict[str, Any]:
    return {"array": plus, "arrayminus": minus, "color": INK, "thickness": 1, "width": 3}


def rates(found: pd.DataFrame, hover: str) -> go.Scatter:
    """The points of `tallies.hit_rates`, with their bounds."""
    return go.Scatter(
        x=found["x"],
        y=found["share"],
        error_y=whiskers(found["high"] - found["share"], found["share"] - found["low"]),
        mode="markers",
        marker={"size": 9, "color": BLUE},
        customdata=found["n"],
        hovertemplate=f"%{{y:.1%}} of %{{customdata:,}} tests, {hover}<extra></extra>",
    )


def colour_bar(title: str, **more: Any) -> dict[str, Any]:
    text = {"text": wrapped(title, 48), "side": "right", "font": {"size": 13}}
    return {"title": text, "thickness": 10, "outlinewidth": 0, "len": 0.9} | more


def colour_bar_below(title: str) -> dict[str, Any]:
    """For a plot that needs the whole width."""
    bar = colour_bar(title, orientation="h", y=0, yanchor="top", len=0.7)
    return bar | {"title": bar["title"] | {"side": "bottom"}}


def mark(number: int) -> dict[str, Any]:
    """A class's colour and shape: either alone tells the first seven apart."""
    return {"color": COLOURS[number % len(COLOURS)], "symbol": SYMBOLS[number % len(SYMBOLS)]}


def dots(n_points: int) -> dict[str, Any]:
    """Markers that shrink and fade as there are more."""
    return {
        "size": 9 if n_points < 100 else 6 if n_points < 2000 else 4,
        "opacity": 0.85 if n_points < 2000 else 0.7,
    }


def row_names(rows: pd.DataFrame) -> list[str]:
    """What the pointer shows for each row: its formula and id, and its site if it has one."""
    names = [
        f"<b>{plain(formula)}</b>" + ("" if id_ == formula else f" {plain(id_)}")
        for formula, id_ in zip(rows["formula"], rows["id"], strict=True)
    ]
    if "site" not in rows:
        return names
    return [f"{name}<br>{plain(site)}" for name, site in zip(names, site_names(rows), strict=True)]


def site_names(rows: pd.DataFrame) -> list[str]:
    """As `Fe3 (8j), site 40`, with the element in place of a label that it lacks."""
    blank = [""] * len(rows)
    columns = rows["element"], rows.get(LABEL, blank), rows.get(WYCKOFF, blank), rows["site"]
    return [
        name_site(element, label, wyckoff, site if isinstance(site, str) else int(site))
        for element, label, wyckoff, site in zip(*columns, strict=True)
    ]


def with_unit(quantity: str, target: Target) -> str:
    return f"{quantity} ({target.unit})" if target.unit else quantity


def thinned(n_drawn: int, n_all: int) -> str:
    """The end of a title that admits to leaving points out."""
    return "" if n_drawn == n_all else f" ({n_drawn:,} of {n_all:,} drawn)"


def ink_on(colour: str) -> str:
    """The colour of text that can be read on a hex or rgb() colour."""
    channels = hex_to_rgb(colour) if colour.startswith("#") else unlabel_rgb(colour)
    return INK if np.dot(channels, (0.299, 0.587, 0.114)) > 135 else "white"
