"""Checks on the symbols that the theorems share."""

import math
from numbers import Real

import numpy as np

from unimkl.arguments import number, positive
from unimkl.arrays import Array

ROUNDING = 1e-5  # relative; allows for eigenvalues computed from single-precision kernels


class NotApplicable(ValueError):
    """The arguments make sense, but lie outside the conditions of the theorem asked for."""


def check_positive(**values: float) -> None:
    for name, value in values.items():
        positive(name, value)


def check_class(q: float, D: float, *, n: float = 1, r: float = math.inf) -> None:
    """The class {‖w‖_{2,q} ≤ D, E f² ≤ r}, and the sample size."""
    number("q", q, 1, math.inf)
    check_positive(D=D)
    number("n", n, 1, math.inf, "[)")
    number("r", r, 0, math.inf)


def check_kernel_bound(B: float, traces: Array) -> None:
    """The eigenvalues of a kernel sum to E k(x, x), so no valid B lies below that sum."""
    check_positive(B=B)
    m = int(np.argmax(traces))
    if traces[m] > B * (1 + ROUNDING):
        raise ValueError(
            f"the condition B >= k(x, x) cannot hold: B = {B:g}, but the eigenvalues of "
            f"kernel {m} sum to {traces[m]:g}"
        )


def require_low_correlation(c_delta: float | None) -> float:
    if c_delta is None:
        raise NotApplicable("the low-correlation bound needs c_delta, and none is assumed")
    if not (isinstance(c_delta, Real) and 0 < c_delta <= 1):
        raise ValueError(
            f"the low-correlation condition needs 0 < c_delta <= 1, got {c_delta!r}; "
            "c_delta=None assumes nothing about correlation"
        )
    return c_delta
