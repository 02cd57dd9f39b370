"""The NumPy side of `unimkl.ops`."""

from collections.abc import Callable

import numpy as np
from scipy.special import entr

from unimkl.arrays import Array, Indices
from unimkl.runtime import compiled

multiply, divide, maximum, power = np.multiply, np.divide, np.maximum, np.power
abs, square, sqrt, exp, log = np.abs, np.square, np.sqrt, np.exp, np.log
entropy, total, hypot, where = entr, np.sum, np.hypot, np.where


def pos(x: Array) -> Array:
    return np.maximum(x, 0.0)


def softplus(x: Array) -> Array:
    return np.logaddexp(0.0, x)


def huber(x: Array, delta: float) -> Array:
    slope = np.minimum(abs(x), delta)
    return slope * (abs(x) - slope / 2)


def pnorm(x: Array, q: float) -> float:
    x = abs(x, dtype=float).ravel()
    return float(_norms(x, np.zeros(len(x), np.intp), float(q))[0])


def group_norms(x: Array, labels: Indices, q: float) -> Array:
    return _norms(abs(x, dtype=float), labels, float(q))


@compiled
def _norms(x: Array, labels: Indices, q: float) -> Array:
    groups = 1
    for label in labels:
        groups = max(groups, label + 1)
    top, sums = np.zeros(groups), np.zeros(groups)
    for m, g in enumerate(labels):
        top[g] = np.maximum(top[g], x[m])
    for m, g in enumerate(labels):
        sums[g] += (x[m] / top[g]) ** q  # relative to top, no power overflows
    for g in range(groups):
        top[g] *= sums[g] ** (1 / q) if 0 < top[g] < np.inf else 1.0
    return top


def least(f: Callable[[float], float], x: Array, argmin: Callable[[Array], float]) -> float:
    return f(argmin(x))
