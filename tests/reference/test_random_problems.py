"""The random problems have right answers, and catch a solver that ignores part of a problem."""

import numpy as np
import pytest

from unimkl import Problem, solve
from unimkl.losses import Hinge, Quantile
from unimkl.norms import LpWeights
from unimkl.testing import generated, random_problems


@pytest.fixture(scope="module")
def items():
    return list(random_problems(14))


def test_the_fast_solvers_agree(items):
    for problem, objective, theta, intercept in items:
        found = solve(problem, tol=1e-9)
        assert found.primal == pytest.approx(objective, rel=1e-8)
        assert found.theta == pytest.approx(theta, abs=1e-3)
        assert found.intercept == pytest.approx(intercept, abs=1e-3)


@pytest.mark.parametrize(
    "ignored", [{"C": 1.0}, {"sample_weight": None}, {"norm": LpWeights(2)}], ids=str
)
def test_a_careless_solver_fails_most(items, ignored):
    errors = [solve(item.problem.replace(**ignored)).primal / item.objective - 1 for item in items]
    assert np.mean(np.abs(errors) > 1e-3) > 0.6


def test_they_vary(items):
    for part in "n", "M", "loss", "norm", "C":
        assert len({getattr(item.problem, part) for item in items}) >= 3, part
    assert {item.problem.sample_weight.std() > 0 for item in items} == {True, False}


def test_the_seed_decides(items):
    for again, item in zip(random_problems(2), items, strict=False):
        assert np.array_equal(again.problem.y, item.problem.y) and again[1:] == item[1:]
    assert next(random_problems(1, seed=1)).objective not in [item.objective for item in items]


@pytest.mark.parametrize(("loss", "unique"), [(Hinge(), False), (Quantile(0.3), True)])
def test_a_flat_intercept_is_recognised(loss, unique):
    problem = Problem([np.eye(2)], [1, -1], loss=loss, C=0.1)
    assert generated._has_one_intercept(problem, solve(problem, tol=1e-9)) == unique


@pytest.mark.parametrize("arguments", [(-1,), (2.5,), (3, None)])
def test_bad_arguments_are_refused_at_once(arguments):
    with pytest.raises(ValueError, match="whole number"):
        random_problems(*arguments)
