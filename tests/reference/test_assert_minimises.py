"""Judging primal models, which have no dual variables."""

from dataclasses import replace

import cvxpy as cp
import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from unimkl import Problem, losses, solve
from unimkl.testing import assert_minimises, assert_optimal, primal, reference_problems

KNOWN = reference_problems()
HINGE = KNOWN["hinge-p2"].problem
Z = KNOWN["squared-q4"].problem.y
CLASSES = np.digitize(Z, [-0.4, 0.4])
COVARIATE = np.arange(1, 13)[:, None] / 12
PROBLEMS = {name: known.problem for name, known in KNOWN.items()} | {
    "multinomial": HINGE.replace(y=CLASSES, loss=losses.Multinomial(), covariates=COVARIATE),
    "crammer-singer": HINGE.replace(y=CLASSES, loss=losses.CrammerSinger()),
    "cox": HINGE.replace(y=np.column_stack([np.exp(-Z), CLASSES > 0]), loss=losses.Cox()),
    "poisson": HINGE.replace(y=CLASSES, loss=losses.Poisson()),
    "joint": HINGE.replace(y=Z, loss=losses.JointLoss(lambda t, y: 5 * cp.norm_inf(y - t))),
    "two tasks": HINGE.replace(y=np.column_stack([Z, Z**2]), loss=losses.Huber(0.3)),
}


def ridge(loss):
    """Kernel ridge regression, its exact coefficients c, and the relative excess of (1 + e)·c."""
    K = HINGE.bank.gram(1)
    c = np.linalg.solve(K + np.eye(12), Z)
    curvature = (c @ K @ c + np.sum((K @ c) ** 2)) / (Z @ c)
    problem = Problem([K], Z, loss=loss, fit_intercept=False)
    return problem, lambda excess: [(1 + np.sqrt(excess / curvature)) * c]


@pytest.mark.parametrize("name", PROBLEMS)
def test_every_kind_of_problem(name):
    problem = PROBLEMS[name]
    found = solve(problem, "cvxpy-primal", tol=1e-7)
    coefficients = np.multiply.outer(found.theta, found.alpha)
    options = {"tol": 1e-5, "covariate_coef": found.covariate_coef}
    excess = assert_minimises(problem, coefficients, found.intercept, **options)
    assert excess.objective == pytest.approx(found.primal, rel=1e-9)
    with pytest.raises(AssertionError, match="Not a minimum"):
        assert_minimises(problem, 0.9 * coefficients, found.intercept, **options)


def test_a_primal_solver_passes_where_assert_optimal_cannot_judge():
    X = np.sin(np.outer(np.arange(1, 13), [1, 2, 3]))
    peer = LogisticRegression(tol=1e-8).fit(X, HINGE.y)
    problem = Problem([X @ X.T], HINGE.y, loss=losses.Logistic())
    c = np.linalg.lstsq(X.T, peer.coef_[0])[0]
    assert_minimises(problem, [c], peer.intercept_[0], tol=1e-8)
    with pytest.raises(AssertionError, match="gap is inf"):
        assert_optimal(problem, c, [1.0], peer.intercept_[0])


@pytest.mark.parametrize("tol", [1e-3, 1e-7])
@pytest.mark.parametrize(
    "loss", [losses.Squared(), losses.CustomLoss(lambda t, y: cp.square(y - t) / 2 + 10)], ids=str
)
def test_the_verdict_turns_at_tol_whatever_constant_the_loss_has(loss, tol):
    problem, off_by = ridge(loss)
    assert assert_minimises(problem, off_by(0.98 * tol), tol=tol).gap > 0.97 * tol
    with pytest.raises(AssertionError, match="Not a minimum"):
        assert_minimises(problem, off_by(1.02 * tol), tol=tol)


def test_a_loose_bound_is_tightened_and_never_blamed_on_the_model(monkeypatch):
    def loose(problem, method, tol, start):
        found = solve(problem, method, tol=tol)
        return found if method in sound else replace(found, dual=found.dual - 0.1)

    problem, off_by = ridge(losses.Squared())
    monkeypatch.setattr(primal, "solve_quietly", loose)
    sound = ["cvxpy-primal"]
    assert_minimises(problem, off_by(0))
    sound = []
    with pytest.raises(RuntimeError, match="Cannot decide"):
        assert_minimises(problem, off_by(0))


def test_a_loose_bound_excuses_no_model(monkeypatch):
    problem, off_by = ridge(losses.Squared())
    found = solve(problem, tol=1e-10)
    bounds = iter([replace(found, primal=1e9), replace(found, dual=-1e9)])
    monkeypatch.setattr(primal, "solve_quietly", lambda *_: next(bounds))
    with pytest.raises(AssertionError, match="Not a minimum"):
        assert_minimises(problem, off_by(0.01))


def test_the_message_locates_the_fault():
    found = solve(HINGE, tol=1e-8)
    coefficients = np.outer(found.theta, found.alpha)
    with pytest.raises(AssertionError, match=r"(?s)2\.8319.* can be reached.*has mean 0\.5 "):
        assert_minimises(HINGE, coefficients, found.intercept + 0.5)
    with pytest.raises(AssertionError, match="differs most in kernel 2, 0 against"):
        assert_minimises(HINGE, coefficients * [[1], [1], [0]], found.intercept)


@pytest.mark.parametrize(
    ("changes", "coefficients", "message"),
    [
        ({}, np.zeros(12), r"expected \(3, 12\)"),
        ({}, np.full((3, 12), np.nan), "non-finite"),
        ({"covariates": COVARIATE}, np.zeros((3, 12)), "covariate_coef must be given"),
        ({"fit_intercept": False}, np.zeros((3, 12)), "intercept must be 0"),
        (
            {"y": 1 + Z**2, "loss": losses.CustomLoss(lambda t, y: t - cp.multiply(y, cp.log(t)))},
            np.zeros((3, 12)),
            "loss is infinite",
        ),
    ],
)
def test_bad_models(changes, coefficients, message):
    with pytest.raises(AssertionError, match=message):
        assert_minimises(HINGE.replace(**changes), coefficients, -1.0)
