"""`propose`: from formulas to their likeliest crystal structures."""

import logging
from typing import Any

import numpy as np

from orbifield.discover.proposing import with_keys
from orbifield.errors import OnFailure, OrbifieldError, report_failures
from orbifield.properties.catalogue import load
from orbifield.properties.crystals.reference import has_energies
from orbifield.properties.structure_types.proposals import likeliest_structures
from orbifield.properties.structure_types.templates import as_templates
from orbifield.structures import Structures, as_structures
from orbifield.structures.types import StructuresLike

MOST_PROPOSED = 100  # for one formula

log = logging.getLogger("orbifield")


def propose(
    formulas: StructuresLike,
    top: int = 5,
    *,
    space_group: int | None = None,
    reference: StructuresLike | None = None,
    on_failure: OnFailure = None,
    n_jobs: int | None = None,
) -> Structures:
    """The likeliest crystal structures of each formula, best first, at their predicted volumes.

    Their keys are `input` (the formula's id), `formula`, `rank`, `probability`, `space_group`,
    `type`, `volume` in Å³/atom, `predicted_energy` of formation in eV/atom, `stability` with
    `stability_low` and `stability_high`, `p_stable` and `note`.

    Parameters
    ----------
    formulas : anything that `as_structures` takes
        Only the composition of a structure is read.
    top : int
        How many structures a formula gets at most, up to 100.
    space_group : int, optional
        Give only structures of this space group, from 1 to 230. The probabilities then assume it.
    reference : files, a DataFrame or structures
        Known phases. Their structures are further templates, and their `formation_energy` gives
        `stability` an exact hull.
    on_failure : callable, optional
        Called with the `Failure` of each formula that gets no structure. Without it, a
        `StructureError` lists them.

    Examples
    --------
    >>> found = propose("NaCl", top=1)
    >>> found.info["type"].tolist(), found.info["space_group"].tolist()
    (['rock salt'], [225])
    """
    _check_range("top", top, MOST_PROPOSED)
    if space_group is not None:
        _check_range("space_group", space_group, 230)
    rows, stability, templates = as_structures(formulas), load("stability"), None
    if reference is not None:
        known = as_structures(reference)
        templates = as_templates(known)
        if has_energies(known) or not templates:
            stability = stability.with_reference(known)
        else:
            log.info("The reference has no formation_energy, so it gives only templates")
    found = likeliest_structures(
        rows, top, space_group=space_group, templates=templates, n_jobs=n_jobs
    )
    report_failures(rows.failures(found.causes), on_failure)
    return with_keys(found, rows, stability, space_group is not None, n_jobs)


def _check_range(name: str, value: Any, highest: int) -> None:
    if not isinstance(value, int | np.integer) or not 1 <= value <= highest:
        raise OrbifieldError(f"{name} must be a whole number from 1 to {highest}, not {value!r}")
