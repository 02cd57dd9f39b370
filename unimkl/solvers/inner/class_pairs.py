"""Coordinate ascent for the multiclass SVM, in the manner of Bordes et al.'s LaRank (2007).

    max  Σ_i α_(y_i, i) − ½ Σ_k α_k'Kα_k,    α_ki ≤ C_i Y_ki,   Σ_k α_ki = 0

A step moves some of one example's weight between two classes. There is no intercept: `Multipliers`
adds it.
"""

import time
from typing import cast

import numpy as np

from unimkl.arrays import TINY, Array, Indices
from unimkl.banks import Operator
from unimkl.fits import DataFit
from unimkl.fits.multiclass import MulticlassHinge
from unimkl.runtime import WORK_PER_CALL, compiled
from unimkl.solvers.inner.base import Goal, InnerResult, InnerSolver, InnerStart
from unimkl.solvers.inner.curvature import Freedom, FreeExamples

_MAX_ROUNDS = 20_000
_PATIENCE = 20  # passes over the examples in which the gap does not fall to `_PROGRESS` of its best
_PROGRESS = 0.9
_LARGEST_SET = 1500  # examples
_WORST = 500  # violators that it holds in any case
_NEARLY = 0.3  # of the worst violation; an example this near its margin joins the working set
_SHRINKAGE = 0.03  # of the worst violation, to which a working set is solved
_ROUNDING = 1e-12  # of an example's largest variable: less room than this is none
_SWEEPS = 300  # over a working set, at most
# Lehmer's random generator shuffles the examples, since sweeps in a fixed order take twice as long.
_MULTIPLIER = 48271
_MODULUS = 2**31 - 1


class ClassPairs(InnerSolver):
    """Suits any kernel, and Crammer and Singer's loss without unpenalised columns."""

    def suits(self, fit: DataFit, kernel: Operator) -> bool:
        return fit.linear_on_simplices and fit.relaxed is None

    def solve(self, fit: DataFit, kernel: Operator, start: InnerStart, goal: Goal) -> InnerResult:
        fit = cast(MulticlassHinge, fit)
        alpha, outputs = start.alpha.copy(), start.outputs.copy()
        upper = fit.costs * fit.own
        rng = np.random.default_rng(0)
        patience = _PATIENCE * (1 + fit.shape[1] // _LARGEST_SET)
        least_gap = np.inf
        idle = 0
        for _ in range(_MAX_ROUNDS):
            form = float(np.vdot(alpha, outputs))
            primal = fit.value(outputs) + form / 2
            dual = float(alpha[fit.own].sum()) - form / 2
            if primal - dual < _PROGRESS * least_gap:
                least_gap = primal - dual
                idle = 0
            else:
                idle += 1
            reached = primal - dual <= goal.gap(primal, dual, form)
            if reached or idle > patience or time.time() > goal.deadline:
                break
            slopes = fit.own - outputs
            violations = _violations(alpha, upper, slopes)
            index = _select(violations, np.count_nonzero(_movable(alpha, upper), axis=0) > 1, rng)
            own, gradient = (np.ascontiguousarray(x[:, index]) for x in (alpha, slopes))
            bounds = np.ascontiguousarray(upper[:, index])
            _ascend(kernel.block(index), own, bounds, gradient, _SHRINKAGE * violations.max())
            change = own - alpha[:, index]
            changed = change.any(axis=0)
            outputs += kernel.multiply(index[changed], change[:, changed])
            alpha[:, index] = own
        points = _freedom(alpha, upper, fit.own - outputs, outputs)
        curvature = FreeExamples(points, smooth=False, has_intercept=False)
        return InnerResult(alpha, outputs, np.zeros((len(alpha), 1)), dual, primal, curvature)


def _movable(alpha: Array, upper: Array) -> Array:
    """Which variables can rise by more than rounding."""
    return upper - alpha > _ROUNDING * np.abs(alpha).max(axis=0)


def _violations(alpha: Array, upper: Array, slopes: Array) -> Array:
    """For each example, the steepest pair of classes. It is negative if all would descend."""
    movable = _movable(alpha, upper)
    highest = np.where(movable, slopes, -np.inf).max(axis=0)
    alone = movable & (np.count_nonzero(movable, axis=0) == 1)
    return highest - np.where(alone, np.inf, slopes).min(axis=0)


def _select(violations: Array, free: Array, rng: np.random.Generator) -> Indices:
    """The worst violators tend to share one fault, so most of a full set is drawn at random."""
    index = np.flatnonzero(free | (violations >= -_NEARLY * violations.max()))
    if len(index) <= _LARGEST_SET:
        return index
    urgency = rng.random(len(index)) + np.where(free[index] | (violations[index] > 0), 1, 0)
    urgency[np.argsort(-violations[index])[:_WORST]] = np.inf
    return np.sort(index[np.argsort(-urgency)[:_LARGEST_SET]])


def _freedom(alpha: Array, upper: Array, slopes: Array, outputs: Array) -> list[Freedom]:
    movable = _movable(alpha, upper)
    free = movable & (np.count_nonzero(movable, axis=0) > 1)
    distance = np.abs(slopes - np.where(movable, slopes, -np.inf).max(axis=0))
    distance[movable & ~free] = np.inf
    flat = np.zeros(alpha.shape[1])
    return [
        Freedom(alpha[k], free[k], flat, distance[k], float(alpha[k] @ outputs[k]))
        for k in range(len(alpha))
    ]


@compiled
def _shuffle(order: Indices, state: int) -> int:
    """In place; it returns the generator's next state."""
    for j in range(len(order) - 1, 0, -1):
        state = state * _MULTIPLIER % _MODULUS
        k = state % (j + 1)
        order[j], order[k] = order[k], order[j]
    return state


@compiled
def _ascend(K: Array, alpha: Array, upper: Array, slopes: Array, tolerance: float) -> None:
    """Sweep over the examples, updating `alpha` and `slopes`, until no pair is steep."""
    T, n = alpha.shape
    order = np.arange(n)
    state = 1
    work = 0
    for _ in range(_SWEEPS):
        state = _shuffle(order, state)
        settled = True
        for i in order:
            rises = falls = -1
            for k in range(T):
                if alpha[k, i] < upper[k, i] and (rises < 0 or slopes[k, i] > slopes[rises, i]):
                    rises = k
                if falls < 0 or slopes[k, i] < slopes[falls, i]:
                    falls = k
            if rises < 0 or slopes[rises, i] - slopes[falls, i] <= tolerance:
                continue
            settled = False
            work += n
            room = upper[rises, i] - alpha[rises, i]
            step = min((slopes[rises, i] - slopes[falls, i]) / (2 * abs(K[i, i]) + TINY), room)
            alpha[rises, i] = upper[rises, i] if step == room else alpha[rises, i] + step
            alpha[falls, i] -= step
            row, raised, lowered = K[i], slopes[rises], slopes[falls]
            for j in range(n):
                raised[j] -= step * row[j]
                lowered[j] += step * row[j]
        if settled or work > WORK_PER_CALL:
            return
