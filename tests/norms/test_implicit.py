"""Norms that are given by their dual alone, or with variables of their own."""

import pickle

import cvxpy as cp
import numpy as np
import pytest
import sympy as sp
from cvxpy.transforms import indicator
from cvxpy.transforms.partial_optimize import partial_optimize
from pytest import approx

from tests.norms.oracle import Primal
from tests.solvers.examples import example
from unimkl import Problem, solve
from unimkl.formulations.symbolic.evaluation import evaluate
from unimkl.norms import CustomNorm
from unimkl.testing import assert_dual_pair, assert_optimal

K, _, y = example()
SHARED = cp.Variable()


def parts(v):
    a, b = cp.Variable(2), cp.Variable(3)
    return cp.norm2(a) + cp.norm2(b), [v == cp.hstack([a[0], a[1] + b[0], b[1], b[2]])]


def split(v, share):
    return cp.norm2(cp.hstack([v[0], share])) + cp.norm2(cp.hstack([v[1] - share, v[2], v[3]]))


def as_problem(v):
    value, constraints = parts(v)
    return cp.Problem(cp.Minimize(value), constraints)


def with_indicator(v):
    value, constraints = parts(v)
    return value + indicator(constraints)


def largest_group(u):
    return cp.maximum(cp.norm2(u[:2]), cp.norm2(u[1:]))


def bounded_groups(u):
    bound = cp.Variable()
    return bound, [cp.norm2(u[:2]) <= bound, cp.norm2(u[1:]) <= bound]


LATENT = {
    "pair": CustomNorm(parts),
    "free variable": CustomNorm(lambda v: split(v, cp.Variable())),
    "variable from outside": CustomNorm(lambda v: split(v, SHARED)),
    "problem": CustomNorm(as_problem),
    "indicator": CustomNorm(with_indicator),
    "partial_optimize": CustomNorm(lambda v: partial_optimize(as_problem(v), dont_opt_vars=[v])),
    "dual": CustomNorm(dual=largest_group),
    "dual with a variable": CustomNorm(dual=bounded_groups),
    "both": CustomNorm(parts, dual=largest_group),
}


@pytest.fixture(scope="module")
def optimum():
    p, share = Primal(K, y), cp.Variable(len(y))
    first, second = cp.hstack([p.w[0], share]), cp.hstack([p.w[1] - share, *p.w[2:]])
    return p.optimum((cp.norm2(first) + cp.norm2(second)) ** 2 / 2)


@pytest.mark.parametrize("form", LATENT)
def test_every_way_to_write_latent_groups(form, optimum):
    problem = Problem(K, y, norm=pickle.loads(pickle.dumps(LATENT[form])))
    for method in ("auto", "cvxpy-primal", "cvxpy-dual"):
        found = solve(problem, method, tol=1e-6)
        assert found.primal == approx(optimum, rel=2e-6), method
    assert_optimal(problem, found.alpha, found.theta, found.intercept)
    assert evaluate(problem.primal(), problem, found) == approx(found.primal, rel=1e-7)
    assert evaluate(problem.dual(), problem, found) == approx(found.dual, rel=1e-7)
    assert "lVert" in sp.latex(problem.derivation())


@pytest.mark.parametrize("form", ["pair", "dual", "dual with a variable"])
def test_values_err_upwards(form):
    norm = LATENT[form]
    assert_dual_pair(norm)
    for x in np.random.default_rng(0).random((10, 4)):
        # The best split of the shared entry makes the two parts a straight line.
        length = np.hypot(x[0] + np.hypot(x[2], x[3]), x[1])
        reach = max(np.linalg.norm(x[:2]), np.linalg.norm(x[1:]))
        assert -1e-12 < norm(x) / length - 1 < 1e-8
        assert -1e-12 < norm.dual(x) / reach - 1 < 1e-8


@pytest.mark.parametrize("scale", [1e-4, 1, 1e4])
def test_solver_noise_does_not_fail_the_probes(scale):
    def convolution(v):
        z = cp.Variable(v.size)
        return scale * (cp.pnorm(z, 1.7, approx=False) + 0.5 * cp.norm1(v - z))

    norm, u = CustomNorm(convolution), np.linspace(0.1, 1, 40)
    norm.check(40)
    assert scale * norm.dual(u) == approx(max(np.linalg.norm(u, 17 / 7), 2), rel=1e-7)


def test_a_semidefinite_constraint():
    def trace(v):
        z = cp.Variable(v.size)
        return cp.sum(z), [cp.diag(z) >> cp.diag(v)]

    p = Primal(K, y)
    found = solve(Problem(K, y, norm=CustomNorm(trace)), tol=1e-6)
    assert found.primal == approx(p.optimum(cp.sum(p.v) ** 2 / 2), rel=2e-6)


@pytest.mark.parametrize(
    "norm, reason",
    [
        (CustomNorm(dual=cp.sum_squares), "scale with its argument"),
        (CustomNorm(dual=lambda u: cp.norm2(u[:2])), "positive and finite"),
        (CustomNorm(dual=lambda u: cp.sqrt(cp.sum_squares(u))), "DCP"),
        (CustomNorm(lambda v: cp.norm1(v) + cp.Variable()), "positive and finite"),
        (CustomNorm(lambda v: (cp.norm1(v), [v <= 1])), "not an absolute norm"),
        (CustomNorm(lambda v: (cp.norm1(v), "v <= 1")), "constraint belongs"),
        (CustomNorm(lambda v: cp.Parameter(nonneg=True) * cp.norm1(v)), "without a value"),
        (CustomNorm(parts, dual=cp.norm2), "dual norm is wrong"),
    ],
)
def test_refusals(norm, reason):
    with pytest.raises(ValueError, match=reason):
        norm.check(4)


def test_one_formula_is_needed():
    with pytest.raises(ValueError, match="takes functions"):
        CustomNorm()
