"""Recipes side by side, the worth of more data, and the data and predictions at a glance."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from orbifield.errors import OrbifieldError
from orbifield.learning.evaluation import Evaluation
from orbifield.report import tallies
from orbifield.report.figures import theme as t
from orbifield.report.site_rows import merge_equivalent

MOST_NAMED = 30  # rows of a ranking


def recipes(evaluation: Evaluation) -> go.Figure:
    """Each recipe's score on the same splits, beside that of a model that learns nothing."""
    target = evaluation.dataset.target
    key = "accuracy" if target.classes else "mae"
    scores = evaluation.scores.sort_values(key, ascending=not target.classes)
    names = [*scores["recipe"], "commonest class" if target.classes else "always the mean"]
    values = [*scores[key], scores[f"baseline_{key}"].iloc[0]]
    texts = [f"{v:.1%}" if target.classes else t.amount(v, target) for v in values]
    spread = scores[f"{key}_std"]
    figure = t.bars(
        names,
        "Recipes side by side",
        f"{'Longer' if target.classes else 'Shorter'} is better: {names[0]} has {texts[0]}, "
        f"against {texts[-1]} for a model that learns nothing."
        + " Whiskers are one standard deviation over the splits."
        * bool(spread.notna().any()),
        t.axis("accuracy", tickformat=".0%", range=[0, 1.02])
        if target.classes
        else t.axis(t.with_unit("mean absolute error", target)),
        x=values,
        marker_color=[*(t.mark(number)["color"] for number in scores.index), t.GREY],
        hovertext=[f"{t.plain(a)}: {t.plain(b)}" for a, b in zip(names, texts, strict=True)],
    )
    return figure.add_scatter(
        x=scores[key][spread.notna()],
        error_x=t.whiskers(spread),
        mode="markers",
        marker_opacity=0,
        hoverinfo="skip",
    )


def learning_curve(frame: pd.DataFrame) -> go.Figure:
    """Held-out score against training size, from `recipe`, `n_train`, `score` and `spread`."""
    traces = [
        go.Scatter(
            x=part["n_train"],
            y=part["score"],
            error_y=t.whiskers(part["spread"]) | {"color": t.mark(number)["color"]},
            mode="lines+markers",
            marker=t.mark(number) | {"size": 8},
            line_color=t.mark(number)["color"],
            name=t.plain(name),
            hovertemplate=f"{t.plain(name)}: %{{y:.3~g}} from %{{x:,}} rows<extra></extra>",
        )
        for number, (name, part) in enumerate(frame.groupby("recipe", sort=False))
    ]
    sizes = np.unique(frame["n_train"])
    ticks = {"tickvals": sizes, "tickformat": ",d"} if len(sizes) <= 7 else {}
    score = frame.attrs.get("score", "score")
    return t.make(
        traces,
        "Learning curve",
        frame.attrs.get("summary", "While the curve has not levelled off, more data would help."),
        xaxis=t.axis("training rows", type="log", **ticks),
        yaxis=t.axis(score)
        | ({"tickformat": ".1~%"} if score == "accuracy" else {"rangemode": "tozero"}),
        showlegend=True,
        height=400,
    )


def data_map(frame: pd.DataFrame) -> go.Figure:
    """The t-SNE map of a data set, from `id`, `formula`, `x`, `y` and `value`."""
    drawn = frame.iloc[tallies.thin(frame["x"].to_numpy(), frame["y"].to_numpy())[0]]

    def points(part: pd.DataFrame, marker: dict, value: str, name: str = "") -> go.Scatter:
        return go.Scatter(
            x=part["x"].to_numpy(np.float32),
            y=part["y"].to_numpy(np.float32),
            mode="markers",
            marker=t.dots(len(drawn)) | marker,
            name=name,
            text=t.row_names(part),
            hovertemplate=f"%{{text}}<br>{value}<extra></extra>",
        )

    if pd.api.types.is_numeric_dtype(drawn["value"]):
        low, high = np.quantile(drawn["value"], [0.01, 0.99])  # or one outlier takes the scale
        colours = {"color": drawn["value"], "colorscale": t.SCALE, "cmin": low, "cmax": high}
        bar = t.colour_bar(frame.attrs.get("target", "value"))
        traces = [points(drawn, colours | {"colorbar": bar}, "%{marker.color:.4~g}")]
    else:
        traces = [
            points(part, t.mark(number), t.plain(name), t.wrapped(name, 30, 1))
            for number, (name, part) in enumerate(drawn.groupby("value"))
        ]
    bare = {"showticklabels": False, "showgrid": False, "ticks": "", "mirror": True}
    return t.make(
        traces,
        f"Map of the data{t.thinned(len(drawn), len(frame))}",
        frame.attrs.get("summary", "Rows that look alike to the model lie close together."),
        "square",
        xaxis=t.axis("t-SNE 1 (no unit)", **bare),
        yaxis=t.axis("t-SNE 2 (no unit)", **bare),
        showlegend=1 < len(traces) <= t.MOST_IN_LEGEND,
        legend_itemsizing="constant",
        height=500,
    )


def ranking(predictions: pd.DataFrame, label: str = "prediction") -> go.Figure:
    """The numbers of a `predict` table in order, with their intervals. `label` is the axis's."""
    values = predictions["prediction"]
    if not pd.api.types.is_numeric_dtype(values) or values.isna().all():
        raise OrbifieldError("this figure is for numbers, and the table has no predicted number")
    rows = predictions[values.notna()].sort_values("prediction", kind="stable")
    rows = merge_equivalent(rows)  # or copies would fill the plot
    rows = rows.assign(rank=np.arange(len(rows)))
    ranks = np.linspace(0, len(rows) - 1, min(len(rows), tallies.MOST_POINTS // 4)).round()
    drawn, named = rows.iloc[ranks.astype(np.int64)], len(rows) <= MOST_NAMED
    noted = drawn.get("note", pd.Series("", drawn.index)).fillna("")
    texts = [
        f"{name}<br>{value:.4g}" + (f"<br>{t.wrapped(note, 44)}" if note else "")
        for name, value, note in zip(t.row_names(drawn), drawn["prediction"], noted, strict=True)
    ]
    trace = go.Scatter(
        x=drawn["prediction"],
        y=drawn["rank"] + (0 if named else 1),  # names stand at 0, 1, 2...
        mode="markers",
        marker={
            "size": t.dots(len(drawn))["size"],
            "color": np.where(noted == "", t.BLUE, t.RED).tolist(),
            "symbol": np.where(noted == "", "circle", "diamond").tolist(),
        },
        text=texts,
        hoverinfo="text",
    )
    reading = "From the lowest to the highest."
    if "low" in drawn:
        reach = t.whiskers(drawn["high"] - drawn["prediction"], drawn["prediction"] - drawn["low"])
        trace.error_x = reach if named else reach | {"width": 0, "color": "#bfdff3"}
        reading += " Lines are 90% intervals."
    names = drawn["formula"]
    if "site" in drawn:
        names = names + ": " + t.site_names(drawn)
    return t.make(
        [trace],
        f"Predictions in order{t.thinned(len(drawn), len(rows))}",
        reading
        + " Equivalent sites are drawn once." * ("site" in drawn)
        + " Diamonds have a note." * bool((noted != "").any()),
        xaxis=t.axis(label),
        yaxis=t.labelled(names, 34, 1, showgrid=True, range=[len(rows) - 0.4, -0.6])
        if named
        else t.axis("rank", autorange="reversed", tickformat=",d"),
        height=150 + 20 * max(len(rows), 4) if named else 440,
    )
