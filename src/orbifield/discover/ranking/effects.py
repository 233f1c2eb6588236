"""What each substitution, or each element, does to the predictions."""

import re

import numpy as np
import pandas as pd
import scipy.sparse
from scipy.sparse.linalg import LinearOperator, lsqr

from orbifield.structures.elements import SPECIES

# One change as `substitute` words it: "Sm→Y 0.5", "Co(2c)→Fe" or "+N(9e)"
_CHANGE = re.compile(r"(?P<name>(?:\S+→|\+)(?P<element>[A-Za-z]+)[^\s;]*)(?: (?P<share>[\d.e-]+))?")


def substitution_effects(rows: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    """A row a substitution, with the `element` that it brings, its count `n`, and its effects.

    An effect is that of the whole substitution, by least squares on the shares replaced, within
    each parent. Where all candidates have one, it is against their mean.
    """
    if not {"parent", "change"} <= set(rows):
        return pd.DataFrame()
    rows = rows.dropna(subset=["parent", "change"]).reset_index(drop=True)
    terms = rows["change"].astype(str).str.extractall(_CHANGE).droplevel(1)
    if terms.empty:
        return pd.DataFrame()
    codes, parents = pd.factorize(terms["name"])[0], pd.factorize(rows["parent"])[0]
    shares = pd.to_numeric(terms["share"], errors="coerce").fillna(1.0)
    design = scipy.sparse.csr_array((shares, (terms.index, codes)), (len(rows), codes.max() + 1))
    found = terms.groupby("name", sort=False)["element"].agg(element="first", n="size")
    for column in columns:
        known = np.flatnonzero(rows[column].notna())
        slopes = _fit_within(design[known], rows[column].to_numpy()[known], parents[known])
        found[column] = np.where(design[known].sum(axis=0) > 0, slopes, np.nan)
    return found.rename_axis("change").reset_index()


def element_effects(rows: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    """The same for any candidates: the mean of those with an element, less the mean of all."""
    elements = rows["formula"].str.findall("[A-Z][a-z]?").explode().rename("element")
    excess = (rows[columns] - rows[columns].mean()).join(elements[elements.isin(SPECIES)])
    groups = excess.groupby("element")
    return pd.concat([groups.size().rename("n"), groups.mean()], axis=1).reset_index()


def _fit_within(design: scipy.sparse.csr_array, y: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """The least-squares slopes of least norm, with an intercept for each group."""

    def centred(values: np.ndarray) -> np.ndarray:
        return values - (np.bincount(groups, values) / np.bincount(groups).clip(1))[groups]

    operator = LinearOperator(
        design.shape,
        lambda slopes: centred(design @ slopes),
        lambda r: design.T @ centred(r),
        dtype=float,
    )
    return lsqr(operator, centred(y), atol=1e-9, btol=1e-9, iter_lim=1000)[0]
