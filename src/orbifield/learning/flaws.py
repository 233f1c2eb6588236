"""Warnings about labels that disagree, and about scores that flatter."""

import logging

import numpy as np

from orbifield.learning.data.dataset import Dataset
from orbifield.learning.experiment import Experiment

log = logging.getLogger("orbifield")

SITES_DISAGREE = 0.1  # their share of the target's mean deviation that is worth a warning


def warn_of_flaws(experiment: Experiment, caveat: str) -> None:
    for text in (caveat, _copies_disagree(experiment.dataset), _sites_disagree(experiment)):
        if text:
            log.warning("Warning: %s", text)


def _copies_disagree(dataset: Dataset) -> str:
    if dataset.sites is not None:
        return ""
    first = np.unique(dataset.copies, return_index=True, return_inverse=True)
    originals = first[1][first[2]]
    gaps = np.abs(dataset.y - dataset.y[originals])
    differ = gaps > (0 if dataset.target.classes else 0.01 * dataset.y.std())
    if not differ.any():
        return ""
    pair = [originals[gaps.argmax()], gaps.argmax()]
    labels = dataset.target.as_labels(dataset.y[pair])
    one, other = (f"{i!r} ({y})" for i, y in zip(dataset.structures.ids[pair], labels, strict=True))
    return (
        f"{len(np.unique(originals[differ])):,} of the structures come more than once, with "
        f"different labels: {one} and {other}, for example. The model cannot tell them apart."
    )


def _sites_disagree(experiment: Experiment) -> str:
    """Equivalent sites are fitted as their mean, which is 0 for an antiferromagnet's spins."""
    target, y, sets = experiment.dataset.target, experiment.dataset.y, experiment.equivalents
    if target.classes or not np.ptp(y):
        return ""
    means = np.bincount(sets, y) / np.bincount(sets)
    if np.abs(y - means[sets]).mean() <= SITES_DISAGREE * np.abs(y - y.mean()).mean():
        return ""
    hint = " For a signed moment, learn its size with --absolute (in Python, absolute=True)."
    return (
        f"sites with the same surroundings differ in {target.label}. The model predicts their "
        f"mean.{hint if y.min() < 0 else ''}"
    )
