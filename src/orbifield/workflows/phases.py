"""`phases`: from some elements to the compounds that they are likely to form."""

from collections.abc import Iterable
from typing import cast

from orbifield.discover.phases.diagram import Known, PhaseDiagram, find_phases
from orbifield.discover.phases.systems import parse_systems, subsystems
from orbifield.errors import OrbifieldError
from orbifield.properties.catalogue import load
from orbifield.properties.crystals.reference import find_energies
from orbifield.properties.crystals.stability import StabilityModel
from orbifield.properties.structure_types.library import bundled_library
from orbifield.properties.structure_types.proposals import Proposer
from orbifield.properties.structure_types.ranking import bundled_ranking
from orbifield.properties.structure_types.templates import as_templates
from orbifield.structures import as_structures
from orbifield.structures.elements import SYMBOLS
from orbifield.structures.types import StructuresLike


def phases(
    systems: str | Iterable[str],
    *,
    reference: StructuresLike | None = None,
    n_jobs: int | None = None,
) -> PhaseDiagram:
    """Search chemical systems, with their subsystems, for the phases on and near the hull.

    Parameters
    ----------
    systems : text, or a list of it
        Two to four elements, as `"Y-Fe-B"`. `"Y,La-Fe,Co-B"` means each such system, and a family
        such as `rare-earths` may stand for its elements.
    reference : files, a DataFrame or structures
        Known phases with their `formation_energy`. They make the hull, and the proposed phases are
        what it may lack. Its structures are also templates.
    n_jobs : int or None
        Threads; -1 is all cores.

    Examples
    --------
    >>> phases("Na-Cl").table["formula"][0]
    'NaCl'
    """
    chosen, stability = parse_systems(systems), load("stability")
    elements = {number for system in chosen for number in system}
    _check_elements(elements, stability.domain.elements, "the training data has too little {}")
    libraries, known = [bundled_library()], None
    if reference is not None:
        rows = as_structures(reference)
        checked = cast(StabilityModel, stability.with_reference(rows)).featurizer.reference
        assert checked is not None
        _check_elements(elements, checked.elements, "the reference has no phase with {}")
        rows = checked.without_strays(rows)
        libraries += filter(None, [as_templates(rows)])
        known = Known.within(rows, find_energies(rows), subsystems(chosen))
    return find_phases(chosen, known, Proposer(libraries, bundled_ranking()), stability, n_jobs)


def _check_elements(wanted: set[int], known: list[int], message: str) -> None:
    if missing := sorted(wanted.difference(known)):
        raise OrbifieldError(message.format(" or ".join(SYMBOLS[number] for number in missing)))
