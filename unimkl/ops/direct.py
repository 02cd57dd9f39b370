"""Clarabel without cvxpy, for small programs inside a loop. It shares no state between threads."""

import clarabel
import numpy as np
from scipy import sparse

from unimkl.arrays import Array


def tolerances(accuracy: float) -> dict[str, bool | float]:
    return dict.fromkeys(["tol_gap_abs", "tol_gap_rel", "tol_feas"], accuracy)


_SETTINGS = {"verbose": False, "max_threads": 1, **tolerances(1e-13)}


def minimise(
    square: Array,
    linear: Array,
    A: sparse.csc_array,
    b: Array,
    cones: list,
    **changes: bool | float | str,
) -> "clarabel.DefaultSolution":
    """Clarabel's solution of min linear'x + ½ Σ square·x² with b − Ax in the cones."""
    curved = square.nonzero()[0]
    n = len(square)
    P = sparse.csc_array((square[curved], curved, curved.searchsorted(np.arange(n + 1))), (n, n))
    return solve(P, linear, A, b, cones, **changes)


def solve(
    P: sparse.csc_array,
    linear: Array,
    A: sparse.csc_array,
    b: Array,
    cones: list,
    **changes: bool | float | str,
) -> "clarabel.DefaultSolution":
    """The same for the objective linear'x + ½ x'Px, with a symmetric P."""
    settings = clarabel.DefaultSettings()
    for name, value in (_SETTINGS | changes).items():
        setattr(settings, name, value)
    return clarabel.DefaultSolver(P, linear, A, b, cones, settings).solve()
