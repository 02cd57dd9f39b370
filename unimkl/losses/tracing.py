"""Reading a loss's values, domain and curve from its cvxpy expression."""

import cvxpy as cp
import numpy as np
from cvxpy.transforms import indicator

from unimkl.arrays import Array
from unimkl.losses import numeric
from unimkl.losses.curve import Curve, Derivatives
from unimkl.losses.numeric import Function
from unimkl.losses.roots import FAR, boundary
from unimkl.ops.jets import jets
from unimkl.ops.trees import as_function


def restrictions(loss: cp.Expression) -> list[cp.Constraint]:
    """The inequalities outside which the expression is not defined."""
    return [rule for rule in loss.domain if rule.variables() and not rule.expr.is_nonpos()]


def confined(loss: cp.Expression) -> cp.Expression:
    """The expression, made infinite outside its domain. Some of cvxpy's cones would extend it."""
    rules = [rule for rule in restrictions(loss) if rule.is_dcp()]
    return loss + indicator(rules) if rules else loss


def values(loss: cp.Expression, t: cp.Variable) -> Function:
    """The loss as a NumPy function, which is infinite outside its domain."""
    inside = as_function(loss, t)
    if not restrictions(loss):
        return inside
    excess = _excess(loss, t)

    @np.errstate(all="ignore")
    def anywhere(point: Array) -> Array:
        value = inside(point)
        return np.where((excess(point) <= 0) & ~np.isnan(value), value, np.inf)

    return anywhere


@np.errstate(all="ignore")
def ends(loss: cp.Expression, t: cp.Variable) -> tuple[Array, Array]:
    """The interval on which each example's loss is defined."""
    far = np.full(t.size, FAR)
    if not restrictions(loss):
        return -np.inf * far, np.inf * far
    excess = _excess(loss, t)
    within = numeric.argmax(lambda point: np.minimum(-excess(point), 1), t.size)
    if not (excess(within) <= 0).all():
        k = int(np.argmin(excess(within) <= 0))
        raise ValueError(f"the loss of example {k} is undefined for every prediction")
    low, high = (
        np.where(excess(end) <= 0, np.inf * end, boundary(lambda x: excess(x) <= 0, within, end)[0])
        for end in (-far, far)
    )
    return low, high


def trace(loss: cp.Expression, t: cp.Variable, y: Array) -> Curve:
    """Raises NotImplementedError if the expression holds an atom that has no derivatives here."""
    evaluate = jets(loss, t)
    n = t.size

    @np.errstate(all="ignore")
    def derivatives(point: Array) -> Derivatives:
        branches: list[Array] = []
        terms = np.empty((3, n))
        terms[0], terms[1], terms[2] = evaluate(point, branches)
        taken = [_by_example(branch, n) for branch in branches]
        return Derivatives(
            terms[0], terms[1], terms[2], np.vstack([np.empty((0, n), bool), *taken])
        )

    sizes = np.maximum(np.abs(y).reshape(n, -1).max(axis=1), 1)
    first, last = ends(loss, t)
    low, high = numeric.slopes(lambda point: derivatives(point).value, n)
    slopes = np.where(np.isinf(first), low, -np.inf), np.where(np.isinf(last), high, np.inf)
    return Curve(derivatives, (first, last), slopes, sizes)


def _excess(loss: cp.Expression, t: cp.Variable) -> Function:
    """How far each prediction is from meeting its restrictions; at most 0 if it does."""
    sides = [as_function(rule.expr, t) for rule in restrictions(loss)]
    return lambda point: np.fmax.reduce(np.vstack([_by_example(f(point), t.size) for f in sides]))


def _by_example(entries: Array, n: int) -> Array:
    """A column for each example, from an array that has the examples along its first or last
    axis."""
    if np.size(entries) == 1:
        return np.full((1, n), np.ravel(entries)[0])
    return entries.reshape(-1, n) if entries.shape[-1] == n else entries.reshape(n, -1).T
