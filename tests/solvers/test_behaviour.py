"""What the fast solvers promise besides the right objective."""

import dataclasses
import multiprocessing
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import cvxpy as cp
import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning

from tests.solvers.examples import FORMS, METHODS, example
from unimkl import Problem, certify, solve, solve_path
from unimkl.losses import EpsilonInsensitive, JointLoss, Logistic, OneClass, Squared
from unimkl.norms import BlockLp, Grouped, LpWeights

K, Z, Y = example()


@pytest.mark.parametrize(("method", "interleaved"), FORMS)
def test_inactive_weights_are_exactly_zero(method, interleaved):
    problem = Problem([*K, K[0] / 2, K[1] * 0.9], Y, norm=LpWeights(1))
    theta = solve(problem, method, interleaved=interleaved).theta
    assert theta[4] == theta[5] == 0
    assert theta.sum() == pytest.approx(1, abs=1e-12)


@pytest.mark.parametrize("method", METHODS)
def test_weights_are_pinned_at_tiny_C(method):
    # As C vanishes, alpha is C times the centred targets.
    s = np.einsum("i,mij,j->m", Z - Z.mean(), K, Z - Z.mean())
    got = solve(Problem(K, Z, loss=Squared(), C=1e-8), method, tol=1e-6)
    np.testing.assert_allclose(got.theta, s / np.linalg.norm(s), atol=2e-3)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("kernel", "target"), [(1e-8, 1), (1e8, 1e-5), (1e3, 1e7)])
def test_units_do_not_matter(method, kernel, target):
    plain = solve(Problem(K, Z, loss=EpsilonInsensitive(0.1)), method, tol=1e-8)
    loss = EpsilonInsensitive(0.1 * target)
    got = solve(Problem(kernel * K, target * Z, loss=loss, C=target / kernel), method, tol=1e-8)
    np.testing.assert_allclose(got.theta, plain.theta, atol=3e-4)
    assert got.primal == pytest.approx(plain.primal * target**2 / kernel, rel=2e-8)


@pytest.mark.parametrize("p", [1.2, 2, 4])
def test_theorem_1(p):
    """Exact solves and the analytic update never raise the objective, and close the gap."""
    problem = Problem(K + 0.01 * np.eye(30), Y, norm=LpWeights(p))
    got = solve(problem, "block-coordinate-plain", interleaved=False, tol=1e-10)
    primal = np.array([record.primal for record in got.history])
    assert len(primal) > 5 and (np.diff(primal) <= 1e-10 * primal[0]).all()
    assert got.primal == pytest.approx(solve(problem, "cvxpy-primal", tol=1e-8).primal, rel=1e-8)


def test_second_order_and_acceleration_save_steps():
    problem = Problem(K, Y, norm=LpWeights(1.1))
    names = ["newton", "block-coordinate", "block-coordinate-plain"]
    steps = [len(solve(problem, name, tol=1e-7).history) for name in names]
    assert steps[0] < steps[1] < steps[2]


@pytest.mark.parametrize("seed", [19, 20, 25])
def test_discrete_features_do_not_stall_newton(seed):
    """Many examples are equal under the active kernels, so alpha is not unique."""
    rng = np.random.default_rng(seed)
    X = rng.integers(0, 3, size=(8, 100, 1))
    y = np.where(X[0, :, 0] + X[1, :, 0] + rng.normal(size=100) > 2, 1, -1)
    problem = Problem(np.exp(-((X - X.transpose(0, 2, 1)) ** 2.0)), y, C=0.3, norm=LpWeights(1))
    assert solve(problem, "newton", max_iter=12).status == "optimal"


@pytest.mark.parametrize("loss", [Squared(), Logistic(), EpsilonInsensitive(0.1), OneClass(0.3)])
@pytest.mark.parametrize("intercept", [True, False])
def test_large_enough_for_working_sets_and_estimated_steps(loss, intercept):
    K, _, y = example(900)
    K = np.concatenate([K**power for power in range(1, 8)])
    problem = Problem(K, y, loss=loss, norm=LpWeights(1.5), fit_intercept=loss.total or intercept)
    got = solve(problem, tol=1e-6)
    products = K @ got.alpha
    v = got.theta * np.sqrt(products @ got.alpha)
    risk = problem.costs[0] @ loss(got.theta @ products + got.intercept, problem.y)
    primal = np.linalg.norm(v, 1.2) ** 2 / 2 + risk + loss.total * got.intercept
    assert got.primal == pytest.approx(primal, rel=1e-9)


def test_warm_start_and_path():
    problem = Problem(K, Y)
    cold = solve(problem, tol=1e-7)
    assert len(solve(problem, tol=1e-7, warm_start=cold).history) <= 3 < len(cold.history)
    path = solve_path(problem, Cs=[10, 0.01, 0.1], ps=[1, 2, np.inf], tol=1e-7)
    assert len(path) == 9
    for (C, p), got in path.items():
        expected = solve(Problem(K, Y, C=C, norm=LpWeights(p)), tol=1e-7)
        assert got.primal == pytest.approx(expected.primal, rel=2e-7)
    with pytest.raises(ValueError, match="warm_start"):
        solve(Problem(K[:2], Y), warm_start=cold)


@pytest.mark.parametrize("limit", [{"max_iter": 1}, {"time_limit": 0}])
def test_limits_warn_and_report_the_true_gap(limit):
    problem, (name,) = Problem(K, Y), limit
    with pytest.warns(ConvergenceWarning, match=f"Raise {name}"):
        got = solve(problem, tol=1e-9, **limit)
    assert got.status == name
    assert got.gap == pytest.approx(certify(problem, got.alpha, got.theta, got.intercept).gap)


def test_zero_optima():
    assert solve(Problem(K, Z, loss=EpsilonInsensitive(100))).primal == 0
    assert solve(Problem(K, np.full(30, 0.1), loss=Squared())).intercept == 0.1
    X = np.random.default_rng(0).normal(size=(30, 2))
    assert solve(Problem([X @ X.T], loss=OneClass(0.5))).primal == pytest.approx(0, abs=1e-10)


def test_progress_bar_shows_the_gap(capsys):
    solve(Problem(K, Y), verbose=True)
    assert "gap" in capsys.readouterr().err


def test_solution_is_frozen_and_pickles():
    got = solve(Problem(K, Y))
    with pytest.raises(dataclasses.FrozenInstanceError):
        got.gap = 0
    assert pickle.loads(pickle.dumps(got)).history == got.history
    with pytest.raises(ValueError, match=r"shape \(4, rows, 30\)"):
        got.decision_function(K[:, :, :5])


@pytest.mark.parametrize(
    ("problem", "options", "message"),
    [
        ({"norm": Grouped([0, 0, 1, 1], 1, 2)}, {"method": "newton"}, "block-coordinate"),
        ({"norm": BlockLp(3)}, {"method": "cutting-plane"}, "block-coordinate"),
        ({"loss": JointLoss(lambda t, y: cp.norm2(t - y))}, {"method": "newton"}, "cvxpy-dual"),
        ({}, {"method": "simplex"}, "method must be"),
        ({}, {"tol": 0}, "tol"),
        ({}, {"max_iter": 0}, "max_iter"),
        ({}, {"time_limit": -1}, "time_limit"),
    ],
)
def test_refusals(problem, options, message):
    with pytest.raises(ValueError, match=message):
        solve(Problem(K, Y, **problem), **options)


def threaded_fit(_=None):
    K, _, y = example(800)
    return solve(Problem(K, y)).alpha


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_threads_and_forks_repeat_the_same_bits():
    expected = threaded_fit()
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(threaded_fit, range(3)))
    with multiprocessing.get_context("fork").Pool(2) as pool:
        results += pool.map_async(threaded_fit, range(2)).get(timeout=120)
    for alpha in results:
        np.testing.assert_array_equal(alpha, expected)


def test_the_fast_path_loads_nothing_heavy():
    code = (
        "import sys, numpy, unimkl; unimkl.solve(unimkl.Problem([numpy.eye(2)], [1, -1]));"
        "assert not {'cvxpy', 'sympy', 'matplotlib'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_warm_start_keeps_the_intercept_in_the_middle_of_its_interval():
    y = np.resize([1.0, -1.0], 30)
    warm = solve_path(Problem(K, y), Cs=np.logspace(-5, -3, 7), ps=[1.5, 3]).values()
    for solution in warm:  # every alpha is at its bound, so b may lie anywhere in about (-1, 1)
        assert abs(solution.intercept) < 0.05
