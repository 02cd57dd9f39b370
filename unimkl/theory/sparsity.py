"""Which norm the low-correlation bound favours when the best predictor has ‖w*_m‖ = m^(−β)."""

import math
from typing import NamedTuple

import numpy as np

from unimkl.arguments import number, whole
from unimkl.norms.block_lp import conjugate_exponent
from unimkl.ops import pnorm
from unimkl.theory.exponents import block_factor, minimise

_MOST_KERNELS = 10_000_000  # the radius is a sum over an array with an entry for each


class BestNorm(NamedTuple):
    """The norm that `best_p` chose, in both conventions.

    Attributes:
        p: The exponent of the norm on the kernel weights, as in `LpWeights(p)`.
        q: The exponent of the equivalent block norm on w, which is 2p/(p + 1).
    """

    p: float
    q: float


def smallest_radius(beta: float, *, M: int, q: float) -> float:
    """Compute the radius of the smallest class that holds a predictor of a given sparsity.

    Args:
        beta: The exponent β ≥ 0 in the best predictor's block norms ‖w*_m‖ = m^(−β). At 0 all
            kernels are equally useful, and at a large β only the first is.
        M: The number of kernels, which is at most ten million.
        q: The exponent of the block norm on w. `LpWeights(p)` has q = 2p/(p + 1).

    Returns:
        The radius D, which is the q-norm of the M values m^(−β).
    """
    whole("M", M)
    q = number("q", q, 1, math.inf)
    beta = number("beta", beta, 0, math.inf)
    if M > _MOST_KERNELS:
        raise ValueError(f"M must be at most {_MOST_KERNELS:,}, got {M:,}")
    return pnorm(np.arange(1.0, M + 1) ** -beta, q)


def best_p(beta: float, *, M: int) -> BestNorm:
    """Find the norm that the low-correlation bound favours, for a predictor of a given sparsity.

    It minimises D · min_s s M^(1/s), where D is `smallest_radius`, and with it the leading term of
    the excess-risk bound for every rate of decay. The comparison is between upper bounds. It
    explains why an intermediate p can win, and is no rule for tuning.

    Args:
        beta: The exponent β ≥ 0 in the best predictor's block norms ‖w*_m‖ = m^(−β). At 0 all
            kernels are equally useful, and at a large β only the first is.
        M: The number of kernels.

    Returns:
        The best norm, as both p and q.
    """
    whole("M", M)
    # Below the q with q* = ln M the radius grows and the factor stays, so s = q* at the optimum.
    _, s = minimise(
        lambda s: smallest_radius(beta, M=M, q=conjugate_exponent(s)) * block_factor(M, s),
        math.log(M),
    )
    return BestNorm(p=conjugate_exponent(s / 2), q=conjugate_exponent(s))
