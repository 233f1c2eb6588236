"""Whether a VASP run converged, from its settings and its last steps."""

import re
from typing import NamedTuple

import numpy as np

RELAXATIONS = (1, 2, 3)  # values of IBRION
PHONONS = (5, 6, 7, 8)
ONE_SHOT = (2, 3, 4, 90)  # values of IALGO that seek no self-consistency
STOPPED = "the run was stopped before it converged"
UNFINISHED = "the run did not finish or the file is cut short"
# VASP's own tests use more than a vasprun.xml holds, so an early end is doubted only past these.
LENIENCE = 10
LARGE_CHANGE = 0.01  # eV
LARGE_FORCE = 0.1  # eV/Å


class RunSettings(NamedTuple):
    """The tags that bear on convergence, with VASP's defaults."""

    nelm: float = 60
    ediff: float = 1e-4
    ialgo: float = 38
    nsw: float = 0
    ibrion: float = -1
    ediffg: float = 1e-3
    isif: float = 2
    is_response: bool = False  # to an electric field

    @property
    def is_relaxation(self) -> bool:
        """With EDIFFG = 0 a run is meant to take all its steps, as in molecular dynamics."""
        return self.ibrion in RELAXATIONS and self.nsw > 1 and self.ediffg != 0

    @property
    def is_perturbation(self) -> bool:
        """Whether only the first step is that of the undisturbed structure."""
        return self.ibrion in PHONONS or (self.is_response and self.nsw <= 1)


def read_settings(text: str, template: str) -> RunSettings:
    """`template` is the pattern of what stands before the value of the tag `{}`."""
    numbers = {
        name: float(match[1])
        for name in RunSettings._fields[:-1]
        if (match := re.search(template.format(name.upper()) + r"(-?\d*\.?\d+(E[-+]?\d+)?)", text))
    }
    is_response = re.search(template.format("L(?:EPSILON|CALCEPS)") + "T", text) is not None
    return RunSettings(**numbers, is_response=is_response)


def electronic_failure(settings: RunSettings, n_steps: int, change: float) -> str:
    """Why the last electronic loop did not converge, if so. `change` is its last, in eV."""
    tolerance = settings.ediff or RunSettings().ediff
    if settings.ialgo in ONE_SHOT or abs(change) <= tolerance:
        return ""
    if n_steps >= settings.nelm:
        return f"the last electronic loop did not converge in NELM = {settings.nelm:g} steps"
    return STOPPED if abs(change) > max(LENIENCE**2 * tolerance, LARGE_CHANGE) else ""


def relaxation_failure(settings: RunSettings, n_steps: int) -> str:
    if n_steps < settings.nsw:
        return STOPPED
    return f"the relaxation did not converge in NSW = {settings.nsw:g} steps"


def has_relaxed(settings: RunSettings, n_steps: int, change: float, forces: np.ndarray) -> bool:
    """Whether EDIFFG is met by the last change of energy, or by the forces on the free atoms."""
    force = np.linalg.norm(forces, axis=1).max(initial=0) if settings.isif < 5 else 0
    if n_steps >= settings.nsw:
        if settings.ediffg > 0:
            return abs(change) <= settings.ediffg
        return force <= -settings.ediffg and settings.isif <= 2  # else the stress may be the cause
    if settings.ediffg < 0:
        return force <= -2 * settings.ediffg
    return force <= LARGE_FORCE if n_steps == 1 else not abs(change) > LENIENCE * settings.ediffg
