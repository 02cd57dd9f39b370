"""Minimising a quadratic model by block-coordinate descent, for one task and a ball of weights.

A sweep takes the exact step of `blocks` in each kernel's block of w in turn.
Every few sweeps, Anderson's method extrapolates from their results (Bertrand and Massias, 2021).
A sweep visits only the blocks that are in use or that the gradient says should be.
"""

import numpy as np
from scipy.linalg import lapack

from unimkl.arrays import TINY, Array, Indices
from unimkl.norms.ball import Ball
from unimkl.solvers.primal.blocks import BallNorm, BlockSpectra
from unimkl.solvers.primal.model import ModelMinimum
from unimkl.solvers.primal.sweeps import Position, Sweeper

_SWEEPS = 5  # between two extrapolations
_RIDGE = 1e-10  # on the nearly dependent differences, relative to their squares


class BlockDescent:
    """The sweeps over one model, from w on. `found` is the result so far."""

    def __init__(self, sweeper: Sweeper, ball: Ball, w: Array) -> None:
        self.sweeper = sweeper
        self.model = sweeper.model
        self.ball = ball
        design = self.model.design
        coordinates = ball.spread(np.arange(len(ball.units)))
        self.firsts = np.flatnonzero(np.diff(coordinates, prepend=-1))  # each block's first kernel
        edges = design.offsets + design.groups.starts[self.firsts]
        self.starts = np.concatenate([[0], edges, [design.width]])
        units = np.concatenate([[0.0], np.sqrt(ball.units[coordinates[self.firsts]])])
        self.block_norm = BallNorm(units, 2 / (1 + 1 / ball.p), float(ball.ridge))

        self.at = sweeper.position(w)
        self.history = [np.concatenate(self.at)]
        self._assess(self.model.gradient[0] if w is self.model.w else sweeper.gradient(self.at))

    def advance(self, goal: float) -> int:
        """A round of sweeps, which ends early if it seems to have reached the goal.

        It returns the number of features that were swept.
        """
        order = self.order
        width = len(self.at.w)
        spectra = self._spectra(order)
        needed = goal / min(self.found.error + TINY, 1.0)
        strides = []
        for _ in range(_SWEEPS):
            if len(self.history) > _SWEEPS:
                self._extrapolate(np.array(self.history))
                self.history = [np.concatenate(self.at)]
            self.sweeper.sweep(order, self.at, spectra, self.block_norm)
            stride = self.at.w - self.history[-1][:width]
            strides.append(float(stride @ stride) ** 0.5)
            self.history.append(np.concatenate(self.at))
            # The error is proportional to the next stride, if they go on shrinking as they have.
            if len(strides) > 1 and strides[-1] ** 2 <= needed * strides[0] * strides[-2]:
                break
        self._assess(self.sweeper.gradient(self.at))
        return len(strides) * int((self.starts[order + 1] - self.starts[order]).sum())

    def _assess(self, gradient: Array) -> None:
        """Note the result, and the blocks to sweep next. The unpenalised one comes last."""
        design = self.model.design
        ball = self.ball
        w = self.at.w
        s = design.groups.totals(gradient**2)
        v = np.sqrt(design.groups.totals(w**2))
        if not v.any():
            theta = ball.theta(np.ones(len(ball.units)))
            error = np.inf if s.any() else 0.0
            wanted = np.ones(len(self.firsts), dtype=bool)
        else:
            theta = ball.best(v)
            error = self._error(theta, gradient, s)
            level = float(np.sqrt(ball.units) @ ball.lengths(v)) if ball.p == 1 else 0.0
            pulls = np.add.reduceat(s, self.firsts) > (level * self.block_norm.units[1:]) ** 2
            wanted = pulls | (theta[self.firsts] > 0)
        self.found = ModelMinimum(w[None].copy(), theta, error)
        penalised = np.flatnonzero(wanted) + 1  # block 0 is the unpenalised one
        self.order = np.append(penalised, 0) if design.offsets else penalised

    def _error(self, theta: Array, gradient: Array, s: Array) -> float:
        """The dual solution stands for the coefficients θ·gradient, which are not quite w."""
        slack = abs(self.model.norm.slack(theta, np.sqrt(s)))
        error = 2 * slack / (float(theta @ s) + slack + TINY)
        if error > self.model.accuracy:
            return error
        design = self.model.design
        mismatch = design.by_row(theta, 0.0) * gradient - self.at.w
        mismatch[: design.offsets] = 0
        size = max(self._objective(self.at), TINY)
        return max(error, (slack + self.sweeper.square(mismatch) / 2) / size)

    def _objective(self, at: Position) -> float:
        model = self.model
        return model.value - self.sweeper.fall(at) + model.omega(at.w[None])

    def _extrapolate(self, history: Array) -> None:
        """Move to the mixture of the last positions whose own step is least, if it is lower."""
        width = len(self.at.w)
        steps = np.diff(history[:, :width], axis=0)
        squares = steps @ steps.T
        squares = squares / (squares.trace() + TINY) + _RIDGE * np.eye(len(squares))
        shares = lapack.dposv(squares, np.ones(len(squares)))[1]
        mixture = history[-1] + shares / shares.sum() @ (history[1:] - history[-1])
        trial = Position(mixture[:width], mixture[width:])
        if self._objective(trial) < self._objective(self.at):
            self.at = trial

    def _spectra(self, order: Indices) -> BlockSpectra:
        """Those of the model's Hessian, which is asked for any of these blocks that it lacks."""
        model = self.model
        hessian = model.hessian
        if len(hessian.spectra.starts) < len(self.starts):
            hessian.spectra = hessian.spectra.extended(self.starts)
        starts, places, known, values, vectors = spectra = hessian.spectra
        lacking = order[~known[order]]
        sizes = starts[lacking + 1] - starts[lacking]
        for size in set(sizes.tolist()):
            blocks = lacking[sizes == size]
            rows = starts[blocks, None] + np.arange(size)
            h, Q = np.linalg.eigh(self.sweeper.blocks(rows))
            values[rows] = np.maximum(h, size * np.finfo(model.design.precision).eps * h[:, -1:])
            vectors[places[blocks, None] + np.arange(size**2)] = Q.reshape(len(blocks), -1)
        known[lacking] = True
        values = model.factor * values
        values[: starts[1]] = np.maximum(values[: starts[1]], model.least_curvature)
        return spectra._replace(values=values)
