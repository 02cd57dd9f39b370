"""Checked targets, as the solver sees them."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from unimkl.arrays import Array, Data
from unimkl.frames import Frame, is_frame


@dataclass(frozen=True, eq=False)
class Coding:
    """How the solver's f stands for y. The estimator's decision values are `unit * f + origin`.

    Attributes:
        is_vector: Whether f has one value for each row, and not a column for each task.
        classes: A classifier's classes.
        indicator: The NumPy type of y, if it was a multilabel matrix of 0 and 1.
    """

    is_vector: bool
    unit: float | Array = 1.0
    origin: float | Array = 0.0
    classes: Array | None = None
    indicator: str | None = None


class Targets(NamedTuple):
    """f is fitted to `y`.

    `weight` has one entry a row. `task_weights`, shaped like `y`, replaces it in the loss alone.
    """

    y: Array
    weight: Array
    coding: Coding
    task_weights: Array | None = None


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
            "data. They are neither class labels nor numbers."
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
