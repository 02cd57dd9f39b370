"""The mistakes that solvers commonly make, each with what would undo it."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from unimkl.arrays import Array
from unimkl.norms import BlockLp, LpWeights
from unimkl.parameters import has_formula_of
from unimkl.problem import Problem


class Mended(NamedTuple):
    """If the candidate made this mistake, these coefficients are optimal for this problem."""

    mistake: str
    problem: Problem
    alpha: Array
    intercept: ArrayLike


def mendings(problem: Problem, alpha: Array, intercept: ArrayLike) -> Iterator[Mended]:
    """First other conventions for the model, and then other problems that it may have solved."""
    if problem.loss.total and (unit := alpha.sum()) > 0:
        undivided = "alpha and the intercept are not divided by the sum of alpha"
        yield Mended(undivided, problem, alpha / unit, np.divide(intercept, unit))
    yield Mended("alpha has the wrong sign", problem, -alpha, intercept)
    yield Mended("the intercept has the wrong sign", problem, alpha, np.negative(intercept))
    both = "alpha and the intercept have the wrong sign"
    yield Mended(both, problem, -alpha, np.negative(intercept))
    if problem.loss.targets == "labels":
        yield Mended("alpha lacks the labels' signs", problem, alpha * problem.y, intercept)
    yield Mended("alpha is divided by C", problem, alpha * problem.C, intercept)
    for mistake, other in _misreadings(problem):
        yield Mended(mistake, other, alpha, intercept)


def _misreadings(problem: Problem) -> Iterator[tuple[str, Problem]]:
    C, n = problem.C, problem.n
    yield "the solver ignores C", problem.replace(C=1.0)
    for taken, value in {
        "C/n": C / n,
        "n C": n * C,
        "2 C": 2 * C,
        "C/2": C / 2,
        "1/C": 1 / C,
    }.items():
        yield f"the solver takes {taken} for C", problem.replace(C=value)
    if np.ptp(problem.sample_weight) > 0:
        yield "the solver ignores the sample weights", problem.replace(sample_weight=None)
    norm = problem.norm
    if has_formula_of(norm, BlockLp) and norm.weights is None and norm.q <= 2:
        yield "the solver takes the block exponent q for p", problem.replace(norm=LpWeights(norm.q))
        yield "the solver takes p for the block exponent q", problem.replace(norm=BlockLp(norm.p))
