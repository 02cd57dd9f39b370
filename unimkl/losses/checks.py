"""Probes that refuse a user's loss, naming the point at which it fails."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from unimkl import ops
from unimkl.arrays import Array
from unimkl.losses import numeric
from unimkl.losses.numeric import Function

if TYPE_CHECKING:
    from unimkl.losses.base import Loss

Family = Callable[[Array], Function]  # targets -> the function of t, or of z, for those targets

_SAMPLED = 5  # targets
_ROUNDING = 1e-9  # a relative excess over a chord that proves nothing
_AGREEMENT = 1e-7  # the relative accuracy of the numerical search
_NO_SLOPE = 1e-12  # what that search may give for a slope of 0
_OVERFLOWING = 1e20  # terms so large that a slope between two probes means nothing
_STEPS = 2.0 ** np.arange(-6, 7, 0.5)
_SCALES = np.outer([-1, 1], 7.0 ** np.arange(-8, 12)).ravel()
#: Predictions and targets of every size and sign, in all pairs.
GRID = np.repeat(1.1 * _SCALES, len(_SCALES)), np.tile(_SCALES, len(_SCALES))


def spread(y: Array) -> Array:
    """A few of the targets, from the least to the greatest in each of their columns."""
    ranks = np.linspace(0, len(y) - 1, _SAMPLED).round().astype(int)
    return np.unique(y[np.argsort(y, axis=0)[ranks].ravel()], axis=0)


def copies(target: Array, count: int) -> Array:
    """The targets of so many equal examples."""
    return np.repeat(np.asarray(target)[None], count, axis=0)


def probes(target: Array) -> Array:
    """Increasing predictions around 0 and around the target, on the scale of 1 and of it."""
    steps = np.concatenate([-_STEPS, [0.0], _STEPS])
    y = np.reshape(target, (-1, 1))
    t = np.concatenate([steps[None], y + steps, y * steps, y + y * steps])
    return np.unique(t.astype(np.float32)).astype(float)  # rounded, so that none nearly coincide


@np.errstate(all="ignore")
def convex(given: Family, targets: Array) -> None:
    """Raise ValueError unless the loss is finite on an interval, and lies below its chords."""
    for y in targets:
        t = probes(y)
        value = given(copies(y, len(t)))(t)
        if ops.library(value) != "numpy" or np.shape(value) != t.shape:
            raise ValueError(
                "a Loss subclass must be elementwise and written with unimkl.ops; "
                "for a cvxpy expression use CustomLoss"
            )
        _defined(value, t, y)
        left, middle, right = value[:-2], value[1:-1], value[2:]
        chord = left + (right - left) * (t[1:-1] - t[:-2]) / (t[2:] - t[:-2])
        typical = np.median(np.abs(value[np.isfinite(value)]))
        rounding = _ROUNDING * (np.abs(left) + np.abs(right) + typical)
        excess = np.nan_to_num(middle - chord - rounding)
        if excess.max() > 0:
            k = int(np.argmax(np.where(excess > 0, -np.abs(t[1:-1]), -np.inf)))
            raise ValueError(
                f"the loss is not convex: for y = {_show(y)}, its value {middle[k]:.8g} at "
                f"t = {t[k + 1]:g} lies above {chord[k]:.8g}, on the chord from t = {t[k]:g} "
                f"to t = {t[k + 2]:g}"
            )


@np.errstate(all="ignore")
def both_sides(given: Family, targets: Array) -> None:
    """Raise ValueError if the loss forbids every error of one sign, which is a slip in practice."""
    for y in targets if targets.ndim == 1 else ():
        t = y + np.array([-_ROUNDING, 0.0, _ROUNDING])
        finite = np.isfinite(given(copies(y, len(t)))(t))
        if finite[1] and not finite.all():
            raise ValueError(
                f"the loss is undefined at t = {y + (1 if finite[0] else -1):g} and everywhere on "
                f"that side of y = {y:g} (in cvxpy, a power needs a non-negative base: take abs or "
                "pos first)"
            )


def _defined(value: Array, t: Array, y: Array) -> None:
    if not np.isfinite(value).any():
        raise ValueError(
            f"the loss is finite for no prediction at y = {_show(y)}: check that y lies in the "
            "domain of the formula's logarithms, roots and quotients"
        )
    if (undefined := ~(value > -np.inf)).any():
        raise ValueError(
            f"the loss is undefined at t = {t[undefined][np.argmin(np.abs(t[undefined]))]:g}, "
            f"y = {_show(y)}; a loss that is finite on only a part of the line must be a CustomLoss"
        )


def _show(y: Array) -> str:
    numbers = ", ".join(f"{entry:g}" for entry in np.ravel(y))
    return f"({numbers})" if np.ndim(y) else numbers


@np.errstate(all="ignore")
def conjugate_pair(given: Family, claimed: Family, targets: Array) -> None:
    """Raise ValueError unless `claimed` is the conjugate, at slopes that the loss takes."""
    grids = [probes(y) for y in targets]
    t = np.concatenate(grids)
    y = np.repeat(targets, [len(grid) for grid in grids], axis=0)
    f = given(y)
    step = _STEPS[0] * (1 + np.abs(t))
    slopes = numeric.slopes(f, len(t))
    z = np.clip((f(t + step) - f(t)) / step, *slopes)
    size = np.abs(z * t) + np.abs(f(t))
    usable = size < _OVERFLOWING
    right, claim = numeric.conjugate(f, z), claimed(y)(z)
    agrees = np.abs(claim - right) <= _AGREEMENT * (size + np.median(size[usable]))
    inside = np.not_equal(z, slopes).all(axis=0)  # l* may be infinite at an end
    wrong = np.flatnonzero(~agrees & usable & (inside | np.isfinite(claim)))
    if wrong.size:
        k = wrong[np.argmin(np.abs(t[wrong]))]
        raise ValueError(
            f"the given conjugate is wrong: at z = {z[k]:g}, y = {_show(y[k])} it is "
            f"{claim[k]:.8g}, but the supremum of zt - l(t, y) is {right[k]:.8g}"
        )


def closed_forms(loss: "Loss", targets: Array) -> None:
    """Raise ValueError unless the loss is convex, and its `domain` and `conjugate` are right."""

    def given(y: Array) -> Function:
        return lambda t: loss(t, y)

    convex(given, targets)
    ends = [np.broadcast_to(end, len(targets)) for end in loss.domain(targets)]
    slopes = numeric.slopes(given(targets), len(targets))
    if (wrong := np.flatnonzero(~np.isclose(ends, slopes, _AGREEMENT, _NO_SLOPE).all(axis=0))).size:
        k = wrong[0]
        raise ValueError(
            f"the domain of the conjugate is wrong: at y = {_show(targets[k])} it is "
            f"[{ends[0][k]:g}, {ends[1][k]:g}], but the loss's slopes span "
            f"[{slopes[0][k]:g}, {slopes[1][k]:g}]"
        )
    conjugate_pair(given, lambda y: lambda z: loss.conjugate(z, y), targets)
