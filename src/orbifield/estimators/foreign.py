"""scikit-learn's estimators as members of an ensemble."""

from typing import Any, Self

import numpy as np

from orbifield._sparse import dense
from orbifield.errors import OrbifieldError
from orbifield.estimators.base import Estimator


class Foreign(Estimator):
    """Any scikit-learn regressor, classifier or pipeline. It is given weights if it takes them."""

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def __repr__(self) -> str:
        return repr(self.estimator)

    def fit(self, X: Any, y: Any, groups: Any = None, sample_weight: Any = None) -> Self:
        from sklearn.base import clone, is_classifier
        from sklearn.utils.validation import has_fit_parameter

        self.fitted_ = clone(self.estimator)
        if is_classifier(self.fitted_):
            self.classes_, y = np.unique(y, return_inverse=True)
        takes_weights = has_fit_parameter(self.fitted_, "sample_weight")
        weights = {"sample_weight": sample_weight} if takes_weights else {}
        self.fitted_.fit(self._table(X), y, **weights)
        return self

    def predict(self, X: Any) -> np.ndarray:
        return np.ravel(self.fitted_.predict(self._table(X)))

    def predict_proba(self, X: Any) -> np.ndarray:
        if hasattr(self.fitted_, "predict_proba"):
            return self.fitted_.predict_proba(self._table(X))
        return np.eye(len(self.classes_))[self.predict(X)]

    def _table(self, X: Any) -> Any:
        from sklearn.utils import get_tags

        return X if get_tags(self.fitted_).input_tags.sparse else dense(X)


def as_member(estimator: Any, n_classes: int) -> Estimator:
    """One of ours as it is, and any other wrapped."""
    if isinstance(estimator, Estimator):
        return estimator
    from sklearn.base import is_classifier

    if is_classifier(estimator) != bool(n_classes):
        kind = "classes" if n_classes else "numbers"
        raise OrbifieldError(f"the target holds {kind}, which {estimator!r} cannot learn")
    return Foreign(estimator)
