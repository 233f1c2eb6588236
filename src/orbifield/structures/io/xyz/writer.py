"""Write extended XYZ. Arrow formats whole columns, with the shortest digits that read back."""

import json
import re
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from orbifield.errors import OrbifieldError
from orbifield.structures.batch import Structures
from orbifield.structures.elements import ATOMIC_NUMBERS, SPECIES, SYMBOLS
from orbifield.structures.exporting import KINDS_ARRAY, TABLE_KEY, list_mixes
from orbifield.structures.io.xyz.dialects import escape_word
from orbifield.structures.io.xyz.keys import JSON_MARK, RESERVED, TRUTHS
from orbifield.structures.io.xyz.reader import ISOTOPE_COLUMN, ISOTOPE_TABLE, NO_TEXT, PLAIN_LAYOUT

_NEEDS_QUOTES = re.compile(r"""[\s"'\\=,{}\[\]]|^$""")
# Text that would come back as a number or otherwise changed.
_NEEDS_JSON = re.compile(
    r"[\x00-\x1f\x85\xa0−\u2028\u2029\ufeff\ud800-\udfff]|^\s|\s$|^_JSON |^$"
    r"|^[-+]?((\d+(?:\.\d*)?|\.\d+)(([ed]|\*\^)[-+]?\d+)?|nan|inf|infinity)$",
    re.IGNORECASE,
)


def format_xyz(rows: Structures) -> bytes:
    """A line for each site, with its main element. Occupancies are written as ASE keeps them."""
    has_table = rows.sum_sites((rows.occupancies[:, 0] != 1) | (rows.filling != 1)) > 0
    taken = {key for key in rows.info if key.lower() in RESERVED}
    taken |= {
        key for key in rows.arrays if key.lower() in ("species", "pos", "positions", "occupancy")
    }
    if has_table.any():
        taken |= rows.info.keys() & {TABLE_KEY, ISOTOPE_TABLE}
    if taken:
        raise OrbifieldError(f"extended XYZ reserves the name {min(taken)!r}: rename that key")
    species = rows.species[:, 0]
    kinds, tables = _occupancy_tables(rows, has_table) if has_table.any() else ({}, [])
    columns = {
        **rows.arrays,
        **kinds,
        ISOTOPE_COLUMN: _where_any(
            rows,
            species >= SPECIES["D"],
            np.select([species == SPECIES[symbol] for symbol in "HDT"], [1, 2, 3]),
        ),
    }
    words = [pa.array(SYMBOLS).take(ATOMIC_NUMBERS[species]), *map(_numbers, rows.positions.T)]
    layout = [pa.repeat(f"Properties={PLAIN_LAYOUT}", len(rows))]
    for name, values in columns.items():
        values = values.reshape(len(values), int(np.prod(values.shape[1:])))
        missing = np.isnan(values) if values.dtype.kind in "fiu" else np.equal(values, None)  # type: ignore[call-overload]
        held = rows.sum_sites(~missing.all(axis=1)) > 0
        if held.any():
            kind, texts = _site_words(values)
            if name == KINDS_ARRAY and kind == "R":  # ASE looks them up as text
                kind = "I"
            words += [_only(text, held[rows.owners]) for text in texts]
            field = f"{escape_word(name, ':=,')}:{kind}:{values.shape[1]}"
            layout.append(_only(pa.repeat(field, len(rows)), held))
    lattice = _join([_numbers(entry) for entry in rows.cells.reshape(-1, 9).T], " ")
    flags = _join([pa.array(["F", "T"]).take(axis.astype(np.int8)) for axis in rows.pbc.T], " ")
    comment = [
        _only(_join(['Lattice="', lattice, '"'], ""), rows.cells.any(axis=(1, 2))),
        _pairs("id", rows.ids),  # in this place, it tells the reader that the file is ours
        _join(layout, ":"),
        *(_pairs(key, values) for key, values in rows.info.items()),
        *tables,
        _join(['pbc="', flags, '"'], ""),
    ]
    atoms = pc.binary_join(pa.ListArray.from_arrays(rows.offsets, _join(words, " ")), "\n")
    frames = _join([_numbers(rows.sizes), _join(comment, " "), atoms, ""], "\n")
    return b"".join(frames.cast(pa.binary()).to_pylist())


def _occupancy_tables(
    rows: Structures, has_table: np.ndarray
) -> tuple[dict[str, np.ndarray], list[Any]]:
    """The array of each site's kind, and the keys that give each kind's elements and amounts."""
    sites = np.flatnonzero(has_table[rows.owners])
    contents = pd.DataFrame(np.hstack([rows.species[sites], rows.occupancies[sites]]))
    mixes = contents.groupby(list(contents), sort=False).ngroup().to_numpy()
    # A kind is a mix within one structure. They are numbered in the order of their first sites.
    kinds, pairs = pd.factorize(rows.owners[sites] * len(sites) + mixes)
    owners, own_mixes = np.divmod(pairs, len(sites))
    edges = np.searchsorted(owners, np.arange(len(rows) + 1))
    numbers = np.arange(len(pairs)) - edges[owners]
    column = rows.arrays.get(KINDS_ARRAY, np.full(len(rows.positions), np.nan)).copy()
    column[sites] = numbers[kinds]
    examples = sites[np.unique(mixes, return_index=True)[1]]
    has_isotope = rows.sum_sites(rows.species.max(axis=1) >= SPECIES["D"]) > 0
    tables = []
    for key, codes, wanted in (
        (TABLE_KEY, rows.elements, has_table),
        (ISOTOPE_TABLE, rows.species, has_table & has_isotope),
    ):
        texts = pa.array(map(json.dumps, list_mixes(codes[examples], rows.occupancies[examples])))
        entries = _join(['"', _numbers(numbers), '": ', texts.take(own_mixes)], "")
        joined = pc.binary_join(pa.ListArray.from_arrays(edges, entries), ", ")
        escaped = pc.replace_substring(joined, '"', '\\"')
        tables.append(_only(_join([f'{key}="{JSON_MARK}{{', escaped, '}"'], ""), wanted))
    return {KINDS_ARRAY: column}, tables


def _where_any(rows: Structures, matters: np.ndarray, values: np.ndarray) -> np.ndarray:
    """`values` in the structures where some site matters, and NaN in the others."""
    return np.where((rows.sum_sites(matters) > 0)[rows.owners], values, np.nan)


def _numbers(values: np.ndarray) -> Any:
    return pa.array(values).cast(pa.string())


def _join(texts: list[Any], separator: str) -> Any:
    return pc.binary_join_element_wise(*texts, separator, null_handling="skip")


def _only(texts: Any, kept: Any) -> Any:
    return texts if kept.all() else pc.if_else(kept, texts, None)


def _site_words(values: np.ndarray) -> tuple[str, list[Any]]:
    if values.dtype.kind in "fiu":
        return "R", [_numbers(column) for column in values.T]
    distinct = set(values.ravel().tolist())
    is_truth = all(isinstance(value, bool | np.bool_) for value in distinct - {None})
    words = {v: "FT"[bool(v)] if is_truth else escape_word(str(v)) for v in distinct - {None}}
    words |= {None: NO_TEXT, "": NO_TEXT}
    return "L" if is_truth else "S", [pa.array(map(words.get, c), pa.string()) for c in values.T]


def _pairs(key: str, values: np.ndarray) -> Any:
    """`key=value` for each structure, or null where it has no value."""
    if re.search(r"[\r\n]", key):
        raise OrbifieldError(f"the key {key!r} has a line break in its name")
    if values.dtype.kind in "fiu":
        texts = _only(_numbers(values), ~np.isnan(values))
    else:
        texts = pa.array([_value(value, key == "id") for value in values.tolist()], pa.string())
    return pc.binary_join_element_wise(_quoted(key), texts, "=")


def _value(value: Any, is_id: bool) -> str | None:
    if value is None or not isinstance(value, str):
        return None if value is None else _quoted(str(value))
    if (value in TRUTHS or _NEEDS_JSON.search(value)) and not (is_id and value.isalnum()):
        value = JSON_MARK + json.dumps(value)
    return _quoted(value)


def _quoted(text: str) -> str:
    if _NEEDS_QUOTES.search(text):
        return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'
    return text
