"""The final ionic step of VASP's OUTCAR, found from the end of the file."""

import re

import numpy as np

from orbifield.errors import OrbifieldError
from orbifield.structures.acceptance import UNCONVERGED, refusal
from orbifield.structures.building import Entry
from orbifield.structures.io.species import species_code
from orbifield.structures.io.text import decode, number, separate_numbers, vectors
from orbifield.structures.io.vasp import convergence

_FORCES = "TOTAL-FORCE (eV/Angst)"
_ITERATION = re.compile(r"Iteration *(\d+) *\( *(\d+)\)")
_VERDICT = re.compile(r"aborting loop.*")
_CHANGE = re.compile(r"energy-change \(2\. order\) *: *(-?\d*\.\d+E[-+]\d+)")


def read_outcar(data: bytes, accept_unconverged: bool = False) -> list[Entry]:
    text = decode(data)
    counts = [int(word) for word in _first(r"ions per type =(.*)", text, "ions per type").split()]
    header = text[: text.index("ions per type")]
    names = re.findall(r"TITEL\s*=\s*\S+\s+(\S+)", header)
    if len(names) != len(counts):
        names = re.findall(r"POTCAR:\s+\S+\s+(\S+)", header)[: len(counts)]
    if len(names) != len(counts):
        raise OrbifieldError("it does not name a potential for each type of ion")
    species = np.repeat([species_code(name) for name in names], counts)
    settings = convergence.read_settings(text[len(header) :][:20_000], "{} *= *")
    step = text.find(_FORCES) if settings.is_perturbation else text.rfind(_FORCES)
    if step < 0:
        return [_without_steps(text, species)]
    if not accept_unconverged and (cause := _find_failure(text, settings, step)):
        raise refusal(UNCONVERGED, cause)
    if following := _ITERATION.search(text, step):
        text = text[: following.start()]
    table = _rows(text, step, 2, sum(counts))
    cell = _lattice(text, step)
    positions = vectors(table, sum(counts), "the last table of positions")
    arrays = {"forces": vectors([row[3:] for row in table], len(table), "the table of forces")}
    previous = max(text.rfind(_FORCES, 0, step), 0)
    if (moments := _site_moments(text, previous, len(table))) is not None:
        arrays["magmom"] = moments
    info = {}
    for key, label in (("energy", r"energy\(sigma->0\)"), ("free_energy", r"free  energy +TOTEN")):
        if match := re.compile(label + r"\s*=\s*(-?\d+\.\d+)\s").search(text, step):
            info[key] = float(match[1])
    total = text.rfind(" number of electron ", 0, step)
    if match := re.compile(r".*magnetization((?: +-?\d+\.\d+)+) *\n").match(text, max(total, 0)):
        parts = [float(word) for word in match[1].split()]
        info["total_magnetization"] = parts[0] if len(parts) == 1 else float(np.linalg.norm(parts))
    return [Entry(species, positions, cell, info=info, arrays=arrays)]


def _without_steps(text: str, species: np.ndarray) -> Entry:
    """The structure of a run that computes no forces, such as GW."""
    start = text.find("position of ions in cartesian coordinates")
    if start < 0 or "General timing" not in text:
        raise OrbifieldError(f"{convergence.UNFINISHED}, and it holds no whole step")
    positions = vectors(_rows(text, start, 1, len(species)), len(species), "the positions")
    return Entry(species, positions, _lattice(text, start))


def _find_failure(text: str, settings: convergence.RunSettings, step: int) -> str:
    """Why the ionic step whose forces are at `step` is not a converged result, if so."""
    is_last = settings.nsw > 0 and not settings.is_perturbation
    if is_last and text.rfind("General timing", step) < 0:
        return convergence.UNFINISHED
    # A response run goes on to solve other equations before it gives forces.
    end = text.find("aborting loop", 0, step) if settings.is_perturbation else -1
    start = max(text.rfind("Iteration", 0, end if end > 0 else step), 0)
    iteration = _ITERATION.match(text, start)
    n_ionic, n_electronic = map(int, iteration.groups()) if iteration else (0, 0)
    verdict = _VERDICT.search(text, start, step)
    said = verdict[0] if verdict else ""
    if "hard stop" in said:
        return convergence.STOPPED
    # Before version 6, VASP says that EDIFF is reached even when it runs out of steps.
    is_admitted = "not reached" in said and settings.ediff > 0
    if is_admitted or n_electronic >= settings.nelm:
        last = _CHANGE.search(text, start, step)
        change = float(last[1]) if last and not is_admitted else np.inf
        if cause := convergence.electronic_failure(settings, n_electronic, change):
            return cause
    if settings.is_relaxation and text.rfind("reached required accuracy", start) < 0:
        return convergence.relaxation_failure(settings, n_ionic)
    is_stopped = is_last and n_ionic < settings.nsw and text.find("soft stop", start) > 0
    return convergence.STOPPED if is_stopped and not settings.is_relaxation else ""


def _lattice(text: str, before: int) -> np.ndarray:
    start = text.rfind("direct lattice vectors", 0, before)
    return vectors(_rows(text, start, 1, 3) if start > 0 else [], 3, "the lattice")


def _first(pattern: str, text: str, what: str) -> str:
    if match := re.search(pattern, text):
        return match[1]
    raise OrbifieldError(f"it has no {what!r}, so it is cut short or not VASP's output")


def _rows(text: str, start: int, skip: int, count: int) -> list[list[str]]:
    """The words of up to `count` whole lines, from `skip` lines below position `start`."""
    lines = text[start : start + 200 * (skip + count)].split("\n")[:-1]
    return [separate_numbers(line).split() for line in lines[skip : skip + count]]


def _site_moments(text: str, after: int, n_sites: int) -> np.ndarray | None:
    components = []
    for axis in "xyz":
        if (start := text.rfind(f" magnetization ({axis})", after)) < 0:
            break
        rows = _rows(text, text.find("# of ion", start), 2, n_sites)
        if len(rows) < n_sites or len(set(map(len, rows))) > 1 or len(rows[0]) < 2:
            raise OrbifieldError("its last table of site moments is damaged or cut short")
        components.append([number(row[-1], "the table of site moments") for row in rows])
    if not components:
        return None
    noncollinear = re.search(r"LNONCOLLINEAR\s*=\s*([TF])", text)
    if len(components) == 1 and not (noncollinear and noncollinear[1] == "T"):
        return np.array(components[0])
    if len(components) < 3:
        raise OrbifieldError("its last table of site moments is damaged or cut short")
    turn = np.eye(3)
    if (start := text.find("transformation matrix from SAXIS to cartesian")) > 0:
        turn = vectors([row[::2] for row in _rows(text, start, 2, 3)], 3, "the SAXIS matrix")
    return np.transpose(components) @ turn.T
