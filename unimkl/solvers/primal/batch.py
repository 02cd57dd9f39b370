"""Many least-squares targets, each with kernel weights and a C of its own, solved side by side.

All share the features' Gram matrix H. So in block-coordinate descent on w (see `blocks`), one
kernel's step for every target is one matrix product. Each kernel's features are first rotated to
make its block of H diagonal. Anderson's method extrapolates each target separately.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from unimkl.arrays import TINY, Array, Segments
from unimkl.banks import Bank
from unimkl.banks.linear import linear_part
from unimkl.banks.tables import DenseTable
from unimkl.kernels.tiles import spans
from unimkl.norms.ball import Ball
from unimkl.norms.block_lp import conjugate_exponent
from unimkl.runtime import compiled, in_parallel, in_time, matmul, seconds_left, share, solving
from unimkl.solvers.primal.blocks import shrink

_MOST_FEATURES = 4000  # and the most examples on which a kernel is factorised to find them
_MOST_KERNELS = 64  # with more, a product for each block is too thin to pay
_NEGLIGIBLE = 1e-13  # of a kernel's largest eigenvalue
_CHUNK = 256  # targets, at most, that are swept together
_SWEEPS = 5  # between two extrapolations
_ROUNDS = 200
_RIDGE = 1e-7  # on the nearly dependent differences, relative to their squares
_WELL_CONDITIONED = 3e4  # up to this, and down to this tolerance, single precision serves
_LEAST_SINGLE_TOL = 1e-5


class Models(NamedTuple):
    """For each target its w, its kernel weights, and whether they are within the tolerance."""

    w: Array
    theta: Array
    solved: Array


@dataclass(frozen=True, eq=False)
class Batch:
    """The loss of target t is C_t/2 Σ_i weight_i (y_ti − w_t·features_i − b_t)².

    If there is an intercept, `features` and `y` have had their means taken out.

    Attributes:
        features: (d, n). Those of kernel m are the rows `groups[m]`, and are orthogonal.
        squares: Their weighted squared lengths.
    """

    features: Array
    groups: Segments
    squares: Array
    weight: Array
    y: Array
    feature_means: Array
    y_means: Array

    @classmethod
    @solving()
    def of(cls, bank: Bank, y: Array, weight: Array, has_intercept: bool) -> "Batch | None":
        """None unless the kernels are few, and have fewer features than there are examples."""
        if bank.M > _MOST_KERNELS:
            return None
        centring = weight / weight.sum() if has_intercept else np.zeros(len(weight))
        room = min(_MOST_FEATURES, bank.n)
        features, squares, means = [], [], []
        for m in in_time(range(bank.M)):
            if (F := _features(bank, m, room)) is None:
                return None
            mean = F @ centring
            F -= mean[:, None]
            h, Q = np.linalg.eigh(matmul(F * weight, F.T))
            kept = h > _NEGLIGIBLE * h.max(initial=0)
            if not kept.any():
                return None
            features.append(matmul(Q[:, kept].T, F))
            squares.append(h[kept])
            means.append(mean @ Q[:, kept])
            room -= len(F)
        y_means = y @ centring
        return cls(
            features=np.vstack(features),
            groups=Segments.of_sizes([len(own) for own in squares]),
            squares=np.concatenate(squares),
            weight=weight,
            y=y - y_means[:, None],
            feature_means=np.concatenate(means),
            y_means=y_means,
        )

    def expansion(self, m: int) -> Array:
        """Coefficients a, such that a @ K_m gives kernel m's features before they were centred."""
        rows = self.groups[m]
        return self.features[rows] * self.weight / self.squares[rows, None]

    def intercepts(self, w: Array) -> Array:
        return self.y_means - w @ self.feature_means

    def alpha(self, w: Array, C: Array) -> Array:
        return C[:, None] * self.weight * (self.y - matmul(w, self.features))

    def coefficients(self, alpha: Array, theta: Array) -> Array:
        """The w that a dual solution stands for."""
        return np.repeat(theta, self.groups.sizes, axis=1) * matmul(alpha, self.features.T)

    def solve(
        self, C: Array, ball: Ball, tol: float, start: Array | None = None, for_alpha: bool = False
    ) -> Models:
        """To the duality gap `tol`: that of w, or else of the model that alpha stands for.

        A target whose C is 0 is left out.
        """
        condition = C.max() * self.squares.max() / ball.units.min()
        single = condition < _WELL_CONDITIONED and tol >= _LEAST_SINGLE_TOL and not for_alpha
        gram = self._single_gram if single else self._gram
        w = np.zeros(self._pulls.shape) if start is None else start.copy()
        found = Models(w, np.zeros((len(w), len(self.groups))), np.zeros(len(w), dtype=bool))
        targets = np.flatnonzero(C)

        def task(part: int, parts: int) -> None:
            mine = targets[share(len(targets), part, parts)]
            for chunk in spans(len(mine), _CHUNK):
                own = mine[chunk]
                descent = _Descent(self, gram, ball, own, C[own] * self._unit, w[own])
                found.w[own], found.theta[own], found.solved[own] = descent.run(tol, for_alpha)

        in_parallel(task, len(targets) * gram.size)
        return found

    # The loss is divided by `_unit`, and each target by its length, for the sake of single
    # precision.

    @cached_property
    def _unit(self) -> float:
        return float(self.squares.max())

    @cached_property
    def _gram(self) -> Array:
        return matmul(self.features * (self.weight / self._unit), self.features.T)

    @cached_property
    def _single_gram(self) -> Array:
        return self._gram.astype(np.float32)

    @cached_property
    def _pulls(self) -> Array:
        return matmul(self.y * (self.weight / self._unit), self.features.T)

    @cached_property
    def _lengths(self) -> Array:
        lengths = np.sqrt(self.y**2 @ self.weight / self._unit)
        return np.where(lengths > 0, lengths, 1.0)


def _features(bank: Bank, m: int, most: int) -> Array | None:
    """F with F'F = K_m, if it has no more rows than this."""
    part = linear_part(bank)
    if part is not None and isinstance(part.table, DenseTable):
        if len(part.groups[m]) > most:
            return None
        return part.table.rows(slice(None), part.groups[m]).T * np.sqrt(bank.scale[m])
    if bank.n > _MOST_FEATURES or bank.evidence.rounding[m]:
        return None
    U, pivots, rank, _ = lapack.dpstrf(bank.gram(m))
    return np.triu(U[:rank])[:, np.argsort(pivots)] if rank <= most else None


class _Descent:
    """Some targets, each scaled to length 1, with the objective ½ − pull·w + ½w'Hw + Ω(w)/C."""

    def __init__(
        self, batch: Batch, gram: Array, ball: Ball, targets: Array, C: Array, w: Array
    ) -> None:
        self.gram = gram
        self.ball = ball
        self.starts = batch.groups.starts
        self.h = batch.squares / batch._unit
        self.q = 2 / (1 + 1 / ball.p)
        self.lengths = batch._lengths[targets, None]
        self.C = C
        self.pull = (batch._pulls[targets] / self.lengths).astype(gram.dtype)
        self.w = (w / self.lengths).astype(gram.dtype)

    def run(self, tol: float, for_alpha: bool) -> Models:
        found = Models(
            self.w.astype(float),
            np.zeros((len(self.w), len(self.starts) - 1)),
            np.zeros(len(self.w), dtype=bool),
        )
        left = np.arange(len(self.w))
        state = np.stack([self.w, self.pull - self.w @ self.gram], axis=1)  # w and its slope
        for _ in range(_ROUNDS):
            history = np.empty((len(left), _SWEEPS, *state.shape[1:]), state.dtype)
            for sweep in range(_SWEEPS):
                if sweep == _SWEEPS - 1:
                    state = self._extrapolated(left, history[:, :sweep], state)
                self._sweep(left, state)
                history[:, sweep] = state
            theta, error = self._assess(left, state, for_alpha)
            found.w[left], found.theta[left], found.solved[left] = state[:, 0], theta, error <= tol
            left, state = left[error > tol], state[error > tol]
            if not len(left) or seconds_left() <= 0:
                break
        return found._replace(w=found.w * self.lengths)

    def _sweep(self, left: Array, state: Array) -> None:
        units = np.sqrt(self.ball.units / self.C[left, None])
        lengths = self._norms(state[:, 0])
        totals = ((units * lengths) ** self.q).sum(axis=1)
        for m, (start, stop) in enumerate(pairwise(self.starts)):
            change = _steps(
                state, start, self.h[start:stop], lengths[:, m], units[:, m], self.q, totals
            )
            state[:, 1] -= change @ self.gram[start:stop]

    def _extrapolated(self, left: Array, history: Array, state: Array) -> Array:
        steps = np.diff(history[:, :, 0], axis=1)
        squares = (steps @ steps.transpose(0, 2, 1)).astype(float)
        ridge = _RIDGE * np.trace(squares, axis1=1, axis2=2) + np.sqrt(TINY)
        count = squares.shape[1]
        shares = np.linalg.solve(squares + ridge[:, None, None] * np.eye(count), np.ones(count))
        shares = (shares / shares.sum(axis=1, keepdims=True)).astype(state.dtype)
        offsets = (history[:, 1:] - state[:, None]).reshape(len(left), count, -1)
        trial = state + (shares[:, None] @ offsets).reshape(state.shape)
        lower = self._objective(left, trial) < self._objective(left, state)
        return np.where(lower[:, None, None], trial, state)

    def _assess(self, left: Array, state: Array, for_alpha: bool) -> tuple[Array, Array]:
        """Each target's weights, and its relative error."""
        w, slope = state[:, 0], state[:, 1]
        C = self.C[left]
        roots = np.sqrt(self.ball.units)
        q = self.q
        v = self._norms(w)
        u = C[:, None] * self._norms(slope)
        x = np.where(v.any(axis=1, keepdims=True), roots * v, 1.0)
        theta = (x / _pnorms(x, q)[:, None]) ** (2 - q) / roots**2
        conjugate = _pnorms(u / roots, conjugate_exponent(q)) ** 2 / 2
        size = np.maximum(C * self._objective(left, state), TINY)
        if not for_alpha:
            gap = _pnorms(roots * v, q) ** 2 / 2 + conjugate - C * _dots(w, slope)
            return theta, gap / size
        form = (theta * u**2).sum(axis=1)
        slack = _pnorms(roots * theta * u, q) ** 2 / 2 + conjugate - form
        mismatch = np.repeat(C[:, None] * theta, np.diff(self.starts), axis=1) * slope - w
        gap = slack + C * _dots(mismatch @ self.gram, mismatch) / 2
        return theta, np.maximum(gap / size, 2 * slack / (form + TINY))

    def _objective(self, left: Array, state: Array) -> Array:
        w, slope = state[:, 0], state[:, 1]
        omega = _pnorms(np.sqrt(self.ball.units) * self._norms(w), self.q) ** 2 / 2
        return (1 - _dots(self.pull[left] + slope, w)) / 2 + omega / self.C[left]

    def _norms(self, x: Array) -> Array:
        """Of each kernel's block."""
        return np.sqrt([_dots(x[:, a:b], x[:, a:b]) for a, b in pairwise(self.starts)]).T


def _pnorms(x: Array, q: float) -> Array:
    top = x.max(axis=1, keepdims=True) + TINY
    return top[:, 0] * np.linalg.norm(x / top, q, axis=1)


@compiled
def _dots(A: Array, B: Array) -> Array:
    """Of each row with its fellow, in double precision."""
    out = np.empty(len(A))
    for t in range(len(A)):
        total = 0.0
        for j in range(A.shape[1]):
            total += np.float64(A[t, j]) * B[t, j]
        out[t] = total
    return out


@compiled
def _steps(
    state: Array, start: int, h: Array, lengths: Array, units: Array, q: float, totals: Array
) -> Array:
    """Minimise over one block of each target's w, in place, and return the changes."""
    change = np.empty((len(state), len(h)), state.dtype)
    z = np.empty(len(h))
    for t in range(len(state)):
        w, slope, moved = state[t, 0, start:], state[t, 1, start:], change[t]
        for j in range(len(h)):
            z[j] = slope[j] + h[j] * w[j]
        totals[t] = shrink(z, h, lengths[t], units[t], q, 0.0, totals[t])
        for j in range(len(h)):
            moved[j] = z[j] - w[j]
            w[j] = z[j]
    return change
