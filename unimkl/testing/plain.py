"""The certificate in a few lines of dense NumPy, which shares no code with the banks.

It is the twin of `unimkl.certify`, without that function's care for speed and for rounding.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from unimkl.arrays import TINY, Array
from unimkl.certificate import Certificate, checked_beta
from unimkl.definiteness import Definiteness
from unimkl.problem import Problem

_ROUNDING = 1e-13  # of the largest eigenvalue


def plain_certificate(
    problem: Problem,
    grams: Sequence[Array],
    alpha: ArrayLike,
    theta: ArrayLike,
    b: ArrayLike = 0.0,
    covariate_coef: ArrayLike | None = None,
) -> Certificate:
    """Judge f = Σ_m theta_m K_m alpha + b, for the problem's loss and norm and these matrices."""
    fit, norm = problem.fit, problem.norm
    alpha, theta = problem.by_task(alpha), np.asarray(theta, dtype=float)
    beta = checked_beta(problem, b, covariate_coef)

    learnt = sum(weight * K for weight, K in zip(theta, grams, strict=True))
    u = _lengths(grams, alpha)
    v = np.abs(theta) * u
    t = alpha @ learnt + fit.unpenalised.offset(beta)
    regulariser = norm.omega(v)

    primal = regulariser + fit.risk(t, None).value + fit.total * beta[:, 0].sum()
    feasible, gain, infeasibility = fit.dual_point(alpha, t)
    dual = gain.value - norm.omega_star(_lengths(grams, feasible))
    height = max(abs(primal - problem.baseline), abs(dual - problem.baseline))
    size = max(height - norm.least_error(problem.M), TINY)
    gap = abs(primal - dual) / size if np.isfinite(primal - dual) else np.inf
    slack = norm.slack(np.abs(theta), u)
    weight_gap = abs(slack) / max(u @ v + slack, TINY)

    learnt = sum(weight * K for weight, K in zip(np.abs(theta), grams, strict=True))
    spectra = map(np.linalg.eigvalsh, [learnt] if norm.has_weight_set(len(grams)) else grams)
    definite = all(values[0] >= -_ROUNDING * values[-1] for values in spectra)
    known = Definiteness.PROVED if definite else Definiteness.VIOLATED
    return Certificate(float(primal), dual, float(gap), infeasibility, float(weight_gap), known)


def _lengths(grams: Sequence[Array], alpha: Array) -> Array:
    """u_m = √(α'K_mα)."""
    return np.sqrt([max(np.vdot(alpha @ K, alpha), 0) for K in grams])
