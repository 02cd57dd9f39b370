"""The certificate in a few lines of dense NumPy, which shares no code with the banks.

It is the twin of `unimkl.certify`, without that function's care for speed and for rounding.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from unimkl.arrays import TINY, Array
from unimkl.certificate import Certificate
from unimkl.definiteness import Definiteness
from unimkl.problem import Problem

_FEASIBLE = 1e-6  # a larger violation of alpha's constraints voids the dual bound
_ROUNDING = 1e-13  # of the largest eigenvalue


def plain_certificate(
    problem: Problem, grams: Sequence[Array], alpha: ArrayLike, theta: ArrayLike, b: ArrayLike = 0.0
) -> Certificate:
    """Judge f = Σ_m theta_m K_m alpha + b, for the problem's loss and norm and these matrices."""
    fit, norm = problem.fit, problem.norm
    alpha, theta = problem.by_task(alpha), np.asarray(theta, dtype=float)
    b = np.full(len(alpha), b, dtype=float)

    products = np.array([alpha @ K for K in grams])
    u = np.sqrt(np.maximum(np.einsum("mti,ti->m", products, alpha), 0))
    v = np.abs(theta) * u
    t = np.tensordot(theta, products, 1) + b[:, None]
    regulariser, conjugate = norm.omega(v), norm.omega_star(u)

    infeasibility = fit.violation(alpha)
    primal = regulariser + fit.risk(t, None).value + fit.total * b.sum()
    dual = fit.gain(alpha).value - conjugate if infeasibility <= _FEASIBLE else -np.inf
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
