"""The notes that say why a prediction is blank, or how far to trust it."""

import numpy as np

Columns = dict[str, np.ndarray]  # a table as plain arrays


def add_note(notes: np.ndarray, where: np.ndarray, text: str) -> None:
    """Append to some entries of an object array of notes."""
    if len(before := notes[where]):
        notes[where] = np.where(before == "", text, before + f"; {text}")
