"""Bounds on R_r, the Rademacher complexity of {f : ‖w‖_{2,q} ≤ D, E f² ≤ r}."""

import math
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from unimkl.norms.block_lp import conjugate_exponent
from unimkl.ops import pnorm
from unimkl.theory.bound import Bound, choose, tightest
from unimkl.theory.conditions import (
    ROUNDING,
    NotApplicable,
    check_class,
    check_kernel_bound,
    require_low_correlation,
)
from unimkl.theory.exponents import largest_exponent, minimise, remainder
from unimkl.theory.spectra import Spectra, as_spectra

LOW_CORRELATION = "low-correlation"


def local_upper_bound(
    spectra: Spectra | ArrayLike,
    r: float,
    *,
    n: float,
    q: float,
    D: float,
    B: float,
    c_delta: float | None,
    centred: bool = False,
) -> Bound:
    """Bound the local Rademacher complexity from above, for any q ≥ 1.

    It tries `sum_kernel_bound`, which always applies, and `low_correlation_bound`.

    Args:
        spectra: The eigenvalues λ_mj of the M kernels, as an (M, J) array or a `Spectra`.
        r: The level of the local class, which keeps the functions with E f² ≤ r.
        n: The number of training examples.
        q: The exponent of the block norm on w. `LpWeights(p)` has q = 2p/(p + 1).
        D: The radius of the class, which holds the functions with ‖w‖_{2,q} ≤ D.
        B: An upper limit on k_m(x, x), for every kernel and input.
        c_delta: A constant c_δ in (0, 1] with c_δ Σ E f_m² ≤ E (Σ f_m)², for all functions f_m of
            the kernels. It is 1 for uncorrelated kernels, and None assumes nothing.
        centred: Whether `c_delta` holds only for the centred functions f_m − E f_m.

    Returns:
        The least of the bounds that apply. Its `candidates` hold all of them.
    """
    spectra = as_spectra(spectra)
    general = partial(sum_kernel_bound, spectra, r, n=n, q=q, D=D)
    special = partial(
        low_correlation_bound, spectra, r, n=n, q=q, D=D, B=B, c_delta=c_delta, centred=centred
    )
    return tightest([general, special])


def low_correlation_bound(
    spectra: Spectra | ArrayLike,
    r: float,
    *,
    n: float,
    q: float,
    D: float,
    B: float,
    c_delta: float | None,
    centred: bool = False,
    s: float | None = None,
) -> Bound:
    """Bound the local complexity of weakly correlated kernels, by Kloft's Theorem 2.

        √((16/n) ‖v‖_{s/2}) + η
        v_m = Σ_j min(r M^(1−2/s) / c_δ, e D² s² λ_mj),    η = √(Be) D s M^(1/s) / n

    Args:
        spectra: The eigenvalues λ_mj of the M kernels, as an (M, J) array or a `Spectra`.
        r: The level of the local class, which keeps the functions with E f² ≤ r.
        n: The number of training examples.
        q: The exponent of the block norm on w. `LpWeights(p)` has q = 2p/(p + 1).
        D: The radius of the class, which holds the functions with ‖w‖_{2,q} ≤ D.
        B: An upper limit on k_m(x, x), for every kernel and input.
        c_delta: The low-correlation constant c_δ, as `local_upper_bound` defines it.
        centred: Whether `c_delta` holds only for the centred functions f_m − E f_m. That doubles η.
        s: The free exponent, from 2 to q* = q/(q − 1). By default the best is taken.

    Returns:
        The bound, with the exponent that was used as its `s`.

    Raises:
        NotApplicable: If `c_delta` is None, q is above 2, or s lies outside [2, q*].
    """
    check_class(q, D, n=n, r=r)
    kernels = as_spectra(spectra)
    check_kernel_bound(B, kernels.traces)
    M = kernels.M
    c = require_low_correlation(c_delta)

    def at(s: float) -> float:
        radius = D * s * math.sqrt(math.e)
        sums = kernels.capped_sums(r * M ** (1 - 2 / s) / c / radius / radius)
        leading = 4 * radius * pnorm(np.sqrt(sums), s) / math.sqrt(n)
        return leading + remainder(M=M, n=n, D=D, B=4 * B if centred else B, s=s)

    # ‖v‖_{s/2} is a power mean of terms that depend on s only through s M^(1/s), and both the
    # mean and that factor rise beyond ln M.
    value, s = minimise(at, min(largest_exponent(q, LOW_CORRELATION, s), math.log(M)), s)
    assumes = f"c_delta = {c:g}" + (" for the centred functions" if centred else "")
    return Bound(value, LOW_CORRELATION, s=s, assumes=assumes, estimated=kernels.estimated)


def sum_kernel_bound(
    spectra: Spectra | ArrayLike, r: float, *, n: float, q: float, D: float
) -> Bound:
    """Bound the local complexity through the sum of the kernels, for any q and any correlation.

        √((2/n) Σ_j min(r, D² M^max(0, 1−2/q) μ_j))

    μ is the spectrum of the sum kernel. Where it is unknown, all λ_mj pooled stand in for it. That
    is exact for uncorrelated kernels and safe for all others: the λ_mj belong to the diagonal
    blocks of the sum kernel's covariance, so μ majorises them, and min is concave.

    Args:
        spectra: The eigenvalues λ_mj of the M kernels, as an (M, J) array or a `Spectra`. The
            `sum_spectrum` of the latter, if it has one, is μ.
        r: The level of the local class, which keeps the functions with E f² ≤ r.
        n: The number of training examples.
        q: The exponent of the block norm on w. `LpWeights(p)` has q = 2p/(p + 1).
        D: The radius of the class, which holds the functions with ‖w‖_{2,q} ≤ D.

    Returns:
        The bound, which has no exponent `s`.
    """
    check_class(q, D, n=n, r=r)
    kernels = as_spectra(spectra)
    radius = D * kernels.M ** max(0, 1 / 2 - 1 / q)
    total = (kernels.sum_spectrum or kernels).capped_sums(r / radius / radius).sum()
    return Bound(radius * math.sqrt(2 * total / n), "sum-kernel", estimated=kernels.estimated)


def local_lower_bound(
    spectra: Spectra | ArrayLike,
    r: float,
    *,
    n: float,
    q: float,
    D: float,
    B: float,
    identical: bool = True,
) -> Bound:
    """Bound the local complexity from below, by Kloft's Theorem 3 with an explicit constant.

        T / √(2(nT + BΓ)),    T = Σ_j min(rM, Γ λ_j),    Γ = D² M^(2/q*),    q* = q/(q − 1)

    The theorem is for centred, independent and identically distributed feature maps. It is false
    for correlated kernels, and their spectra cannot show whether they are.

    Args:
        spectra: The eigenvalues λ_mj of the M kernels, as an (M, J) array or a `Spectra`.
        r: The level of the local class, which keeps the functions with E f² ≤ r.
        n: The number of training examples.
        q: The exponent of the block norm on w. `LpWeights(p)` has q = 2p/(p + 1).
        D: The radius of the class, which holds the functions with ‖w‖_{2,q} ≤ D.
        B: An upper limit on k_m(x, x), for every kernel and input.
        identical: Whether to insist on equal spectra. False admits independent kernels with unequal
            spectra, and averages the bound over the kernels.

    Returns:
        The bound. Where nT ≥ BΓ, its `candidates` also hold the weaker "published form", which is
            √(T/(4n)).

    Raises:
        NotApplicable: If `identical` is true and the spectra are found to differ.
    """
    check_class(q, D, n=n, r=r)
    kernels = as_spectra(spectra)
    check_kernel_bound(B, kernels.traces)
    radius = D * kernels.M ** (1 / conjugate_exponent(q))
    sums = kernels.capped_sums(r * kernels.M / radius / radius)  # T / Γ for each kernel
    if identical and any(np.ptp(v) > ROUNDING * v.max() for v in (kernels.traces, sums)):
        raise NotApplicable(
            "the lower bound needs identically distributed kernels, but the spectra differ; "
            "identical=False extends it to independent kernels with unequal spectra"
        )
    forms = {"lower": sums / np.sqrt(2 * (n * sums + B))}
    if n * sums.min() >= B:
        forms["published form"] = np.sqrt(sums / (4 * n))
    assumes = "centred independent kernels"
    bounds = [
        Bound(radius * form.mean(), name, assumes=assumes, estimated=kernels.estimated)
        for name, form in forms.items()
    ]
    return choose(bounds, lower=True)
