"""A structure in three dimensions, with its sites coloured by what is predicted for them."""

from itertools import combinations, product

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from plotly.colors import sample_colorscale
from scipy.spatial import KDTree

from orbifield.explain.results import Explanation
from orbifield.learning.data.targets import Target
from orbifield.report.figures import theme as t
from orbifield.structures import Structures
from orbifield.structures.batch import FULL
from orbifield.structures.elements import SYMBOLS, element_property

ON_FACE = 1e-3  # of a lattice vector
BOND_WEIGHT = 0.6  # a Voronoi face this large, against the site's largest, is drawn as a bond
BOND_STRETCH = 1.15  # and so is a pair within this multiple of its covalent radii
MOST_LABELLED = 40
MOST_BONDED = 2000


def structure(explanation: Explanation) -> go.Figure:
    """The cell or molecule, to be turned. Colour is a site's prediction, or else its element."""
    batch, values, faces = explanation.structure, explanation.site_values, explanation.neighbours
    close = faces[faces["weight"] >= BOND_WEIGHT].groupby("site")["distance"].max()
    coloured = (
        "element" if values is None else "prediction" + ", and grey has none" * values.hasnans
    )
    return _draw(
        batch,
        _colours(explanation.sites["element"])
        if values is None
        else _colours(values, explanation.target),
        [_hover(explanation, site) for site in range(len(batch.positions))],
        explanation.sites["like"].map(close).fillna(0).to_numpy(np.float64),
        "Structure",
        f"Drag to turn it. Sites are coloured by {coloured}. Lines join close neighbours.",
    )


def cell(one: Structures, title: str, reading: str) -> go.Figure:
    """A structure with no predictions, coloured by what each site holds."""
    held = [_held(one, site) for site in range(len(one.positions))]
    figure = _draw(
        one,
        _colours(pd.Series(held)),
        held,
        np.zeros(len(held)),
        title,
        f"{reading} Drag to turn it.",
    )
    return figure.update_layout(height=440)


def _draw(
    batch: Structures,
    colouring: tuple[np.ndarray, list[go.Scatter3d]],
    hover: list[str],
    reaches: np.ndarray,
    title: str,
    reading: str,
) -> go.Figure:
    """`reaches` say how far each site's close neighbours are."""
    (sites, positions, edges), (colours, key) = _drawn_sites(batch), colouring
    radii = np.nan_to_num(element_property("covalent_radius")[batch.numbers[sites]], nan=1.5)
    sizes = (14 + 9 * radii) * np.clip((30 / len(sites)) ** (1 / 3), 0.25, 1.15)
    atoms = go.Scatter3d(
        **dict(zip("xyz", positions.T.round(3).tolist(), strict=True)),
        mode="markers+text" if len(sites) <= MOST_LABELLED else "markers",
        marker={
            "size": sizes.round(1).tolist(),
            "color": colours[sites].tolist(),
            "opacity": 1,
            "line": {"color": "white", "width": 1},
        },
        text=[SYMBOLS[code] for code in batch.species[sites, 0]],
        textposition="middle center",
        textfont={"size": 10, "color": [t.ink_on(colour) for colour in colours[sites]]},
        hovertext=[hover[site] for site in sites],
        hoverinfo="text",
        showlegend=False,
    )
    bonds = positions[_bonds(reaches[sites] + 1e-3, positions, radii)]
    hidden = {"visible": False}
    return t.make(
        [_segments(bonds, "#c9d0d8", 2.5), _segments(edges, t.MUTED, 1), atoms, *key],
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
    lines = [f"<b>{_held(explanation.structure, site)}</b>, site {site}"]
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


def _colours(
    values: pd.Series, target: Target | None = None
) -> tuple[np.ndarray, list[go.Scatter3d]]:
    """Each site's colour, and empty traces that carry the legend or the colour bar."""
    colours, known = np.full(len(values), t.GREY, object), values.notna().to_numpy()
    nowhere = {"x": [None], "y": [None], "z": [None], "mode": "markers"}
    if not known.any():
        return colours, []
    if target is None or not pd.api.types.is_numeric_dtype(values):
        names = target.classes if target else list(dict.fromkeys(values))
        palette = {name: t.mark(number)["color"] for number, name in enumerate(names)}
        colours[known] = values[known].map(palette)
        return colours, [
            go.Scatter3d(
                **nowhere, name=t.wrapped(name, 30, 1), marker={"color": colour, "size": 10}
            )
            for name, colour in palette.items()
            if (values == name).any()
        ]
    # From zero, or sites that hardly differ would take the two ends of the scale.
    low, high = min(values.min(), 0), max(values.max(), 0)
    high = high if high > low else 1
    colours[known] = sample_colorscale(t.SCALE, ((values[known] - low) / (high - low)).tolist())
    scale = {"color": [low], "cmin": low, "cmax": high, "colorscale": t.SCALE}
    bar = t.colour_bar_below(f"predicted {target.label}")
    return colours, [go.Scatter3d(**nowhere, marker=scale | {"colorbar": bar}, showlegend=False)]
