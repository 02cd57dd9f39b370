"""Regression losses whose predictions are not simply estimates of y."""

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import PoissonRegressor, Ridge

from tests.estimators.data import KERNELS, sample
from unimkl import MKLRegressor, MKLRegressorCV, load, save
from unimkl.kernels import Linear
from unimkl.losses import Cox, CustomLoss, JointLoss, Poisson

LINEAR = {"kernels": [Linear()], "normalize": None, "tol": 1e-10}
X, Z, _ = sample()
NEW = sample(seed=1)[0]
COUNTS = np.random.default_rng(0).poisson(np.exp(1 + X[:, 0] / 2))
LOG_LINK = CustomLoss(lambda t, y: cp.exp(t) - cp.multiply(y, t))
INTERVAL = CustomLoss(lambda t, y: cp.square(t - y[:, 0]) + cp.square(t - y[:, 1]), y_columns=2)
SQUARES = JointLoss(lambda t, y: cp.sum_squares(t - y) / 2)


@pytest.mark.parametrize("loss", ["poisson", Poisson()], ids=str)
def test_poisson_regression_predicts_the_mean(loss):
    weight = np.arange(60) % 3
    model = MKLRegressor([Linear()], loss=loss, tol=1e-10).fit(X, COUNTS, weight)
    penalty = 1 / (model.kernel_scales_[0] * weight.sum())
    peer = PoissonRegressor(alpha=penalty, solver="newton-cholesky", tol=1e-12)
    peer.fit(X, COUNTS, weight)
    assert_allclose(model.predict(NEW), peer.predict(NEW), rtol=1e-4)
    f = model.contributions(NEW).sum(axis=1) + model.intercept_
    assert_allclose(f, np.log(peer.predict(NEW)), atol=1e-4)


def test_a_custom_loss_predicts_f_from_the_target_as_given():
    custom = MKLRegressor(KERNELS, loss=LOG_LINK, tol=1e-8).fit(X, COUNTS)
    built_in = MKLRegressor(KERNELS, loss="poisson", tol=1e-8).fit(X, COUNTS)
    assert_allclose(np.exp(custom.predict(NEW)), built_in.predict(NEW), rtol=1e-3)


def test_cross_validation_scores_the_mean():
    folds = [(np.arange(40), np.arange(40, 60))]
    model = MKLRegressorCV(
        loss="poisson", Cs=[2], ps=[2], cv=folds, scoring="neg_mean_squared_error", **LINEAR
    ).fit(X, COUNTS)
    peer = PoissonRegressor(alpha=1 / 80, tol=1e-10).fit(X[:40], COUNTS[:40])
    error = np.mean((peer.predict(X[40:]) - COUNTS[40:]) ** 2)
    assert model.best_score_ == pytest.approx(-error, rel=1e-3)


def test_a_loss_with_two_columns_has_one_prediction():
    model = MKLRegressor(loss=INTERVAL, **LINEAR).fit(X, np.column_stack([Z - 1, Z + 3]))
    assert_allclose(model.predict(NEW), Ridge(1 / 4).fit(X, Z + 1).predict(NEW), atol=1e-4)


@pytest.mark.parametrize("outputs", [None, 2])
def test_a_joint_loss(outputs, tmp_path):
    y = Z if outputs is None else np.column_stack([Z, X[:, 1]])
    loss = JointLoss(SQUARES.formula, outputs=outputs)
    model = MKLRegressor([Linear()], normalize=None, loss=loss, tol=1e-7).fit(X, y)
    assert_allclose(model.predict(NEW), Ridge(1).fit(X, y).predict(NEW), atol=1e-3)
    save(model, tmp_path / "model")
    assert_allclose(load(tmp_path / "model").predict(NEW), model.predict(NEW))


def test_a_custom_loss_of_the_residual_can_be_standardised():
    smooth_quantile = CustomLoss(lambda t, y: 0.9 * (y - t) + cp.logistic(t - y))
    model = MKLRegressor(KERNELS, loss=smooth_quantile, scale_target=True, tol=1e-8)
    expected = 1000 * model.fit(X, Z).predict(NEW) + 5
    assert_allclose(model.fit(X, 1000 * Z + 5).predict(NEW), expected, atol=1)


@pytest.mark.parametrize(
    "loss",
    ["poisson", LOG_LINK, CustomLoss(lambda t, y: t - cp.multiply(y, cp.log(t))), SQUARES],
    ids=["poisson", "log link", "restricted domain", "joint"],
)
def test_scaling_that_would_change_the_model_is_refused(loss):
    with pytest.raises(ValueError, match="scale_target=True would change"):
        MKLRegressor(loss=loss, scale_target=True).fit(X, COUNTS + 1)


@pytest.mark.parametrize(
    ("options", "y", "message"),
    [
        ({"loss": "poisson"}, Z, "y >= 0"),
        ({"loss": "poisson", "joint": False}, np.column_stack([COUNTS, Z]), "y >= 0"),
        ({"loss": INTERVAL}, Z, "needs y of shape"),
        ({"loss": INTERVAL, "joint": False}, X[:, :2], "joint=False"),
        ({"loss": Cox()}, X[:, :2], "survival"),
    ],
)
def test_refusals(options, y, message):
    with pytest.raises(ValueError, match=message):
        MKLRegressor(**options).fit(X, y)
