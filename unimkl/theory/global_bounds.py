"""Bounds on R = E sup_{f ∈ H} (1/n) Σ σ_i f(x_i), where H = {f : ‖w‖_{2,q} ≤ D}.

Given the sample they take the traces τ_m = tr(K_m)/n. In the population they take spectra.
"""

import math
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from unimkl.arrays import Array
from unimkl.norms.block_lp import conjugate_exponent
from unimkl.ops import pnorm
from unimkl.theory.bound import Bound, tightest
from unimkl.theory.conditions import NotApplicable, check_class, check_kernel_bound
from unimkl.theory.exponents import largest_exponent, minimise, remainder
from unimkl.theory.spectra import Spectra, as_spectra


def global_bound(traces: ArrayLike, *, n: float, q: float, D: float) -> Bound:
    """Bound the global Rademacher complexity on a given sample, for any q ≥ 1.

    It tries `cortes_bound`, `kloft_blanchard_bound` and `jensen_bound`.

    Args:
        traces: The mean diagonal entry τ_m = tr(K_m)/n of each kernel's Gram matrix.
        n: The number of training examples.
        q: The exponent of the block norm on w. `LpWeights(p)` has q = 2p/(p + 1).
        D: The radius of the class, which holds the functions with ‖w‖_{2,q} ≤ D.

    Returns:
        The least of the bounds that apply. Its `candidates` hold all of them.
    """
    theorems = cortes_bound, kloft_blanchard_bound, jensen_bound
    return tightest(partial(theorem, traces, n=n, q=q, D=D) for theorem in theorems)


def global_population_bound(
    spectra: Spectra | ArrayLike, *, n: float, q: float, D: float, B: float
) -> Bound:
    """Bound the global Rademacher complexity averaged over samples, for any q ≥ 1.

    It tries `kloft_blanchard_population_bound` and `jensen_bound`, and also `cortes_bound` and
    `kloft_blanchard_bound` on the worst possible sample, in which every τ_m is B.

    Args:
        spectra: The eigenvalues λ_mj of the M kernels, as an (M, J) array or a `Spectra`.
        n: The number of training examples.
        q: The exponent of the block norm on w. `LpWeights(p)` has q = 2p/(p + 1).
        D: The radius of the class, which holds the functions with ‖w‖_{2,q} ≤ D.
        B: An upper limit on k_m(x, x), for every kernel and input.

    Returns:
        The least of the bounds that apply. Its `candidates` hold all of them.
    """
    spectra = as_spectra(spectra)
    check_kernel_bound(B, spectra.traces)
    # ‖τ‖_{s/2} is convex, so these two need the worst sample, τ_m = B, and not the mean one.
    worst = np.full(spectra.M, B)
    bound = tightest(
        [
            partial(cortes_bound, worst, n=n, q=q, D=D),
            partial(kloft_blanchard_bound, worst, n=n, q=q, D=D),
            partial(jensen_bound, spectra.traces, n=n, q=q, D=D),
            partial(kloft_blanchard_population_bound, spectra, n=n, q=q, D=D, B=B),
        ]
    )
    for each in (bound, *bound.candidates.values()):
        each.estimated = spectra.estimated
    return bound


def cortes_bound(traces: ArrayLike, *, n: float, q: float, D: float, s: int | None = None) -> Bound:
    """Bound the global complexity on a sample as Cortes, Mohri and Rostamizadeh do.

        D √((23/44) s ‖τ‖_{s/2} / n)

    Args:
        traces: The mean diagonal entry τ_m = tr(K_m)/n of each kernel's Gram matrix.
        n: The number of training examples.
        q: The exponent of the block norm on w. `LpWeights(p)` has q = 2p/(p + 1).
        D: The radius of the class, which holds the functions with ‖w‖_{2,q} ≤ D.
        s: The free exponent, an even number from 2 to q* = q/(q − 1). By default the best is taken.

    Returns:
        The bound, with the exponent that was used as its `s`.

    Raises:
        NotApplicable: If q is above 2, or s is odd or lies outside [2, q*].
    """
    name = "Cortes-Mohri-Rostamizadeh"
    roots = _roots(traces, n, q, D)
    limit = largest_exponent(q, name, s)
    if s is not None and s % 2:
        raise NotApplicable(f"the {name} bound needs an even s, got {s:g}")
    top = int(min(limit, 2 * math.log(len(roots)) + 2))
    value, s = min(
        (D * math.sqrt(23 / 44 * even / n) * pnorm(roots, even), even)
        for even in ([s] if s else range(2, top + 1, 2))
    )
    return Bound(value, name, s=s)


def kloft_blanchard_bound(
    traces: ArrayLike, *, n: float, q: float, D: float, s: float | None = None
) -> Bound:
    """Bound the global complexity on a sample as Kloft and Blanchard do.

        D √(s ‖τ‖_{s/2} / n)

    Args:
        traces: The mean diagonal entry τ_m = tr(K_m)/n of each kernel's Gram matrix.
        n: The number of training examples.
        q: The exponent of the block norm on w. `LpWeights(p)` has q = 2p/(p + 1).
        D: The radius of the class, which holds the functions with ‖w‖_{2,q} ≤ D.
        s: The free exponent, from 2 to q* = q/(q − 1). By default the best is taken.

    Returns:
        The bound, with the exponent that was used as its `s`.

    Raises:
        NotApplicable: If q is above 2, or s lies outside [2, q*].
    """
    name = "Kloft-Blanchard"
    roots = _roots(traces, n, q, D)
    top = min(largest_exponent(q, name, s), 2 * math.log(len(roots)))
    value, s = minimise(lambda s: D * math.sqrt(s / n) * pnorm(roots, s), top, s)
    return Bound(value, name, s=s)


def kloft_blanchard_population_bound(
    spectra: Spectra | ArrayLike, *, n: float, q: float, D: float, B: float, s: float | None = None
) -> Bound:
    """Bound the global complexity averaged over samples, as Kloft and Blanchard do.

        D s √(e ‖τ‖_{s/2} / n) + η,    τ_m = Σ_j λ_mj,    η = √(Be) D s M^(1/s) / n

    Args:
        spectra: The eigenvalues λ_mj of the M kernels, as an (M, J) array or a `Spectra`.
        n: The number of training examples.
        q: The exponent of the block norm on w. `LpWeights(p)` has q = 2p/(p + 1).
        D: The radius of the class, which holds the functions with ‖w‖_{2,q} ≤ D.
        B: An upper limit on k_m(x, x), for every kernel and input.
        s: The free exponent, from 2 to q* = q/(q − 1). By default the best is taken.

    Returns:
        The bound, with the exponent that was used as its `s`.

    Raises:
        NotApplicable: If q is above 2, or s lies outside [2, q*].
    """
    name = "Kloft-Blanchard population"
    spectra = as_spectra(spectra)
    roots = _roots(spectra.traces, n, q, D)
    M = spectra.M
    check_kernel_bound(B, spectra.traces)

    def at(s: float) -> float:
        leading = D * s * math.sqrt(math.e / n) * pnorm(roots, s)
        return leading + remainder(M=M, n=n, D=D, B=B, s=s)

    value, s = minimise(at, min(largest_exponent(q, name, s), math.log(M)), s)
    return Bound(value, name, s=s, estimated=spectra.estimated)


def jensen_bound(traces: ArrayLike, *, n: float, q: float, D: float) -> Bound:
    """Bound the global complexity by Jensen's inequality, for any q ≥ 1.

        D √(‖τ‖_{s/2} / n),    s = min(2, q*),    q* = q/(q − 1)

    Args:
        traces: Each kernel's τ_m. It is tr(K_m)/n for a bound on a sample, and E k_m(x, x) for a
            bound averaged over samples.
        n: The number of training examples.
        q: The exponent of the block norm on w. `LpWeights(p)` has q = 2p/(p + 1).
        D: The radius of the class, which holds the functions with ‖w‖_{2,q} ≤ D.

    Returns:
        The bound, with the exponent that was used as its `s`.
    """
    roots = _roots(traces, n, q, D)
    s = min(2.0, conjugate_exponent(q))
    return Bound(D * pnorm(roots, s) / math.sqrt(n), "Jensen", s=s)


def _roots(traces: ArrayLike, n: float, q: float, D: float) -> Array:
    """√τ, whose s-norm is √‖τ‖_{s/2}, after checking the arguments."""
    check_class(q, D, n=n)
    if isinstance(traces, Spectra):
        raise ValueError(
            "a bound given the sample takes the traces tr(K_m)/n; for spectra use "
            "global_population_bound"
        )
    tau = np.asarray(traces, dtype=float)
    if tau.ndim != 1 or tau.size == 0:
        raise ValueError(f"traces must hold one number for each kernel, got shape {tau.shape}")
    if not (np.isfinite(tau) & (tau >= 0)).all():
        raise ValueError("traces must be finite and not negative")
    return np.sqrt(tau)
