"""The least change of some bounded variables that meets a few linear equations."""

import numpy as np
from scipy.optimize import brentq

from unimkl.arrays import TINY, Array

_NEWTON_STEPS = 50
_DEPENDENT = 1e-13  # of the largest eigenvalue
_RIDGE = 1e-10  # relative to the Hessian with every variable free
_MET = 1e-14  # a relative residual that is only rounding
_LENGTHS = 4.0 ** np.arange(40)  # of a step, among which its best is bracketed


def balance(
    A: Array, residual: Array, low: Array, high: Array, weight: Array, size: float
) -> Array:
    """The d that minimises Σ d²/weight with A'd = −residual and low ≤ d ≤ high, if there is one.

    At the multipliers λ the change is d = clip(−weight·Aλ), and Newton's method finds them. `size`
    is the ℓ1 norm of the variables, which says what residual is only rounding.
    """

    def change(multipliers: Array) -> Array:
        return np.clip(-weight * (A @ multipliers), low, high)

    def slope(length: float, multipliers: Array, step: Array) -> float:
        return float(step @ (residual + change(multipliers + length * step) @ A))

    # Equations that repeat others would only magnify their rounding.
    values, axes = np.linalg.eigh(A.T * weight @ A)
    kept = values > _DEPENDENT * values[-1]
    A, residual = A @ axes[:, kept], residual @ axes[:, kept]
    multipliers = np.zeros(len(residual))
    ridge = _RIDGE * np.diag(values[kept])
    d = change(multipliers)
    for _ in range(_NEWTON_STEPS):
        left = residual + d @ A
        if np.abs(left).sum() <= _MET * size / len(values):
            break
        wanted = -weight * (A @ multipliers)
        free = (low <= wanted) & (wanted <= high)
        step = np.linalg.solve((A[free].T * weight[free]) @ A[free] + ridge, left)
        far = next((length for length in _LENGTHS if slope(length, multipliers, step) <= 0), None)
        if far is None or slope(0, multipliers, step) <= 0:
            break
        multipliers += step * brentq(slope, 0, far, (multipliers, step), xtol=TINY, disp=False)
        d = change(multipliers)
    return d


def gentle_balance(
    A: Array, residual: Array, low: Array, high: Array, room: Array, size: float
) -> Array:
    """`balance` by the variables that have `room`. The others move only if those do not suffice."""
    d = balance(A, residual, low, high, room, size)
    if np.abs(residual + d @ A).sum() <= _MET * size:
        return d
    return balance(A, residual, low, high, room + np.abs(residual).sum() / len(room), size)
