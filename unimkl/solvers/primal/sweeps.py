"""One sweep of block-coordinate descent over a quadratic model, in two representations.

Beside w, a sweep updates the model's `slope`. That is a vector over the examples if the sweep reads
the features, and over the features if it reads their Gram matrix. These are glmnet's naive and
covariance updates (Friedman, Hastie and Tibshirani, 2010).
"""

from abc import ABC, abstractmethod
from typing import NamedTuple, cast

import numpy as np

from unimkl.arrays import Array, Indices
from unimkl.banks.tables import write_dots
from unimkl.runtime import compiled
from unimkl.runtime.shards import Here
from unimkl.solvers.primal.blocks import BallNorm, BlockSpectra, step, total_of
from unimkl.solvers.primal.examples import Examples
from unimkl.solvers.primal.matrices import HeldMatrix
from unimkl.solvers.primal.model import Model


class Position(NamedTuple):
    w: Array
    slope: Array


class Sweeper(ABC):
    """For a model of one task whose design is held here."""

    def __init__(self, model: Model) -> None:
        self.model = model
        examples = cast(Here[Examples], model.examples).content
        assert examples.weights is not None
        self.matrix = cast(HeldMatrix, examples.matrix)
        self.alpha = examples.response.alpha[0]
        self.weights = examples.weights[0]

    def blocks(self, rows: Indices) -> Array:
        return self.model.hessian.blocks(self.matrix.rows, self.weights, rows)

    @abstractmethod
    def position(self, w: Array) -> Position:
        """With arrays of its own."""

    @abstractmethod
    def sweep(self, order: Indices, at: Position, spectra: BlockSpectra, norm: BallNorm) -> None:
        """Minimise over these blocks in turn, in place."""

    @abstractmethod
    def gradient(self, at: Position) -> Array:
        """The model's downhill gradient in w."""

    @abstractmethod
    def fall(self, at: Position) -> float:
        """How far the quadratic lies below its value at the centre."""

    @abstractmethod
    def square(self, change: Array) -> float:
        """change' H change."""


class OnFeatures(Sweeper):
    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self.curvature = model.factor * self.weights
        self.inverse = 1 / np.where(self.curvature > 0, self.curvature, np.inf)

    def position(self, w: Array) -> Position:
        change = self.matrix.predictions(w - self.model.w)[0]
        return Position(w[0].copy(), self.alpha - self.curvature * change)

    def sweep(self, order: Indices, at: Position, spectra: BlockSpectra, norm: BallNorm) -> None:
        X = self.matrix.rows
        if isinstance(X, np.ndarray):
            _dense(X, self.curvature, order, *at, spectra, norm)
        else:
            _sparse(X.indptr, X.indices, X.data, self.curvature, order, *at, spectra, norm)

    def gradient(self, at: Position) -> Array:
        return self.matrix.project(at.slope[None])[0]

    def fall(self, at: Position) -> float:
        linear = self.model.gradient[0] @ (at.w - self.model.w[0])
        return float(linear - self.inverse @ (self.alpha - at.slope) ** 2 / 2)

    def square(self, change: Array) -> float:
        return float(self.curvature @ self.matrix.predictions(change[None])[0] ** 2)


class OnGram(Sweeper):
    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self.gram = model.grams[0]
        self.factor = np.full(len(self.gram), model.factor)

    def position(self, w: Array) -> Position:
        change = w[0] - self.model.w[0]
        image = self.factor * (self.gram @ change) if change.any() else 0.0
        return Position(w[0].copy(), self.model.gradient[0] - image)

    def sweep(self, order: Indices, at: Position, spectra: BlockSpectra, norm: BallNorm) -> None:
        _gram(self.gram, self.factor, order, *at, spectra, norm)

    def gradient(self, at: Position) -> Array:
        return at.slope

    def fall(self, at: Position) -> float:
        return float((self.model.gradient[0] + at.slope) @ (at.w - self.model.w[0])) / 2

    def square(self, change: Array) -> float:
        return self.model.factor * float(change @ self.gram @ change)


@compiled
def _dense(
    X: Array, curvature: Array, order: Indices, w: Array, slope: Array,
    spectra: BlockSpectra, norm: BallNorm,
) -> None:  # fmt: skip
    total = total_of(w, spectra.starts, norm)
    for b in order:
        rows = X[spectra.starts[b] : spectra.starts[b + 1]]
        gradient = np.empty(len(rows))
        write_dots(rows, slope, gradient)
        change, total = step(b, gradient, w, spectra, norm, total)
        _subtract(change, rows, curvature, slope)


@compiled
def _gram(
    gram: Array, factor: Array, order: Indices, w: Array, slope: Array,
    spectra: BlockSpectra, norm: BallNorm,
) -> None:  # fmt: skip
    total = total_of(w, spectra.starts, norm)
    for b in order:
        first, last = spectra.starts[b], spectra.starts[b + 1]
        change, total = step(b, slope[first:last], w, spectra, norm, total)
        _subtract(change, gram[first:last], factor, slope)


@compiled
def _sparse(
    starts: Indices, examples: Indices, values: Array, curvature: Array, order: Indices,
    w: Array, slope: Array, spectra: BlockSpectra, norm: BallNorm,
) -> None:  # fmt: skip
    total = total_of(w, spectra.starts, norm)
    for b in order:
        edges = starts[spectra.starts[b] : spectra.starts[b + 1] + 1]
        gradient = np.empty(len(edges) - 1)
        for j in range(len(gradient)):
            pull = 0.0
            for e in range(np.uintp(edges[j]), np.uintp(edges[j + 1])):
                pull += values[e] * slope[np.uintp(examples[e])]
            gradient[j] = pull
        change, total = step(b, gradient, w, spectra, norm, total)
        for j in range(len(change)):
            move = change[j]
            for e in range(np.uintp(edges[j]), np.uintp(edges[j + 1] if move else 0)):
                i = np.uintp(examples[e])
                slope[i] -= curvature[i] * move * values[e]


@compiled
def _subtract(change: Array, rows: Array, weight: Array, slope: Array) -> None:
    """slope -= weight * (change @ rows), four rows at a time."""
    whole = len(rows) // 4 * 4
    for k in range(0, whole, 4):
        ca, cb, cc, cd = change[k], change[k + 1], change[k + 2], change[k + 3]
        a, b, c, d = rows[k], rows[k + 1], rows[k + 2], rows[k + 3]
        for i in range(len(slope) if ca or cb or cc or cd else 0):
            slope[i] -= weight[i] * (ca * a[i] + cb * b[i] + cc * c[i] + cd * d[i])
    for k in range(whole, len(rows)):
        ca, a = change[k], rows[k]
        for i in range(len(slope) if ca else 0):
            slope[i] -= weight[i] * ca * a[i]
