"""SMO on working sets, as in Joachims's SVMlight (1999).

With the dual's slopes g and the intercept b, an example violates optimality if α_i can rise and
g_i > b, or can fall and g_i < b. SMO sees only the worst violators and the free examples. The
others cost one update of their outputs for each set.
"""

from typing import NamedTuple

import numpy as np

from unimkl.arrays import TINY, Array, Indices
from unimkl.banks import Operator
from unimkl.fits import Task
from unimkl.solvers.inner.assessment import Assessment
from unimkl.solvers.inner.block import maximise
from unimkl.solvers.inner.by_task import ByTask
from unimkl.solvers.inner.model import QuadraticModel, model_at, moved

# A set keeps all the free examples while they fill at most `_MOST_FREE` of it. Past that it keeps
# one in `_THINNING` of the last set's, so that the sets do not zigzag.
_MOST_FREE = 0.75
_THINNING = 4
_FAR_INSIDE = 0.3  # of the worst violation; an example this far inside its margin will not move
# A set is solved until its violations shrink by `_ROUGH`. If it holds every example it goes on,
# by up to `_FINE`, to `_OVERSHOOT` of what the target seems to need.
_ROUGH = 0.1
_FINE = 1e-4
_OVERSHOOT = 0.3
# A set is drawn at random while there are this many violators at their bounds for each of its
# places. Free ones do not count: after a weight step they all violate, but only the worst matter.
_PLENTY = 2
_CLEAR_OF_THE_KINK = 1e300  # a value of the slack variable from which no step can reach 0


class WorkingSet(NamedTuple):
    rows: Indices
    K: Array


class SMO(ByTask[WorkingSet | None]):
    """Suits any kernel, and every scalar loss."""

    def improve(
        self,
        task: Task,
        kernel: Operator,
        point: Assessment,
        carry: WorkingSet | None,
        size: int,
        target: float,
    ) -> tuple[Assessment, WorkingSet | None]:
        n = len(task.y)
        if carry is None or len(carry.rows) < n:
            index = np.arange(n) if size >= n else _select(task, point, size, carry)
            carry = WorkingSet(index, kernel.block(index))
        index, K = carry
        shrinkage = _ROUGH
        if len(index) == n:
            needed = target / max(point.primal - point.dual, TINY)
            shrinkage = min(max(_OVERSHOOT * needed, _FINE), _ROUGH)

        tolerance = shrinkage * min(point.worst, point.violation[index].max())
        model = model_at(task, point, index)
        if task.has_intercept:
            new = maximise(model, K, tolerance)
        else:
            new = maximise(_with_slack(model), np.pad(K, (0, 1)), tolerance)[:-1]
        return moved(task, kernel, point, index, model, new), carry


def _select(task: Task, point: Assessment, size: int, last: WorkingSet | None) -> Indices:
    """The worst violators each way, with the free examples or else some of the last set's."""
    kept = np.flatnonzero(point.free)
    if len(kept) > _MOST_FREE * size:
        kept = kept[:0] if last is None else last.rows[point.free[last.rows]][::_THINNING]
    rise, fall = point.rise, point.fall
    if not task.quadratic:  # a steep slope means little where the curvature is huge
        rise = fall = np.copysign(point.gaps, rise - point.intercept)
    half = (size - len(kept)) // 2
    chosen = np.zeros(len(task.y), dtype=bool)
    chosen[kept] = True
    scores = [point.intercept - rise, fall - point.intercept] if task.quadratic else [-rise, fall]
    if task.quadratic and np.count_nonzero((point.violation > 0) & ~point.free) > _PLENTY * size:
        scores = [_at_random(score, point.support) for score in scores]
    for score in scores:
        chosen[np.argpartition(np.where(chosen, np.inf, score), half)[:half]] = True
    movable = chosen & (point.violation >= -_FAR_INSIDE * point.violation.max(initial=0))
    return np.flatnonzero(movable if movable.any() else chosen)


def _at_random(score: Array, seed: int) -> Array:
    """Random ranks for the violators, but for the very worst.

    The worst violators tend to share one fault, which a few of them mend.
    """
    ranks = np.where(score < 0, -np.random.default_rng(seed).random(len(score)), score)
    ranks[score.argmin()] = -np.inf
    return ranks


def _with_slack(model: QuadraticModel) -> QuadraticModel:
    """Without an intercept, one more variable, which costs nothing, takes up the sum."""
    return QuadraticModel(
        c=np.append(model.c, 0.0),
        r=np.append(model.r, model.kink),
        alpha=np.append(model.alpha, _CLEAR_OF_THE_KINK),
        lower=np.append(model.lower, -np.inf),
        upper=np.append(model.upper, np.inf),
        kink=model.kink,
    )
