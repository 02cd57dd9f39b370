"""The fast solvers against the cone programs and against published answers."""

from collections import Counter
from fractions import Fraction

import cvxpy as cp
import numpy as np
import pytest
from sklearn.metrics.pairwise import cosine_similarity, rbf_kernel
from sklearn.svm import SVC

from tests.solvers.campaign import random_problem, verdict
from tests.solvers.examples import FORMS, METHODS, example
from unimkl import Problem, certify, losses, norms, ops, solve
from unimkl.testing import reference_problems

LOSSES = [
    losses.Hinge(),
    losses.SquaredHinge(),
    losses.Logistic(),
    losses.Squared(),
    losses.EpsilonInsensitive(0.1),
    losses.Huber(0.5),
    losses.Quantile(0.3),
    losses.OneClass(0.4),
]
PS = [1, 1.001, 1.01, 4 / 3, 2, 4, 100, np.inf]
CS = [1e-4, 1e-2, 1, 1e2, 1e4]


def agree(problem, solvers):
    exact = solve(problem, "cvxpy-dual", tol=1e-6)
    for method, interleaved in solvers:
        fast = solve(problem, method, tol=1e-6, interleaved=interleaved)
        assert certify(problem, fast.alpha, fast.theta, fast.intercept).gap <= 1e-6
        # The two brackets around the optimum must overlap.
        slack = 1e-12 * max(abs(exact.primal), 1e-2 * problem.loss.total)
        assert max(fast.dual, exact.dual) <= min(fast.primal, exact.primal) + slack, method


@pytest.mark.parametrize("j", range(len(PS)), ids=[f"p={p:g}" for p in PS])
@pytest.mark.parametrize("i", range(len(LOSSES)), ids=map(repr, LOSSES))
def test_every_loss_and_p_on_every_method(i, j):
    loss, (K, z, y) = LOSSES[i], example(seed=i, degenerate=(i + j) % 2)
    weight = np.arange(30) % 4 / 2 if j % 3 == 0 else None
    problem = Problem(
        K, y if loss.targets == "labels" else z, loss=loss, norm=norms.LpWeights(PS[j]),
        C=CS[(i + 2 * j) % 5], sample_weight=weight, fit_intercept=loss.total or (i + j) % 3,
    )  # fmt: skip
    agree(problem, FORMS)


@pytest.mark.parametrize("loss", LOSSES[::2], ids=repr)
@pytest.mark.parametrize(
    "norm",
    [
        norms.BlockLp(1, [1, 2, 0.5, 3]),
        norms.BlockLp(3),
        norms.BlockLp(np.inf),
        norms.ElasticNet(0.3),
        norms.Grouped([0, 0, 1, 1], 2, 1),
        norms.Grouped([0, 1, 0, 1], 1, 4),
        norms.CustomNorm(lambda v: cp.norm1(v) + 2 * cp.norm2(v)),
    ],
    ids=repr,
)
def test_other_norms(norm, loss):
    K, _, y = example()
    agree(Problem(K, y, loss=loss, norm=norm), [*FORMS[:2], ("auto", True)])


@pytest.mark.parametrize("loss", LOSSES[::3], ids=repr)
@pytest.mark.parametrize(
    "norm",
    [
        *map(norms.ElasticNet, [0, 0.1, 0.9, 0.999, 1]),
        *(norms.Grouped([0, 1, 0, 2], 2, outer) for outer in (1, 1.5, 2)),
        norms.Grouped([0, 0, 0, 0]),
    ],
    ids=repr,
)
def test_norms_with_a_ball_take_every_method(norm, loss):
    K, _, y = example()
    agree(Problem(K, y, loss=loss, norm=norm), FORMS)


@pytest.mark.parametrize("lam", [0.5, 0.9999])
def test_the_elastic_net_keeps_the_right_kernels_among_many(lam):
    X = np.random.default_rng(0).normal(size=(500, 40, 1))
    K, norm = np.exp(-((X - X.transpose(0, 2, 1)) ** 2)), norms.ElasticNet(lam)
    got = solve(Problem(K, np.sign(X[0, :, 0] + X[1, :, 0]), norm=norm), tol=1e-9)
    u = np.sqrt(K @ got.alpha @ got.alpha)
    np.testing.assert_allclose(got.theta, (1 - norm.threshold(u) / u).clip(0) / lam, atol=1e-3)
    assert len(got.history) <= 15


@pytest.mark.parametrize("p", [1, 2])
def test_tasks_share_weights(p):
    K, z, y = example()
    agree(Problem(K, np.column_stack([y, np.sign(np.sin(3 * z))]), norm=norms.LpWeights(p)), FORMS)


def test_a_users_loss_with_its_conjugate_takes_the_fast_path():
    K, z, _ = example()
    quartic = losses.CustomLoss(
        lambda t, y: cp.square(t - y) + cp.abs(t - y) / 2,
        conjugate=lambda z, y: ops.multiply(z, y) + ops.square(ops.pos(ops.abs(z) - 0.5)) / 4,
    )
    agree(Problem(K, z, loss=quartic), FORMS)


@pytest.mark.parametrize("name", reference_problems())
def test_published_vectors(name):
    problem, objective, theta, intercept = reference_problems()[name]
    for method in ["auto", "block-coordinate", "block-coordinate-plain"]:
        got = solve(problem, method, tol=1e-9)
        assert got.primal == pytest.approx(objective, abs=1e-7)
        np.testing.assert_allclose([*got.theta, got.intercept], [*theta, intercept], atol=2e-4)


def test_one_kernel_is_an_svm():
    K, _, y = example(700)
    svc = SVC(kernel="precomputed", C=10, tol=1e-9).fit(K[1], y)
    got = solve(Problem(K[1:2], y, C=10), tol=1e-9)
    np.testing.assert_allclose(
        got.decision_function(K[1:2]), svc.decision_function(K[1]), atol=1e-4
    )


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("name", ["mkl_binary", "mkl_regression"])
def test_shogun(data_dir, name, method):
    data = np.load(data_dir / "shogun_reference" / f"{name}.npz")

    def grams(X):
        Z = data["X_train"]
        widths = data["gaussian_widths"]
        return [cosine_similarity(X, Z) ** 2, *(rbf_kernel(X, Z, gamma=1 / w) for w in widths)]

    binary = name == "mkl_binary"
    loss = losses.Hinge() if binary else losses.EpsilonInsensitive(0.01)
    problem = Problem(grams(data["X_train"]), data["y_train"], loss=loss, norm=norms.LpWeights(1))
    got = solve(problem, method, tol=1e-7)
    np.testing.assert_allclose(got.theta, data["expected_weights"], atol=2e-3)
    assert got.primal == pytest.approx(17.492714 if binary else 16.974357, abs=3e-6)
    f = got.decision_function(grams(data["X_test"]))
    np.testing.assert_allclose(np.sign(f) if binary else f, data["expected_predictions"], atol=1e-4)


@pytest.mark.skipif(np.finfo(np.longdouble).nmant <= 52, reason="needs extended precision")
@pytest.mark.parametrize("seed", [1295, 2354, 2956, 3269, 3711, 4546])
def test_interpolation_at_a_kink_is_certified_in_exact_arithmetic(seed):
    """C times the kernel is above 1e11, so the last digit of f decides the gap."""
    K, problem = random_problem(seed)
    got, exact = solve(problem), np.vectorize(Fraction)
    products, tau = exact(K) @ exact(got.alpha), Fraction(problem.loss.tau)
    r = exact(problem.y) - exact(got.theta) @ products - Fraction(got.intercept)
    risk = exact(problem.costs[0]) @ np.maximum(tau * r, (tau - 1) * r)
    v = got.theta * np.sqrt((products @ exact(got.alpha)).astype(float).clip(0))
    primal = problem.norm(v) ** 2 / 2 + float(risk)
    assert got.primal == pytest.approx(primal, rel=1e-6, abs=0)
    assert primal - got.dual <= 1e-4 * primal


@pytest.mark.parametrize("seed", range(60))
def test_campaign_slice(seed):
    found = verdict(seed)
    assert found == "optimal" or (found == "short" and np.finfo(np.longdouble).nmant <= 52)


@pytest.mark.parametrize("kind", ["rounded", "indefinite", "computed", "offset"])
def test_campaign_slice_on_other_kernels(kind):
    found = Counter(verdict(seed, kind) for seed in range(24, 40))
    assert found["wrong"] == 0 and found["optimal"] >= 5
    assert (found["refused"] > 0) == (kind == "indefinite")
