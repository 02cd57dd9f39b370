"""A user's weight step and inner solver."""

import numpy as np
import pytest
from sklearn.svm import SVC

from tests.solvers.examples import example
from unimkl import MKLClassifier, Problem, solve
from unimkl.solution import Status
from unimkl.solvers.inner import FeatureNewton, InnerSolver, assessed
from unimkl.solvers.weights import WeightStep

K, Z, Y = example()
BEST = solve(Problem(K, Y), "cvxpy-dual", tol=1e-7)


class Averaged(WeightStep):
    """Halfway to the weights that suit alpha, at p = 2."""

    def init(self, problem):
        return None

    def step(self, state, iterate):
        theta = iterate.theta + iterate.s / np.linalg.norm(iterate.s)
        return list(theta / np.linalg.norm(theta)), state


class Libsvm(InnerSolver):
    def solve(self, fit, kernel, start, goal):
        (task,), gram = fit.tasks, kernel.block(np.arange(fit.shape[1]))
        svc = SVC(kernel="precomputed", tol=1e-9).fit(gram, task.y, task.costs)
        alpha = np.bincount(svc.support_, svc.dual_coef_[0], len(gram))
        calls = [*(start.memory or []), goal.accuracy]
        assert len(calls) == 1 or start.alpha.any()
        return assessed(fit, alpha, alpha @ gram, calls)


@pytest.mark.parametrize("inner", [None, Libsvm()])
@pytest.mark.parametrize("method", [Averaged(), "auto", "cutting-plane"])
def test_they_reach_the_optimum(method, inner):
    found = solve(Problem(K, Y), method, inner=inner, tol=1e-6)
    assert found.status is Status.OPTIMAL and found.primal == pytest.approx(BEST.primal, rel=2e-6)


def test_an_estimator_takes_a_step():
    model = MKLClassifier("precomputed", normalize=None, method=Averaged(), tol=1e-7).fit(K, Y)
    assert model.solution_.method == "Averaged"
    assert model.kernel_weights_ == pytest.approx(BEST.theta, abs=1e-3)


class Negative(Averaged):
    def step(self, state, iterate):
        return -iterate.theta, state


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": Averaged}, "WeightStep object"),
        ({"method": Negative()}, "Negative must return 4 finite weights"),
        ({"inner": Libsvm}, "InnerSolver object"),
        ({"inner": Libsvm(), "method": "cvxpy-dual"}, "goes with a weight step"),
        ({"inner": FeatureNewton()}, "FeatureNewton does not suit"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        solve(Problem(K, Y), **options)
