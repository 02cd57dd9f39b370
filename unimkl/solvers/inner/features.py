"""Newton's method in the space of the features, for a kernel K = Z'Z of low rank.

Working sets crawl there, since each can be fitted by a w of its own. But with the proximal term
½ softness·‖d‖² in the quadratic model, each change d_i is an explicit function of (w, b). A
semismooth Newton method then finds those few variables, as in Tomioka and Suzuki's dual augmented
Lagrangian. With the softness included in the model's c, and u the change of w, they minimise

    ½‖u‖² + Σ_i max over d_i of  (r_i − z_i'u − b) d_i − ½ c_i d_i² − kink·|alpha_i + d_i|.
"""

import numpy as np
import scipy.linalg
from scipy.optimize import brentq

from unimkl.arrays import Array
from unimkl.banks import FeatureOperator, Operator
from unimkl.fits import DataFit, Task
from unimkl.runtime import compiled
from unimkl.solvers.inner.assessment import Assessment
from unimkl.solvers.inner.by_task import LARGEST_SET, ByTask
from unimkl.solvers.inner.cholesky import cholesky
from unimkl.solvers.inner.model import QuadraticModel, model_at, moved

_EXAMPLES_PER_FEATURE = 16  # with fewer, working sets are quicker
_NEWTON_STEPS = 100
# The softness lets a typical violation move alpha by a `_STIFFNESS`th of its size. It falls by at
# most `_RELAXATION` a round, so that each starts well, and no lower than `_LEAST_SOFTNESS` of the
# kernel's diagonal.
_STIFFNESS = 3
_RELAXATION = 10
_LEAST_SOFTNESS = 1e-10
_LOOSE_INTERCEPT = 1e-6  # its curvature when no variable is free, relative to that of one
_EXACT = 1e-8  # of the first slope; a full step that ends flatter moved no variable to a bound
_LINE_TOLERANCES = {"xtol": 1e-9, "rtol": 1e-2}


class FeatureNewton(ByTask[float]):
    """Suits the losses that SMO does, on a kernel with far fewer features than examples."""

    def suits(self, fit: DataFit, kernel: Operator) -> bool:
        most = min(fit.shape[1] / _EXAMPLES_PER_FEATURE, LARGEST_SET / 2)
        return bool(fit.tasks) and kernel.rank < most

    def improve(
        self,
        task: Task,
        kernel: Operator,
        point: Assessment,
        carry: float | None,
        size: int,
        target: float,
    ) -> tuple[Assessment, float]:
        features = kernel.features
        assert features is not None
        violations = point.violation[point.violation > 0]
        typical = float(np.median(violations)) if len(violations) else 0.0
        softness = max(
            _STIFFNESS * typical / (np.abs(point.alpha).max() or task.costs.max()),
            (carry or 0.0) / _RELAXATION,
            _LEAST_SOFTNESS * features.size,
        )
        everyone = np.arange(len(task.y))
        model = model_at(task, point, everyone)
        new = _maximise(model._replace(c=model.c + softness), features, task.has_intercept)
        if task.has_intercept:  # Newton's method may have stopped early
            new = task.balanced(new)
        return moved(task, kernel, point, everyone, model, new), softness


def _maximise(model: QuadraticModel, features: FeatureOperator, has_intercept: bool) -> Array:
    """The new alpha. The unknowns are the changes of w and, last, of the intercept."""
    unknowns = slice(features.rank + 1 if has_intercept else features.rank)
    penalty = np.append(np.ones(features.rank), 0.0)
    w = np.zeros(len(penalty))
    image = np.zeros(len(penalty))  # Z d and the sum of d, for the change d of alpha
    hessian = np.diag(penalty)
    was_free = np.zeros(len(model.r), dtype=bool)
    old = model.alpha
    new = _respond(*model)
    for _ in range(_NEWTON_STEPS):
        free = (new > model.lower) & (new < model.upper) & ((new != 0) | (model.kink == 0))
        flipped = np.flatnonzero(free != was_free)
        hessian += features.moments(flipped, np.where(free[flipped], 1, -1) / model.c[flipped])
        image += features.project(new - old)
        was_free = free
        old = new

        diagonal = hessian.diagonal().copy()
        if not free.any():
            diagonal[-1] = _LOOSE_INTERCEPT / model.c.min()
        U = cholesky(hessian[unknowns, unknowns].copy(), diagonal[unknowns], diagonal[unknowns])
        step = np.zeros(len(w))
        step[unknowns] = scipy.linalg.cho_solve(
            (U.T, True), (image - w)[unknowns], check_finite=False
        )
        outputs = features.expand(step[:-1]) + step[-1]
        step *= penalty

        # Passed as `args`, since brentq leaves its function in a cycle, with all that it holds.
        line = (model, outputs, float(step @ w), float(step @ step))
        first, last = _slope(0.0, *line), _slope(1.0, *line)
        if first >= 0:
            break
        exact = abs(last) <= -_EXACT * first
        length = 1.0 if exact or last < 0 else brentq(_slope, 0, 1, line, **_LINE_TOLERANCES)
        w += length * step
        model = model._replace(r=model.r - length * outputs)
        new = _respond(*model)
        if exact:
            break
    return new


def _slope(
    length: float, model: QuadraticModel, outputs: Array, linear: float, square: float
) -> float:
    """The derivative of the convex objective in (w, b), this far along a step."""
    response = _respond(*model._replace(r=model.r - length * outputs))
    return linear + length * square - outputs @ (response - model.alpha)


@compiled
def _respond(c: Array, r: Array, alpha: Array, lower: Array, upper: Array, kink: float) -> Array:
    """The best value of each variable on its own: a soft threshold, clipped to its bounds."""
    out = np.empty(len(r))
    for i in range(len(r)):
        best = alpha[i] + r[i] / c[i]
        threshold = kink / c[i]
        out[i] = min(max(best - min(max(best, -threshold), threshold), lower[i]), upper[i])
    return out
