"""What each substitution, or each element, does to the predictions."""

import re

import pandas as pd

from orbifield.structures.elements import SPECIES

# One change as `substitute` words it: "Sm→Y 0.5", "Co(2c)→Fe" or "+N(9e)"
_CHANGE = re.compile(r"(?:\S+→|\+)(?P<element>[A-Za-z]+)[^\s;]*(?: (?P<share>[\d.e-]+))?")


def substitution_effects(rows: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    """The mean effect of each `change`, over `n` pairs of candidates that differ by it alone.

    Each row also has the `element` that the change brings in, and the `share` that it replaces.
    """
    if not {"parent", "change"} <= set(rows):
        return pd.DataFrame()
    # A candidate has a row for each combination of inputs.
    means = rows.groupby(["parent", "change"])[columns].mean()
    terms = [{found[0]: found for found in _CHANGE.finditer(text)} for _, text in means.index]
    parents = means.index.get_level_values("parent")
    places = {key: row for row, key in enumerate(zip(parents, map(frozenset, terms), strict=True))}
    pairs = [
        (text, found["element"], float(found["share"] or 1), row, places[partner])
        for row, (parent, own) in enumerate(zip(parents, terms, strict=True))
        for text, found in own.items()
        if (partner := (parent, frozenset(own.keys() - {text}))) in places
    ]
    if not pairs:
        return pd.DataFrame()
    table = pd.DataFrame(pairs, columns=["change", "element", "share", "with", "without"])
    values = means.to_numpy(float)
    table[columns] = values[table.pop("with")] - values[table.pop("without")]
    groups = table.groupby(["change", "element", "share"])
    return pd.concat([groups.size().rename("n"), groups.mean()], axis=1).reset_index()


def element_effects(rows: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    """The same for any candidates: the mean of those with an element, less the mean of all."""
    elements = rows["formula"].str.findall("[A-Z][a-z]?").explode().rename("element")
    excess = (rows[columns] - rows[columns].mean()).join(elements[elements.isin(SPECIES)])
    groups = excess.groupby("element")
    return pd.concat([groups.size().rename("n"), groups.mean()], axis=1).reset_index()
