"""Read the structures in JSON: pymatgen's dictionaries and OPTIMADE's entries, however nested."""

import json
import math
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import numpy as np

from orbifield.errors import OrbifieldError
from orbifield.structures.building import OPEN, PERIODIC, Entry, site_arrays
from orbifield.structures.elements import SPECIES, SYMBOLS
from orbifield.structures.io.cells import cell_from_parameters
from orbifield.structures.io.text import decode
from orbifield.structures.objects import with_spins

MALFORMED = (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError)
ID_KEYS = ("id", "material_id", "entry_id")
UNSUPPORTED_FEATURES = ("assemblies", "implicit_atoms", "site_attachments")
POSITION_FIELDS = ("cartesian_site_positions", "fractional_site_positions")
SYMMETRY_FIELDS = (
    "space_group_symmetry_operations_xyz",
    "space_group_symbol_hall",
    "space_group_symbol_hermann_mauguin",
    "space_group_it_number",
)
_BLANK = re.compile(r"\s*")


def read_json(data: bytes) -> list[Entry | OrbifieldError]:
    """The structures of one JSON document, or of one a line."""
    text, decoder = decode(data).strip(), json.JSONDecoder(parse_int=_integer)
    results: list[Entry | OrbifieldError] = []
    position = 0
    while position < len(text):
        try:
            document, end = decoder.raw_decode(text, position)
            results += _search(document, {}, "")
        except (json.JSONDecodeError, RecursionError) as error:
            results.append(OrbifieldError(f"it is not valid JSON: {error}"))
            end = text.find("\n{", position)
            if end < 0 or text.count("\n", position, end):  # not a document a line
                break
        position = _BLANK.match(text, end).end()  # type: ignore[union-attr]
    return results


def _integer(digits: str) -> int | float:
    return int(digits) if len(digits) < 20 else float(digits)


def _search(node: Any, inherited: dict[str, Any], label: str) -> Iterator[Entry | OrbifieldError]:
    """A structure takes the plain values of the record that holds it as its keys."""
    if isinstance(node, list):
        beside = node[0] if node and isinstance(node[0], str) else ""
        for item in node:
            if isinstance(item, dict | list):
                yield from _search(item, {}, beside)
    elif isinstance(node, dict):
        keys = _plain_values(node)
        if own := [keys[key] for key in ID_KEYS if key in keys]:
            keys["id"] = own[0]
        if "structure" in node and "correction" in keys and "energy" in keys:
            keys = _computed_entry_keys(node, keys)
        is_optimade = not node.keys().isdisjoint(POSITION_FIELDS) or (
            node.get("type") == "structures" and "attributes" in node
        )
        if is_optimade or (isinstance(node.get("sites"), list) and _is_pymatgen(node)):
            try:
                entry = parse_optimade(node) if is_optimade else parse_pymatgen(node)
                keys.pop("type" if is_optimade else "charge", None)
                yield entry._replace(info={**inherited, **keys, **entry.info}, label=label)
            except OrbifieldError as error:
                yield error
            except MALFORMED as error:
                kind = "OPTIMADE" if is_optimade else "pymatgen"
                yield OrbifieldError(f"its {kind} record is incomplete or malformed: {error!r}")
        else:
            for key, value in node.items():
                # A record's energy and id belong to its `structure`, not to its starting point.
                is_main = key in ("structure", "final_structure", "molecule")
                yield from _search(value, keys if is_main else {}, key)


def _plain_values(node: dict[str, Any]) -> dict[str, Any]:
    return {k: v for k, v in node.items() if isinstance(v, str | int | float) and k[:1] != "@"}


def _computed_entry_keys(node: dict[str, Any], keys: dict[str, Any]) -> dict[str, Any]:
    """pymatgen stores an entry's energy without its correction, and gives it with."""
    if not str(node.get("@class")).endswith("Entry") and "composition" not in node:
        return keys
    data = _plain_values(node["data"]) if isinstance(node.get("data"), dict) else {}
    data.pop("id", None)
    # The adjustments add up to `correction`, which is all that older versions have.
    energies = {"energy": keys["energy"] + keys["correction"], "uncorrected_energy": keys["energy"]}
    return data | keys | energies


def _is_pymatgen(node: dict[str, Any]) -> bool:
    first = next(iter(node["sites"]), None)
    return "lattice" in node or (isinstance(first, dict) and "species" in first)


@lru_cache(maxsize=256)
def _code(symbol: str) -> int:
    if (code := SPECIES.get(symbol.strip().capitalize())) is None:
        raise OrbifieldError(f"cannot tell which element {symbol!r} is")
    return code


def _triples(rows: Any, count: int) -> np.ndarray:
    return np.array(rows, np.float64).reshape(count, 3)


def parse_pymatgen(node: dict[str, Any]) -> Entry:
    sites, lattice = node["sites"], node.get("lattice")
    if lattice is None:
        if any("abc" in site for site in sites):
            raise OrbifieldError("it has fractional coordinates but no lattice")
        cell, pbc = np.zeros((3, 3)), np.array(OPEN)
    else:
        pbc = np.array(lattice.get("pbc", PERIODIC), bool).reshape(3)
        if "matrix" in lattice:
            cell = _triples(lattice["matrix"], 3)
        else:
            angles = [lattice[name] for name in ("alpha", "beta", "gamma")]
            cell = cell_from_parameters([lattice[name] for name in "abc"], angles)
    if all("abc" in site for site in sites):
        positions = _triples([site["abc"] for site in sites], len(sites)) @ cell
    else:
        positions = _triples([site["xyz"] for site in sites], len(sites))
    owners = [index for index, site in enumerate(sites) for _ in site["species"]]
    shares = [share for site in sites for share in site["species"]]
    records = [site.get("properties") or {} for site in sites]
    properties = {
        key: [_plain(record.get(key)) for record in records]
        for key in dict.fromkeys(key for record in records for key in record)
    }
    return Entry(
        np.array([_code(share["element"]) for share in shares]),
        positions[owners],
        cell,
        pbc,
        np.array([float(share["occu"]) for share in shares]),
        dict(node.get("properties") or {}),
        with_spins(
            {key: values[owners] for key, values in site_arrays(properties).items()},
            [(share.get("properties") or share).get("spin", share.get("spin")) for share in shares],
        ),
    )


def _plain(value: Any) -> Any:
    """The list inside a serialised NumPy array or moment. A moment is turned from its axis."""
    if not isinstance(value, dict):
        return value
    plain = _plain(value.get("data", value.get("moment")))
    if value.get("saxis") is None:
        return plain
    x, y, z = _plain(value["saxis"])
    alpha, beta = math.atan2(y, x), math.atan2(math.hypot(x, y), z)
    cos_a, sin_a, cos_b, sin_b = (f(t) for t in (alpha, beta) for f in (math.cos, math.sin))
    axes = [
        [cos_b * cos_a, cos_b * sin_a, -sin_b],
        [-sin_a, cos_a, 0],
        [sin_b * cos_a, sin_b * sin_a, cos_b],
    ]
    return (np.array(plain if np.ndim(plain) else [0, 0, plain]) @ np.round(axes, 15)).tolist()


def parse_optimade(node: dict[str, Any]) -> Entry:
    fields = node.get("attributes", node)
    for feature in UNSUPPORTED_FEATURES:
        if fields.get(feature) or feature in (fields.get("structure_features") or ()):
            raise OrbifieldError(f"OPTIMADE structures with {feature} are not supported")
    cartesian, fractional = map(fields.get, POSITION_FIELDS)
    if cartesian is None and fractional is None:
        raise OrbifieldError(f"its OPTIMADE entry has no {POSITION_FIELDS[0]}")
    if fields.get("species_at_sites") is None:
        raise OrbifieldError("its OPTIMADE entry has no species_at_sites")
    names = fields["species_at_sites"]
    kinds = {
        kind["name"]: list(zip(kind["chemical_symbols"], kind["concentration"], strict=True))
        for kind in fields.get("species") or ()
    } or {name: [(name, 1.0)] for name in names}
    rows = [(i, *share) for i, n in enumerate(names) for share in kinds[n] if share[0] != "vacancy"]
    lattice = fields.get("lattice_vectors")
    cell = _triples([row or [None] * 3 for row in lattice or [None] * 3], 3)
    stated = fields.get("dimension_types")
    pbc = np.isfinite(cell).all(axis=1) if stated is None else np.array(stated, bool).reshape(3)
    if cartesian is None:
        if not np.isfinite(cell).all():
            raise OrbifieldError("it has fractional coordinates but no whole lattice")
        cartesian = _triples(fractional, len(names)) @ cell
    entry = Entry(
        np.array([_code(symbol) for _, symbol, _ in rows]),
        _triples(cartesian, len(names))[[site for site, _, _ in rows]],
        np.where(pbc[:, None], cell, np.nan_to_num(cell)),
        pbc,
        np.array([float(amount) for _, _, amount in rows]),
        {key: value for key, value in fields.items() if isinstance(value, str | int | float)},
    )
    span = fields.get("site_coordinate_span") or "unit_cell"
    if span.endswith("unit_cell") or not pbc.any():
        return entry
    if not span.endswith(("asymmetric_unit", "fundamental_domain")) or not pbc.all():
        raise OrbifieldError(
            f"its sites are not those of a cell (site_coordinate_span is {span!r})"
        )
    return _fill_cell(entry, *map(fields.get, SYMMETRY_FIELDS))


def _fill_cell(unit: Entry, triplets: Any, hall: Any, name: Any, number: Any) -> Entry:
    """The whole cell of an asymmetric unit, if its symmetry is given beyond doubt."""
    from orbifield.structures.io.cif import orbits, space_groups

    if triplets:
        settings = [space_groups.from_triplets(tuple(triplets))]
    elif hall:
        settings = space_groups.from_hall(hall)
    else:
        # A number does not tell the axes below tetragonal symmetry.
        is_clear = name or (number or 0) >= 75
        settings = space_groups.from_name(name or "", "", str(number), unit.cell) * bool(is_clear)
    if len(settings) != 1 or not settings[0].fit(unit.cell):
        raise OrbifieldError(
            f"it gives only an asymmetric unit, and no {SYMMETRY_FIELDS[0]} that fit its cell"
        )
    labels = [SYMBOLS[code] for code in unit.species]
    fractions = unit.positions @ np.linalg.inv(unit.cell)
    listed = orbits.Listed(labels, labels, unit.species, fractions, unit.occupancies)
    positions, rows, _ = orbits.fill_cell(listed, settings[0], unit.cell)
    return unit._replace(
        species=unit.species[rows], positions=positions, occupancies=unit.occupancies[rows]
    )
