"""The master problems of the cutting-plane method, as sequences of QCQPs.

In each, the constraint Σ z^p ≤ 1 is replaced by its second-order Taylor model at the last solution.
One is exact at p = 1 and p = 2.
"""

from collections.abc import Sequence
from typing import NamedTuple

import clarabel
import numpy as np
from scipy import sparse

from unimkl import ops
from unimkl.arrays import Array
from unimkl.norms.block_lp import conjugate_exponent
from unimkl.ops import direct

_MINIMISING_PROGRAMS = 6
_PROJECTING_PROGRAMS = 2
_SETTLED = 0.1  # of the whole step, below which a further program changes too little
_LEAST_ANCHOR = 1e-9  # the Taylor model's curvature is infinite at 0 for p < 2
_LEAST_UNIT = 1e-100  # relative to the largest form; ‖w‖² may be 0


class Cut(NamedTuple):
    """J(z) ≥ value − s'(z − x)/2, from the alpha found at x."""

    x: Array
    s: Array
    value: float
    alpha: Array


class Master:
    """The cuts as `offsets - slopes @ z`, relative to the best value and in units of its ‖w‖²."""

    def __init__(self, cuts: Sequence[Cut], best: Cut, upper: float, p: float) -> None:
        forms = np.array([cut.s for cut in cuts])
        unit = max(best.x @ best.s, _LEAST_UNIT * forms.max())
        self.p = p
        self.centre = best.x
        self.slopes = forms / (2 * unit)
        self.offsets = np.array([cut.value - upper + cut.x @ cut.s / 2 for cut in cuts]) / unit
        self.row_scales = 1 / np.maximum(self.slopes.max(axis=1), 1 / 2)

    def bound(self, shares: Array) -> float:
        """The exact minimum over the ball of an average of the cuts."""
        return shares @ self.offsets - ops.pnorm(shares @ self.slopes, conjugate_exponent(self.p))

    def minimise(self) -> tuple[Array, Array]:
        """The minimiser of the largest cut, and the cuts' multipliers."""
        x = self.centre
        for _ in range(1 if self.p in (1, 2) else _MINIMISING_PROGRAMS):
            z, shares = self._solve(x, None)
            if self.p > 2:  # the model of a high power is only good very near its centre
                slope = shares @ self.slopes
                z = (slope / slope.max()) ** (1 / (self.p - 1))
            previous = x
            x = z / ops.pnorm(z, self.p)
            if np.abs(x - previous).max() <= _SETTLED * np.abs(x - self.centre).max():
                break
        return x, shares

    def project(self, level: float, minimiser: Array) -> Array:
        """The point nearest to the best one at which no cut exceeds `level`."""
        x = (self.centre + minimiser) / 2
        for _ in range(1 if self.p in (1, 2) else _PROJECTING_PROGRAMS):
            x = self._solve(x / ops.pnorm(x, self.p), level)[0]
        return x

    def _solve(self, anchor: Array, level: float | None) -> tuple[Array, Array]:
        """One QCQP in d = z − anchor and the height t. Without a `level` it minimises t."""
        count, M = self.slopes.shape
        anchor = np.maximum(anchor, _LEAST_ANCHOR)
        if level is None:
            square, linear = np.zeros(M + 1), np.eye(1, M + 1, M)[0]
        else:
            square, linear = np.append(np.ones(M), 0), np.append(anchor - self.centre, 0)
        cones = [clarabel.NonnegativeConeT(count + 1 + 2 * M), clarabel.SecondOrderConeT(M + 2)]
        result = direct.minimise(square, linear, *self._constraints(anchor, level), cones)
        z = np.clip(anchor + result.x[:M], 0, 1)
        shares = np.maximum(result.z[:count], 0) * self.row_scales
        if not (z.max() > 0 and shares.sum() > 0) or "Infeasible" in str(result.status):
            return anchor, np.eye(count)[-1]
        return z, shares / shares.sum()

    def _constraints(self, anchor: Array, level: float | None) -> tuple[sparse.csc_array, Array]:
        """A and b, with b − A(d, t) in the cones.

        The rows say that no cut exceeds t; t ≤ level; 0 ≤ z ≤ 1; and, as a second-order cone,
        ½‖root·d‖² ≤ slack − normal'd.
        """
        count, M = self.slopes.shape
        p = self.p
        normal = anchor ** (p - 1)
        root = np.sqrt((p - 1) * anchor ** (p - 2))
        slack = (1 - np.sum(anchor**p)) / p
        heights = (self.slopes @ anchor - self.offsets) * self.row_scales
        cap, on_height = (1.0, 0.0) if level is None else (level, 1.0)
        head = [slack + 1 / 2, slack - 1 / 2]
        b = np.concatenate([heights, [cap], anchor, 1 - anchor, head, np.zeros(M)])

        # A is written out by columns, since stacking sparse blocks costs more than solving.
        ones, m = np.ones(M), np.arange(M)
        cone = count + 1 + 2 * M
        values = [*(-self.slopes * self.row_scales[:, None]), -ones, ones, normal, normal, -root]
        rows = [*range(count), count + 1 + m, count + 1 + M + m, cone, cone + 1, cone + 2 + m]
        places = np.empty((M, len(rows)), dtype=np.intp)
        for k, row in enumerate(rows):
            places[:, k] = row
        entries = np.concatenate([np.transpose(values).ravel(), -self.row_scales, [on_height]])
        starts = np.append(np.arange(M + 1) * len(rows), len(entries))
        return sparse.csc_array((entries, np.append(places, np.arange(count + 1)), starts)), b
