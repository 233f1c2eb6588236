"""An error that is scikit-learn's as well as ours. It stands apart because that import is slow."""

from sklearn import exceptions

from orbifield.errors import OrbifieldError


class NotFittedError(OrbifieldError, exceptions.NotFittedError):
    """An estimator was asked to predict before `fit`."""
