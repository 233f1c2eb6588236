"""The names, groups and places of the columns of a site's fingerprint."""

from functools import cache
from typing import NamedTuple

import numpy as np

from orbifield.descriptors.fingerprint.chemistry import properties

# A stored model asks for the version that it learned on.
#   1: sites are like atoms if their mean atomic numbers agree
#   2: ...by the chance that they hold the same element
FINGERPRINT_VERSION = 2

L_MAX = 8
STRETCHES = np.linspace(0.7, 1.8, 12)  # bond length over the sum of covalent radii
LENGTHS = np.linspace(1.0, 4.6, 10)  # Å
SHELLS = np.linspace(1.5, 5.5, 7)  # Å

ANGLE_WEIGHTS = ("faces", "short bonds", "polar bonds")
SHELL_WEIGHTS = ("atoms", "like atoms", "d-block atoms", "f-block atoms", "charge")
SCALARS = (
    ("packing", "coordination"),
    ("packing", "effective coordination"),
    ("packing", "enclosed fraction"),
    ("packing", "log cell volume"),
    ("packing", "log compression"),
    ("packing", "log sphericity"),
    ("bond lengths", "log shortest bond"),
    ("bond lengths", "mean bond"),
    ("bond lengths", "spread of bonds"),
    ("bond lengths", "least stretch"),
    ("bond lengths", "mean stretch"),
    ("bond lengths", "spread of stretch"),
    ("bond lengths", "log bond valence"),
    ("bond lengths", "log total stiffness over mass"),
    ("bond lengths", "log highest stiffness over mass"),
    ("bond lengths", "log d-d overlap"),
    ("bond lengths", "log f-ligand overlap"),
    ("bond lengths", "log like-atom distance"),
    ("charge transfer", "charge"),
    ("charge transfer", "valence charge"),
    ("charge transfer", "ionicity"),
    ("charge transfer", "Miedema attraction"),
    ("charge transfer", "Miedema repulsion"),
    ("charge transfer", "electrostatic potential"),
    ("charge transfer", "electrostatic energy"),
    ("neighbours", "share of like atoms"),
)
N_SCALARS, N_SHELLS = len(SCALARS), len(SHELLS)
LIKE_DISTANCE, CHARGE, SITE_POTENTIAL = 17, 18, 23
FIRST_STRETCH = N_SCALARS
FIRST_LENGTH = FIRST_STRETCH + len(STRETCHES)
FIRST_ANGLE = FIRST_LENGTH + len(LENGTHS)
FIRST_SHELL = FIRST_ANGLE + len(ANGLE_WEIGHTS) * L_MAX
FIRST_PROPERTY = FIRST_SHELL + len(SHELL_WEIGHTS) * N_SHELLS
PROPERTY_VIEWS = (
    ("composition", "own"),
    ("neighbours", "neighbours'"),
    ("neighbours", "nearest neighbours'"),
    ("neighbours", "contrast in"),
    ("neighbours", "bond product of"),
)


class Column(NamedTuple):
    """What a column is. Columns of one `kind`, or on one `topic`, tend to matter together."""

    name: str
    group: str  # the physical heading that explanations use
    kind: str
    topic: str


@cache
def site_columns() -> tuple[Column, ...]:
    return (
        *(Column(name, group, group, name) for group, name in SCALARS),
        *(
            Column(f"bonds stretched by {s:.1f}", "bond lengths", "stretches", f"{s:.1f}")
            for s in STRETCHES
        ),
        *(Column(f"bonds of {r:.1f} Å", "bond lengths", "lengths", f"{r:.1f} Å") for r in LENGTHS),
        *(
            Column(f"q{order} of {weight}", "angles", f"angles of {weight}", f"q{order}")
            for weight in ANGLE_WEIGHTS
            for order in range(1, L_MAX + 1)
        ),
        *(
            Column(
                f"{weight} at {r:.1f} Å", "outer shells", f"shells of {weight}", f"shell {r:.1f}"
            )
            for weight in SHELL_WEIGHTS
            for r in SHELLS
        ),
        *(
            Column(f"{view} {name}", group, view, name)
            for group, view in PROPERTY_VIEWS
            for name in properties()
        ),
    )


@cache
def scale_free_columns() -> list[int]:
    """Those of `site_columns` that a uniform strain leaves as they are."""
    names = ("coordination", "effective coordination", "log sphericity", "charge", "ionicity")
    return [
        index
        for index, column in enumerate(site_columns())
        if column.name in names or column.group in ("angles", "neighbours")
    ]
