"""What a screen found and how it ranked, in words that the terminal and the report share."""

import pandas as pd

from orbifield.discover.ranking.screening import Screening


def describe_novelty(rows: pd.DataFrame) -> dict[str, list[str]]:
    """The columns on whether each compound is new, under their headings, if they tell anything."""
    headings = {"in_training": "in training", "observed": "observed"}
    return {
        heading: ["" if pd.isna(value) else "yes" if value else "no" for value in rows[key]]
        for key, heading in headings.items()
        if key in rows and rows[key].notna().any()
    }


def number_notes(found: Screening, n_rows: int) -> tuple[list[str], list[str]]:
    """The footnote marks of the first rows, and the footnotes."""
    flags = found.cautions[:n_rows]
    marks = {flag: f"[{number}]" for number, flag in enumerate(flags.distinct(), 1)}
    footnotes = [f"{mark} {flag.text}" for flag, mark in marks.items()]
    return [" ".join(marks[flag] for flag in own) for own in flags.rows], footnotes


def describe_outcome(found: Screening) -> str:
    if found.n_passed:
        passing = f"{found.n_passed:,} of {found.n_candidates:,} candidates pass."
        passing = passing if found.n_passed < found.n_candidates else ""
        count = len(found.table)
        heading = f"The best {count:,}, one row a compound:" if count > 1 else "The best:"
        return f"{passing} {'To measure next:' if found.explores else heading}".strip()
    if not found.n_candidates:
        return "There are no candidates."
    step, cut = found.funnel.loc[found.funnel["cut"].idxmax(), ["step", "cut"]]
    text = (
        f"No candidate passes. The step “{step}” cuts the most: {cut:,} of {found.n_candidates:,}."
    )
    return text + " The nearest misses:" * bool(len(found.misses))


def describe_ranking(found: Screening) -> str:
    criteria = found.criteria
    aims = " and ".join(map(str, criteria.aims))
    text = f"Ranked by Pareto front for {aims}" if len(criteria.aims) > 1 else f"Ranked for {aims}"
    if not aims:
        text = "Ranked by chance"
    elif found.explores:
        text += ", with each value given the benefit of its uncertainty"
    elif any(aim.quantity.model and not aim.classes for aim in criteria.aims):
        text += ", with each value discounted by its uncertainty"
    sentences = [text + ", and kept varied" * found.explores]
    if found.n_far:
        sentences.append(f"Those far from the training data ({found.n_far:,}) come last")
    if found.table["near_copies"].any():
        sentences.append("Near copies of a better row, such as light dopings, give way to others")
    if criteria.requirements:
        sentences.append("The chance is that of truly meeting every requirement")
    if found.table["in_training"].any():
        sentences.append("A compound in a model's training data may only have been computed")
    return ". ".join(sentences) + "."
