"""The notes that say why a prediction is blank, or how far to trust it."""

import numpy as np

Columns = dict[str, np.ndarray]  # a table as plain arrays
BY_RULE = "by rule: "  # starts the note of a class that physics gave in place of the model


def add_note(notes: np.ndarray, where: np.ndarray, text: str) -> None:
    """Append to some entries of an object array of notes."""
    if len(before := notes[where]):
        notes[where] = np.where(before == "", text, before + f"; {text}")
