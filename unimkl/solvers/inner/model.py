"""A quadratic model of one task's dual on some examples, and the move to its maximiser.

In the change d of `alpha`, and for a kernel K that is given apart, the model is

    max  r'd − ½ d'(K + diag(c))d − kink·‖alpha + d‖₁,   1'd = 0,   lower ≤ alpha + d ≤ upper.

It is exact if the loss's conjugate is quadratic. Otherwise a line search follows it.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from unimkl.arrays import Array, Indices
from unimkl.banks import Operator
from unimkl.fits.task import Task, conjugate_variables
from unimkl.solvers.inner.assessment import Assessment

_HUGE = 1e60  # stands in for an infinite bound, and has a finite square
_TO_THE_BOUNDARY = 0.95  # the model knows nothing of a barrier there, so it stops short
_HALVINGS = 30
_ROUNDING = 1e-14  # a relative loss that the line search does not hold against a step


class QuadraticModel(NamedTuple):
    c: Array
    r: Array
    alpha: Array
    lower: Array
    upper: Array
    kink: float


def model_at(task: Task, point: Assessment, index: Indices) -> QuadraticModel:
    """Its arrays are copies."""
    alpha = point.alpha[index]
    lower = np.maximum(task.lower[index], -_HUGE)
    upper = np.minimum(task.upper[index], _HUGE)
    if not task.loss.quadratic:
        lower = alpha - _TO_THE_BOUNDARY * (alpha - lower)
        upper = alpha + _TO_THE_BOUNDARY * (upper - alpha)
    slope = point.slope[index] - point.intercept
    return QuadraticModel(point.curvature[index], slope, alpha, lower, upper, point.kink)


def moved(
    task: Task,
    kernel: Operator,
    point: Assessment,
    index: Indices,
    new: Array,
    form: Callable[[Array], float],
) -> tuple[Array, Array]:
    """alpha and its outputs after a move towards `new`. `form(d)` is d'K_theta d on `index`."""
    old = point.alpha[index]
    excess = 0.0
    if task.has_intercept:
        excess = float(point.alpha.sum() + (new - old).sum()) - task.loss.total
    new = task.snapped(new, task.lower[index], task.upper[index], excess)
    if not task.loss.quadratic:
        new = old + _step_length(task, point, index, new - old, form(new - old)) * (new - old)
    change = new - old
    changed = change.nonzero()[0]
    alpha = point.alpha.copy()
    alpha[index] = new
    return alpha, point.outputs + kernel.apply(index[changed], change[changed])


def _step_length(
    task: Task, point: Assessment, index: Indices, change: Array, form: float
) -> float:
    """The longest of the halved steps that does not lower the dual."""
    old, costs, y = point.alpha[index], task.costs[index], task.y[index]
    low, high = task.low[index], task.high[index]
    linear = change @ (point.outputs[index] + point.intercept)

    def cost(step: float) -> float:
        z = conjugate_variables(old + step * change, costs, low, high)
        return costs @ task.loss.conjugate(z, y) + step * linear + step**2 * form / 2

    limit = (start := cost(0.0)) + _ROUNDING * abs(start)
    return next((step for step in 0.5 ** np.arange(_HALVINGS) if cost(step) <= limit), 0.0)
