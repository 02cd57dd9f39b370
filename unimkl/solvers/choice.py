"""Which methods a problem gets, decided before any kernel is computed."""

import numpy as np

from unimkl.arrays import Array
from unimkl.formulations.backends import BACKENDS, check_name
from unimkl.formulations.features import check_size, euclidean
from unimkl.losses import Loss
from unimkl.norms import Norm
from unimkl.runtime import seconds_left
from unimkl.solvers.block_coordinate import Anderson, Plain
from unimkl.solvers.cutting_plane import CuttingPlane
from unimkl.solvers.newton import Diagonal, Newton
from unimkl.solvers.step import BallStep, Step

STEPS: dict[str, type[Step]] = {
    "block-coordinate": Anderson,
    "block-coordinate-plain": Plain,
    "newton": Newton,
    "newton-diagonal": Diagonal,
    "cutting-plane": CuttingPlane,
}
REFERENCES = ("cvxpy-primal", "cvxpy-dual")
_METHODS = ("auto", *STEPS, *REFERENCES)
_SMALL = 1e6  # kernel entries up to which "auto" can afford a reference as its last resort


def choose(method: str, backend: str, loss: Loss, norm: Norm, M: int, targets: Array) -> list[str]:
    """The methods to run, each taking over if the one before it falls short.

    `targets` has shape (T, n). Raises ValueError if `method` cannot take such a problem.
    """
    if method not in _METHODS:
        raise ValueError(f"method must be one of {_METHODS}, not {method!r}.")
    check_name(backend)
    limited = seconds_left() < np.inf and BACKENDS[backend].seconds is None
    if limited and method in REFERENCES:
        raise _no_clock(backend)
    tasks, n = targets.shape
    if method not in REFERENCES:
        try:
            loss.derivatives(np.zeros(n), targets[0])
        except NotImplementedError as reason:
            if method != "auto":
                raise ValueError(f"{method} cannot take this loss. {reason}") from None
            if limited:
                raise _no_clock(backend) from None
            method = "cvxpy-dual"
    if method in REFERENCES:
        check_size(tasks, n, 1 if euclidean(norm, M) else M)
        return [method]
    ball = norm.ball(M) is not None
    if method == "auto":
        plan = ["newton"] * ball + ["block-coordinate"] + ["cutting-plane"] * ball
        return plan + ["cvxpy-dual"] * ((M + tasks - 1) * tasks * n**2 <= _SMALL and not limited)
    if issubclass(STEPS[method], BallStep) and not ball:
        raise ValueError(
            f"{method} needs kernel weights that fill an lp ball, as those of LpWeights do. For "
            f"{norm} use method='block-coordinate'."
        )
    return [method]


def _no_clock(backend: str) -> ValueError:
    return ValueError(f'{backend} cannot keep a time_limit. Use backend="clarabel", or max_iter.')
