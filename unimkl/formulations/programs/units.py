"""The sizes of a problem's unknowns. Cone solvers are accurate only where these are near 1."""

from typing import NamedTuple

import numpy as np

from unimkl.arrays import Array
from unimkl.formulations.programs.features import KernelModel, on_rows, weighted_sum
from unimkl.problem import Problem


class Units(NamedTuple):
    """Typical sizes of one alpha_i and of one prediction; their product sizes one loss term."""

    alpha: float
    output: float

    @property
    def length(self) -> float:
        """The matching size of an entry of w."""
        return float(np.sqrt(self.alpha * self.output))


def centres(problem: Problem) -> Array:
    """The beta whose intercepts take up the middle of the targets."""
    middle = problem.fit.scale.centres
    return np.column_stack([middle, np.zeros((len(middle), problem.fit.unpenalised.rank))])


def lone_weights(problem: Problem) -> Array:
    """The weight that each kernel would get on its own."""
    return problem.norm.lone_weights(problem.M)


def plain_units(problem: Problem) -> Units:
    """The units in which the loss is written."""
    return Units(float(problem.costs[problem.costs > 0].mean()), 1.0)


def guess_units(problem: Problem) -> Units:
    """Sizes from a ridge regression on the average kernel, with the loss's typical slope."""
    used = problem.costs > 0
    theta = np.full(problem.M, problem.norm.even_weight(problem.M))
    if problem.loss.total:
        return _or_plain(problem, 1 / problem.n, theta @ problem.bank.sizes)
    residuals = problem.fit.scale.residuals[used]
    values, vectors = np.linalg.eigh(on_rows(problem, weighted_sum(problem, theta)))
    alpha = vectors @ (residuals @ vectors / (np.maximum(values, 0) + 1 / problem.fit.stiffness))
    return _or_plain(problem, np.abs(alpha).mean(), np.abs(residuals).mean())


def measure_units(problem: Problem, model: KernelModel, objective: float) -> Units:
    """Sizes from an approximate solution and its objective."""
    alpha = np.abs(model.rows(problem))
    return _or_plain(problem, alpha.mean(), abs(objective) / (alpha.sum() or np.inf))


def _or_plain(problem: Problem, alpha: float, output: float) -> Units:
    usable = 0 < alpha < np.inf and 0 < output < np.inf
    return Units(float(alpha), float(output)) if usable else plain_units(problem)
