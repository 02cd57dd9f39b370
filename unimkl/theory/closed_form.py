"""The fixed point and the excess risk in closed form, for polynomially decaying spectra."""

import math

from unimkl.arguments import whole
from unimkl.theory.bound import Bound
from unimkl.theory.conditions import (
    NotApplicable,
    check_class,
    check_positive,
    require_low_correlation,
)
from unimkl.theory.exponents import block_factor, largest_exponent, remainder
from unimkl.theory.risk import deviation_term


def polynomial_fixed_point(
    *,
    alpha: float,
    d: float,
    M: int,
    n: float,
    q: float,
    D: float,
    B: float,
    c_delta: float,
    L: float,
    F: float,
) -> Bound:
    """Bound the low-correlation fixed point in closed form, for all spectra with λ_mj ≤ d j^(−α).

        r* ≤ A^(1/(1−γ)) + 2VLη/(1−γ),    γ = (α−1)/(2α),    V = F L²
        A = 8VL √(α/((α−1)n)) (M/(4L²c_δ))^γ (e d D² s² M^(2/s))^(1/(2α))

    See `fixed_point` for r*, and `low_correlation_bound` for η and s.

    Args:
        alpha: The exponent α of the decay, which must exceed 1.
        d: The factor d of the decay.
        M: The number of kernels.
        n: The number of training examples.
        q: The exponent of the block norm on w. `LpWeights(p)` has q = 2p/(p + 1).
        D: The radius of the class, which holds the functions with ‖w‖_{2,q} ≤ D.
        B: An upper limit on k_m(x, x), for every kernel and input.
        c_delta: The low-correlation constant, in (0, 1]. It is 1 for uncorrelated kernels.
        L: The Lipschitz constant of the convex loss on the class.
        F: A constant with E (f − f*)² ≤ F · excess(f) on the class, whose best function is f*.

    Returns:
        The bound, with the exponent that was used as its `s`.

    Raises:
        NotApplicable: If `alpha` is at most 1, q is above 2, or `c_delta` is None.
    """
    s = _polynomial_exponent(alpha, d, M, n, q, D, B, c_delta, L, F)
    V = F * L * L
    gamma = (alpha - 1) / (2 * alpha)
    A = 8 * V * L * math.sqrt(alpha / ((alpha - 1) * n)) * (M / (4 * L * L * c_delta)) ** gamma
    A *= (math.e * d * (D * block_factor(M, s)) ** 2) ** (1 / (2 * alpha))
    eta = remainder(M=M, n=n, D=D, B=B, s=s)
    value = A ** (1 / (1 - gamma)) + 2 * V * L * eta / (1 - gamma)
    return Bound(value, "closed form", s=s, assumes=f"c_delta = {c_delta:g}")


def polynomial_excess_risk_bound(
    *,
    alpha: float,
    d: float,
    M: int,
    n: float,
    q: float,
    D: float,
    B: float,
    c_delta: float,
    L: float,
    F: float,
    x: float,
) -> Bound:
    """Bound the excess risk in closed form, for all spectra with λ_mj ≤ d j^(−α).

        186 √((α+1)/(α−1)) (VM/c_δ)^((α−1)/(α+1)) (d D² L² s² M^(2/s))^(1/(1+α)) n^(−α/(1+α))
        + 47 √B D L s M^(1/s) / n + (11 L W + 27 V) x/n

    This is Kloft's Theorem 4, with the corrections that the manual lists. See `excess_risk_bound`
    for V and W, and `low_correlation_bound` for s.

    Args:
        alpha: The exponent α of the decay, which must exceed 1.
        d: The factor d of the decay.
        M: The number of kernels.
        n: The number of training examples.
        q: The exponent of the block norm on w. `LpWeights(p)` has q = 2p/(p + 1).
        D: The radius of the class, which holds the functions with ‖w‖_{2,q} ≤ D.
        B: An upper limit on k_m(x, x), for every kernel and input.
        c_delta: The low-correlation constant, in (0, 1]. It is 1 for uncorrelated kernels.
        L: The Lipschitz constant of the convex loss on the class.
        F: A constant with E (f − f*)² ≤ F · excess(f) on the class, whose best function is f*.
        x: The bound holds with probability at least 1 − exp(−x).

    Returns:
        The bound, with the exponent that was used as its `s`.

    Raises:
        NotApplicable: If `alpha` is at most 1, q is above 2, or `c_delta` is None.
    """
    check_positive(x=x)
    s = _polynomial_exponent(alpha, d, M, n, q, D, B, c_delta, L, F)
    ratio = (alpha - 1) / (alpha + 1)
    size = D * L * block_factor(M, s)
    leading = 186 / math.sqrt(ratio) * (F * L * L * M / c_delta) ** ratio
    leading *= (d * size**2) ** (1 / (1 + alpha)) * n ** (-alpha / (1 + alpha))
    deviation = deviation_term(M=M, n=n, q=q, D=D, B=B, L=L, F=F, x=x)
    value = leading + 47 * math.sqrt(B) * size / n + deviation
    return Bound(value, "closed form", s=s, assumes=f"c_delta = {c_delta:g}")


def _polynomial_exponent(
    alpha: float,
    d: float,
    M: int,
    n: float,
    q: float,
    D: float,
    B: float,
    c_delta: float,
    L: float,
    F: float,
) -> float:
    """The best s, after checking the conditions. The closed forms rise with s M^(1/s)."""
    check_class(q, D, n=n)
    whole("M", M)
    check_positive(alpha=alpha, d=d, B=B, L=L, F=F)
    require_low_correlation(c_delta)
    if alpha <= 1:
        raise NotApplicable(f"the closed-form bound needs a decay rate alpha > 1, got {alpha:g}")
    return min(largest_exponent(q, "closed-form", None), max(2.0, math.log(M)))
