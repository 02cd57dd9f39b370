"""The cvxpy side of `unimkl.ops`. Exponents are exact, never approximated."""

import math
from collections.abc import Callable
from fractions import Fraction

import cvxpy as cp
import numpy as np
from cvxpy import Expression

from unimkl.arrays import Array, Indices

_SMALL = 8  # terms of a ratio that takes only a few second-order cones
_ROUNDING = 1e-14  # within which an exponent is that ratio

multiply, maximum, pos, abs, square = cp.multiply, cp.maximum, cp.pos, cp.abs, cp.square
sqrt, exp, log, softplus, entropy, total = cp.sqrt, cp.exp, cp.log, cp.logistic, cp.entr, cp.sum


def divide(a: Expression, b: Expression) -> Expression:
    return a / b


def power(x: Expression, exponent: float) -> Expression:
    return cp.power(x, exponent, approx=exponent in (-1, 0.5, 1, 2))  # exact as second-order cones


def huber(x: Expression, delta: float) -> Expression:
    return cp.huber(x, delta) / 2


def pnorm(x: Expression, q: float) -> Expression:
    if x.size == 1 or q in (1, np.inf):
        return cp.pnorm(x, np.inf if x.size > 1 and q > 1 else 1)
    # A ratio of small numbers is exact in second-order cones, which ECOS has too.
    ratio = Fraction(q).limit_denominator(_SMALL)
    simple = ratio.numerator <= _SMALL and math.isclose(ratio, q, rel_tol=_ROUNDING)
    return cp.pnorm(x, ratio if simple else q, approx=simple)


def group_norms(x: Expression, labels: Indices, q: float) -> Expression:
    return cp.hstack([pnorm(x[np.flatnonzero(labels == g)], q) for g in range(labels.max() + 1)])


def hypot(a: Expression, b: Expression) -> Expression:
    return cp.norm2(cp.hstack([a, b]))


def least(f: Callable[[Expression], Expression], x: Expression, argmin: object) -> Expression:
    """Valid wherever a convex expression is: the program that holds it does the minimising."""
    return f(cp.Variable(nonneg=True))


def where(condition: Array, a: Expression, b: Expression) -> Expression:
    return multiply(1.0 * condition, a) + multiply(1.0 - condition, b)
