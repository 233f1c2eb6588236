"""Held-out scores as a person reads them in a terminal."""

from collections.abc import Sequence
from typing import Any

from orbifield.cli.display.console import say, show, show_table

MOST_CLASSES = 12  # that fit side by side
MOST_ROWS = 5  # of the labels to check


def show_evaluations(result: Any, models: Sequence[Any] = ()) -> None:
    """Those of one target or of several, each with how its model learned it."""
    for number, evaluation in enumerate(getattr(result, "evaluations", [result])):
        if number:
            show()
        _show_scores(evaluation)
        for line in models[number].remarks if models else ():
            show(line)
        _show_labels(evaluation)


def _show_scores(evaluation: Any) -> None:
    dataset = evaluation.dataset
    if dataset.n_unlabelled:
        say(f"Left out {dataset.n_unlabelled:,} {dataset.row_name} with no label")
    show(f"{evaluation.heading}\n")
    if dataset.target.classes:
        _show_accuracy(evaluation)
    else:
        _show_errors(evaluation.scores)
    if evaluation.scatter:
        show(evaluation.scatter)


def _show_labels(evaluation: Any) -> None:
    for title, rows in (
        ("Repeated measurements that disagree badly", evaluation.disagreements),
        ("Labels to check first, by their held-out predictions", evaluation.suspect_labels),
    ):
        if len(rows):
            more = f" ({MOST_ROWS} of {len(rows):,}; --report has all)" * (len(rows) > MOST_ROWS)
            show(f"\n{title}{more}")
            columns = rows[:MOST_ROWS].to_dict("list")
            if columns["id"] == columns["formula"]:
                del columns["id"]
            show_table({key: v for key, v in columns.items() if key != "hint" or any(v)})


def _show_errors(scores: Any) -> None:
    show_table(scores.drop(columns="median_mae").to_dict("list"))
    show(
        "\nbaseline_mae is the error of always predicting the mean; "
        f"the median gives {scores.median_mae[0]:.4g}."
    )
    if "coverage" in scores:
        show("coverage is the share of true values inside the 90% interval.")


def _show_accuracy(evaluation: Any) -> None:
    scores, classes = evaluation.scores, evaluation.dataset.target.classes
    hidden = [f"accuracy_{name}" for name in classes if len(classes) > MOST_CLASSES]
    show_table(scores.drop(columns=hidden, errors="ignore").to_dict("list"))
    show("\nbaseline_accuracy is that of always naming the commonest class.")
    if hidden:
        show("The classes are too many to print one by one: --report has them.")
        return
    for recipe in scores.recipe:
        confusion = evaluation.confusion(recipe)
        show(f"\nConfusion matrix of {recipe}, over all splits (columns are predictions)")
        show_table({"true class": list(confusion.index)} | confusion.to_dict("list"))
