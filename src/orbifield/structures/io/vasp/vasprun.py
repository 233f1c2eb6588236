"""The final ionic step of VASP's vasprun.xml, found from the end of the file."""

import re
from xml.etree import ElementTree

import numpy as np

from orbifield.errors import OrbifieldError
from orbifield.structures.acceptance import UNCONVERGED, refusal
from orbifield.structures.building import Entry
from orbifield.structures.io.species import species_code
from orbifield.structures.io.text import decode, vectors
from orbifield.structures.io.vasp import convergence

EV_PER_KBAR_A3 = 6.241509074e-4
_STEP_END = "</calculation>"
_FREE_ENERGY = re.compile(r'name="e_fr_energy">\s*([^\s<]+)\s*<')
_MANY_BODY = re.compile(r'name="ALGO">\s*(?i:\w*GW|\w*G0W0|CHI|BSE|TDHF|ACFDT|RPA)')


def read_vasprun(data: bytes, accept_unconverged: bool = False) -> list[Entry]:
    text = decode(data)
    atoms = _element(text, "atominfo", text.find("<atominfo>"))
    header = text[max(text.find("<parameters>"), 0) : text.find("<atominfo>")]
    settings = convergence.read_settings(header, r'name="{}">\s*')
    is_finished = "</modeling>" in text[-1000:]
    if settings.is_perturbation and _STEP_END in text:
        text = text[: text.index(_STEP_END)]
    elif not is_finished and (settings.nsw > 0 or "<structure>" not in text):
        if _STEP_END not in text:
            raise OrbifieldError(f"{convergence.UNFINISHED}, and it holds no whole step")
        if not accept_unconverged:
            raise refusal(UNCONVERGED, convergence.UNFINISHED)
        text = text[: text.rindex(_STEP_END)]
    # The element column holds two letters and is at times wrong; the potential's title is not.
    kinds = [
        [cell.text or "" for cell in row]
        for row in atoms.iterfind("array[@name='atomtypes']/set/rc")
    ]
    codes = [species_code([*kind[-1].split()[1:], kind[1].strip()][0]) for kind in kinds]
    counts = [int(kind[0]) for kind in kinds]
    start = text.rfind("<structure>")
    start = start if start >= 0 else text.rfind('<structure name="')  # a response run has no step
    structure = _element(text, "structure", start)
    cell = _varray(structure.find("crystal/varray[@name='basis']"), 3, "the lattice")
    fractions = _varray(structure.find("varray[@name='positions']"), sum(counts), "the positions")
    arrays = {}
    if (forces := text.find('<varray name="forces"', start)) > 0:
        arrays["forces"] = _varray(_element(text, "varray", forces), sum(counts), "the forces")
    if not accept_unconverged and (
        cause := _find_failure(text, settings, start, arrays.get("forces"))
    ):
        raise refusal(UNCONVERGED, cause)
    info = _energies(text, start, abs(np.linalg.det(cell)))
    return [Entry(np.repeat(codes, counts), fractions @ cell, cell, info=info, arrays=arrays)]


def _element(text: str, tag: str, start: int) -> ElementTree.Element:
    if start < 0 or (stop := text.find(f"</{tag}>", start)) < 0:
        raise OrbifieldError(f"it has no whole <{tag}>, so it is cut short or not a vasprun.xml")
    try:
        return ElementTree.fromstring(f"{text[start:stop]}</{tag}>")
    except ElementTree.ParseError as error:
        raise OrbifieldError(f"its <{tag}> is damaged: {error}") from error


def _varray(element: ElementTree.Element | None, count: int, what: str) -> np.ndarray:
    rows = [] if element is None else [(row.text or "").split() for row in element]
    if len(rows) > count:
        raise OrbifieldError(f"{what} should have {count} rows but has {len(rows)}")
    return vectors(rows, count, what)


def _energies(text: str, step: int, volume: float) -> dict[str, float]:
    def value(name: str, start: int) -> float:
        match = re.compile(rf'name="{name}">\s*([^\s<]+)\s*<').search(text, start)
        return float(match[1]) if match and "*" not in match[1] else np.nan

    free = value("e_fr_energy", step) - np.nan_to_num(value("PSTRESS", 0)) * volume * EV_PER_KBAR_A3
    # VASP 5 writes a wrong e_0_energy for the ionic step, and a right one for each electronic step.
    last = text.rfind("<scstep>", 0, step)
    entropy = value("e_0_energy", last) - value("e_fr_energy", last) if last > 0 else 0.0
    return {"energy": free + entropy, "free_energy": free} if np.isfinite(free) else {}


def _find_failure(
    text: str, settings: convergence.RunSettings, step: int, forces: np.ndarray | None
) -> str:
    """Why the ionic step whose structure is at `step` is not a converged result, if so."""
    begin = text.rfind("<calculation>", 0, step)
    if begin < 0 or _MANY_BODY.search(text, 0, text.find("</incar>")):
        return ""
    loop = text[begin:step].split("<scstep>")[1:]
    if settings.is_response:  # its steps follow the last with every term of the energy
        loop = loop[: 1 + max((i for i, s in enumerate(loop) if "alphaZ" in s), default=0)]
    energies = _FREE_ENERGY.findall("".join(loop[-2:]))
    if loop and (cause := convergence.electronic_failure(settings, len(loop), _change(energies))):
        return cause
    if not settings.is_relaxation or forces is None:
        return ""
    previous = text.rfind("<structure>", 0, begin)
    energies = [m[1] for at in (previous, step) if at > 0 and (m := _FREE_ENERGY.search(text, at))]
    if (flags := text.find('<varray name="selective"', 0, text.find("<calculation>"))) > 0:
        forces = forces[["F" not in (row.text or "") for row in _element(text, "varray", flags)]]
    n_steps = text.count("<calculation>")
    if convergence.has_relaxed(settings, n_steps, _change(energies), forces):
        return ""
    return convergence.relaxation_failure(settings, n_steps)


def _change(energies: list[str]) -> float:
    """VASP writes stars for a number that is too large."""
    if "*" in "".join(energies):
        return np.inf
    return float(energies[-1]) - float(energies[-2]) if len(energies) > 1 else np.nan
