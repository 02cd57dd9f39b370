"""Checked targets, as the solver sees them."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from unimkl.arrays import Array, Data
from unimkl.frames import Frame, is_frame


class Hazard(NamedTuple):
    """The logarithm of the cumulative hazard of a subject with f = 0, from each of the times on."""

    times: Array
    logarithms: Array


@dataclass(frozen=True, eq=False)
class Coding:
    """How the solver's f stands for y. The estimator's decision values are `scaled(f) + origin`.

    Attributes:
        is_vector: Whether there is one decision value for each row, and not one for each task.
        unit: What 1 in f is worth in the decision values, for all tasks or for each.
        origin: The decision value at f = 0, likewise.
        classes: A classifier's classes.
        indicator: The NumPy type of y, if it was a multilabel matrix of 0 and 1.
        competing: Whether f has a column for each class, of which only the differences count. If
            `is_vector`, there are two, and the decision value is the second less the first.
        logarithmic: Whether the decision values are the logarithms of the predictions.
        hazard: A survival model's baseline.
    """

    is_vector: bool
    unit: float | Array = 1.0
    origin: float | Array = 0.0
    classes: Array | None = None
    indicator: str | None = None
    competing: bool = False
    logarithmic: bool = False
    hazard: Hazard | None = None

    def scaled(self, part: Array) -> Array:
        """What a part of f adds to the decision values. The tasks lie along the last axis."""
        if self.competing and self.is_vector:
            part = np.diff(part)
        return part * self.unit

    def shaped(self, values: Array) -> Array:
        """Without their last axis, if `is_vector`."""
        return values[..., 0] if self.is_vector else values


class Targets(NamedTuple):
    """f is fitted to `y`.

    `weight` has one entry a row. `task_weights`, shaped like `y`, replaces it in the loss alone.
    f has a linear term in any `covariates`.
    """

    y: Array
    weight: Array
    coding: Coding
    task_weights: Array | None = None
    covariates: Array | None = None


def checked_targets(y: Data, n: int) -> Array:
    """y as a dense array of one or two dimensions, with n rows and nothing missing."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    y = Frame(y).values() if is_frame(y) else np.asarray(y.toarray() if sparse.issparse(y) else y)
    if y.dtype.names or (
        y.dtype == object and any(isinstance(v, tuple | list | np.void) for v in y.flat)
    ):
        raise ValueError(
            "Unknown label type: y holds records, such as the (event, time) pairs of survival "
            "data. They are neither class labels nor numbers: use MKLSurvival."
        )
    if y.ndim not in (1, 2) or len(y) != n or not y.size:
        raise ValueError(
            f"y has shape {y.shape}, but X has {n} rows: inconsistent numbers of samples."
        )
    if y.dtype.kind == "c":
        raise ValueError("Complex data not supported in y.")
    if y.dtype.kind == "f" and not np.isfinite(y).all():
        raise ValueError("Input y contains NaN or infinity.")
    return y


def real_targets(y: Data, n: int) -> Array:
    """`checked_targets` as floats. The cast turns None into NaN, so they are checked again."""
    return checked_targets(checked_targets(y, n).astype(float), n)
