"""Distances, and similarities that are no kernels."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist, pdist
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import cross_val_score

from tests.estimators.data import copies, sample
from unimkl import KernelStack, MKLClassifier, MKLRegressor, Problem, solve
from unimkl.banks import stored_bank
from unimkl.kernels import FunctionKernel, Linear
from unimkl.losses import Squared

X, TARGET, LABELS = sample(90)
TRAIN, NEW = slice(60), slice(60, None)
RIDGE = {"loss": "squared", "normalize": None, "fit_intercept": False, "p": np.inf, "tol": 1e-12}


def sigmoid(A, B):
    return np.tanh(A @ B.T)


def ridge_on_clipped(S, more=0):
    """Predictions for the new rows, and their kernel, by scikit-learn."""
    values, vectors = np.linalg.eigh(S[TRAIN, TRAIN])
    K = S[:, TRAIN] @ vectors[:, values > 0] @ vectors[:, values > 0].T + more
    return KernelRidge(kernel="precomputed").fit(K[TRAIN], TARGET[TRAIN]).predict(K[NEW]), K[NEW]


def test_a_repair_clips_the_spectrum_and_projects_new_rows(tmp_path):
    S = sigmoid(X, X)
    expected, K = ridge_on_clipped(S, X @ X[TRAIN].T)
    stack = KernelStack([X @ X.T, S])
    for kernels, rows in ("precomputed", stack), ([Linear(), FunctionKernel(sigmoid)], X):
        model = MKLRegressor(kernels, indefinite="repair", **RIDGE).fit(rows[TRAIN], TARGET[TRAIN])
        assert model.solution_.definiteness == "repaired"
        for own in copies(model, tmp_path) if rows is stack else [model]:
            assert_allclose(own.predict(rows[NEW]), expected, atol=1e-5)
            assert_allclose(own.transform(rows[NEW]), K, atol=1e-8)


def test_a_repair_leaves_kernels_alone():
    K = [np.exp(-cdist(X, X)), X @ X.T]
    model = MKLClassifier("precomputed", indefinite="repair").fit(K, LABELS)
    assert model.solution_.definiteness == "proved"
    assert_allclose(model.dual_coef_, MKLClassifier("precomputed").fit(K, LABELS).dual_coef_)


def test_a_problem_takes_a_repaired_bank():
    S = sigmoid(X, X)
    bank = stored_bank([S[TRAIN, TRAIN]], indefinite="repair")
    loss = Squared()
    found = solve(Problem(bank, TARGET[TRAIN], loss=loss, fit_intercept=False), tol=1e-12)
    assert_allclose(found.decision_function([S[NEW, TRAIN]]), ridge_on_clipped(S)[0], atol=1e-5)


@pytest.mark.parametrize("metric", ["euclidean", "chebyshev"])
def test_distances_are_scaled_by_the_training_rows_alone(metric, tmp_path):
    D = cdist(X, X, metric)
    expected, _ = ridge_on_clipped(np.exp(-D / D[TRAIN, TRAIN].mean()))
    whole = KernelStack.from_distances([1000 * D])
    model = MKLRegressor("precomputed", **RIDGE).fit(whole[TRAIN], TARGET[TRAIN])
    for own in copies(model, tmp_path):
        assert_allclose(own.predict(whole[NEW]), expected, atol=1e-5)
    model.fit(KernelStack.from_distances([D[TRAIN, TRAIN]]), TARGET[TRAIN])
    assert_allclose(model.predict(KernelStack.from_distances([D[NEW, TRAIN]])), expected, atol=1e-5)
    one = KernelStack.from_distances([D[-1:, TRAIN]])
    assert_allclose(model.predict(one), expected[-1:], atol=1e-5)


def test_labelled_distances_with_missing_subjects():
    ids = pd.Index([f"s{i}" for i in range(90)])
    first, second = (pd.DataFrame(cdist(V, V), ids, ids) for V in (X[:, :2], X[:, 2:]))
    second = second.iloc[10:, 10:].reindex(index=ids[::-1], columns=ids[::-1])
    stack = KernelStack.from_distances({"first": first, "second": second})
    model = MKLRegressor("precomputed", C=10)
    assert cross_val_score(model, stack, TARGET, error_score="raise").mean() > 0.4
    parts = model.fit(stack, TARGET).contributions(stack)[:, model.kernel_names_.index("second")]
    assert_allclose(parts[:10], parts[10:].mean())


def test_mistakes_name_the_way_out():
    D, model = cdist(X, X), MKLRegressor("precomputed")
    repairing = MKLRegressor("precomputed", indefinite="repair")
    from_distances = KernelStack.from_distances
    for attempt, message in [
        (lambda: model.fit([sigmoid(X, X)], TARGET), "from_distances.*indefinite='repair'"),
        (lambda: model.fit([D], TARGET), "from_distances"),
        (lambda: repairing.fit([D], TARGET), "holds distances"),
        (lambda: model.fit(from_distances([np.exp(-D)]), TARGET), "not 0 on its diagonal"),
        (lambda: model.fit(from_distances([D]), TARGET).predict([D]), "only the training rows"),
        (lambda: from_distances([-D]), "negative"),
        (lambda: from_distances([pdist(X)]), "squareform"),
        (lambda: MKLRegressor(indefinite="clip").fit(X, TARGET), "'error' or 'repair'"),
        (lambda: MKLRegressor(indefinite="repair", rank=5).fit(X, TARGET), "no rank"),
    ]:
        with pytest.raises(ValueError, match=message):
            attempt()
