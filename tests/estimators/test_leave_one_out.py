"""Approximate leave-one-out, against true refits and against the formula written out."""

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from pytest import approx
from sklearn.metrics import log_loss, r2_score
from sklearn.model_selection import KFold, LeaveOneOut, cross_val_predict

from tests.estimators.data import KERNELS, grams, sample
from unimkl import (
    KernelStack,
    MKLClassifier,
    MKLClassifierCV,
    MKLRegressor,
    MKLRegressorCV,
    Problem,
    leave_one_out,
    losses,
    norms,
    solve,
)
from unimkl.kernels import Gaussian, per_feature

X, TARGET, LABELS = sample(50)
SIGNS = 2.0 * LABELS - 1
K = np.array([*grams(X), *(kernel(X) for kernel in per_feature(Gaussian(2.0), 4))])
TASKS = np.column_stack([TARGET, X[:, 1] ** 2, np.sin(3 * X[:, 0])])
SQUARED = {"y": TARGET, "loss": losses.Squared()}


def refits(problem):
    held_out = []
    for i in range(problem.n):
        without = solve(problem.replace(sample_weight=np.arange(problem.n) != i), tol=1e-6)
        Z = None if problem.covariates is None else problem.covariates[[i]]
        held_out.append(without.decision_function(K[:, [i]], Z)[0])
    return np.array(held_out)


CASES = {
    "hinge": {"y": SIGNS, "C": 10},
    "hinge, sparse": {"y": SIGNS, "C": 10, "norm": norms.LpWeights(1)},
    "logistic": {"y": SIGNS, "loss": losses.Logistic(), "norm": norms.LpWeights(4 / 3)},
    "tube": {"y": TARGET, "loss": losses.EpsilonInsensitive(0.2), "C": 10},
    "one line": {"y": TARGET, "loss": losses.CustomLoss(lambda t, y: cp.abs(t - y) ** 1.5)},
    "elastic net": SQUARED | {"norm": norms.ElasticNet(0.3)},
    "groups": SQUARED | {"norm": norms.Grouped([0, 0, 1, 1, 2, 2, 3])},
    "penalty": SQUARED | {"norm": norms.WeightPenalty(cp.sum_squares)},
    "tasks": SQUARED | {"y": TASKS, "norm": norms.LpWeights(1.2)},
    "covariates": SQUARED | {"covariates": X[:, :2], "fit_intercept": False},
}


@pytest.mark.parametrize("name", CASES)
def test_it_explains_most_of_what_refits_change(name):
    """A first order misses the examples and kernels that enter or leave."""
    problem = Problem(K, **CASES[name])
    solution = solve(problem, tol=1e-6)
    truth, fitted = refits(problem), solution.decision_function(K, problem.covariates)
    error = np.abs(leave_one_out(problem, solution) - truth).sum()
    assert error < (0.2 if problem.fit.smooth else 0.5) * np.abs(fitted - truth).sum()


@pytest.mark.parametrize("y", [TARGET, TASKS], ids=["one task", "three"])
def test_it_is_exact_for_ridge_regression(y):
    problem = Problem(K, y, loss=losses.Squared(), norm=norms.LpWeights(np.inf), covariates=X[:, 1])
    assert_allclose(leave_one_out(problem, solve(problem, tol=1e-12)), refits(problem), atol=2e-3)


@pytest.mark.parametrize("y", [TARGET, TASKS], ids=["one task", "three"])
def test_the_curvature_is_that_of_the_dual(y):
    """One bordered matrix, with the Hessian H = K_θ + 2G'SG of Ω*(u(α)) for p = 2."""
    problem = Problem(K, y, loss=losses.Squared(), C=2)
    found = solve(problem, tol=1e-12)
    alpha, theta = found.alpha.reshape(50, -1), found.theta
    T = alpha.shape[1]
    G = (K @ alpha).reshape(len(K), -1)
    s = G @ alpha.ravel()
    S = np.diag(theta / s) - np.outer(theta, theta) / np.linalg.norm(s)
    H = np.kron(np.tensordot(theta, K, 1), np.eye(T)) + 2 * G.T @ S @ G
    Z = np.kron(np.ones((50, 1)), np.eye(T))
    inverse = np.linalg.inv(np.block([[H + np.eye(50 * T) / 2, Z], [Z.T, np.zeros((T, T))]]))
    blocks = np.einsum("iaib->iab", inverse[:-T, :-T].reshape(50, T, 50, T))
    change = np.einsum("iab,ib->ia", np.linalg.inv(blocks) - np.eye(T) / 2, alpha)
    expected = found.decision_function(K) - change.reshape(y.shape)
    assert_allclose(leave_one_out(problem, found), expected, atol=1e-4)


@pytest.mark.parametrize("p", [1, 2])
def test_a_ball_and_the_same_set_agree(p):
    ball = Problem(K, SIGNS, norm=norms.LpWeights(p))
    region = ball.replace(norm=norms.WeightSet(lambda theta: [cp.norm(theta, p) <= 1]))
    ours, theirs = (leave_one_out(own, solve(own, tol=1e-7)) for own in (ball, region))
    assert_allclose(ours, theirs, atol=0.02)


def test_a_reference_solution_serves_too():
    problem = Problem(K, SIGNS, norm=norms.LpWeights(1))
    fast, exact = solve(problem, tol=1e-8), solve(problem, "cvxpy-dual")
    assert_allclose(leave_one_out(problem, exact), leave_one_out(problem, fast), atol=1e-2)


@pytest.mark.parametrize("C", [1e-4, 1e-2, 0.1])
def test_few_free_examples_do_not_throw_it_far(C):
    problem = Problem(K, SIGNS, C=C, norm=norms.LpWeights(1))
    assert np.abs(leave_one_out(problem, solve(problem, tol=1e-3))).max() < 10


@pytest.mark.parametrize(
    ("options", "name"),
    [
        ({"y": LABELS, "loss": losses.Multinomial()}, "Multinomial"),
        ({"y": np.column_stack([np.exp(TARGET), LABELS]), "loss": losses.Cox()}, "Cox"),
        ({"y": SIGNS, "norm": norms.BlockLp(4)}, r"BlockLp\(q=4"),
    ],
)
def test_the_rest_is_refused_by_name(options, name):
    problem = Problem(K, **options)
    with pytest.raises(ValueError, match=name):
        leave_one_out(problem, solve(problem))


def test_without_a_kernel_it_is_the_mean_of_the_others():
    problem = Problem(0 * K, **SQUARED)
    assert_allclose(leave_one_out(problem, solve(problem)), (TARGET.sum() - TARGET) / 49, atol=1e-6)


def test_the_size_is_limited(monkeypatch):
    monkeypatch.setattr("unimkl.spans.first_order.MOST_SUPPORT", 10)
    problem = Problem(K, **SQUARED)
    with pytest.raises(ValueError, match="at most 10"):
        leave_one_out(problem, solve(problem))


def test_a_search_scores_as_true_leave_one_out_would():
    stack, options = KernelStack(K), {"kernels": "precomputed", "normalize": None}
    grid = {"Cs": [0.1, 3], "ps": [1.5, np.inf], "cv": "approximate-loo"}
    search = MKLRegressorCV(loss="squared", **options, **grid).fit(stack, TARGET)
    results = search.cv_results_
    for point, score in zip(results["params"], results["mean_test_score"], strict=True):
        model = MKLRegressor(loss="squared", **options, **point)
        assert score == approx(
            r2_score(TARGET, cross_val_predict(model, stack, TARGET, cv=50)), abs=0.02
        )
    assert search.duality_gap_ <= search.tol

    search = MKLClassifierCV(loss="logistic", scoring="neg_log_loss", **options, **grid)
    search.fit(stack, LABELS)
    model = MKLClassifier(loss="logistic", **options, **search.best_params_)
    chances = cross_val_predict(model, stack, LABELS, cv=LeaveOneOut(), method="predict_proba")
    assert search.best_score_ == approx(-log_loss(LABELS, chances), abs=0.02)


def test_a_search_checks_far_moves_under_a_kinked_loss(data_dir, monkeypatch):
    with np.load(data_dir / "concrete.npz") as data:
        rows, y = data["X"][::4], data["y"][::4]
    truth = r2_score(
        y,
        cross_val_predict(
            MKLRegressor(C=100, tol=1e-3), rows, y, cv=KFold(30, shuffle=True, random_state=0)
        ),
    )
    search = MKLRegressorCV(Cs=[100], ps=[2], cv="approximate-loo")
    assert search.fit(rows, y).best_score_ == approx(truth, abs=0.1)
    monkeypatch.setattr("unimkl.estimators.foldless._REFITS", 0)
    assert search.fit(rows, y).best_score_ < truth - 0.2


@pytest.mark.parametrize("options", [{}, {"joint": False}, {"joint": False, "per_target": True}])
def test_a_search_takes_several_classes(options):
    rows, _, classes = sample(90, classes=3)
    grid = {"Cs": [1e-3, 3], "ps": [2], "loss": "logistic", **options}
    search = MKLClassifierCV(KERNELS, cv="approximate-loo", **grid).fit(rows, classes)
    folds = MKLClassifierCV(KERNELS, cv=15, **grid).fit(rows, classes)
    ours, theirs = (own.cv_results_["mean_test_score"][1] for own in (search, folds))
    assert ours == approx(theirs, abs=0.06)


def test_a_search_refuses_groups_and_other_names():
    with pytest.raises(ValueError, match="groups"):
        MKLClassifierCV(cv="approximate-loo").fit(X, LABELS, groups=np.arange(50) // 2)
    with pytest.raises(ValueError, match="approximate-loo"):
        MKLClassifierCV(cv="loo").fit(X, LABELS)
    with pytest.raises(ValueError, match="CrammerSinger"):
        MKLClassifierCV(cv="approximate-loo", loss="crammer_singer").fit(X, LABELS)
