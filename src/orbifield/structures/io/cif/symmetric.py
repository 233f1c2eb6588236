"""Crystals as a CIF lists them: the conventional cell, its operators, and a site of each orbit."""

from dataclasses import replace
from typing import Any

import gemmi
import numpy as np

from orbifield._progress import tracking
from orbifield.structures.batch import Structures
from orbifield.structures.building import concatenate
from orbifield.structures.disorder import take_rows
from orbifield.structures.symmetry import TOLERANCE, search_each, site_kinds

_SYMMETRY = """\
_symmetry_space_group_name_H-M '{}'
_symmetry_Int_Tables_number {}
loop_
_symmetry_equiv_pos_as_xyz
"""
NO_SYMMETRY = _SYMMETRY.format("P 1", 1) + "'x, y, z'\n"


def asymmetric_units(structures: Structures) -> tuple[Structures, list[str]]:
    """Each crystal's distinct sites, moved to their symmetric places, and its items of symmetry.

    What has no space group stays as it is, in P1. Per-site arrays are dropped.
    """
    units, items = list(replace(structures, arrays={})), [NO_SYMMETRY] * len(structures)
    for index, one in enumerate(units):
        kinds = site_kinds(one)
        if (found := _search(one, kinds)) and found.choice == "1":
            # The second origin is on a centre of inversion, and is the usual one.
            found = _search(one, kinds, found.hall_number + 1) or found
        if found:
            sites = np.unique(found.crystallographic_orbits, return_index=True)[1]
            images = np.unique(found.std_mapping_to_primitive, return_index=True)[1]
            fractions = found.std_positions[images[found.mapping_to_primitive[sites]]].round(12) % 1
            unit = take_rows(one, sites)
            cell = found.std_lattice
            units[index] = replace(unit, positions=fractions @ cell, cells=cell[None])
            items[index] = _describe(found)
    return concatenate(units), items


def _search(one: Structures, kinds: np.ndarray, hall_number: int = 0) -> Any:
    with tracking(None):
        return dict(search_each(one, kinds, TOLERANCE, hall_number=hall_number)).get(0)


def _describe(found: Any) -> str:
    operators = gemmi.symops_from_hall(found.hall)
    name = gemmi.find_spacegroup_by_ops(operators).hm
    lines = (f"'{each.triplet().replace(',', ', ')}'\n" for each in operators)
    return _SYMMETRY.format(name, found.number) + "".join(lines)
