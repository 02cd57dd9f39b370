"""A formula alone, on the fast solvers."""

from functools import cache

import cvxpy as cp
import numpy as np
import pytest

from tests.losses.catalogue import BUILT_IN
from tests.losses.one_liners import ONE_LINERS, targets
from tests.losses.programs import optimum
from unimkl import Problem, ops, solve
from unimkl.formulations.symbolic import evaluate
from unimkl.losses import CustomLoss, Hinge, Loss, Poisson, Squared
from unimkl.norms import LpWeights


@cache
def sample(n):
    rng = np.random.default_rng(n)
    X = rng.normal(size=(n, 3))
    K = np.exp(-((X.T[:, :, None] - X.T[:, None]) ** 2))
    return K, X[:, 0] + np.sin(2 * X[:, 1]) + rng.normal(size=n) / 2


def stated(name, n, **options):
    formula, kind = ONE_LINERS[name]
    K, signal = sample(n)
    loss = CustomLoss(formula, y_columns=2 if kind == "censored" else None)
    return Problem(K, targets(kind, signal, np.random.default_rng(0)), loss=loss, **options)


@pytest.mark.parametrize("name", ONE_LINERS)
def test_every_method_finds_the_optimum_of_a_plain_program(name):
    problem = stated(name, 20, C=3)
    formula = ONE_LINERS[name][0]
    expected = optimum(sample(20)[0], lambda t: 3 * cp.sum(formula(t, problem.y))).objective
    for method in ("newton", "block-coordinate", "cutting-plane", "cvxpy-primal", "cvxpy-dual"):
        found = solve(problem, method, tol=1e-6)
        assert found.status == "optimal"
        assert found.primal == pytest.approx(expected, rel=2e-6)


@pytest.mark.parametrize("name", ONE_LINERS)
def test_working_sets_reach_the_tolerance(name):
    assert solve(stated(name, 600, norm=LpWeights(1)), "newton").status == "optimal"


@pytest.mark.parametrize("name", ["relative entropy", "censored", "pseudo-Huber"])
def test_the_printed_statements_have_the_values_of_the_solution(name):
    problem = stated(name, 20)
    found = solve(problem)
    assert evaluate(problem.primal(), problem, found) == pytest.approx(found.primal)
    assert evaluate(problem.dual(), problem, found) == pytest.approx(found.dual)


@pytest.mark.parametrize("loss", [loss for loss in BUILT_IN if not loss.total], ids=repr)
def test_a_retyped_loss_gives_the_same_model(loss):
    K, signal = sample(500)
    problem = Problem(K, targets(loss.targets, signal, np.random.default_rng(0)), loss=loss)
    ours, retyped = (
        solve(problem.replace(loss=own), "newton", tol=1e-7)
        for own in (loss, CustomLoss(loss.__call__))
    )
    assert retyped.primal == pytest.approx(ours.primal, rel=2e-7)
    np.testing.assert_allclose(retyped.theta, ours.theta, atol=1e-3)


@pytest.mark.parametrize("power", [1.01, 1.1, 1.5, 3, 8])
@pytest.mark.parametrize("y", [0.0, 0.7, -300.0])
def test_the_conjugate_of_a_power(power, y):
    z = np.append(0, np.outer([-1, 1], np.logspace(-12, 0.3, 40)))
    dual = power / (power - 1)
    found = CustomLoss(lambda t, y: cp.power(cp.abs(t - y), power, approx=False) / power).conjugate(
        z, y
    )
    np.testing.assert_allclose(found, y * z + np.abs(z) ** dual / dual, rtol=1e-11, atol=1e-15)


def test_predictions_stay_inside_a_closed_domain():
    K, signal = sample(20)
    found = solve(
        Problem(K, signal, loss=CustomLoss(lambda t, y: cp.abs(t - y) + t**1.5)), "newton"
    )
    expected = optimum(K, lambda t: (cp.sum(cp.abs(t - signal) + t**1.5), [t >= 0]))
    assert expected.t.min() < 1e-6
    assert found.decision_function(K).min() >= 0
    assert found.primal == pytest.approx(expected.objective, rel=1e-4)


def test_numpy_may_transform_the_targets():
    K, signal = sample(20)
    problems = [
        Problem(K, np.exp(signal), loss=CustomLoss(lambda t, y, log=log: cp.square(t - log(y)) / 2))
        for log in (np.log, cp.log)
    ]
    assert str(problems[0].dual()) == str(problems[1].dual())
    expected = solve(Problem(K, signal, loss=Squared()), tol=1e-9).primal
    assert solve(problems[0], tol=1e-9).primal == pytest.approx(expected)


def test_poisson_with_few_counts_above_zero():
    K, signal = sample(20)
    y = 40.0 * (signal == signal.max())
    expected = optimum(K, lambda t: cp.sum(cp.exp(t)) - y @ t).objective
    assert solve(Problem(K, y, loss=Poisson()), "newton").primal == pytest.approx(
        expected, rel=1e-4
    )


def test_labels_of_one_sign_need_no_intercept():
    K = sample(20)[0]
    expected = optimum(K, lambda t: cp.sum(cp.pos(1 - t)), intercept=False).objective
    found = solve(Problem(K, np.ones(20), loss=Hinge(), fit_intercept=False))
    assert found.primal == pytest.approx(expected, rel=1e-4)


class Undisciplined(Loss):
    def __call__(self, t, y):
        return ops.sqrt(1 + ops.square(t - y))


def test_a_subclass_that_cvxpy_cannot_take_runs_on_the_fast_solvers_alone():
    K, signal = sample(20)
    problem = Problem(K, signal, loss=Undisciplined())
    expected = optimum(K, lambda t: cp.sum(ONE_LINERS["pseudo-Huber"][0](t, signal))).objective
    assert solve(problem).primal == pytest.approx(expected, rel=1e-4)
    with pytest.raises(ValueError, match="DCP"):
        solve(problem, "cvxpy-primal")


@pytest.mark.parametrize(
    ("loss", "y", "reason"),
    [
        (Poisson(), [-1, 2, 1], "y >= 0"),
        (Poisson(), [0, 0, 0], "no minimum"),
        (CustomLoss(lambda t, y: -cp.log(t)), [1, 2, 3], "no minimum"),
        (CustomLoss(lambda t, y: cp.abs(t - np.log(y))), [-1, 2, 1], "finite for no prediction"),
        (CustomLoss(lambda t, y: cp.abs(t - cp.log(y))), [0, 2, 1], "finite for no prediction"),
        (CustomLoss(lambda t, y: cp.abs(t - y[:, 1]), y_columns=2), [1, 2, 3], r"shape \(3, 2\)"),
    ],
)
def test_targets_that_the_loss_cannot_take(loss, y, reason):
    with pytest.raises(ValueError, match=reason):
        Problem([np.eye(3)], y, loss=loss)
