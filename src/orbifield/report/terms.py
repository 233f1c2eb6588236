"""What the words on a page mean. A page lists only the terms that it uses."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import plotly.graph_objects as go

from orbifield.learning.ensemble.calibration import COVERAGE
from orbifield.report.page import Caution, Highlights, Table

# Each term, the pattern that finds it in a line of the page, and its meaning
TERMS = [
    (
        f"{COVERAGE:.0%} interval",
        rf"{COVERAGE:.0%} (interval|low)",
        f"The range from low to high. It holds the true value for {COVERAGE:.0%} of compounds "
        "like those in training.",
    ),
    ("accuracy", "accuracy", "The share of rows whose predicted class is right."),
    (
        "baseline",
        "baseline",
        "What the model predicts when it is told nothing about the compound.",
    ),
    (
        "bare arrangement",
        "bare arrangement",
        "The same sites, all filled with one ordinary metal. It is the first step.",
    ),
    (
        "calibration",
        "calibrat",
        "Whether stated chances come true: of the calls made at 80%, eight in ten should be right.",
    ),
    (
        "confidence, next best",
        "confidence|next best",
        "The probabilities of the predicted class and of the second likeliest.",
    ),
    (
        "convex hull",
        "hull",
        "The lowest energy that any mixture of competing phases has at a composition. A compound "
        "above it would rather decompose into those phases.",
    ),
    ("coverage", "coverage", "The share of true values that lie inside their interval."),
    ("DFT", r"\bDFT\b", "Density functional theory. These values are computed, and not measured."),
    ("error", "^error$|^error \\(", "The prediction minus the true value."),
    (
        "family",
        "by family",
        "The first of these that a compound has: O, a halogen, N, S/Se/Te, H, C/B, P/As/Sb/Bi, "
        "Si/Ge, a noble gas. With none it is an intermetallic.",
    ),
    (
        "FM, AFM, PM",
        r"\b(?-i:A?FM|PM)\b",
        "Ferromagnetic, antiferromagnetic, and paramagnetic (no order).",
    ),
    (
        "group by",
        "^group by$",
        "What stays on one side of a split. A system is a set of elements, and a prototype is a "
        "structure type.",
    ),
    (
        "held out",
        "held[ -]out",
        "Left out of training, and then predicted. This tells how the model does on new compounds.",
    ),
    (
        "Hill limit",
        "Hill limit",
        "The U–U distance, about 3.5 Å, below which 5f shells overlap and moments seldom order.",
    ),
    (
        "importance",
        "importance",
        "How much worse the predictions become when the model loses one group of features.",
    ),
    (
        "macro F1",
        "macro F1",
        "A score from 0 to 1 that counts missed and wrong calls, and weighs all classes equally.",
    ),
    (
        "MAE",
        "MAE|mean absolute error",
        "Mean absolute error: the mean size of the difference between prediction and true value.",
    ),
    (
        "model-labelled",
        "model-labelled",
        "The label comes from a model, such as a language model that recalled or read papers.",
    ),
    (
        "orbital-field matrix",
        r"orbital-field|\bofm\b",
        "OFM: for each outer subshell of an atom, a weighted count of the subshells of its "
        "neighbours. (d6,f4) is an f⁴ neighbour of a d⁶ atom. Atoms count as neutral.",
    ),
    ("p(…)", r"^p\(", "The probability of what is in the brackets, from 0 to 1."),
    (
        "Pareto front",
        "pareto|^front$",
        "The candidates that no other beats in every aim. Front 2 is the best of the rest.",
    ),
    (
        "R²",
        "R²",
        "The share of the variance that the model explains: 1 is exact, and 0 is no better than "
        "the mean.",
    ),
    (
        "recipe",
        "recipe",
        "A way to describe a compound by numbers (features), with a method that learns from them.",
    ),
    ("RMSE", "RMSE", "Root mean square error. Large errors count for more than in the MAE."),
    (
        "site",
        "^(for )?site$",
        "An atom's place in the cell as it was read, counted from 0. Equivalent sites have the "
        "same surroundings, and so the same prediction.",
    ),
    (
        "split, fold",
        r"(?<!no )(?<!unconfirmed )\b(splits?|folds?)\b",  # and not those of a tree
        "One division of the data into training and held-out rows. With folds, each row is held "
        "out once.",
    ),
    (
        "subshells",
        "subshells are those",
        "An atom's partly filled shells, such as 3d, or else its outermost. An open f shell is "
        "named with the d shell through which it bonds, as 4f/5d.",
    ),
    (
        "t-SNE",
        "t-SNE",
        "A flat map in which similar rows lie close. Long distances on it mean little.",
    ),
    (
        "Voronoi cell",
        "voronoi",
        "The space that is nearer to one atom than to any other. Neighbours share a face of it.",
    ),
    (
        "Wyckoff position",
        "wyckoff",
        "A kind of site in the space group, as 16k: 16 such sites in the conventional cell. It is "
        "found to within 0.1 Å, and the letter can depend on the choice of origin.",
    ),
    ("μB", "μB", "The Bohr magneton, about the spin moment of one electron."),
    ("μ₀M", "μ₀M", "The magnetization, as a field in tesla (T). That of iron is about 2.2 T."),
]
# Groups of features, which count only as a whole label
GROUPS = {
    "angles": "how the bonds around an atom are arranged",
    "bond lengths": "their size, also against the covalent radii",
    "charge transfer": "differences of electronegativity; no computed charges",
    "composition": "the elements and their properties",
    "neighbours": "which elements surround an atom",
    "outer shells": "the atoms out to 6 Å",
    "packing": "the number of neighbours, and the room that an atom has",
}


def define_terms(items: Iterable[Any]) -> dict[str, str]:
    """The meaning of each term that these parts of a page use."""
    lines = {line for item in items for line in _lines(item)}
    text = "\n".join(lines)
    terms = {
        term: meaning for term, pattern, meaning in TERMS if re.search(f"(?im){pattern}", text)
    }
    if groups := [f"{name} ({meaning})" for name, meaning in GROUPS.items() if name in lines]:
        terms["groups of features"] = f"What the model reads: {'; '.join(groups)}."
    return dict(sorted(terms.items(), key=lambda entry: entry[0].lower()))


def _lines(item: Any) -> Iterator[str]:
    match item:
        case str(text) | Caution(text):
            yield text
        case Highlights(pairs) | (Mapping() as pairs):
            yield from map(str, [*pairs, *pairs.values()])
        case Table():
            yield from (item.title, item.reading)
            yield from (item.labels.get(str(name), str(name)) for name in item.frame)
        case go.Figure():
            layout = item.layout
            yield from (layout.title.text or "", (layout.meta or {}).get("reading", ""))
            for axis in (layout.xaxis, layout.yaxis):
                for text in (axis.title.text or "", *(axis.ticktext or ())):
                    yield str(text).replace("<br>", " ")
