import pickle

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV, GroupKFold

from tests.estimators.data import KERNELS, grams, outputs, sample
from unimkl.estimators import (
    KernelStack,
    MKLClassifier,
    MKLClassifierCV,
    MKLRegressor,
    MKLRegressorCV,
)
from unimkl.norms import ElasticNet

X, TARGET, LABELS = sample(classes=3)
PLAIN = {MKLClassifierCV: MKLClassifier, MKLRegressorCV: MKLRegressor}


def margin(model, X, y):
    """Smooth in the model, and evaluated on rows that the search has not prepared."""
    return model.decision_function(X[::-1])[np.arange(len(y)), y[::-1]].mean()


@pytest.mark.parametrize(
    ("search", "rows", "y", "options", "scoring"),
    [
        (MKLClassifierCV, X, LABELS == 1, {"kernels": KERNELS}, None),
        (MKLClassifierCV, X, LABELS, {"loss": "logistic"}, "neg_log_loss"),
        (MKLClassifierCV, X, LABELS, {"kernels": KERNELS, "joint": False}, margin),
        (MKLClassifierCV, X, X[:, :2] > 0, {"class_weight": "balanced"}, "f1_macro"),
        (MKLRegressorCV, X, 50 * TARGET, {}, None),
        (MKLRegressorCV, KernelStack(grams(X)), X[:, :2], {"kernels": "precomputed"}, None),
    ],
)
def test_scores_equal_a_grid_search(search, rows, y, options, scoring):
    Cs, ps, options = [3.0, 0.2], [1.0, np.inf, 2.0], options | {"tol": 1e-9}
    ours = search(Cs=Cs, ps=ps, cv=3, scoring=scoring, **options).fit(rows, y)
    grid = GridSearchCV(PLAIN[search](**options), {"C": Cs, "p": ps}, cv=3, scoring=scoring)
    grid.fit(rows, y)
    assert ours.cv_results_["params"] == grid.cv_results_["params"]
    for key in "param_C", "param_p":
        assert list(ours.cv_results_[key]) == list(grid.cv_results_[key])
    mean = ours.cv_results_["mean_test_score"]
    assert list(ours.cv_results_["rank_test_score"]) == [1 + sum(mean > own) for own in mean]
    for key in "mean_test_score", "std_test_score", "split1_test_score":
        assert ours.cv_results_[key] == approx(grid.cv_results_[key], abs=1e-3)
    assert ours.best_params_ == grid.best_params_ == {"C": ours.C_, "p": ours.p_}
    assert outputs(ours, rows) == approx(outputs(grid.best_estimator_, rows))


def test_validation_rows_do_not_leak_into_training():
    fold = [(np.arange(40), np.arange(40, 60))]
    wild, y = X.copy(), TARGET.copy()
    wild[50:], y[50:] = 1e3, 1e3

    def first_prediction(model, X, y):
        return model.predict(X)[0]

    model = MKLRegressorCV(Cs=[1], ps=[2], cv=fold, scoring=first_prediction)
    assert model.fit(wild, y).best_score_ == approx(model.fit(X, TARGET).best_score_, rel=1e-12)


def test_groups_and_weights():
    weight, groups = 1 + np.arange(60) % 3, np.arange(60) % 4
    model = MKLRegressorCV(KERNELS, Cs=[2], ps=[2], cv=GroupKFold(2))
    train, test = next(GroupKFold(2).split(X, groups=groups))
    plain = MKLRegressor(KERNELS, C=2).fit(X[train], TARGET[train], weight[train])
    scores = model.fit(X, TARGET, weight, groups).cv_results_["split0_test_score"]
    assert scores == approx([plain.score(X[test], TARGET[test], weight[test])])


def test_a_given_norm_leaves_only_c_to_choose():
    ours = MKLRegressorCV(KERNELS, norm=ElasticNet(0.5), Cs=[0.01, 1], cv=2).fit(X, TARGET)
    grid = GridSearchCV(MKLRegressor(KERNELS, norm=ElasticNet(0.5)), {"C": [0.01, 1]}, cv=2)
    assert ours.best_params_ == grid.fit(X, TARGET).best_params_
    assert ours.best_score_ == approx(grid.best_score_, abs=1e-2)


@pytest.mark.parametrize(
    "options", [{"Cs": []}, {"Cs": 5}, {"Cs": [0]}, {"ps": [0.5]}, {"scoring": ["r2"]}, {"cv": []}]
)
def test_bad_grids_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        MKLRegressorCV(**options).fit(X, TARGET)


def test_a_scorer_sees_a_real_model_and_the_data_as_given():
    seen = []

    def scorer(model, rows, y):
        twin = pickle.loads(pickle.dumps(model))
        assert twin.contributions(rows).sum(axis=1) + twin.intercept_ == approx(model.predict(rows))
        seen.append((type(model), model.C, model.p, type(rows), type(y)))
        return 0.0

    search = MKLRegressorCV(Cs=[1, 3], ps=[1, 4], cv=2, scoring=scorer)
    search.fit(X.tolist(), pd.Series(TARGET))
    assert seen == [(MKLRegressor, C, p, list, pd.Series) for C in (1, 3) for p in (1, 4)] * 2


def fussy(model, X, y):
    if model.C < 1:
        raise RuntimeError("too small")
    return model.score(X, y)


@pytest.mark.parametrize("scoring", ["neg_max_error", fussy])
def test_scorers_that_take_no_weights_or_fail_behave_as_in_a_grid_search(scoring):
    weight, options = 1 + np.arange(60) % 3, {"cv": 2, "scoring": scoring}
    found = []
    for search in (
        MKLRegressorCV(Cs=[0.1, 1], ps=[2], tol=1e-9, **options),
        GridSearchCV(MKLRegressor(tol=1e-9), {"C": [0.1, 1]}, **options),
    ):
        with pytest.warns(UserWarning) as caught:
            found.append(search.fit(X, TARGET, sample_weight=weight).cv_results_["mean_test_score"])
        assert any("does not support sample_weight" in str(each.message) for each in caught)
    assert found[0] == approx(found[1], abs=1e-3, nan_ok=True)


def test_warning_filters_reach_the_workers():
    model = MKLRegressorCV(Cs=[1], ps=[1], cv=2, n_jobs=2, max_iter=1, scoring=fussy)
    with pytest.raises(ConvergenceWarning, match="max_iter") as raised:  # by the suite's filter
        model.fit(X, TARGET)
    assert "_on_folds" in [entry.name for entry in raised.traceback]  # and not in the final fit
