"""Random problems with certified answers."""

from collections.abc import Iterator

import numpy as np

from unimkl.arguments import whole
from unimkl.arrays import Array
from unimkl.losses import (
    EpsilonInsensitive,
    Hinge,
    Huber,
    Logistic,
    Quantile,
    Squared,
    SquaredHinge,
)
from unimkl.norms import BlockLp, ElasticNet, LpWeights
from unimkl.problem import Problem
from unimkl.solution import Solution, Status
from unimkl.testing.problems import ReferenceProblem
from unimkl.testing.quiet import solve_quietly

# The two lengths have no common factor, so taking both in turn gives every pairing.
_LOSSES = (
    Hinge(), Squared(), Logistic(), EpsilonInsensitive(0.1), SquaredHinge(), Huber(0.5),
    Quantile(0.3),
)  # fmt: skip
_NORMS = (LpWeights(1), LpWeights(2), ElasticNet(0.5), LpWeights(4 / 3), BlockLp(4), LpWeights(4))
_EXAMPLES = (12, 30)
_KERNELS = (2, 5)
_C_FACTOR = (1.5, 10)  # C is such a factor or its inverse, so never close to the default of 1
_SAMPLE_WEIGHTS = (0.2, 3)
_UNWEIGHTED = 4  # one problem in so many has equal weights
_GAP = 1e-9
# Above q = 2 a kernel of low rank can get a huge weight, of which the gap fixes few digits.
_LARGEST_WEIGHT = 4
_LEAST_LOSS = 0.05  # of the objective
_DRAWS = 40  # for one problem: at most half are put aside
# The intercept is unique if moving it by `_SHIFT` either way raises the objective by more than the
# gap could hide.
_SHIFT = 1e-3


def random_problems(count: int, seed: int = 0) -> Iterator[ReferenceProblem]:
    """Draw small problems that vary in size, loss, norm, C and sample weights, with their answers.

    Each is solved by a reference to a certified gap of 1e-9 when the iteration reaches it.

    Args:
        count: The number of problems. A larger count with the same seed begins with the same ones.
        seed: The seed of the draws, a whole number from 0 up.

    Yields:
        Each problem, with its optimal objective, kernel weights and intercept.
    """
    count, seed = whole("count", count, 0), whole("seed", seed, 0)
    return (_answered(seed, number) for number in range(count))


def _answered(seed: int, number: int) -> ReferenceProblem:
    rng = np.random.default_rng([seed, number])
    for _ in range(_DRAWS):
        problem = _drawn(rng, seed + number)
        found = solve_quietly(problem, "cvxpy-dual", _GAP)
        accurate = found.status == Status.OPTIMAL and found.theta.max() <= _LARGEST_WEIGHT
        if accurate and _has_a_loss(problem, found) and _has_one_intercept(problem, found):
            theta = tuple(found.theta.tolist())
            return ReferenceProblem(problem, float(found.primal), theta, float(found.intercept))
    raise RuntimeError(f"No draw for problem {number} of seed {seed} could be certified.")


def _drawn(rng: np.random.Generator, turn: int) -> Problem:
    n = rng.integers(*_EXAMPLES, endpoint=True)
    M = rng.integers(*_KERNELS, endpoint=True)
    views = rng.normal(size=(M, n, 3))
    z = rng.uniform(size=M) @ np.sin(views.sum(axis=2)) + rng.normal(size=n) / 2
    loss = _LOSSES[turn % len(_LOSSES)]
    labels = np.where(z > np.quantile(z, rng.uniform(1 / 3, 2 / 3)), 1.0, -1.0)
    return Problem(
        np.array([_gram(view, m) for m, view in enumerate(views)]),
        labels if loss.targets == "labels" else z + rng.normal(),
        loss=loss,
        norm=_NORMS[turn % len(_NORMS)],
        C=rng.uniform(*_C_FACTOR) ** rng.choice([-1, 1]),
        sample_weight=rng.uniform(*_SAMPLE_WEIGHTS, n) if (turn + 1) % _UNWEIGHTED else None,
    )


def _gram(X: Array, m: int) -> Array:
    """Gaussian, linear and quadratic kernels in turn. The first has full rank, so w is not 0."""
    products = X @ X.T / X.shape[1]
    distances = ((X[:, None] - X) ** 2).mean(axis=2)
    return (np.exp(-distances), products, (1 + products) ** 2 / 4)[m % 3]


def _predictions(problem: Problem, found: Solution) -> Array:
    grams = [problem.bank.gram(m) for m in range(problem.M)]
    return problem.by_task(found.decision_function(grams))


def _has_a_loss(problem: Problem, found: Solution) -> bool:
    """A model without a loss is also optimal at larger costs, and would not test them."""
    return problem.fit.risk(_predictions(problem, found), None).value > _LEAST_LOSS * found.primal


def _has_one_intercept(problem: Problem, found: Solution) -> bool:
    """A piecewise linear loss can be flat in b, and then another solver may rightly differ."""
    t = _predictions(problem, found)
    below, at, above = (problem.fit.risk(t + shift, None).value for shift in (-_SHIFT, 0, _SHIFT))
    return min(below, above) - at > _GAP * found.primal
