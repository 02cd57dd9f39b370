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
    """One norm in both conventions: p on the kernel weights, q on the blocks of w."""

    p: float
    q: float


def smallest_radius(beta: float, *, M: int, q: float) -> float:
    """D = ‖(m^(−β))_m‖_q, the radius of the smallest class that holds the best predictor."""
    whole("M", M)
    q = number("q", q, 1, math.inf)
    beta = number("beta", beta, 0, math.inf)
    if M > _MOST_KERNELS:
        raise ValueError(f"M must be at most {_MOST_KERNELS:,}, got {M:,}")
    return pnorm(np.arange(1.0, M + 1) ** -beta, q)


def best_p(beta: float, *, M: int) -> BestNorm:
    """The norm that minimises D · min_s s M^(1/s), and so the leading term for every decay rate.

    β = 0 makes all kernels equally useful, and a large β only the first. The comparison is
    between upper bounds: it explains why an intermediate p can win, and is no tuning rule.
    """
    whole("M", M)
    # Below the q with q* = ln M the radius grows and the factor stays, so s = q* at the optimum.
    _, s = minimise(
        lambda s: smallest_radius(beta, M=M, q=conjugate_exponent(s)) * block_factor(M, s),
        math.log(M),
    )
    return BestNorm(p=conjugate_exponent(s / 2), q=conjugate_exponent(s))
