"""How well classes are told apart, and whether their probabilities can be believed."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from orbifield.errors import OrbifieldError
from orbifield.learning.evaluation import Evaluation
from orbifield.report import tallies
from orbifield.report.figures import theme as t

MOST_WRITTEN, MOST_NAMED = 7, 45  # classes, for shares to fit in cells and names on an axis
MOST_BARS = 40


def confusion(evaluation: Evaluation, recipe: str | None = None) -> go.Figure:
    """Counts of true against predicted classes over all splits, coloured by share of the row."""
    tested = tallies.held_out_of(evaluation, recipe, classes=True)
    classes, counts = tested.dataset.target.classes, tested.confusions.sum(axis=0)
    shares = counts / counts.sum(axis=1, keepdims=True).clip(1)
    names = [t.plain(name) for name in classes]
    few = len(classes) <= MOST_WRITTEN
    ticks = t.labelled(classes, 14, 2) if len(classes) <= 4 else t.labelled(classes, 28, 1)
    ticks |= {"showline": False, "showticklabels": len(classes) <= MOST_NAMED}
    figure = t.make(
        [
            go.Heatmap(
                z=shares,
                zmin=0,
                zmax=1,
                colorscale=["#f4f6f8", *t.BLUES[1:]],
                colorbar=t.colour_bar("share of the true class", tickformat=".0%"),
                customdata=counts,
                text=[[f"true {a}<br>predicted {b}" for b in names] for a in names],
                hovertemplate="%{text}<br>%{customdata:,} (%{z:.1%})<extra></extra>",
                xgap=2 * few,
                ygap=2 * few,
            )
        ],
        "Confusion matrix",
        "Counts over all splits. Each row is a true class, and the diagonal is right.",
        *["wide"] * (not few),
        xaxis=ticks | t.axis("predicted class"),
        yaxis=ticks | t.axis("true class", autorange="reversed"),
        height=440 if few else min(360 + 16 * len(classes), 1000),
    )
    figure.layout.annotations = [
        {
            "x": column,
            "y": row,
            "text": f"<b>{share:.0%}</b>" + f"<br>{counts[row, column]:,}" * (len(classes) <= 5),
            "font": {"color": "white" if share > 0.5 else t.INK},
            "showarrow": False,
        }
        for (row, column), share in (np.ndenumerate(shares) if few else ())
    ]
    return figure


def accuracy_histogram(evaluation: Evaluation, recipe: str | None = None) -> go.Figure:
    """The accuracy of each split, with the Gaussian of the same mean and spread."""
    tested = tallies.held_out_of(evaluation, recipe, classes=True)
    found, scores = tested.by_split, tested.scores()
    mean, spread, baseline = (scores[k] for k in ("accuracy", "accuracy_std", "baseline_accuracy"))
    # Accuracy moves a test row at a time, so other widths would give a comb.
    step = len(found) / len(tested.rows)
    wanted = np.ptp(found) / min(MOST_BARS, 2 * np.sqrt(len(found)))
    width = step * max(1, np.ceil(wanted / step))
    start = found.min() - step / 2
    counts = np.bincount(((found - start) / width).astype(np.int64))
    traces = [
        go.Bar(
            x=start + width * (np.arange(len(counts)) + 0.5),
            y=counts,
            width=0.92 * width,
            marker_color=t.SKY,
            hovertemplate="%{y:,} near %{x:.1%}<extra></extra>",
        )
    ]
    reading = f"The accuracy is {mean:.1%}"
    if spread > 0:
        x = np.linspace(max(0, mean - 3.5 * spread), min(1, mean + 3.5 * spread), 120)
        density = np.exp(-0.5 * ((x - mean) / spread) ** 2) / (spread * np.sqrt(2 * np.pi))
        traces.append(
            go.Scatter(x=x, y=density * width * len(found), line_color=t.INK, hoverinfo="skip")
        )
        reading += f" ± {spread:.1%} over {len(found):,} splits; the curve is that Gaussian"
    low, high = min(baseline, start), max(baseline, start + width * len(counts))
    margin = max(0.12 * (high - low), spread if spread > 0 else 0)
    figure = t.make(
        traces,
        "Accuracy over splits",
        f"{reading}. Always naming the commonest class gives {baseline:.1%} (dashed).",
        xaxis=t.axis("accuracy", tickformat=".1~%", range=[low - margin, min(high + margin, 1.02)]),
        yaxis=t.axis("splits", rangemode="tozero", dtick=1 if counts.max() < 8 else None),
    )
    return figure.add_vline(baseline, line=t.GUIDE, opacity=1)


def calibration(evaluation: Evaluation, recipe: str | None = None) -> go.Figure:
    """How often the predicted class is right, against the probability that it was given."""
    tested = tallies.held_out_of(evaluation, recipe, classes=True)
    given = tested.prediction.value.max(axis=1)
    right = tested.prediction.value.argmax(axis=1) == tested.y
    found = tallies.hit_rates(tested, given, right, (given * 10).astype(np.int64).clip(max=9))
    scale = {"tickformat": ".0%", "range": [-0.02, 1.02]}
    figure = t.make(
        [t.rates(found, "at a claimed %{x:.1%}")],
        "Calibration",
        "Below the dashed line the model is too sure of itself. On average it claims "
        f"{given.mean():.1%} and is right in {right.mean():.1%}; whiskers "
        "are 95% bounds.",
        xaxis=t.axis("probability of the predicted class", **scale),
        yaxis=t.axis("share that is right", **scale),
    )
    return figure.add_shape(type="line", x0=0, y0=0, x1=1, y1=1, line=t.GUIDE)


def confidence(result: Evaluation | pd.DataFrame, recipe: str | None = None) -> go.Figure:
    """The predicted class's probability against the next best's, held out or from `predict`."""
    if isinstance(result, Evaluation):
        rows = tallies.tabulate(tallies.held_out_of(result, recipe, classes=True))
    else:
        rows = result.rename(columns={"predicted_class": "prediction"})
    if "confidence" not in rows or rows["confidence"].isna().all():
        raise OrbifieldError("this figure is for classes, and the table has no predicted class")
    rows = rows[rows["confidence"].notna()]
    drawn = rows.iloc[tallies.thin(rows["confidence"].to_numpy(), rows["next_best"].to_numpy())[0]]
    drawn = tallies.named(drawn, result.dataset) if isinstance(result, Evaluation) else drawn
    known = "true" in drawn
    traces = []
    # A class keeps its colour even if an earlier one is never predicted.
    classes = [*(name[2:] for name in rows if name.startswith("p_")), *drawn["prediction"].unique()]
    for name, part in drawn.groupby("prediction"):
        number = classes.index(name)
        marker = t.dots(len(drawn)) | t.mark(number)
        texts = [f"{text}<br>predicted {t.plain(name)}" for text in t.row_names(part)]
        if "note" in part:
            notes = zip(texts, part["note"].fillna(""), strict=True)
            texts = [text + f"<br>{t.wrapped(note, 44)}" * bool(note) for text, note in notes]
        if known:
            texts = [f"{a}, true {t.plain(b)}" for a, b in zip(texts, part["true"], strict=True)]
            hollow = np.where(part["true"] == name, "", "-open")
            marker["symbol"] = [marker["symbol"] + end for end in hollow]
        shared = {"mode": "markers", "name": t.wrapped(name, 30, 1), "legendgroup": number}
        traces += [
            go.Scatter(x=[None], y=[None], marker=t.mark(number) | {"size": 9}, **shared),
            go.Scatter(
                x=part["confidence"],
                y=part["next_best"],
                marker=marker,
                text=texts,
                hovertemplate="%{text}<br>%{x:.1%} against %{y:.1%}<extra></extra>",
                showlegend=False,
                **shared,
            ),
        ]
    left = min(0.3, drawn["confidence"].min() - 0.02)
    figure = t.make(
        traces,
        f"Confidence against next best{t.thinned(len(drawn), len(rows))}",
        "Coloured by predicted class. Clear calls are at the lower right, and ties on the dashed "
        "line." + " Open marks are wrong." * known,
        xaxis=t.axis("probability of the predicted class", tickformat=".0%", range=[left, 1.02]),
        yaxis=t.axis("probability of the next best", tickformat=".0%", range=[-0.02, 0.52]),
        showlegend=len(traces) <= 2 * t.MOST_IN_LEGEND,
    )
    return figure.add_shape(type="line", x0=0, y0=0, x1=0.5, y1=0.5, line=t.GUIDE)
