"""Excess risk of the empirical minimiser over H = {f : ‖w‖_{2,q} ≤ D}.

The loss is convex and L-Lipschitz, and E (f − f*)² ≤ F · excess(f) on H. Every bound holds with
probability at least 1 − e^(−x). V = F L² bounds the variance of the loss by the excess risk.
"""

import math
from collections.abc import Callable
from functools import partial

from numpy.typing import ArrayLike
from scipy.optimize import brentq

from unimkl.arguments import number, whole
from unimkl.norms.block_lp import conjugate_exponent
from unimkl.theory.bound import Bound, choose
from unimkl.theory.conditions import check_class, check_positive
from unimkl.theory.global_bounds import global_population_bound
from unimkl.theory.local_bounds import LOW_CORRELATION, local_upper_bound
from unimkl.theory.spectra import Spectra, as_spectra

# Relative accuracies of roots. The search for a sample size calls that for a fixed point, which
# must therefore be the finer.
_SIZE_ACCURACY = 1e-7
_FIXED_POINT_ACCURACY = 1e-10

_LARGEST_N = 1e30  # where the search for a crossover ends, far beyond any real sample


def fixed_point(
    spectra: Spectra | ArrayLike,
    *,
    n: float,
    q: float,
    D: float,
    B: float,
    c_delta: float | None,
    L: float,
    F: float,
    centred: bool = False,
) -> Bound:
    """Find the level r* that sets the size of the local excess-risk bound.

    It is the positive solution of r = 2 V L U(r/(4L²)), where U is `local_upper_bound` and
    V = F L².

    Args:
        spectra: The eigenvalues λ_mj of the M kernels, as an (M, J) array or a `Spectra`.
        n: The number of training examples.
        q: The exponent of the block norm on w. `LpWeights(p)` has q = 2p/(p + 1).
        D: The radius of the class, which holds the functions with ‖w‖_{2,q} ≤ D.
        B: An upper limit on k_m(x, x), for every kernel and input.
        c_delta: The low-correlation constant, in (0, 1]. It is 1 for uncorrelated kernels, and None
            assumes nothing.
        L: The Lipschitz constant of the convex loss on the class.
        F: A constant with E (f − f*)² ≤ F · excess(f) on the class, whose best function is f*.
        centred: Whether `c_delta` holds only for the centred functions f_m − E f_m.

    Returns:
        The least r* of the local bounds that apply. Its `candidates` hold the r* of each.
    """
    check_positive(L=L, F=F)
    upper = partial(
        local_upper_bound, as_spectra(spectra), n=n, q=q, D=D, B=B, c_delta=c_delta, centred=centred
    )

    def solved(name: str) -> Bound:
        def theorem(r: float) -> Bound:
            return upper(r / (4 * L * L), c_delta=_c_delta_for(c_delta, name)).candidates[name]

        r = _sub_root_fixed_point(lambda r: 2 * F * L**3 * theorem(r))
        return theorem(r).derive(lambda _: r)

    applicable = upper(1.0)
    return choose([solved(name) for name in applicable.candidates], skipped=applicable.skipped)


def excess_risk_bound(
    spectra: Spectra | ArrayLike,
    *,
    n: float,
    q: float,
    D: float,
    B: float,
    c_delta: float | None,
    L: float,
    F: float,
    x: float,
    centred: bool = False,
) -> Bound:
    """Bound the excess risk by the local Rademacher complexity.

        7 r*/V + (11 L W + 27 V) x/n,    V = F L²,    W = 2 √B D M^(1−1/q)

    The excess risk is how far the expected loss of the function that fits the sample best lies
    above that of the best function in the class. r* is the result of `fixed_point`, and W is the
    width of the range of the functions.

    Args:
        spectra: The eigenvalues λ_mj of the M kernels, as an (M, J) array or a `Spectra`.
        n: The number of training examples.
        q: The exponent of the block norm on w. `LpWeights(p)` has q = 2p/(p + 1).
        D: The radius of the class, which holds the functions with ‖w‖_{2,q} ≤ D.
        B: An upper limit on k_m(x, x), for every kernel and input.
        c_delta: The low-correlation constant, in (0, 1]. It is 1 for uncorrelated kernels, and None
            assumes nothing.
        L: The Lipschitz constant of the convex loss on the class.
        F: A constant with E (f − f*)² ≤ F · excess(f) on the class, whose best function is f*.
        x: The bound holds with probability at least 1 − exp(−x).
        centred: Whether `c_delta` holds only for the centred functions f_m − E f_m.

    Returns:
        The least of the bounds that apply. Its `candidates` hold all of them.
    """
    check_positive(x=x)
    spectra = as_spectra(spectra)
    r = fixed_point(spectra, n=n, q=q, D=D, B=B, c_delta=c_delta, L=L, F=F, centred=centred)
    deviation = deviation_term(M=spectra.M, n=n, q=q, D=D, B=B, L=L, F=F, x=x)
    return r.derive(lambda r: 7 * r / (F * L * L) + deviation)


def global_excess_risk_bound(
    complexity: float, *, M: int, n: float, q: float, D: float, B: float, L: float, x: float
) -> Bound:
    """Bound the excess risk by the global Rademacher complexity. It needs no constant F.

        2 L R + L W √(2x/n),    W = 2 √B D M^(1−1/q)

    Args:
        complexity: A bound R on the global complexity averaged over samples, such as the result of
            `global_population_bound`.
        M: The number of kernels.
        n: The number of training examples.
        q: The exponent of the block norm on w. `LpWeights(p)` has q = 2p/(p + 1).
        D: The radius of the class, which holds the functions with ‖w‖_{2,q} ≤ D.
        B: An upper limit on k_m(x, x), for every kernel and input.
        L: The Lipschitz constant of the convex loss on the class.
        x: The bound holds with probability at least 1 − exp(−x).

    Returns:
        The bound. If `complexity` is a `Bound`, this has the same name and a candidate for each of
            its own.
    """
    check_class(q, D, n=n)
    whole("M", M)
    check_positive(B=B, L=L, x=x)
    number("complexity", complexity, 0, math.inf, "[)")
    R = complexity if isinstance(complexity, Bound) else Bound(complexity, "global")
    return R.derive(lambda R: 2 * L * R + L * _range(M, q, D, B) * math.sqrt(2 * x / n))


def crossover(
    spectra: Spectra | ArrayLike,
    *,
    q: float,
    D: float,
    B: float,
    c_delta: float | None,
    L: float,
    F: float,
    x: float,
    centred: bool = False,
) -> Bound:
    """Find the sample size at which `excess_risk_bound` falls below `global_excess_risk_bound`.

    Args:
        spectra: The eigenvalues λ_mj of the M kernels, as an (M, J) array or a `Spectra`.
        q: The exponent of the block norm on w. `LpWeights(p)` has q = 2p/(p + 1).
        D: The radius of the class, which holds the functions with ‖w‖_{2,q} ≤ D.
        B: An upper limit on k_m(x, x), for every kernel and input.
        c_delta: The low-correlation constant, in (0, 1]. It is 1 for uncorrelated kernels, and None
            assumes nothing.
        L: The Lipschitz constant of the convex loss on the class.
        F: A constant with E (f − f*)² ≤ F · excess(f) on the class, whose best function is f*.
        x: Both bounds hold with probability at least 1 − exp(−x).
        centred: Whether `c_delta` holds only for the centred functions f_m − E f_m.

    Returns:
        The sample size, which is not rounded. It is infinite if the global bound is still the
            smaller at n = 1e30. Its `candidates` hold the size for each local bound.
    """
    kernels = as_spectra(spectra)
    local = partial(
        excess_risk_bound, kernels, q=q, D=D, B=B, c_delta=c_delta, L=L, F=F, x=x, centred=centred
    )

    def solved(name: str) -> Bound:
        def log_ratio(log_n: float) -> float:
            n = math.exp(log_n)
            R = global_population_bound(kernels, n=n, q=q, D=D, B=B)
            global_risk = global_excess_risk_bound(R, M=kernels.M, n=n, q=q, D=D, B=B, L=L, x=x)
            return math.log(
                local(n=n, c_delta=_c_delta_for(c_delta, name)).candidates[name] / global_risk
            )

        last = math.log(_LARGEST_N)
        if log_ratio(last) > 0:
            n = math.inf
        elif log_ratio(0) <= 0:
            n = 1.0
        else:
            n = math.exp(brentq(log_ratio, 0, last, xtol=_SIZE_ACCURACY))
        return local(n=min(n, _LARGEST_N)).candidates[name].derive(lambda _: n)

    applicable = local(n=1)
    return choose([solved(name) for name in applicable.candidates], skipped=applicable.skipped)


def _c_delta_for(c_delta: float | None, name: str) -> float | None:
    """Without c_delta the dearer theorem is skipped, which saves time while solving the other."""
    return c_delta if name == LOW_CORRELATION else None


def _sub_root_fixed_point(psi: Callable[[float], float]) -> float:
    """ψ rises and ψ(r)/√r falls, which puts the fixed point between ψ(1) and ψ(1)²."""
    first = psi(1.0)
    if first == 0:
        return 0.0
    low, high = sorted((math.log(first), 2 * math.log(first)))
    return math.exp(
        brentq(
            lambda t: math.log(psi(math.exp(t))) - t, low - 1, high + 1, xtol=_FIXED_POINT_ACCURACY
        )
    )


def _range(M: int, q: float, D: float, B: float) -> float:
    """W: every f in the class takes its values in [−W/2, W/2]."""
    return 2 * math.sqrt(B) * D * M ** (1 / conjugate_exponent(q))


def deviation_term(
    *, M: int, n: float, q: float, D: float, B: float, L: float, F: float, x: float
) -> float:
    """What the confidence level costs: (11 L W + 27 V) x/n."""
    return (11 * L * _range(M, q, D, B) + 27 * F * L * L) * x / n
