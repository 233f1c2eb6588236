"""The figures of a screen: the trade-off, the funnel, and what each element does."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from orbifield.report.figures import theme as t
from orbifield.report.figures.periodic import periodic_table
from orbifield.structures.elements import SPECIES

MOST_DRAWN, MOST_NUMBERED = 3000, 25


def trade_off(
    listed: pd.DataFrame,
    front: pd.DataFrame,
    sample: pd.DataFrame,
    labels: dict[str, str],
    reading: str,
    name: str,
) -> go.Figure:
    """Two columns, which `labels` names, for a list called `name` and for the other candidates.

    A line joins the rows of `front`.
    """
    (x, x_label), (y, y_label) = labels.items()
    sample = sample.dropna(subset=[x, y])
    drawn = sample.groupby("passed").head(MOST_DRAWN)

    def points(rows: pd.DataFrame, name: str, **more: object) -> go.Scatter:
        changes = rows.get("change", pd.Series(None, rows.index))
        texts = [
            (f"{title}<br>{t.plain(change)}" if isinstance(change, str) else title)
            + f"<br>{t.plain(x_label)}: {t.digits(a)}<br>{t.plain(y_label)}: {t.digits(b)}"
            + (f"<br>chance: {chance:.0%}" if chance < 1 else "")
            for title, change, a, b, chance in zip(
                t.row_names(rows),
                changes,
                rows[x],
                rows[y],
                rows.get("chance", [1] * len(rows)),
                strict=True,
            )
        ]
        shared = {"x": rows[x], "y": rows[y], "name": name, "hovertext": texts, "hoverinfo": "text"}
        return go.Scatter(shared | {"mode": "markers"} | more)

    traces = [
        points(rows, label, marker=t.dots(len(drawn)) | {"color": colour})
        for passed, label, colour in ((False, "cut", t.GREY), (True, "passed", t.SKY))
        if len(rows := drawn[drawn["passed"] == passed])
    ]
    if len(front := front.sort_values(x)) > 1:
        line = {"color": t.RED, "width": 1.5, "dash": "dot"}
        traces.append(points(front, "front 1", mode="lines", line=line, hoverinfo="skip"))
    listed = listed.dropna(subset=[x, y]).head(MOST_DRAWN)
    is_few = len(listed) <= MOST_NUMBERED
    rim = {"color": "white", "width": 1}
    best = points(listed, name, marker={"size": 19 if is_few else 8, "color": t.RED, "line": rim})
    if is_few:
        best.update(
            mode="markers+text",
            text=[str(number) for number in listed.get("rank", range(1, len(listed) + 1))],
            textfont={"color": "white", "size": 10},
        )
        for key, column in (("error_x", x), ("error_y", y)):
            if f"{column}_low" in listed:
                reach = (
                    listed[f"{column}_high"] - listed[column],
                    listed[column] - listed[f"{column}_low"],
                )
                best[key] = t.whiskers(*reach) | {"color": "rgba(213,94,0,0.22)", "width": 0}
    return t.make(
        [*traces, best],
        f"Predicted {y_label} against {x_label}{t.thinned(len(drawn), len(sample))}",
        f"{reading} Point at a dot for its name." + " Lines are 90% intervals." * is_few,
        "wide",
        xaxis=t.axis(x_label),
        yaxis=t.axis(y_label),
        showlegend=True,
        height=580,
    )


def funnel(steps: pd.DataFrame) -> go.Figure:
    """The `funnel` of a screening."""
    texts = [
        f" {left:,}" + f" (−{cut:,})" * bool(cut)
        for left, cut in zip(steps["left"], steps["cut"], strict=True)
    ]
    return t.bars(
        steps["step"].tolist(),
        "Candidates left after each step",
        "Each step applies to what the one above it left. In brackets, how many it cut.",
        t.axis("candidates", range=[0, 1.25 * max(steps["left"].max(), 1)], tickformat=",~r"),
        x=steps["left"],
        marker_color=t.BLUE,
        text=texts,
        textposition="outside",
        hovertext=[
            f"{step.cut:,} cut"
            + f", {step.no_answer:,} for want of an answer" * bool(step.no_answer)
            for step in steps.itertuples()
        ],
    )


def effects_by_element(effects: pd.DataFrame, column: str, label: str, reading: str) -> go.Figure:
    """A column of `substitution_effects` or `element_effects`, averaged for each element."""
    effects = effects[effects["element"].isin(SPECIES) & effects[column].notna()]
    names = effects.get("change", effects["element"])
    counted = "pairs" if "change" in effects else "candidates"
    lines = [
        f"<b>{t.plain(name)}</b>: {'+' * (value > 0)}{t.digits(value)} ({n:,} {counted})"
        for name, value, n in zip(names, effects[column], effects["n"], strict=True)
    ]
    groups = effects.assign(line=lines, total=effects[column] * effects["n"]).groupby("element")
    means = groups["total"].sum() / groups["n"].sum()
    reach = float(np.abs(means).max()) or 1.0
    return periodic_table(
        means,
        groups["line"].agg(lambda own: "<br>".join(own[:MOST_NUMBERED])).tolist(),
        means.index.tolist(),
        np.abs(means) > 0.6 * reach,
        f"Effect on {label}",
        reading,
        zmin=-reach,
        zmax=reach,
        colorscale=[t.BLUE, "#ffffff", t.RED],
        colorbar=t.colour_bar_below(f"change in {label}"),
    )
