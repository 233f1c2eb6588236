"""What lies around a structure's sites, and which training rows lie near its own."""

from typing import Any

import numpy as np
import pandas as pd

from orbifield.descriptors.fingerprint.graph import build_site_graph
from orbifield.descriptors.voronoi.tessellation import SLIVER, all_faces
from orbifield.estimators.distances import distances_between
from orbifield.estimators.features import Features
from orbifield.learning.data.featurizers import reads_formulas
from orbifield.learning.model.model import Model
from orbifield.structures import Structures
from orbifield.structures.composition import name_rows

N_ANALOGUES = 5


def list_sites(structure: Structures) -> pd.DataFrame:
    """Each site, with the first site that has the same surroundings."""
    _, first, nodes = np.unique(
        build_site_graph(structure)[1], return_index=True, return_inverse=True
    )
    names = name_rows(structure, np.arange(len(nodes)))
    return pd.DataFrame({"site": names["site"], "element": names["element"], "like": first[nodes]})


def list_neighbours(structure: Structures, sites: pd.DataFrame) -> pd.DataFrame:
    faces, symbols = all_faces(structure), sites.element.to_numpy()
    shown = np.flatnonzero(np.isin(faces.centre, sites.like) & (faces.weight >= SLIVER))
    shown = shown[np.lexsort((faces.distance[shown].round(6), faces.centre[shown]))]
    centres, neighbours = faces.centre[shown], faces.neighbour[shown]
    return pd.DataFrame(
        {
            "site": centres,
            "element": symbols[centres],
            "neighbour": neighbours,
            "neighbour_element": symbols[neighbours],
            "distance": faces.distance[shown],
            "weight": faces.weight[shown],
        }
    )


def find_analogues(model: Model, features: Features | None, rows: pd.DataFrame) -> pd.DataFrame:
    """The training rows nearest to each of `rows`, one a compound; for a site, of its element."""
    examples, per_site = model.examples, model.target.per_site
    assert examples is not None
    places: Any = [] if features is None else model.domain.space.place(features.summary)[0]
    chosen, gaps, origins = [], [], []
    for number, place in enumerate(places):
        pool = np.arange(len(examples.y))
        if per_site and (alike := examples.names["element"] == rows.element.iloc[number]).any():
            pool = pool[alike]
        distances = distances_between(place[None], examples.coordinates[pool].astype(np.float64))[0]
        near = np.argsort(distances, kind="stable")[: 50 * N_ANALOGUES]
        keys = ["formula"] if reads_formulas(model.featurizer) else ["id", "formula"]
        compounds = pd.DataFrame({key: examples.names[key][pool[near]] for key in keys})
        near = near[~compounds.duplicated().to_numpy()][:N_ANALOGUES]
        chosen += pool[near].tolist()
        gaps += distances[near].tolist()
        origins += [number] * len(near)
    return pd.DataFrame(
        ({"for_site": rows.site.to_numpy()[origins]} if per_site else {})
        | {key: names[chosen] for key, names in examples.names.items()}
        | {"value": model.target.as_labels(examples.y[chosen])}
        | {"distance": np.array(gaps)}
    )
