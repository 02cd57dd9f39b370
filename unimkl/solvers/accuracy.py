"""How far the inner solver goes before the next weight step: this is what interleaving changes."""

import time

from unimkl.arrays import Array
from unimkl.certificate import gap_floor
from unimkl.problem import Problem
from unimkl.runtime import seconds_left
from unimkl.solvers.inner import Goal
from unimkl.solvers.weights.domain import WeightDomain

_AHEAD = 0.03  # of the present error: what an interleaved solve asks of alpha
_FINAL = 0.3  # of tol: what the last one does, and every one of a wrapper
_FINEST = 1e-15  # a finer relative gap would be lost in rounding
# Alpha's roughness may be why the error has not fallen, so each setback tightens the accuracy.
_TIGHTENING = 3
_MOST_TIGHTENING = 1e-9  # the least factor that all the setbacks together come to
_TIME_SHARE = 0.6  # of what is left of a time limit; the rest is for the certificate


def inner_goal(
    problem: Problem, theta: Array, error: float, setbacks: int, tol: float, interleaved: bool
) -> Goal:
    """`error` is the relative distance from the optimum so far."""
    domain = WeightDomain.of(problem)
    error = min(error, 1.0)
    if interleaved and not domain.fixed:
        accuracy = max(_AHEAD * error, _FINAL * tol)
    else:
        accuracy = min(_AHEAD * error, _FINAL * tol)
    if domain.nearly_sparse and not domain.fixed:
        accuracy = min(accuracy, _for_sparse_weights(error, tol, problem.fit.smooth))
    accuracy *= max((1 / _TIGHTENING) ** setbacks, _MOST_TIGHTENING)
    deadline = time.time() + _TIME_SHARE * seconds_left()
    return Goal(accuracy, tol, gap_floor(problem, theta), deadline)


def _for_sparse_weights(error: float, tol: float, smooth: bool) -> float:
    """Near p = 1 the whole gap is of first order in alpha's error, since it takes the largest form.

    The inner gap is of second order for a smooth loss, and in between for one with kinks.
    """
    needed = error**2 if smooth else max(error ** (3 / 2), min(error, _FINAL * tol))
    return max(_AHEAD * needed, _FINEST)
