"""A tree of rules, drawn from its root on the left to its leaves on the right."""

from itertools import count
from typing import Any, NamedTuple

import plotly.graph_objects as go
from plotly.colors import sample_colorscale

from orbifield.explain.rules import Branch, Leaf, RuleTree
from orbifield.report.figures import theme as t

COLUMN, BOX, ROW, STUB = 220, 164, 68, 32  # pixels


class _Node(NamedTuple):
    part: Branch | Leaf
    x: float  # of its left edge
    y: float


def tree(rule_tree: RuleTree) -> go.Figure:
    """The rule at each branch, and at each leaf the band or class with its P and N counts."""
    nodes: list[_Node] = []
    links: list[tuple[_Node, _Node, str]] = []
    rows = count()

    def place(part: Branch | Leaf, x: float) -> _Node:
        if isinstance(part, Leaf):
            nodes.append(_Node(part, x, next(rows)))
        else:
            yes, no = place(part.above, x + COLUMN), place(part.below, x + COLUMN)
            nodes.append(_Node(part, x, (yes.y + no.y) / 2))
            links.extend([(nodes[-1], yes, "yes"), (nodes[-1], no, "no")])
        return nodes[-1]

    place(rule_tree.unconfirmed or rule_tree.root, 0)
    n_rows, width = next(rows), max(node.x for node in nodes) + BOX + 12
    fills = _fills([node.part for node in nodes if isinstance(node.part, Leaf)])
    corners = [
        point
        for parent, child, _ in links
        for point in (
            (parent.x + BOX / 2, parent.y),
            (child.x - STUB, parent.y),
            (child.x - STUB, child.y),
            (child.x, child.y),
            (None, None),
        )
    ]
    what = "Unconfirmed splits" if rule_tree.unconfirmed else "Rules"
    whose = f"{rule_tree.element} sites" if rule_tree.element else "all structures"
    reading = "No rule parts these cases clearly. P of them are in this band or class; N are not."
    if links:
        reading = (
            "Follow the answers from the left. At a leaf, P cases are in its band or class, and N "
            "are not."
        )
    reading = f"{rule_tree.evidence}. {reading}"
    if rule_tree.unconfirmed:
        reading = f"These are not rules. {rule_tree.doubt} {reading}"
    return t.make(
        [
            go.Scatter(
                x=[x for x, _ in corners],
                y=[y for _, y in corners],
                mode="lines",
                line={
                    "color": t.GREY,
                    "width": 1.5,
                    "dash": "dot" if rule_tree.unconfirmed else None,
                },
                hoverinfo="skip",
            )
        ],
        f"{what} for {whose} ({rule_tree.n_cases:,})",
        reading,
        *["wide"] * (width > 2 * COLUMN),
        annotations=[_box(node, fills) for node in nodes]
        + [
            {"x": child.x - 4, "y": child.y, "text": answer, "showarrow": False}
            | {"xanchor": "right", "yanchor": "bottom", "font": {"size": 11, "color": t.MUTED}}
            for _, child, answer in links
        ],
        xaxis={"visible": False, "range": [-2, width], "fixedrange": True},
        yaxis={"visible": False, "range": [n_rows - 0.4, -0.6], "fixedrange": True},
        width=max(width + 30, 300),
        height=96 + ROW * n_rows,
    )


def _box(node: _Node, fills: dict[Leaf, str]) -> dict[str, Any]:
    part = node.part
    if isinstance(part, Leaf):
        text = f"<b>{t.wrapped(part.label, 24, 2)}</b><br>P {part.positive:,} · N {part.negative:,}"
        text += "" if part.mean is None else f"<br>mean {t.digits(part.mean)}"
        fill, hover = fills[part], str(part)
    else:
        test = t.wrapped(f"{part.column} > {part.threshold:g}", 24, 1)
        text, fill, hover = (
            f"<b>{test}</b><br>{t.wrapped(part.meaning, 28, 4)}",
            "#ffffff",
            part.rule,
        )
    return {
        "x": node.x,
        "y": node.y,
        "xanchor": "left",
        "width": BOX,
        "text": text,
        "hovertext": t.wrapped(hover, 44),
        "font": {"size": 11, "color": t.ink_on(fill)},
        "bgcolor": fill,
        "bordercolor": fill if isinstance(part, Leaf) else t.GREY,
        "borderpad": 4,
        "showarrow": False,
    }


def _fills(leaves: list[Leaf]) -> dict[Leaf, str]:
    """A colour for each class, or shades that darken with the band."""
    bands = sorted({leaf.band for leaf in leaves if leaf.band})
    if not bands:
        labels = sorted({leaf.label for leaf in leaves})
        return {leaf: t.mark(labels.index(leaf.label))["color"] for leaf in leaves}
    shades = sample_colorscale(t.BLUES, [(k + 0.5) / (len(bands) + 0.5) for k in range(len(bands))])
    return {leaf: shades[bands.index(leaf.band)] for leaf in leaves if leaf.band}
