"""Where held-out predictions go wrong, and whether their intervals hold."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from orbifield.errors import OrbifieldError
from orbifield.learning.ensemble.calibration import COVERAGE
from orbifield.learning.evaluation import Evaluation
from orbifield.learning.scores import HeldOut
from orbifield.report import tallies
from orbifield.report.figures import theme as t
from orbifield.report.figures.periodic import periodic_table

FEW = 5  # rows, below which a mean error says little
ROWS_A_BIN, MOST_BINS = 40, 8


def parity(evaluation: Evaluation, recipe: str | None = None) -> go.Figure:
    """Held-out predictions against true values, for a recipe (by default the first)."""
    tested = tallies.held_out_of(evaluation, recipe, classes=False)
    target, rows, scores = tested.dataset.target, tallies.tabulate(tested), tested.scores()
    kept, crowding = tallies.thin(rows["true"].to_numpy(), rows["prediction"].to_numpy())
    order = np.argsort(crowding, kind="stable")
    drawn = tallies.named(rows.iloc[kept[order]], tested.dataset)
    marker = t.dots(len(kept)) | {"color": t.BLUE}
    reading = "On the dashed line a prediction is exact."
    if len(rows) >= 2000:
        powers = np.arange(int(np.log10(crowding.max())) + 1)
        marker |= {
            "color": np.log10(crowding[order]).astype(np.float32),
            "colorscale": t.SCALE,
            "colorbar": t.colour_bar(
                f"{tested.dataset.row_name} at this spot", tickvals=powers, ticktext=10**powers
            ),
        }
    if len(kept) < len(rows):
        reading += " Only crowded spots are thinned, so every outlier is drawn."
    if len(rows) < len(tested.rows):
        reading += " A point is from the first split that held it out; the scores are from all."
    values = rows[["true", "prediction"]].to_numpy()
    margin = 0.04 * (np.ptp(values) or 1)
    low, high = values.min() - margin, values.max() + margin
    figure = t.make(
        [
            go.Scatter(
                x=drawn["true"],
                y=drawn["prediction"],
                mode="markers",
                marker=marker,
                text=t.row_names(drawn),
                hovertemplate="%{text}<br>true %{x:.4~g}, predicted %{y:.4~g}<extra></extra>",
            )
        ],
        f"Predicted against true{t.thinned(len(kept), len(rows))}",
        reading,
        "square",
        xaxis=t.axis(f"true {target.label}", range=[low, high]),
        yaxis=t.axis(f"predicted {target.label}", range=[low, high]),
        height=520,
    )
    figure.add_shape(type="line", x0=low, y0=low, x1=high, y1=high, line=t.GUIDE)
    lines = [tested.recipe, f"MAE {t.amount(scores['mae'], target)}", f"R² {scores['r2']:.3f}"]
    return figure.add_annotation(
        text="<br>".join(map(t.plain, lines)),
        **{"xref": "paper", "yref": "paper", "x": 0.03, "y": 0.98},
        align="left",
        showarrow=False,
        bgcolor="rgba(255,255,255,0.7)",
    )


def errors_by_element(evaluation: Evaluation, recipe: str | None = None) -> go.Figure:
    """The periodic table, coloured by the mean error of the rows that hold each element."""
    tested = tallies.held_out_of(evaluation, recipe)
    dataset = tested.dataset
    found = tallies.errors_by(tested, tallies.elements_of(dataset)).drop("X", errors="ignore")
    trusted = found[found["n"] >= FEW] if (found["n"] >= FEW).any() else found
    top = trusted["error"].max() or 1.0
    worst = ", ".join(trusted["error"].nlargest(3).index)
    whose = "each element's sites" if dataset.target.per_site else "compounds with each element"
    return periodic_table(
        found["error"],
        _error_texts(tested, found),
        [s if s in trusted.index else f"<i>{s}</i>" for s in found.index],
        found["error"] > 0.55 * top,
        "Error by element",
        f"Over {whose}; largest for {worst}."
        + (f" Italics mark fewer than {FEW} {dataset.row_name}." * (len(trusted) < len(found))),
        zmin=0,
        zmax=top,
        colorscale=["#fdeed2", t.ORANGE, "#b34700", "#5e2200"],
        colorbar=t.colour_bar_below(_error_name(tested)) | _error_ticks(tested),
    )


def errors_by_family(evaluation: Evaluation, recipe: str | None = None) -> go.Figure:
    """The mean error of oxides, halides, intermetallics and so on."""
    tested = tallies.held_out_of(evaluation, recipe)
    found = tallies.errors_by(tested, tallies.families_of(tested.dataset))
    found = found.sort_values("error", ascending=False)
    overall = tallies.errors_by(tested, pd.DataFrame({"all": np.ones(len(tested.dataset))}))
    figure = t.bars(
        [f"{name} ({n:,})" for name, n in found["n"].items()],
        "Error by family",
        f"In brackets, the number of {tested.dataset.row_name}. The dashed line is the mean of "
        "all." + f" Grey bars have fewer than {FEW}." * bool((found["n"] < FEW).any()),
        t.axis(_error_name(tested), rangemode="tozero", **_error_ticks(tested)),
        x=found["error"],
        marker_color=np.where(found["n"] >= FEW, t.BLUE, t.GREY).tolist(),
        hovertext=_error_texts(tested, found),
    )
    return figure.add_vline(overall["error"].iloc[0], line=t.GUIDE, opacity=1)


def coverage(evaluation: Evaluation, recipe: str | None = None) -> go.Figure:
    """How often the 90% interval holds the true value, from narrow intervals to wide ones."""
    tested = tallies.held_out_of(evaluation, recipe, classes=False)
    if tested.prediction.interval is None:
        raise OrbifieldError(f"{tested.recipe} has no intervals: evaluate with calibrate=True")
    low, high = tested.prediction.interval.T
    n_bins = np.clip(len(np.unique(tested.rows)) // ROWS_A_BIN, 1, MOST_BINS)
    edges = np.quantile(high - low, np.arange(1, n_bins) / n_bins)
    inside = (low <= tested.y) & (tested.y <= high)
    found = tallies.hit_rates(tested, high - low, inside, np.searchsorted(edges, high - low))
    figure = t.make(
        [t.rates(found, "at a width of %{x:.3~g}")],
        "Interval coverage",
        f"The {COVERAGE:.0%} intervals hold {inside.mean():.1%} of the true values. "
        "Narrow and wide ones alike should be near the dashed line; whiskers are 95% bounds.",
        "square",
        xaxis=t.axis(t.with_unit("interval width", tested.dataset.target), rangemode="tozero"),
        yaxis=t.axis(
            "true values inside",
            tickformat=".0%",
            range=[min(0.7, found["low"].min() - 0.03), 1.01],
        ),
        height=500,
    )
    return figure.add_hline(COVERAGE, line=t.GUIDE, opacity=1)


def _error_name(tested: HeldOut) -> str:
    target = tested.dataset.target
    return "share classed wrongly" if target.classes else t.with_unit("mean absolute error", target)


def _error_ticks(tested: HeldOut) -> dict[str, str]:
    return {"tickformat": ".1~%"} if tested.dataset.target.classes else {}


def _error_texts(tested: HeldOut, found: pd.DataFrame) -> list[str]:
    target = tested.dataset.target
    return [
        f"<b>{name}</b>, {n:,} {tested.dataset.row_name}<br>"
        + t.plain(f"{error:.1%} wrong" if target.classes else f"MAE {t.amount(error, target)}")
        for name, n, error in found.itertuples()
    ]
