"""The gap holds for the true kernels, and nothing dilutes it."""

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.solvers import exact
from tests.solvers.examples import example
from unimkl import Problem, certify, ops, solve
from unimkl.banks import Bank, kernel_bank
from unimkl.kernels import Linear, Polynomial
from unimkl.losses import CustomLoss, Huber, Logistic, Loss, Squared
from unimkl.testing import assert_optimal

K, Z, Y = example()
FAR = Problem(K, Z + 1e7, loss=Huber(0.5))
BEST = solve(FAR, tol=1e-6)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("cache_size", [100, 0.001])
@pytest.mark.parametrize("scale", [1, 30, 300, 3000])
@pytest.mark.parametrize("kernel", [Polynomial(3, 0.5, columns=[0, 1]), Linear(columns=[0, 1])])
def test_the_gap_covers_the_rounding_of_computed_entries(kernel, scale, cache_size):
    X = np.random.default_rng(0).normal(size=(30, 2)) + scale
    problem = Problem(kernel_bank([kernel], X, cache_size=cache_size), Y)
    found = solve(problem)
    primal, dual = exact.bounds(exact.gram(kernel, X)[None], problem, found)
    assert found.dual <= dual + 1e-12 * abs(dual)
    assert found.status != "optimal" or primal - dual <= 1e-4 * primal
    assert found.status == "optimal" or scale > 1


@given(st.floats(-9e-7, 9e-7), st.floats(0, 4e-7), st.sampled_from([0, 1]))
def test_the_dual_is_a_lower_bound_however_alpha_misses_its_constraints(shift, stretch, b):
    alpha = BEST.alpha * (1 + stretch) + shift * np.abs(BEST.alpha).mean()
    dual = certify(FAR, alpha, BEST.theta, b * BEST.intercept).dual
    assert 0.99 * BEST.primal < dual <= BEST.primal


def test_the_logistic_dual_keeps_its_digits_at_a_huge_C():
    problem = Problem([np.eye(2)], [1, -1], loss=Logistic(), C=1e14)
    found = solve(problem)
    primal, dual = exact.bounds(exact.exact([np.eye(2)]), problem, found)
    assert found.dual == pytest.approx(dual, rel=1e-12) and found.dual <= primal


class Lifted(Loss):
    quadratic = True

    def __init__(self, constant):
        self.constant = constant

    def __call__(self, t, y):
        return ops.square(y - t) / 2 + self.constant

    def conjugate(self, z, y):
        return ops.multiply(y, z) + ops.square(z) / 2 - self.constant

    def domain(self, y):
        return -np.inf, np.inf


@pytest.mark.parametrize("constant", [1e6, -1e6, -0.1])
def test_a_constant_in_the_loss_changes_no_verdict(constant):
    plain, lifted = (Problem(K, Z, loss=loss) for loss in (Squared(), Lifted(constant)))
    rough = solve(plain, tol=0.1)
    candidate = rough.alpha, rough.theta, rough.intercept
    assert certify(lifted, *candidate).gap == pytest.approx(
        certify(plain, *candidate).gap, rel=1e-3
    )
    for method in "auto", "cvxpy-dual":
        found = solve(lifted, method)
        assert_optimal(plain, found.alpha, found.theta, found.intercept)


def test_a_loss_without_a_lower_bound_is_measured_from_zero_predictions():
    def gap(constant):
        loss = CustomLoss(lambda t, y: cp.exp(t) - cp.multiply(y, t) + constant)
        problem = Problem(K, Z, loss=loss, fit_intercept=False)
        return certify(problem, Z - 1, np.full(4, 0.01)).gap

    assert gap(1e5) == pytest.approx(gap(0), rel=1e-6) and 0.1 < gap(0) < np.inf


def test_the_oracle_tests_the_weights():
    problem = Problem(K, Z, loss=Squared(), C=1e-7)
    alpha, even = 1e-7 * (Z - Z.mean()), np.full(4, 0.5)
    assert certify(problem, alpha, even, Z.mean()).gap < 1e-4
    with pytest.raises(AssertionError, match="theta does not suit alpha"):
        assert_optimal(problem, alpha, even, Z.mean())
    forms = K @ alpha @ alpha
    assert_optimal(problem, alpha, forms / np.linalg.norm(forms), Z.mean())


def test_the_status_comes_from_fresh_products(monkeypatch):
    """Updates of the products are made to drift, and the solve must not believe them."""
    monkeypatch.setattr(
        Bank,
        "_change",
        lambda _, alpha, last: alpha if last is None else 0.999 * (alpha - last.alpha),
    )
    problem = Problem(K, Y)
    found = solve(problem)
    primal, dual = exact.bounds(exact.exact(K), problem, found)
    assert (found.primal, found.dual) == pytest.approx((primal, dual), rel=1e-10)
