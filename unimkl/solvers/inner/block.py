"""Maximising a quadratic model with a dense kernel: SMO, helped by Newton steps where it crawls.

SMO needs about as many steps as the condition number, which is huge for large C or low rank.
A Newton step on the free variables does not care.
"""

import numpy as np

from unimkl.arrays import Array
from unimkl.fits.box import all_offsets
from unimkl.runtime import WORK_PER_CALL, compiled
from unimkl.solvers.inner.cholesky import back_substitute, cholesky, drop_column
from unimkl.solvers.inner.model import QuadraticModel
from unimkl.solvers.inner.smo import smo

_TURNS = 8  # of SMO and Newton; after them the caller takes a fresh look
# A turn needs a second Newton step only when the variable that holds the sum runs out.
_NEWTON_STEPS = 8
_NEWTON_PRICE = (50, 4, 0.01)  # in SMO steps, for n variables: the coefficients of 1, n and n²


def maximise(model: QuadraticModel, K: Array, tolerance: float) -> Array:
    """The new alpha, at which no two slopes differ by more than `tolerance`. Spends the model."""
    c, r, alpha, lower, upper, kink = model
    n = len(r)
    steps = int(sum(term * n**power for power, term in enumerate(_NEWTON_PRICE)))
    affordable = int(WORK_PER_CALL / n)
    for _ in range(min(max(affordable // steps, 1), _TURNS)):
        if smo(K, c, r, alpha, lower, upper, kink, tolerance, min(steps, affordable)):
            break
        for _ in range(_NEWTON_STEPS):
            if _newton_step(model, K):
                break
    return alpha


def _newton_step(model: QuadraticModel, K: Array) -> bool:
    """Maximise over the free variables, in place; false if the one that holds the sum ran out."""
    rise, fall = all_offsets(model.alpha, model.lower, model.upper, model.kink)
    free = np.flatnonzero(rise == fall)
    if len(free) < 2:
        return True
    alpha, lower, upper = model.alpha[free], model.lower[free], model.upper[free]
    if model.kink:
        lower = np.where(alpha > 0, np.maximum(lower, 0), lower)
        upper = np.where(alpha < 0, np.minimum(upper, 0), upper)
    order = np.lexsort((np.minimum(alpha - lower, upper - alpha), -model.c[free]))
    free, alpha, lower, upper = free[order], alpha[order], lower[order], upper[order]

    # The last variable, which moves most easily, takes minus the sum of the others' changes.
    A = K[np.ix_(free, free)]
    A.flat[:: len(A) + 1] += model.c[free]
    size = A.diagonal()[:-1] + A[-1, -1]
    A = A[:-1, :-1] - A[-1, :-1] - (A[:-1, -1:] - A[-1, -1])
    slope = model.r[free] + rise[free]
    U = cholesky(A, A.diagonal().copy(), size)
    finished = _follow(U, slope[:-1] - slope[-1], alpha, lower, upper)

    change = np.zeros(len(model.r))
    change[free] = alpha - model.alpha[free]
    model.alpha[free] = alpha
    model.r[:] -= K @ change + model.c * change
    return finished


@compiled
def _follow(U: Array, slope: Array, alpha: Array, lower: Array, upper: Array) -> bool:
    """Follow Newton directions, dropping from the factor U each variable that meets a bound."""
    n = last = len(slope)
    variable = np.empty(n + 1, dtype=np.intp)
    for k in range(n + 1):
        variable[k] = k
    d = np.empty(n + 1)
    for _ in range(min(n, 1 + int(WORK_PER_CALL / n**2))):
        back_substitute(U, slope, d, n)
        variable[n] = last
        d[n] = 0.0
        for k in range(n):
            d[n] -= d[k]
        step = 1.0
        blocker = -1
        for k in range(n + 1):
            i = variable[k]
            room = (upper[i] if d[k] > 0 else lower[i]) - alpha[i]
            if abs(room) < step * abs(d[k]):
                step = room / d[k]
                blocker = k
        for k in range(n + 1):
            i = variable[k]
            unclipped = alpha[i] + (np.inf if k == blocker else step) * d[k]
            alpha[i] = min(max(unclipped, lower[i]), upper[i])
        if blocker < 0 or blocker == n:
            return blocker < 0
        drop_column(U, blocker, n)
        n -= 1
        for k in range(n):
            source = k if k < blocker else k + 1
            variable[k] = variable[source]
            slope[k] = (1 - step) * slope[source]
    return True
