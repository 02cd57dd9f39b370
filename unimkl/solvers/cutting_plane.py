"""Cutting planes on J(theta), by sequential QCQPs with a level-set projection."""

from typing import NamedTuple

import clarabel
import numpy as np
from scipy import sparse

from unimkl import ops
from unimkl.arrays import Array
from unimkl.norms.block_lp import conjugate_exponent
from unimkl.ops import direct
from unimkl.problem import Problem
from unimkl.solvers.step import BallStep, Iterate


class Cut(NamedTuple):
    """J(z) ≥ value - s'(z - x)/2, from the alpha found at x."""

    x: Array
    s: Array
    value: float
    alpha: Array


class CuttingPlane(BallStep):
    """Every feasible alpha bounds J from below. Move to the nearest point where the bounds fall
    halfway from the best value seen to their own minimum."""

    exact = True

    def __init__(self, problem: Problem, tol: float) -> None:
        super().__init__(problem, tol)
        self.cuts: list[Cut] = []
        self.best: Cut | None = None
        self.upper = np.inf
        self.averaged = False

    def __call__(self, iterate: Iterate) -> Array:
        cut = Cut(*self.coordinates(iterate), iterate.lower, iterate.products.alpha)
        self.cuts.append(cut)
        if self.best is None or iterate.upper <= self.upper:
            self.best, self.upper = cut, iterate.upper
        master = _Master(self.cuts, self.best, self.upper, self.p)
        x, share = master.minimise()
        depth = -master.bound(share)
        self.gap = max(depth, 0)
        cuts = self.cuts
        self._prune(share)

        # alpha is nearly affine in theta, so averaging both with the cuts' multipliers gives a
        # pair that certifies far better than the last iterate does.
        self.averaged = not self.averaged and share.max() < 1 - 1e-6 and depth < 1e-3
        if self.averaged:
            share = np.where(share > 1e-6, share, 0)
            self.restart = np.average([cut.alpha for cut in cuts], axis=0, weights=share)
            return self.ball.theta(share @ [cut.x for cut in cuts])
        return self.ball.theta(master.project(-depth / 2, x))

    def _prune(self, share: Array) -> None:
        """Keep the cuts that hold up the minimum, and the newest."""
        keep = share > 1e-6
        keep[-20:] = True
        keep[np.argsort(share)[:-200]] = False
        self.cuts = [cut for cut, kept in zip(self.cuts, keep, strict=True) if kept]


class _Master:
    """The cuts as `offset - slopes @ z`, relative to the best value and in units of its ‖w‖²."""

    def __init__(self, cuts: list[Cut], best: Cut, upper: float, p: float) -> None:
        unit = best.x @ best.s + 1e-100 * max(cut.s.max() for cut in cuts) + 1e-100
        self.p, self.centre = p, best.x
        self.slopes = np.array([cut.s for cut in cuts]) / (2 * unit)
        self.offset = np.array([cut.value - upper + cut.x @ cut.s / 2 for cut in cuts]) / unit
        self.rows = 1 / np.maximum(self.slopes.max(axis=1), 0.5)

    def bound(self, share: Array) -> float:
        """The exact minimum over the ball of an average of the cuts."""
        return share @ self.offset - ops.pnorm(share @ self.slopes, conjugate_exponent(self.p))

    def minimise(self) -> tuple[Array, Array]:
        """The minimiser of the largest cut, and the cuts' multipliers."""
        x = self.centre
        for _ in range(1 if self.p in (1, 2) else 6):
            z, share = self._solve(x, None)
            if self.p > 2:  # the model of a high power is only good very near its centre
                z = (share @ self.slopes / (share @ self.slopes).max()) ** (1 / (self.p - 1))
            x, previous = z / ops.pnorm(z, self.p), x
            if np.abs(x - previous).max() <= 0.1 * np.abs(x - self.centre).max():
                break
        return x, share

    def project(self, level: float, minimiser: Array) -> Array:
        """The point nearest to the best one at which no cut exceeds `level`."""
        x = (self.centre + minimiser) / 2
        for _ in range(1 if self.p in (1, 2) else 2):
            x = self._solve(x / ops.pnorm(x, self.p), level)[0]
        return x

    def _solve(self, anchor: Array, level: float | None) -> tuple[Array, Array]:
        """One QCQP in (z - anchor, t), with Σ z^p ≤ 1 replaced by its Taylor model at `anchor`."""
        p, (k, M) = self.p, self.slopes.shape
        anchor = np.maximum(anchor, 1e-9)
        normal, slack = anchor ** (p - 1), (1 - np.sum(anchor**p)) / p
        root, ones = np.sqrt((p - 1) * anchor ** (p - 2)), np.ones(M)
        # The rows say: no cut exceeds t; t ≤ level; 0 ≤ z ≤ 1; and, as a second-order cone,
        # ½‖root * d‖² ≤ slack - normal'd.
        cuts = (self.slopes @ anchor - self.offset) * self.rows
        cap = 1.0 if level is None else level
        b = np.concatenate([cuts, [cap], anchor, 1 - anchor, [slack + 0.5, slack - 0.5], 0 * ones])
        cones = [clarabel.NonnegativeConeT(k + 1 + 2 * M), clarabel.SecondOrderConeT(M + 2)]
        # A is written out by columns, since stacking sparse blocks costs more than solving.
        values = np.vstack([-self.slopes * self.rows[:, None], -ones, ones, normal, normal, -root])
        m, cone = np.arange(M)[:, None], k + 1 + 2 * M
        places = np.hstack(
            [0 * m + np.arange(k), m + [k + 1, k + 1 + M], 0 * m + [cone, cone + 1], m + cone + 2]
        )
        entries = np.concatenate([values.T.ravel(), -self.rows, [level is not None]])
        starts = np.append(np.arange(M + 1) * (k + 5), len(entries))
        A = sparse.csc_array((entries, np.append(places, np.arange(k + 1)), starts))

        if level is None:
            square, linear = np.zeros(M + 1), np.eye(1, M + 1, M)[0]
        else:
            square, linear = np.append(ones, 0), np.append(anchor - self.centre, 0)
        result = direct.minimise(square, linear, A, b, cones)
        z = np.clip(anchor + result.x[:M], 0, 1)
        share = np.maximum(result.z[:k], 0) * self.rows
        if not (z.max() > 0 and share.sum() > 0) or "Infeasible" in str(result.status):
            return anchor, np.eye(k)[-1]
        return z, share / share.sum()
