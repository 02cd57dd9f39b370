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

_STEPS = 2.0 ** np.arange(-6, 7, 0.5)
_SCALES = np.outer([-1, 1], 7.0 ** np.arange(-8, 12)).ravel()
#: Predictions and targets of every size and sign, in all pairs.
GRID = np.repeat(1.1 * _SCALES, len(_SCALES)), np.tile(_SCALES, len(_SCALES))


def spread(y: Array) -> Array:
    """Up to five of the targets, from the least to the greatest."""
    return np.unique(np.quantile(y, np.linspace(0, 1, 5), method="nearest"))


def probes(y: float) -> Array:
    """Increasing predictions around 0 and around y, on the scale of 1 and of y."""
    steps = np.concatenate([-_STEPS, [0.0], _STEPS])
    t = np.concatenate([steps, y + steps, y * steps, y + y * steps])
    return np.unique(t.astype(np.float32)).astype(float)  # rounded, so that none nearly coincide


@np.errstate(all="ignore")
def convex(given: Family, targets: Array) -> None:
    """Raise ValueError unless the loss is defined everywhere and lies below its chords."""
    for y in targets:
        t = probes(y)
        value = given(np.full(len(t), y))(t)
        if ops.library(value) != "numpy" or np.shape(value) != t.shape:
            raise ValueError(
                "a Loss subclass must be elementwise and written with unimkl.ops; "
                "for a cvxpy expression use CustomLoss"
            )
        defined(~np.isnan(value), t, y)
        left, middle, right = value[:-2], value[1:-1], value[2:]
        chord = left + (right - left) * (t[1:-1] - t[:-2]) / (t[2:] - t[:-2])
        rounding = 1e-9 * (np.abs(left) + np.abs(right) + np.median(np.abs(value)))
        excess = np.nan_to_num(middle - chord - rounding, posinf=0.0)
        if excess.max() > 0:
            k = int(np.argmax(np.where(excess > 0, -np.abs(t[1:-1]), -np.inf)))
            raise ValueError(
                f"the loss is not convex: for y = {y:g}, its value {middle[k]:.8g} at "
                f"t = {t[k + 1]:g} lies above {chord[k]:.8g}, on the chord from t = {t[k]:g} "
                f"to t = {t[k + 2]:g}"
            )


def defined(holds: Array, t: Array, y: float) -> None:
    """Raise ValueError unless `holds` is true at every t."""
    if not holds.all():
        witness = t[~holds][np.argmin(np.abs(t[~holds]))]
        raise ValueError(
            f"the loss must be finite for every prediction, but is undefined at t = {witness:g}, "
            f"y = {y:g} (in cvxpy, a power needs a non-negative base: take abs or pos first)"
        )


@np.errstate(all="ignore")
def conjugate_pair(given: Family, claimed: Family, targets: Array) -> None:
    """Raise ValueError unless `claimed` is the conjugate, at slopes that the loss takes."""
    grids = [probes(y) for y in targets]
    t, y = np.concatenate(grids), np.repeat(targets, [len(grid) for grid in grids])
    f, step = given(y), (1 + np.abs(t)) / 64
    z = np.clip((f(t + step) - f(t)) / step, *numeric.slopes(f, len(t)))
    size = np.abs(z * t) + np.abs(f(t))
    right, claim = numeric.conjugate(f, z), claimed(y)(z)
    agrees = np.abs(claim - right) <= 1e-7 * (size + np.nanmedian(size))
    inside = np.not_equal(z, numeric.slopes(f, len(t))).all(axis=0)  # l* may be infinite at an end
    wrong = np.flatnonzero(~agrees & (size < 1e20) & (inside | np.isfinite(claim)))
    if wrong.size:
        k = wrong[np.argmin(np.abs(t[wrong]))]
        raise ValueError(
            f"the given conjugate is wrong: at z = {z[k]:g}, y = {y[k]:g} it is {claim[k]:.8g}, "
            f"but the supremum of zt - l(t, y) is {right[k]:.8g}"
        )


def closed_forms(loss: "Loss", targets: Array) -> None:
    """Raise ValueError unless the loss is convex, and its `domain` and `conjugate` are right."""

    def given(y: Array) -> Function:
        return lambda t: loss(t, y)

    convex(given, targets)
    ends = [np.broadcast_to(end, targets.shape) for end in loss.domain(targets)]
    slopes = numeric.slopes(given(targets), len(targets))
    if (wrong := np.flatnonzero(~np.isclose(ends, slopes, 1e-7, 1e-12).all(axis=0))).size:
        k = wrong[0]
        raise ValueError(
            f"the domain of the conjugate is wrong: at y = {targets[k]:g} it is "
            f"[{ends[0][k]:g}, {ends[1][k]:g}], but the loss's slopes span "
            f"[{slopes[0][k]:g}, {slopes[1][k]:g}]"
        )
    conjugate_pair(given, lambda y: lambda z: loss.conjugate(z, y), targets)
