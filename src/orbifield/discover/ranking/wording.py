"""What a screen found and how it ranked, in words that the terminal and the report share."""

import pandas as pd

from orbifield.discover.ranking.screening import Screening
from orbifield.learning.model.domain import AVERAGED, SEEN


def describe_novelty(rows: pd.DataFrame) -> list[str]:
    return ["" if pd.isna(known) else "known" if known else "new" for known in rows["known"]]


def list_warnings(note: str) -> list[str]:
    """The parts of a row's note that its formula and `known` do not already tell."""
    return [text for text in note.split("; ") if text and not text.startswith((AVERAGED, SEEN))]


def describe_outcome(found: Screening) -> str:
    if found.n_passed:
        passing = f"{found.n_passed:,} of {found.n_candidates:,} candidates pass."
        passing = passing if found.n_passed < found.n_candidates else ""
        count = len(found.table)
        what = "to measure next" if found.explores else "best, one row a compound"
        these = "This is the one" if count == 1 else f"These are the {count:,}"
        return f"{passing} {these} {what}:".strip()
    if not found.n_candidates:
        return "There are no candidates."
    step, cut = found.funnel.loc[found.funnel["cut"].idxmax(), ["step", "cut"]]
    text = f"No candidate passes. “{step}” cuts the most: {cut:,} of {found.n_candidates:,}."
    return text + " These are the nearest misses, by their chance:" * bool(len(found.misses))


def describe_ranking(found: Screening) -> str:
    criteria = found.criteria
    aims = " and ".join(map(str, criteria.aims))
    text = f"Ranked by Pareto front for {aims}" if len(criteria.aims) > 1 else f"Ranked for {aims}"
    if not aims:
        text = "Ranked by chance"
    elif found.explores:
        text += ", with each value given the benefit of its uncertainty"
    elif not all(aim.chosen_class for aim in criteria.aims):
        text += ", with each value discounted by its uncertainty"
    sentences = [text + ", and kept varied" * found.explores]
    if found.n_wild:
        sentences.append(f"Those far from the training data ({found.n_wild:,}) come last")
    if criteria.requirements:
        sentences.append("The chance is that of truly meeting every requirement")
    if not found.explores:
        sentences.append("A known compound is one that a model was trained on")
    return ". ".join(sentences) + "."
