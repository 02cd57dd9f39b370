"""Columns of X that enter unpenalised."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression

from tests.estimators.data import KERNELS, outputs, sample
from unimkl import MKLClassifier, MKLOneClass, MKLRegressor, MKLRegressorCV, certify, load, save
from unimkl.kernels import Gaussian, Linear

X, Y, CLASSES = sample(classes=3)
NEW = sample(seed=1)[0]
COUNTS = np.exp(Y / 2).round()
FRAME = pd.DataFrame(X, columns=list("abcd"))


@pytest.mark.parametrize("joint", [True, False])
def test_least_squares_by_hand(joint):
    rows, new = (A * [1, 1, 1e3, 1e-3] + [0, 0, 5e4, 0] for A in (X, NEW))
    y, weight = np.column_stack([100 * Y + 7, X[:, 1] ** 2]), 1.0 + np.arange(60) % 3
    model = MKLRegressor([Linear(columns=[0, 1])], loss="squared", covariates=[3, 2], C=0.1)
    model.set_params(joint=joint, tol=1e-12).fit(rows, y, weight)

    A = np.column_stack([rows, np.ones(60)]) * np.sqrt(weight)[:, None]
    ridge = np.eye(2, 5) / np.sqrt(0.1 * model.kernel_scales_[0])
    right = np.vstack([y * np.sqrt(weight)[:, None], np.zeros((2, 2))])
    w = np.linalg.lstsq(np.vstack([A, ridge]), right)[0]
    assert_allclose(model.covariate_coef_, w[[3, 2]].T, rtol=1e-4)
    assert_allclose(model.intercept_, w[4], rtol=1e-4)
    assert_allclose(model.predict(new), new @ w[:4] + w[4], atol=1e-3)


def test_each_class_against_the_rest():
    model = MKLClassifier([Linear(columns=[1, 2, 3])], normalize=None, loss="logistic", C=0.1)
    model.set_params(covariates=0, joint=False, tol=1e-10).fit(X, CLASSES)
    stretch = [1e4, 1, 1, 1]  # a column so large is as good as unpenalised
    for k in range(3):
        peer = LogisticRegression(C=0.1, solver="newton-cholesky", tol=1e-12)
        peer.fit(X * stretch, k == CLASSES)
        assert model.covariate_coef_[k, 0] == pytest.approx(1e4 * peer.coef_[0, 0], abs=1e-4)
        expected = peer.decision_function(NEW * stretch)
        assert_allclose(model.decision_function(NEW)[:, k], expected, atol=1e-3)


MODELS = {
    "binary": (MKLClassifier(KERNELS), CLASSES > 0),
    "against the rest": (MKLClassifier(KERNELS), CLASSES),
    "binary softmax": (MKLClassifier(KERNELS, loss="multinomial"), CLASSES > 0),
    "softmax": (MKLClassifier(loss="multinomial"), CLASSES),
    "crammer-singer": (MKLClassifier(KERNELS, loss="crammer_singer", C=0.1), CLASSES > 0),
    "regression": (MKLRegressor(), 10 * Y),
    "one column": (MKLRegressor(), 10 * Y[:, None]),
    "poisson": (MKLRegressor(loss="poisson"), COUNTS),
    "search": (MKLRegressorCV(KERNELS, loss="poisson", Cs=[0.1, 1], ps=[2], cv=2), COUNTS),
}


@pytest.mark.parametrize("name", MODELS)
def test_a_fitted_model(name, tmp_path):
    model, y = MODELS[name]
    model = clone(model).set_params(covariates=[0, 3]).fit(X, y)
    expected = outputs(model, NEW)
    f = model.contributions(NEW).sum(axis=1) + NEW[:, [0, 3]] @ model.covariate_coef_.T
    f += model.intercept_
    assert_allclose(np.exp(f) if model.loss == "poisson" else f, expected, atol=1e-9)

    found = model.solution_
    parts = found.alpha, found.theta, found.intercept, found.covariate_coef
    assert certify(model.problem(X, y), *parts).gap <= model.tol

    save(model, tmp_path / "model")
    for twin in load(tmp_path / "model"), pickle.loads(pickle.dumps(model)):
        assert twin.covariates == [0, 3]
        assert_array_equal(twin.covariate_coef_, model.covariate_coef_)
        assert_array_equal(outputs(twin, NEW), expected)


@pytest.mark.parametrize(
    ("convert", "covariates"),
    [
        (lambda A: pd.DataFrame(A, columns=list("abcd")), ["c", "d"]),
        (lambda A: pd.DataFrame(A, columns=list("abcd")).astype("Int64"), pd.Index(["c", "d"])),
        (sparse.csc_matrix, slice(2, None)),
        (np.ndarray.tolist, [-2, -1]),
        (np.float32, np.array([False, False, True, True])),
        (np.int8, range(2, 4)),
    ],
    ids=["frame", "nullable", "sparse", "list", "float32", "int8"],
)
@pytest.mark.parametrize("kernels", [None, [Gaussian(0.1, columns=[0, 1])]], ids=["default", "own"])
def test_data_as_users_hold_it(kernels, convert, covariates):
    rows, new = (3 * X).round(), (3 * NEW).round()
    model = MKLRegressor(kernels, loss="squared", covariates=[2, 3], tol=1e-10)
    expected = model.fit(rows, Y).predict(new)
    model.set_params(covariates=covariates).fit(convert(rows), Y)
    assert_allclose(model.predict(convert(new)), expected, atol=1e-4)


def test_the_default_kernels_leave_them_out():
    model = MKLRegressor(covariates=[0]).fit(X, Y)
    moved = model.predict(NEW + [2, 0, 0, 0]) - model.predict(NEW)
    assert_allclose(moved, 2 * model.covariate_coef_[0])
    assert_allclose(model.bank(X).gram(3), MKLRegressor().fit(X[:, 1:], Y).bank(X[:, 1:]).gram(3))


@pytest.mark.parametrize("outlier", [0, 1e4])
def test_what_they_explain_does_not_set_the_scale(outlier):
    y = Y + outlier * (np.arange(60) == 0)
    model = MKLRegressor(covariates=[1], tol=1e-9)
    clean = model.fit(X, Y).predict(NEW)
    expected = model.fit(X, y).predict(NEW)
    assert_allclose(expected, clean, atol=0.4)
    found = model.fit(X, y + 500 * X[:, 1]).predict(NEW) - 500 * NEW[:, 1]
    assert_allclose(found, expected, atol=0.02)


def test_a_target_that_they_explain_entirely():
    model = MKLRegressor(covariates=[1]).fit(X, 3 * X[:, 1] + 2)
    assert_allclose(model.predict(NEW), 3 * NEW[:, 1] + 2, atol=1e-3)


def test_an_empty_choice_is_none():
    model = MKLRegressor(covariates=[]).fit(X, Y)
    assert_array_equal(model.predict(NEW), MKLRegressor().fit(X, Y).predict(NEW))
    assert not hasattr(model, "covariate_coef_")


@pytest.mark.parametrize(
    ("model", "rows", "message"),
    [
        (MKLRegressor("precomputed", covariates=[0]), [X @ X.T], "covariates .*precomputed"),
        (MKLRegressor(covariates=[9]), X, "covariates .* unknown columns"),
        (MKLRegressor(covariates="a"), X, "covariates .* need a DataFrame"),
        (MKLRegressor(covariates=X[:, :2]), X, "Put their values in X"),
        (MKLRegressor(covariates=slice(None)), X, "none for the default kernels"),
        (MKLRegressor(covariates="e"), FRAME.assign(e="site"), "column 'e'"),
        (MKLRegressor(KERNELS, covariates="e"), FRAME.assign(e="site"), "covariates .* column 'e'"),
        (MKLRegressor(KERNELS, covariates="e"), FRAME.assign(e=np.nan), "column 'e'"),
        (MKLRegressor(KERNELS, covariates=[0, 4]), FRAME.assign(e=pd.Timestamp(0)), "column 'e'"),
        (MKLOneClass(covariates=[0]), X, "takes no covariates"),
    ],
)
def test_refusals(model, rows, message):
    with pytest.raises(ValueError, match=message):
        model.fit(rows, Y)


def test_new_rows_need_their_covariates():
    model = MKLRegressor([Gaussian(columns=["a", "b"])], covariates="d").fit(FRAME, Y)
    with pytest.raises(ValueError, match="covariates .* column 'd'"):
        model.predict(FRAME.assign(d=np.nan))
