"""The periodic table, with a colour for some of its elements."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from orbifield.report.figures import theme as t
from orbifield.structures.elements import SPECIES, element_property


def periodic_table(
    values: pd.Series,
    hovers: Sequence[str],
    names: Sequence[str],
    is_dark: Any,
    title: str,
    reading: str,
    **colouring: Any,
) -> go.Figure:
    """`values` are by symbol. `names` stand in the cells, in white where one `is_dark`."""
    shades, hover, empty = (
        np.full((10, 18), np.nan),
        np.full((10, 18), "", object),
        np.full((10, 18), np.nan),
    )
    rows, columns = np.array([_place(SPECIES[symbol]) for symbol in values.index]).T
    shades[rows, columns], hover[rows, columns] = values, hovers
    empty[tuple(np.array([_place(number) for number in range(1, 119)]).T)] = 0
    cells = {"xgap": 2, "ygap": 2, "hoverongaps": False}
    return t.make(
        [
            go.Heatmap(
                z=empty, colorscale=["#f4f6f8"] * 2, showscale=False, hoverinfo="skip", **cells
            ),
            go.Heatmap(z=shades, text=hover, hoverinfo="text", **colouring, **cells),
            go.Scatter(
                x=columns,
                y=rows,
                mode="text",
                text=names,
                textfont={"size": 11, "color": np.where(is_dark, "white", t.INK).tolist()},
                hoverinfo="skip",
            ),
        ],
        title,
        reading,
        xaxis={"visible": False, "range": [-0.5, 17.5], "constrain": "domain"},
        yaxis={"visible": False, "range": [9.5, -0.5], "constrain": "domain"},
        height=400,
    )


def _place(number: int) -> tuple[int, int]:
    """An element's row and column in the periodic table, with the f block below it."""
    for row, first in ((8, SPECIES["La"]), (9, SPECIES["Ac"])):
        if first <= number < first + 15:
            return row, 2 + number - first
    if number > SPECIES["Lr"]:
        return 6, number - 101
    return int(element_property("period")[number]) - 1, int(element_property("group")[number]) - 1
