"""The certificate in a few lines of dense NumPy, on Gram matrices that the caller gives.

It is the twin of `unimkl.certify`, without that function's care for speed and for rounding. It
reads no kernel bank. The loss and the norm are evaluated by the same code as in `certify`.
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
    """Judge f = Σ_m theta_m K_m alpha + b by its duality gap, with no allowance for rounding.

    Args:
        problem: The problem whose loss, norm and data are meant. Its own kernels are not read.
        grams: The M Gram matrices K_m, each of shape (n, n).
        alpha: The signed dual variables, of shape `problem.shape`.
        theta: The kernel weights, one for each kernel.
        b: The intercept, as one number or as one for each task.
        covariate_coef: The coefficients of the covariates, shaped as in a `Solution`. Give them
            if, and only if, the problem has covariates.

    Returns:
        The bounds on the optimum, and their gap. Its `definiteness` is "proved" or "violated", as
        the eigenvalues show.
    """
    fit, norm = problem.fit, problem.norm
    alpha = problem.by_task(alpha)
    theta = np.asarray(theta, dtype=float)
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
