"""Held-out scores: of a whole model, or of each of its targets."""

import inspect
import warnings
from collections.abc import Callable
from functools import partial
from traceback import format_exc

import numpy as np
from scipy.special import expit
from sklearn import metrics
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, is_classifier
from sklearn.utils.metaestimators import available_if

from unimkl.arrays import Array, Data
from unimkl.estimators.targets import Coding, checked_targets

Scorer = Callable[..., float]

#: The regression metrics that score all the targets in one call, with their signs.
_AT_ONCE: dict[object, tuple[Callable[..., Array], int]] = {
    None: (metrics.r2_score, 1),
    "r2": (metrics.r2_score, 1),
    "explained_variance": (metrics.explained_variance_score, 1),
    "neg_mean_squared_error": (metrics.mean_squared_error, -1),
    "neg_root_mean_squared_error": (metrics.root_mean_squared_error, -1),
    "neg_mean_absolute_error": (metrics.mean_absolute_error, -1),
}


def checked_score(
    scorer: Scorer, model: BaseEstimator, X: Data, y: Data, weight: Array | None
) -> float:
    """As in `GridSearchCV`, a scorer that takes no weights or that fails gives a warning."""
    named = "sample_weight" in inspect.signature(scorer).parameters
    try:
        if weight is not None and (named or type(scorer).__module__.startswith("sklearn.")):
            try:
                return float(scorer(model, X, y, sample_weight=weight))
            except TypeError as error:  # from the metric inside a scorer of scikit-learn's
                if "sample_weight" not in str(error):
                    raise
        if weight is not None:
            warnings.warn(f"The scoring {scorer} does not support sample_weight.", stacklevel=2)
        return float(scorer(model, X, y))
    except (TimeoutError, Warning):
        raise
    except Exception:
        warnings.warn(f"Scoring failed, so this score is NaN:\n{format_exc()}", stacklevel=2)
        return np.nan


def target_scores(
    estimator: BaseEstimator,
    scoring: str | Scorer | None,
    coding: Coding,
    X: Data,
    y: Data,
    weight: Array | None,
    values: Array,
) -> Array:
    """A score for each column of the decision `values`. A class is scored against the rest."""
    y = checked_targets(y, len(values)).reshape(len(values), -1)
    kind: Callable[[Array], BaseEstimator] = _RegressorStandIn
    if is_classifier(estimator):
        kind = partial(_ClassifierStandIn, probabilistic=hasattr(estimator, "predict_proba"))
        if coding.indicator is None and coding.classes is not None:
            y = y == coding.classes[-values.shape[1] :]
        y = y.astype(int)
    else:
        y = y.astype(float)
        if coding.logarithmic:
            values = np.exp(values)
        if not callable(scoring) and scoring in _AT_ONCE:
            metric, sign = _AT_ONCE[scoring]
            return sign * metric(y, values, sample_weight=weight, multioutput="raw_values")
    scorer = metrics.check_scoring(kind(values[:, 0]), scoring)
    pairs = zip(values.T, y.T, strict=True)
    return np.array([checked_score(scorer, kind(own), X, target, weight) for own, target in pairs])


class _StandIn(BaseEstimator):
    """Stands for one target's model before a scorer. It knows only the held-out rows."""

    def __init__(self, values: Array) -> None:
        self.values = values

    def fit(self, X: Data, y: Data) -> None:
        raise NotImplementedError("With per_target=True, a scorer can only ask for predictions.")


class _RegressorStandIn(RegressorMixin, _StandIn):
    def predict(self, X: Data) -> Array:
        return self.values


class _ClassifierStandIn(ClassifierMixin, _StandIn):
    classes_ = np.arange(2)

    def __init__(self, values: Array, probabilistic: bool) -> None:
        super().__init__(values)
        self.probabilistic = probabilistic

    def decision_function(self, X: Data) -> Array:
        return self.values

    def predict(self, X: Data) -> Array:
        return (self.values > 0).astype(int)

    @available_if(lambda self: self.probabilistic)
    def predict_proba(self, X: Data) -> Array:
        return expit(np.column_stack([-self.values, self.values]))
