"""What a model relies on, what moved one prediction, and the orbital-field matrix."""

import re
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from orbifield.errors import OrbifieldError
from orbifield.explain.reasons.wording import Steps, list_steps, of_site, shorten
from orbifield.explain.results import Explanation
from orbifield.report.figures import theme as t
from orbifield.structures.elements import SUBSHELLS

MOST_GROUPS = 12
MOST_STEPS = 9


def importance(frame: pd.DataFrame) -> go.Figure:
    """The groups of features that a model leans on most, from `group`, `importance`, `spread`."""
    top = frame.nlargest(MOST_GROUPS, "importance")
    return t.bars(
        top["group"].tolist(),
        f"Importance by group{t.thinned(len(top), len(frame))}",
        frame.attrs.get("summary", "The longer a bar, the more the model leans on that group."),
        t.axis(frame.attrs.get("score", "importance"), 28),
        x=top["importance"],
        error_x=t.whiskers(top["spread"]),
        marker_color=t.BLUE,
        hovertext=[
            f"{t.wrapped(row.group, 44)}<br>{row.importance:.3g}" for row in top.itertuples()
        ],
    )


def contributions(explanation: Explanation, site: int | None = None) -> go.Figure:
    """The steps from the baseline to a prediction: of a `site`, by default the first explained."""
    site, where = pick_row(explanation, site)
    found = of_site(explanation.contributions, site)
    steps = shorten(list(zip(found["group"], found["contribution"], strict=True)), MOST_STEPS)
    return _waterfall(explanation, site, steps, f"What moved the prediction{where}", "each group")


def bonds(explanation: Explanation, site: int | None = None) -> go.Figure:
    """The same way as in `contributions`, by atoms and kinds of bond."""
    site, where = pick_row(explanation, site)
    steps = list_steps(of_site(explanation.bonds, site), of_site(explanation.atoms, site))
    # A length stays on one line.
    steps = [(re.sub(r"at (\S+) Å", "at\xa0\\1\xa0Å", name), v) for name, v in steps]
    figure = _waterfall(explanation, site, steps, f"Atoms and bonds{where}", "each atom or bond")
    if explanation.target.per_site:
        figure.layout.meta = {"reading": explanation.summary_of(site)}
    return figure


def pick_row(explanation: Explanation, site: int | None) -> tuple[int, str]:
    """The row of the predictions that a site is explained under, and the end of a title."""
    is_answered = explanation.predictions["prediction"].notna()
    row = explanation.row_of(int(is_answered.argmax()) if site is None else site)
    where = f" for {explanation.site_names[row]}" if explanation.target.per_site else ""
    if not is_answered.iloc[row]:
        note = explanation.predictions["note"].iloc[row]
        raise OrbifieldError(f"{explanation.structure.ids[0]} has no prediction{where}: {note}")
    return row, where


def name_quantity(explanation: Explanation, row: int) -> str:
    if explanation.target.classes:
        return f"probability of {explanation.predictions['prediction'].iloc[row]}"
    return explanation.target.label


def _waterfall(
    explanation: Explanation, row: int, steps: Steps, title: str, mover: str
) -> go.Figure:
    (start, end), target = explanation.span(row), explanation.target
    names, sizes = [name for name, _ in steps], [size for _, size in steps]
    edges = start + np.cumsum([0, *sizes])
    ends = [f"{v:.1%}" if target.classes else t.amount(v, target) for v in (start, end)]
    extent = np.ptp(edges) or 1.0
    digits = max(0, 2 - int(np.floor(np.log10(extent))))
    texts = [f"{size:+z.{digits}f}".replace("-", "−") for size in sizes]
    # Each bar's number stands beyond its end.
    reach = [*edges, *(edges[1:] + 0.36 * extent * np.sign(sizes))]
    limits = [min(reach) - 0.08 * extent, max(reach) + 0.08 * extent]
    figure = t.bars(
        ["baseline", *names, "prediction"],
        title,
        f"From the baseline of {ends[0]}, {mover} pushes up (orange) or down (blue), and the "
        f"steps add up to {ends[1]}.",
        t.axis(name_quantity(explanation, row), 32, range=limits),
        x=[None, *sizes, None],
        base=[start, *edges[:-1], end],
        marker_color=[t.GREY, *(t.ORANGE if size > 0 else t.BLUE for size in sizes), t.GREY],
        text=["", *texts, ""],
        textposition="outside",
        cliponaxis=False,
        hovertext=["", *(f"{t.wrapped(a, 44)}<br>{b}" for a, b in zip(names, texts, strict=True))],
    )
    figure.add_scatter(  # from the end of each bar down to the start of the next
        x=[x for edge in edges for x in (edge, edge, None)],
        y=[y for step in range(len(edges)) for y in (step, step + 1, None)],
        mode="lines",
        line={"color": t.MUTED, "width": 1},
        hoverinfo="skip",
    )
    return figure.add_scatter(
        x=[start, end],
        y=[0, len(sizes) + 1],
        mode="markers",
        marker={"size": 11, "color": [t.GREY, t.INK]},
        hovertext=[t.plain(text) for text in ends],
        hoverinfo="text",
    )


def ofm_heat_map(matrix: Any, unit: str = "1/Å") -> go.Figure:
    """An orbital-field matrix, 32 × 32 or flat. Rows are the centre's subshells."""
    values, n = np.asarray(matrix, np.float64), len(SUBSHELLS)
    if values.shape not in ((n, n), (n * n,), (1, n * n)):
        raise OrbifieldError(f"an orbital-field matrix is {n} × {n} or flat, not {values.shape}")
    values = values.reshape(n, n)
    largest, signed = np.abs(values).max() or 1.0, values.min() < 0
    centre, neighbour = np.unravel_index(np.abs(values).argmax(), values.shape)
    ticks = t.labelled(SUBSHELLS, tickfont_size=9, mirror=True, ticklabelstandoff=3)
    figure = t.make(
        [
            go.Heatmap(
                z=values,
                zmin=-largest if signed else 0,
                zmax=largest,
                # The colour sets in at once, or a small entry would look like none.
                colorscale=[t.BLUE, "white", t.RED]
                if signed
                else [
                    (0, "white"),
                    (1e-6, "#dcecf7"),
                    *zip((0.3, 0.65, 1), t.BLUES[1:], strict=True),
                ],
                colorbar=t.colour_bar_below(f"weighted coordination ({unit})".removesuffix(" ()")),
                text=[[f"({a},{b})" for b in SUBSHELLS] for a in SUBSHELLS],
                hovertemplate="%{text}: %{z:.3~g}<extra></extra>",
            )
        ],
        "Orbital-field matrix",
        "Each entry counts neighbours, weighted by solid angle; the subshells are those of neutral "
        "atoms."
        + f" The largest is ({SUBSHELLS[centre]},{SUBSHELLS[neighbour]})."
        * bool(values.any()),
        "square",
        xaxis=ticks | t.axis("neighbour's subshell", tickangle=-90, side="top", constrain="domain"),
        yaxis=ticks
        | t.axis(
            "centre's subshell",
            range=[n - 0.5, -0.5],
            scaleanchor="x",
            constrain="domain",
            constraintoward="bottom",
        ),
        height=580,
    )
    edges = [SUBSHELLS.index(first) - 0.5 for first in ("p1", "d1", "f1")]
    figure.layout.shapes = [
        {"type": "line", "line": {"color": t.GREY, "width": 1}}
        | {f"{a}0": edge, f"{a}1": edge, f"{b}0": -0.5, f"{b}1": n - 0.5}
        for edge in edges
        for a, b in ("xy", "yx")
    ]
    return figure
