"""A structure in three dimensions, with its sites coloured by what is predicted for them."""

from collections.abc import Iterable
from functools import cache
from itertools import combinations, cycle, product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from plotly.colors import make_colorscale, sample_colorscale
from scipy.spatial import KDTree

from orbifield.descriptors.voronoi.tessellation import all_faces
from orbifield.explain.results import Explanation
from orbifield.learning.data.targets import Target
from orbifield.report.figures import theme as t
from orbifield.structures import Structures
from orbifield.structures.batch import FULL
from orbifield.structures.elements import SPECIES, SYMBOLS, element_property

ON_FACE = 1e-3  # of a lattice vector
BOND_WEIGHT = 0.6  # a Voronoi face this large, against the site's largest, is drawn as a bond
BOND_STRETCH = 1.15  # and so is a pair within this multiple of its covalent radii
SHELL_WEIGHT = 0.2  # and one this large is drawn around a site that is shown alone
MOST_SHELLS = 300  # of a larger cell, only one site of each kind can be shown so
MOST_LABELLED = 40
MOST_BONDED = 2000
PLAIN_BOND, SHADES = "#c9d0d8", 5
SHAPES = ("circle", "square", "diamond", "cross", "x")
ELEMENT_COLOURS = (t.GREEN, t.PINK, t.YELLOW, t.MUTED, t.SKY, t.RED, t.INK)  # unlike the bonds'


class Look(NamedTuple):
    colours: np.ndarray
    shapes: np.ndarray
    key: list[go.Scatter3d]


def structure(explanation: Explanation, site: int | None = None) -> go.Figure:
    """The cell or molecule, to be turned. Colour is a site's prediction, or else its element.

    A report outlines `site`, and can show any site alone with its neighbours.
    """
    batch, values, faces = explanation.structure, explanation.site_values, explanation.neighbours
    close = faces[faces["weight"] >= BOND_WEIGHT].groupby("site")["distance"].max()
    elements, terms = explanation.sites["element"], _bond_terms(explanation)
    coloured = "element" if values is None else "prediction" + " (grey has none)" * values.hasnans
    lines = "Lines join close neighbours."
    if terms is not None:
        whose = (
            "each half for its own site" if explanation.target.per_site else "all of a kind alike"
        )
        lines = f"The closest bonds are coloured by their term, {whose}."
    marked = "" if site is None else f" {explanation.site_names[site]} is outlined at first."
    figure = _draw(
        batch,
        _by_element(elements)
        if values is None
        else _by_value(values, explanation.target, elements),
        [_hover(explanation, each) for each in range(len(batch.positions))],
        explanation.sites["like"].map(close).fillna(0).to_numpy(np.float64),
        "Structure",
        f"Sites are coloured by {coloured}.{marked} {lines} Drag to turn it. Click a site to see "
        f"its neighbours, those with a weight of {SHELL_WEIGHT} or more.",
        terms,
    )
    listed = list(dict.fromkeys([*[site] * (site is not None), *explanation.sites["like"]]))
    is_small = len(batch.positions) <= MOST_SHELLS
    offered = range(len(batch.positions)) if is_small else listed[:MOST_SHELLS]
    figure.layout.meta |= {
        "sites": {
            "explained": site,
            "listed": listed,
            "names": explanation.site_names,
            "shells": _shells(batch, offered, terms),
        }
    }
    return figure


def _shells(
    batch: Structures, sites: Iterable[Any], terms: np.ndarray | None
) -> dict[str, list[list[Any]]]:
    """For each of these sites, each neighbour's site, its bond's colour, and the vector to it."""
    faces = all_faces(batch)
    shown = (faces.weight >= SHELL_WEIGHT) & np.isin(faces.centre, list(sites))
    centres, neighbours = faces.centre[shown], faces.neighbour[shown]
    shares = np.zeros(len(centres)) if terms is None else terms[centres, batch.numbers[neighbours]]
    shells: dict[str, list[list[Any]]] = {}
    columns = centres, neighbours, _levels(np.nan_to_num(shares)), faces.vector[shown].round(3)
    for centre, neighbour, level, vector in zip(*(each.tolist() for each in columns), strict=True):
        shells.setdefault(str(centre), []).append([neighbour, _shade(level), *vector])
    return shells


def _bond_terms(explanation: Explanation) -> np.ndarray | None:
    """By site and neighbour's atomic number, as a share of the largest; NaN for no bond."""
    bonds, numbers = explanation.bonds, explanation.structure.numbers
    if not bonds["confirmed"].any():
        return None
    terms, sizes = (
        np.zeros((len(numbers), len(SYMBOLS))),
        bonds["contribution"] * bonds["confirmed"],
    )
    centres, neighbours = (bonds[key].map(SPECIES) for key in ("centre", "neighbour"))
    if explanation.target.per_site:
        terms[bonds["site"], neighbours] = sizes
        return terms[explanation.sites["like"]] / sizes.abs().max()
    by_element = np.full((len(SYMBOLS), len(SYMBOLS)), np.nan)
    by_element[centres, neighbours] = by_element[neighbours, centres] = sizes
    return by_element[numbers] / sizes.abs().max()


def cell(one: Structures, title: str, reading: str) -> go.Figure:
    """A structure with no predictions, coloured by what each site holds."""
    held = [_held(one, site) for site in range(len(one.positions))]
    figure = _draw(
        one,
        _by_element(pd.Series(held)),
        held,
        np.zeros(len(held)),
        title,
        f"{reading} Drag to turn it.",
    )
    return figure.update_layout(height=440)


def _draw(
    batch: Structures,
    look: Look,
    hover: list[str],
    reaches: np.ndarray,
    title: str,
    reading: str,
    terms: np.ndarray | None = None,
) -> go.Figure:
    """`reaches` say how far each site's close neighbours are."""
    (sites, positions, edges), (colours, shapes, key) = _drawn_sites(batch), look
    radii = np.nan_to_num(element_property("covalent_radius")[batch.numbers[sites]], nan=1.5)
    sizes = (14 + 9 * radii) * np.clip((30 / len(sites)) ** (1 / 3), 0.25, 1.15)
    atoms = go.Scatter3d(
        **dict(zip("xyz", positions.T.round(3).tolist(), strict=True)),
        mode="markers+text" if len(sites) <= MOST_LABELLED else "markers",
        marker={
            "size": sizes.round(1).tolist(),
            "color": colours[sites].tolist(),
            "symbol": shapes[sites].tolist(),
            "opacity": 1,
            "line": {"color": "white", "width": 1},
        },
        text=[SYMBOLS[code] for code in batch.species[sites, 0]],
        textposition="middle center",
        textfont={"size": 10, "color": [t.ink_on(colour) for colour in colours[sites]]},
        hovertext=[hover[site] for site in sites],
        hoverinfo="text",
        customdata=sites.tolist(),
        showlegend=False,
    )
    pairs = _bonds(reaches[sites] + 1e-3, positions, radii)
    lines = [_segments(positions[pairs], PLAIN_BOND, 2.5)]
    if terms is not None:
        halves = np.concatenate([pairs, pairs[:, ::-1]])
        ends = np.stack([positions[halves[:, 0]], positions[halves].mean(axis=1)], axis=1)
        lines = _coloured(ends, terms[sites[halves[:, 0]], batch.numbers[sites[halves[:, 1]]]])
    hidden = {"visible": False}
    return t.make(
        [*lines, _segments(edges, t.MUTED, 1), atoms, *key],
        title,
        reading,
        "square",
        "turnable",
        scene={"xaxis": hidden, "yaxis": hidden, "zaxis": hidden, "aspectmode": "data"},
        scene_camera_projection_type="orthographic",
        showlegend=True,
        height=540,
    )


def _held(batch: Structures, site: int) -> str:
    held = zip(batch.species[site], batch.occupancies[site], strict=True)
    names = [SYMBOLS[code] + f" {share:.3g}" * bool(share < FULL) for code, share in held if share]
    return ", ".join(names)


def _hover(explanation: Explanation, site: int) -> str:
    target = explanation.target
    lines = [f"<b>{t.plain(explanation.site_names[site])}</b>"]
    if explanation.structure.occupancies[site, 0] < FULL:
        lines.append(_held(explanation.structure, site))
    if target.per_site:
        value, note = (explanation.predictions[key].iloc[site] for key in ("prediction", "note"))
        if not pd.isna(value):
            lines.append(t.plain(value if target.classes else t.amount(value, target)))
        lines += [t.wrapped(note, 44)] * bool(note)
    return "<br>".join(lines)


def _drawn_sites(batch: Structures) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each ball's site and position, with copies on the far faces, and the edges of the cell."""
    vectors = batch.cells[0][batch.pbc[0]]
    if not len(vectors):
        return np.arange(len(batch.positions)), batch.positions, np.empty((0, 2, 3))
    fractions = batch.positions @ np.linalg.pinv(vectors)
    whole = np.floor(fractions + ON_FACE)
    corners = np.array(list(product((0, 1), repeat=len(vectors))))
    sites, shifts = np.nonzero(((fractions - whole)[:, None] + corners <= 1 + ON_FACE).all(axis=2))
    positions = batch.positions[sites] + (corners[shifts] - whole[sites]) @ vectors
    edges = np.array([pair for pair in combinations(corners, 2) if sum(pair[0] != pair[1]) == 1])
    lift = (batch.positions - fractions @ vectors).mean(axis=0)  # to the middle of a slab or wire
    return sites, positions, edges @ vectors + lift


def _bonds(reach: np.ndarray, positions: np.ndarray, radii: np.ndarray) -> np.ndarray:
    """Pairs of balls that are no further apart than the close neighbours of both, or bonded."""
    if len(positions) > MOST_BONDED:
        return np.empty((0, 2), np.int64)
    pairs = KDTree(positions).query_pairs(
        max(reach.max(), 2 * BOND_STRETCH * radii.max()), output_type="ndarray"
    )
    lengths = np.linalg.norm(positions[pairs[:, 0]] - positions[pairs[:, 1]], axis=1)
    return pairs[
        lengths <= np.maximum(reach[pairs].min(axis=1), BOND_STRETCH * radii[pairs].sum(axis=1))
    ]


def _segments(ends: np.ndarray, colour: str, width: float) -> go.Scatter3d:
    lines = {
        name: [x for pair in ends[:, :, k].round(3).tolist() for x in (*pair, None)]
        for k, name in enumerate("xyz")
    }
    line = {"color": colour, "width": width}
    return go.Scatter3d(**lines, mode="lines", line=line, hoverinfo="skip", showlegend=False)


def _coloured(ends: np.ndarray, shares: np.ndarray) -> list[go.Scatter3d]:
    """A trace for each of a few shades, the strongest on top; then the legend."""
    ends, shares = ends[np.isfinite(shares)], shares[np.isfinite(shares)]
    levels = _levels(shares)
    traces = [
        _segments(ends[levels == level], _shade(level), 1.5 + 2 * abs(level) / SHADES)
        for level in sorted(set(levels.tolist()), key=abs)
    ]
    for name, colour, sign in (("bond raises it", t.ORANGE, 1), ("bond lowers it", t.BLUE, -1)):
        if (sign * levels > 0).any():
            traces.append(_key(name, mode="lines", line={"color": colour, "width": 3.5}))
    return traces


def _levels(shares: np.ndarray) -> np.ndarray:
    return np.round(SHADES * shares).astype(int)


@cache
def _shade(level: int) -> str:
    scale = make_colorscale([PLAIN_BOND, t.ORANGE if level > 0 else t.BLUE])
    return sample_colorscale(scale, [(abs(level) / SHADES) ** 0.7])[0]


def _key(name: str, mode: str = "markers", **style: Any) -> go.Scatter3d:
    """An empty trace that carries an entry of the legend, or the colour bar."""
    label = t.wrapped(name, 30, 1)
    return go.Scatter3d(
        x=[None], y=[None], z=[None], mode=mode, name=label, showlegend=bool(name), **style
    )


def _by_element(names: pd.Series) -> Look:
    palette = dict(zip(dict.fromkeys(names), cycle(ELEMENT_COLOURS)))
    key = [_key(name, marker={"color": colour, "size": 10}) for name, colour in palette.items()]
    return Look(names.map(palette).to_numpy(), np.full(len(names), SHAPES[0]), key)


def _by_value(values: pd.Series, target: Target, elements: pd.Series) -> Look:
    """Colour is taken, so shape tells the elements apart."""
    shapes = dict(zip(elements.value_counts().index, cycle(SHAPES)))
    key = [
        _key(name, marker={"color": t.MUTED, "size": 10, "symbol": shape})
        for name, shape in shapes.items()
    ]
    colours, known = np.full(len(values), t.GREY, object), values.notna().to_numpy()
    if known.any() and target.classes:
        palette = {name: t.mark(number)["color"] for number, name in enumerate(target.classes)}
        colours[known] = values[known].map(palette)
        shown = [name for name in palette if (values == name).any()]
        key += [_key(name, marker={"color": palette[name], "size": 10}) for name in shown]
    elif known.any():
        # From zero, or sites that hardly differ would take the two ends of the scale.
        low, high = min(values.min(), 0), max(values.max(), 0)
        high = high if high > low else 1
        colours[known] = sample_colorscale(t.SCALE, ((values[known] - low) / (high - low)).tolist())
        scale = {"color": [low], "cmin": low, "cmax": high, "colorscale": t.SCALE}
        bar = t.colour_bar_below(f"predicted {target.label}")
        key.append(_key("", marker=scale | {"colorbar": bar}))
    return Look(colours, elements.map(shapes).to_numpy(), key)
