"""Rows of sites as a crystallographer lists them: by label and Wyckoff position, each kind once."""

import re
from collections.abc import Iterable
from itertools import groupby

import numpy as np
import pandas as pd

from orbifield.report.page import decimals_for
from orbifield.structures import Structures
from orbifield.structures.composition import formulas
from orbifield.structures.symmetry import name_sites

LABEL, WYCKOFF, ORBIT, COUNT = "CIF label", "Wyckoff", "first of its orbit", "equivalent sites"
_NUMBERED = re.compile(r"(\D*)(0|[1-9]\d*)")


def with_site_names(rows: pd.DataFrame, structures: Structures | None) -> pd.DataFrame:
    """The same rows with `LABEL`, `WYCKOFF` and `ORBIT` after `element`, if they are of sites.

    A row finds its structure by id and formula. One that finds none, or several, gets no names.
    """
    if structures is None or "site" not in rows:
        return rows
    batch = structures[pd.Index(structures.ids).isin(rows["id"])]
    keys = pd.DataFrame({"id": batch.ids, "formula": formulas(batch)})
    batch = batch[~keys.duplicated(keep=False).to_numpy()]
    sites = np.arange(len(batch.positions)) - batch.offsets[batch.owners]
    index = pd.MultiIndex.from_arrays(
        [batch.ids[batch.owners], formulas(batch)[batch.owners], sites]
    )
    names = pd.DataFrame(name_sites(batch), index)
    names = names.rename(columns={"label": LABEL, "wyckoff": WYCKOFF, "orbit": ORBIT})
    names = names.reindex(pd.MultiIndex.from_frame(rows[["id", "formula", "site"]]))
    names = names.fillna({LABEL: "", WYCKOFF: ""}).set_axis(rows.index)
    names[ORBIT] = names[ORBIT].where(names[WYCKOFF] != "")
    split = list(rows).index("element") + 1
    return pd.concat([rows.iloc[:, :split], names, rows.iloc[:, split:]], axis=1)


def merge_equivalent(rows: pd.DataFrame) -> pd.DataFrame:
    """One row for the sites of an orbit that show the same values, with their `COUNT`.

    `site` and `LABEL` then list them all, as `0–3, 8`. With no orbits, the values alone decide.
    """
    if "site" not in rows or COUNT in rows or rows.empty:
        return rows
    listed = [name for name in ("site", LABEL) if name in rows]
    shown = rows.drop(columns=listed)
    for name in shown.select_dtypes(float):
        shown[name] = shown[name].round(decimals_for(shown[name].to_numpy()))
    kinds = shown.groupby(list(shown), sort=False, dropna=False).ngroup().to_numpy()
    order = np.argsort(kinds, kind="stable")
    starts = np.flatnonzero(np.diff(kinds[order], prepend=-1))
    merged = rows.iloc[order[starts]].copy()
    rows = rows.astype({"site": np.int64})
    for name in listed:
        values = rows[name].to_numpy().astype(str)[order]
        merged[name] = [_as_ranges(own.tolist()) for own in np.split(values, starts[1:])]
    merged[COUNT] = rows["site"].groupby(kinds).nunique().to_numpy()
    first = ("id", "formula", "element", LABEL, WYCKOFF, "site", COUNT)
    return merged[sorted(merged, key=lambda name: (*first, name).index(name))]


def _as_ranges(names: Iterable[str]) -> str:
    """Distinct names, with those that count up joined: `Fe1–Fe3, Fe7`."""

    def run(place_and_name: tuple[int, str]) -> object:
        place, name = place_and_name
        parts = _NUMBERED.fullmatch(name)
        return (parts[1], int(parts[2]) - place) if parts else place

    runs = ([name for _, name in own] for _, own in groupby(enumerate(dict.fromkeys(names)), run))
    return ", ".join(f"{own[0]}–{own[-1]}" if len(own) > 1 else own[0] for own in runs)
