"""The final ionic step of VASP's OUTCAR and vasprun.xml, found from the end of the file."""

import re
from xml.etree import ElementTree

import numpy as np

from orbifield.errors import OrbifieldError
from orbifield.structures.building import Entry
from orbifield.structures.io.species import species_code
from orbifield.structures.io.text import decode, number, vectors

EV_PER_KBAR_A3 = 6.241509074e-4
UNFINISHED = "the run did not finish or the file is cut short, so its final step is unknown"
_RUN_TOGETHER = re.compile(r"(?<=\d)-")  # fixed columns leave no room for a space before a sign


def read_outcar(data: bytes) -> list[Entry]:
    text = decode(data)
    counts = [int(word) for word in _first(r"ions per type =(.*)", text, "ions per type").split()]
    header = text[: text.index("ions per type")]
    names = re.findall(r"TITEL\s*=\s*\S+\s+(\S+)", header)
    if len(names) != len(counts):
        names = re.findall(r"POTCAR:\s+\S+\s+(\S+)", header)[: len(counts)]
    if len(names) != len(counts):
        raise OrbifieldError("it does not name a potential for each type of ion")
    step = text.rfind("TOTAL-FORCE (eV/Angst)")
    is_static = re.search(r"NSW\s*=\s*0\s", text[len(header) :][:20_000])
    if step < 0 or not (is_static or text.find("General timing", step) > 0):
        raise OrbifieldError(UNFINISHED)
    table = _rows(text, step, 2, sum(counts))
    lattice = text.rfind("direct lattice vectors", 0, step)
    cell = vectors(_rows(text, lattice, 1, 3) if lattice > 0 else [], 3, "the lattice")
    positions = vectors(table, sum(counts), "the last table of positions")
    arrays = {"forces": vectors([row[3:] for row in table], len(table), "the table of forces")}
    previous = max(text.rfind("TOTAL-FORCE (eV/Angst)", 0, step), 0)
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
    species = np.repeat([species_code(name) for name in names], counts)
    return [Entry(species, positions, cell, info=info, arrays=arrays)]


def _first(pattern: str, text: str, what: str) -> str:
    if match := re.search(pattern, text):
        return match[1]
    raise OrbifieldError(f"it has no {what!r}, so it is cut short or not VASP's output")


def _rows(text: str, start: int, skip: int, count: int) -> list[list[str]]:
    """The words of up to `count` whole lines, from `skip` lines below position `start`."""
    lines = text[start : start + 200 * (skip + count)].split("\n")[:-1]
    return [_RUN_TOGETHER.sub(" -", line).split() for line in lines[skip : skip + count]]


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
    if len(components) == 1 and not re.search(r"LNONCOLLINEAR\s*=\s*T", text):
        return np.array(components[0])
    if len(components) < 3:
        raise OrbifieldError("its last table of site moments is damaged or cut short")
    turn = np.eye(3)
    if (start := text.find("transformation matrix from SAXIS to cartesian")) > 0:
        turn = vectors([row[::2] for row in _rows(text, start, 2, 3)], 3, "the SAXIS matrix")
    return np.transpose(components) @ turn.T


def read_vasprun(data: bytes) -> list[Entry]:
    text = decode(data)
    atoms = _element(text, "atominfo", text.find("<atominfo>"))
    is_static = re.search(r'name="NSW">\s*0\s*<', text)
    if not (is_static or "</modeling>" in text[-1000:]):
        raise OrbifieldError(UNFINISHED)
    # The element column holds two letters and is at times wrong; the potential's title is not.
    kinds = [
        [cell.text or "" for cell in row]
        for row in atoms.iterfind("array[@name='atomtypes']/set/rc")
    ]
    codes = [species_code([*kind[-1].split()[1:], kind[1].strip()][0]) for kind in kinds]
    counts = [int(kind[0]) for kind in kinds]
    start = text.rfind("<structure>")
    start = start if start >= 0 else text.rfind('<structure name="finalpos"')
    structure = _element(text, "structure", start)
    cell = _varray(structure.find("crystal/varray[@name='basis']"), 3, "the lattice")
    fractions = _varray(structure.find("varray[@name='positions']"), sum(counts), "the positions")
    arrays = {}
    if (forces := text.find('<varray name="forces"', start)) > 0:
        arrays["forces"] = _varray(_element(text, "varray", forces), sum(counts), "the forces")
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
