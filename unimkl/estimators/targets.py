"""Checked targets, as the solver sees them."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from unimkl.arrays import Array
from unimkl.frames import Frame, is_frame


class Targets(NamedTuple):
    """The estimator's output is `unit * f + origin`, where f is fitted to `y`.

    `weight` has one entry a row. `task_weights`, shaped like `y`, replaces it in the loss alone.
    """

    y: Array
    weight: Array
    task_weights: Array | None = None
    unit: float | Array = 1.0
    origin: float | Array = 0.0


def checked_targets(y: Any, n: int) -> Array:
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
