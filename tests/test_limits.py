"""Limits of time and memory hold, and the cone solvers stop properly."""

import os
import signal
import subprocess
import time
from importlib.util import find_spec
from types import SimpleNamespace

import numpy as np
import pytest
from cvxpy.reductions.solvers.solving_chain import SolvingChain
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.metrics.pairwise import rbf_kernel

from tests.solvers.examples import example
from unimkl import MKLClassifier, MKLClassifierCV, MKLRegressor, Problem, certify, solve
from unimkl.formulations.programs import DualProgram, backends, features
from unimkl.kernels import FunctionKernel
from unimkl.runtime import clock
from unimkl.solvers.inner import SMO

K, Z, Y = example()
X = np.random.default_rng(0).normal(size=(4000, 2))
needs_ecos = pytest.mark.skipif(find_spec("ecos") is None, reason="ECOS is not installed")


@pytest.fixture
def now(monkeypatch):
    """A clock that only the test moves."""
    moment = SimpleNamespace(seconds=0.0)
    monkeypatch.setattr(time, "time", lambda: moment.seconds)
    return moment


@pytest.mark.parametrize("cache_size", [1000, 1])
def test_the_limit_covers_building_the_bank(now, cache_size):
    def slow(A, B):
        now.seconds += 1
        return rbf_kernel(A, B)

    model = MKLClassifier([FunctionKernel(slow)], time_limit=10, cache_size=cache_size)
    with pytest.raises(TimeoutError, match="time_limit"):
        model.fit(X, X[:, 0] > 0)
    assert now.seconds < 15  # of the 91 or more that the tiles take
    with pytest.raises(NotFittedError):
        model.predict(X)
    assert clock.seconds_left() == np.inf


@pytest.fixture
def slow_solves(now, monkeypatch):
    original = SMO.solve

    def solve(*arguments):
        result = original(*arguments)
        now.seconds += 1
        return result

    monkeypatch.setattr(SMO, "solve", solve)
    return now


def test_the_limit_is_shared_among_the_classes(slow_solves):
    y = np.digitize(X[:90, 0], [-1, -0.3, 0.3, 1])
    with pytest.warns(ConvergenceWarning, match="5 of 5 tasks"):
        model = MKLClassifier(joint=False, tol=1e-12, time_limit=10).fit(X[:90], y)
    assert slow_solves.seconds <= 11 and model.score(X[:90], y) > 0.7


def test_the_limit_covers_every_grid_point(slow_solves):
    with pytest.raises(TimeoutError, match="cross-validation"):
        MKLClassifierCV(time_limit=30).fit(X[:60], X[:60, 0] > 0)
    assert slow_solves.seconds <= 31


@pytest.mark.parametrize("joint", [True, False])
def test_too_many_tasks_are_refused_before_allocating(joint):
    rows = np.zeros((100_000, 1))
    with pytest.raises(ValueError, match="50,000 classes or targets .* too many"):
        MKLClassifier(joint=joint).fit(rows, np.arange(100_000) // 2)
    with pytest.raises(ValueError, match="too many"):
        MKLRegressor(joint=joint).fit(rows, np.broadcast_to(np.float32(1), (100_000, 50_000)))


@needs_ecos
def test_ecos_is_refused_with_a_time_limit():
    with pytest.raises(ValueError, match="ecos cannot keep a time_limit"):
        solve(Problem(K, Y), "cvxpy-dual", backend="ecos", time_limit=9)


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
@pytest.mark.parametrize("backend", ["clarabel", "osqp", pytest.param("ecos", marks=needs_ecos)])
def test_an_interrupt_is_never_swallowed(backend, monkeypatch):
    grams, _, y = example(400)
    problem = Problem(grams, y)
    program = DualProgram(problem, features.fixed(problem, np.ones(4)))
    original, spent, senders = SolvingChain.solve_via_data, [], []

    def interrupted(*arguments, **options):
        if spent:
            command = f"sleep {share * spent[0]}; kill -INT {os.getpid()}"
            senders.append(subprocess.Popen(["sh", "-c", command]))
        start = time.perf_counter()
        result = original(*arguments, **options)
        spent.append(time.perf_counter() - start)
        return result

    monkeypatch.setattr(SolvingChain, "solve_via_data", interrupted)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        program.solve(backend)
        for share in 0.3, 0.85:  # far from the optimum, and close to it  # noqa: B007
            with pytest.raises(KeyboardInterrupt):
                program.solve(backend)
                senders[-1].wait()  # if the back end was the quicker, the signal lands here
            senders[-1].wait()
    finally:
        signal.signal(signal.SIGINT, previous)
    monkeypatch.undo()
    assert program.solve(backend).iterations > 0


@pytest.mark.parametrize("max_iter", [None, 10**6])
@pytest.mark.parametrize("backend", ["osqp", pytest.param("ecos", marks=needs_ecos)])
def test_a_back_end_tries_again_with_more_iterations(backend, max_iter):
    with pytest.warns(ConvergenceWarning):
        found = solve(
            Problem(K[:1], Y), "cvxpy-dual", backend=backend, tol=1e-30, max_iter=max_iter
        )
    assert found.gap < 1e-9


def test_clarabel_keeps_its_last_iterate():
    program = DualProgram(problem := Problem(K, Y))
    names = ("reduced_tol_gap_abs", "reduced_tol_gap_rel", "reduced_tol_feas")
    outcome = program.solve(accuracy=1e-30, **dict.fromkeys(names, 1e-30))
    assert outcome == backends.Outcome("optimal_inaccurate", outcome.iterations)
    assert certify(problem, *program.recover()).gap < 1e-3
