"""What is wrong with a candidate's kernel weights, in words."""

from collections.abc import Iterator

import numpy as np

from unimkl.arrays import Array
from unimkl.norms import Norm, Regulariser


def violations(norm: Regulariser, theta: Array, tol: float) -> Iterator[str]:
    """Where theta leaves the set of a `WeightSet` or a `WeightPenalty`."""
    region = norm.region(len(theta))
    if region is None:
        return
    if (excluded := np.flatnonzero(~region.allowed & (theta != 0))).size:
        m = excluded[0]
        yield f"Set: theta[{m}] = {theta[m]:.6g}, but the constraints force it to be exactly 0."
        return
    nearest = region.nearest(np.abs(theta), np.ones(len(theta)))
    distance = np.abs(np.abs(theta) - nearest)
    if distance.max() > tol * max(np.abs(theta).max(), nearest.max()):
        m = distance.argmax()
        yield (
            f"Set: theta breaks its constraints. The nearest weights that meet them have "
            f"theta[{m}] = {nearest[m]:.6g}, not {theta[m]:.6g}."
        )


def mismatch(norm: Regulariser, theta: Array, u: Array) -> str:
    """The condition between theta and alpha that does not hold."""
    v = theta * u
    if isinstance(norm, Norm):
        return (
            f"With u_m = sqrt(alpha' K_m alpha), these should be equal: the block norm of the "
            f"lengths theta u, {norm(v):.6g}; the dual norm of u, {norm.dual(u):.6g}; and "
            f"sqrt(theta' u^2), {np.sqrt(u @ v):.6g}."
        )
    better = norm.update(theta, u)
    m = np.argmax(np.abs(better - theta) * u)
    return (
        "With s_m = alpha' K_m alpha, theta should maximise theta's/2, less any penalty. The best "
        f"weights for this model have theta[{m}] = {better[m]:.6g}, not {theta[m]:.6g}."
    )
