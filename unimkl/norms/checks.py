"""Probes that refuse a user's norm, naming the point at which it fails."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from unimkl import ops
from unimkl.arrays import Array

Function = Callable[[Array], float]

_AGREEMENT = 1e-7  # to which a cone program finds a dual norm at any scale
_ROUNDING = 1e-9
_SIGNS = "it must be blind to signs (if you mean it only for v >= 0, write cp.abs(v) for v)"
_SCALING = (
    "it must scale with its argument (give the norm and not its square; a regulariser that is no "
    "norm needs a WeightPenalty)"
)


class Probes(NamedTuple):
    """How many points to probe at, a value's relative error, and the share of ‖1‖ that is 0."""

    fewest: int
    most: float
    noise: float
    zero: float


EXACT = Probes(60, np.inf, _ROUNDING, 0.0)
SOLVED = Probes(20, 20, 1e-6, 1e-9)  # each value takes a cone program, whose convexity is proved


def points(M: int, count: int) -> Iterator[Array]:
    """Seeded non-negative vectors, some dense and some sparse."""
    rng = np.random.default_rng(0)
    for _ in range(count):
        yield rng.integers(1, 10, M) * (rng.random(M) < rng.choice([0.2, 0.6, 1.0])) * 1.0


@np.errstate(all="ignore")
def absolute_norm(norm: Function, M: int, probes: Probes = EXACT) -> None:
    """Raise ValueError unless `norm` is homogeneous, definite, convex and monotone on v ≥ 0."""
    ones = np.ones(M)
    if ops.library(norm(ones)) != "numpy" or np.ndim(norm(ones)):
        raise ValueError(
            "a Norm subclass must give one number and be written with unimkl.ops; "
            "for a cvxpy expression use CustomNorm"
        )
    floor = probes.zero * np.nan_to_num(norm(ones), posinf=0)
    for m in range(M):
        if not floor < norm(unit := np.eye(1, M, m)[0]) < np.inf:
            _refuse("it must be positive and finite away from 0", norm, unit)
    count = int(min(max(M, probes.fewest), probes.most))
    noise = probes.noise
    others = points(M, count)
    for k, v in enumerate(points(M, count + 1)):
        unit = np.eye(1, M, k % M)[0]
        value = norm(v)
        if not abs(norm(3 * v) - 3 * value) <= noise * value + floor:
            _refuse(_SCALING, norm, v, 3 * v)
        other = next(others) if k else unit
        if norm(v + other) > (value + norm(other)) * (1 + noise) + floor:
            _refuse("it breaks the triangle inequality", norm, v, other, v + other)
        face = v * (1 - unit)  # a convex function that falls anywhere in v_m falls at v_m = 0
        if norm(face + unit / 100) < norm(face) * (1 - noise):
            _refuse("it must not fall when an entry grows", norm, face, face + unit / 100)


@np.errstate(all="ignore")
def blind_to_signs(formula: Function, M: int) -> None:
    """Raise ValueError if the formula is symmetric on signed vectors, yet depends on the signs.

    A formula that is not symmetric, such as a plain sum, is one for lengths v ≥ 0 only.
    """
    signs = np.random.default_rng(0).choice([-1.0, 1.0], (30, M))
    signed = [sign * v for sign, v in zip(signs, points(M, 30), strict=True)]
    if all(np.isclose(formula(-v), formula(v), _ROUNDING, 0) for v in signed):
        for v in signed:
            if not np.isclose(formula(v), formula(np.abs(v)), _ROUNDING, 0):
                _refuse(_SIGNS, formula, np.abs(v), v)


def hoelder(norm: Function, claimed: Function, M: int) -> None:
    """Raise ValueError if u'v exceeds ‖v‖ times the claimed dual norm of u, for v a power of u."""
    for u in points(M, 10):
        for v in (1.0 * (u == u.max()), u**3, u, np.sqrt(u), np.ones(M)):
            if u @ v > norm(v) * claimed(u) * (1 + _ROUNDING):
                raise ValueError(
                    f"the given dual norm is wrong: at u = {_show(u)} it is {claimed(u):.8g}, "
                    f"but u'v/||v|| is {u @ v / norm(v):.8g} at v = {_show(v)}"
                )


def dual_pair(right: Function, claimed: Function, M: int) -> None:
    """Raise ValueError unless the two agree."""
    for u in (np.ones(M), *points(M, 10)):
        if not np.isclose(claimed(u), right(u), _AGREEMENT, 0):
            raise ValueError(
                f"the given dual norm is wrong: at u = {_show(u)} it is {claimed(u):.8g}, "
                f"but the largest u'v with ||v|| <= 1 is {right(u):.8g}"
            )


def _refuse(reason: str, norm: Function, *witnesses: Array) -> None:
    values = ", ".join(f"{norm(v):.8g} at v = {_show(v)}" for v in witnesses)
    raise ValueError(f"the formula is not an absolute norm: {reason}. Its value is {values}")


def _show(v: Array) -> str:
    return np.array2string(v, separator=", ", threshold=20, formatter={"all": "{:g}".format})
