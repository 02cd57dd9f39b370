import numpy as np
import pytest
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)

from unimkl.estimators import (
    MKLClassifier,
    MKLClassifierCV,
    MKLOneClass,
    MKLRegressor,
    MKLRegressorCV,
    MKLSurvival,
)


class OnTimes(MKLSurvival):
    """The checks pass a vector y. `MKLSurvival` refuses that, as it says nothing of censoring."""

    def fit(self, X, y, sample_weight=None):
        return super().fit(X, with_events(y), sample_weight)

    def score(self, X, y, sample_weight=None):
        return super().score(X, with_events(y), sample_weight)


def with_events(y):
    return y if y is None else np.column_stack([np.abs(y := np.asarray(y)), np.ones(len(y))])


SMALL = {"Cs": (1.0, 3.0), "ps": (2.0,), "cv": 2}
DEFAULTS = [MKLClassifier(), MKLRegressor(), MKLOneClass(), OnTimes()]
SEARCHES = [MKLClassifierCV(**SMALL), MKLRegressorCV(**SMALL)]
VARIANTS = [
    MKLClassifier(loss="multinomial"),
    MKLRegressor(loss="poisson"),
    MKLRegressor(covariates=[0]),
    MKLRegressorCV(**SMALL | {"cv": "approximate-loo"}),
]

# SVC, SVR and OneClassSVM are excused from the same two. test_weights.py checks at a tight tol.
REASON = "asks for predictions equal to 1e-7, but the solver stops at tol=1e-4"
EXCUSED = {
    f"check_sample_weight_equivalence_on_{kind}_data": REASON for kind in ("dense", "sparse")
}


def excused(estimator):
    if getattr(estimator, "loss", None) == "poisson":
        return EXCUSED | {"check_regressor_multioutput": "passes negative y, whatever the tags say"}
    return EXCUSED


@parametrize_with_checks(DEFAULTS + SEARCHES + VARIANTS, expected_failed_checks=excused)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", DEFAULTS + SEARCHES, ids=repr)
def test_column_names(estimator):
    check_dataframe_column_names_consistency(type(estimator).__name__, estimator)
