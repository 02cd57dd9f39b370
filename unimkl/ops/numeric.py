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
    return np.maximum(x, 0.0) + np.log1p(np.exp(-np.abs(x)))  # `logaddexp` does not vectorise


@np.errstate(all="ignore")
def binary_entropy(x: Array) -> Array:
    inside = -x * np.log(x) - (1 - x) * np.log1p(-x)
    return np.where((x == 0) | (x == 1), 0.0, np.where((x < 0) | (x > 1), -np.inf, inside))[()]


def huber(x: Array, delta: float) -> Array:
    slope = np.minimum(abs(x), delta)
    return slope * (abs(x) - slope / 2)


def pnorm(x: Array, q: float) -> float:
    return _pnorm(abs(x, dtype=float).ravel(), float(q))


@compiled
def _pnorm(x: Array, q: float) -> float:
    top = total = 0.0
    for entry in x:
        top = max(top, entry)
        total = total + entry
    if q == 1 or not 0 < top < np.inf or np.isnan(total):
        return total
    if q == np.inf:
        return top
    total = 0.0
    for entry in x:
        total += (entry / top) ** q  # relative to top, no power overflows
    return top * total ** (1 / q)


def group_norms(x: Array, labels: Indices, q: float) -> Array:
    x = abs(x, dtype=float)
    top = np.zeros(labels.max() + 1)
    np.maximum.at(top, labels, x)
    if q == np.inf:
        return top
    return top * np.bincount(labels, (x / np.where(top > 0, top, 1.0)[labels]) ** q) ** (1 / q)


def least(f: Callable[[float], float], x: Array, argmin: Callable[[Array], float]) -> float:
    return f(argmin(x))
