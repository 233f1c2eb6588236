"""What the site and element networks are trained for: the absolute error, or the cross-entropy."""

import numpy as np

ROUNDING = 0.02  # of the absolute error's corner, in standard deviations of the target
SMOOTHING = 0.02  # the share of a label that all classes get, so that no output grows for ever


def absolute_gradient(errors: np.ndarray) -> np.ndarray:
    return errors / np.hypot(errors, ROUNDING)


def smooth_labels(labels: np.ndarray) -> np.ndarray:
    """From rows of 0 and 1. The gradient is the `softmax` of the outputs less the result."""
    return (1 - SMOOTHING) * labels + SMOOTHING / labels.shape[1]


def softmax(logits: np.ndarray) -> np.ndarray:
    shares = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return shares / shares.sum(axis=-1, keepdims=True)
