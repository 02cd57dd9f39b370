"""Many widths of one radial kernel for the price of one.

Any weighted sum of exp(-gamma d) is a function of the distance d alone. It is tabulated as
quintics on 16 cells an octave, and the top bits of the float d + origin name the cell. The
error is below 1e-11 of the sum of the weights.
"""

import numpy as np
from numpy.polynomial import chebyshev

from unimkl.arrays import Array, Indices
from unimkl.runtime import compiled

_SHIFT = 52 - 4  # mantissa bits below those that number the cell
_ORDER = 6  # coefficients of a quintic
_VANISHED = 40  # beyond this value of gamma·d, a kernel is zero to double precision
_FLAT = 1e-8  # below it, a kernel is linear in d, and one cell holds all distances
_FIRST_OCTAVE = 0.5  # of 1/gamma for the narrowest kernel; up to there the cells are of one width
_LEAST_SPAN = 1e-6  # of log gamma
# Chebyshev terms converge geometrically, at a rate set by the span. These match the cells' error.
_SPARE_TERMS = 10
_LOG_ACCURACY = 28
_NODES = (1 + chebyshev.chebpts1(_ORDER)) / 2
_FIT = np.linalg.inv(np.vander(_NODES, increasing=True))


class Table:
    """exp(-gammas[m] d) = (`mixing` @ `coefficients`)[m] as piecewise polynomials, for d ≤ reach.

    The kernels vary smoothly with log gamma, so a hundred or so Chebyshev terms span any number.
    """

    def __init__(self, gammas: Array, reach: float) -> None:
        reach = max(min(reach, _VANISHED / gammas.min()), _FLAT / gammas.max())
        origin = 2.0 ** np.floor(np.log2(min(_FIRST_OCTAVE / gammas.max(), reach)))
        first, last = np.array([origin, origin + reach]).view(np.int64) >> _SHIFT
        edges = (np.arange(first, last + 2) << _SHIFT).view(float)
        d = edges[:-1, None] - origin + np.diff(edges)[:, None] * _NODES
        self.grid = np.array([origin, reach])

        t = np.log1p(gammas * reach)
        low = t.min()
        span = np.ptp(t) + _LEAST_SPAN
        terms = int(_SPARE_TERMS + _LOG_ACCURACY / np.arcsinh(np.pi / span))
        # Tabulating (k - 1) / size keeps the relative accuracy of nearly constant kernels.
        size = -np.expm1(-t)
        if len(gammas) <= terms:
            mixing = np.diag(size)
            values = np.expm1(-gammas[:, None, None] * d) / size[:, None, None]
        else:
            nodes = chebyshev.chebpts1(terms)
            at = (low + span * (1 + nodes) / 2)[:, None, None]
            values = np.expm1(-np.expm1(at) / reach * d) / -np.expm1(-at)
            fit = np.linalg.inv(chebyshev.chebvander(nodes, terms - 1))
            values = np.tensordot(fit, values, 1)
            mixing = size[:, None] * chebyshev.chebvander(2 * (t - low) / span - 1, terms - 1)
        self.mixing = np.column_stack([np.ones(len(gammas)), mixing])
        constant = np.broadcast_to(np.eye(1, _ORDER), (1, *d.shape))
        self.coefficients = np.concatenate([constant, values @ _FIT.T]).reshape(len(values) + 1, -1)

    def combine(self, theta: Array) -> Array:
        """The polynomials of the sum of theta_m exp(-gamma_m d)."""
        return theta @ self.mixing @ self.coefficients


@compiled
def _locate(d: float, origin: float, reach: float) -> tuple[int, float]:
    """Where the cell's coefficients start, and the position within the cell, from 0 to 1."""
    bits = np.float64(min(d, reach) + origin).view(np.int64)
    cell = (bits >> _SHIFT) - (np.float64(origin).view(np.int64) >> _SHIFT)
    return np.uintp(_ORDER * cell), (bits & ((1 << _SHIFT) - 1)) * 0.5**_SHIFT  # type: ignore[return-value]


@compiled
def _value(d: float, origin: float, reach: float, c: Array) -> float:
    k, x = _locate(d, origin, reach)
    u = np.uintp
    high = c[k + u(3)] + x * (c[k + u(4)] + x * c[k + u(5)])
    return c[k] + x * (c[k + u(1)] + x * (c[k + u(2)] + x * high))


@compiled
def evaluate(D: Array, grid: Array, c: Array) -> Array:
    """Replace distances by the tabulated function's values."""
    origin, reach = grid[0], grid[1]
    for i in range(len(D)):
        row = D[i]
        for j in range(len(row)):
            row[j] = _value(row[j], origin, reach, c)
    return D


@compiled
def add_rows(D: Array, rows: Indices, coef: Array, grid: Array, c: Array, out: Array) -> None:
    """Add coef @ function(D[rows]) to `out`."""
    origin, reach = grid[0], grid[1]
    for i in range(len(rows)):
        row = D[rows[i]]
        weight = coef[i]
        for j in range(len(row)):
            out[j] += weight * _value(row[j], origin, reach, c)


@compiled
def add_moments(D: Array, columns: Indices, coef: Array, grid: Array, out: Array) -> None:
    """Add each row's moments to `out`. For any c, out @ c is then f(D[:, columns]) @ coef."""
    origin, reach = grid[0], grid[1]
    u = np.uintp
    for i in range(len(D)):
        row, moments = D[i], out[i]
        for j in range(len(columns)):
            k, x = _locate(row[u(columns[j])], origin, reach)
            even, odd = coef[j], coef[j] * x
            square = x * x
            for power in range(0, _ORDER, 2):
                moments[k + u(power)] += even
                moments[k + u(power + 1)] += odd
                even, odd = even * square, odd * square
