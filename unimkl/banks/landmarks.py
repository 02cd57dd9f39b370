"""Nyström's approximation of one kernel: k(x, z) ≈ k(x, S) K_SS⁻¹ k(S, z), for landmarks S.

With K_SS = U'U, the features of x are k(x, S) U⁻¹. The landmarks are the pivots of a Cholesky
factorisation of a sample, each drawn in proportion to what is still unexplained of its diagonal
entry (Chen, Epperly, Tropp and Webber's randomly pivoted Cholesky).
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import lapack, solve_triangular

from unimkl.arrays import TINY, Array
from unimkl.banks.evidence import indefinite
from unimkl.kernels import FeatureKernel, Kernel, tiles
from unimkl.kernels.columns import Rows
from unimkl.kernels.lifted import Lifted
from unimkl.kernels.products import squared_norms
from unimkl.parameters import has_formula_of
from unimkl.runtime import in_time, matmul

_BATCHES = 12  # in which the pivots are drawn, if none is rejected
_LEAST_BATCH = 4  # pivots
_MOST_ROUNDS = 200  # of drawing, which ends the search if most pivots are rejected
_REDUNDANT = 0.01  # of its residual when it was drawn: what its batch must leave of a pivot
_EXACT = 0.01  # of the floor: a kernel that is only smooth leaves residuals nearer to it
_NEGATIVE = 1e-4  # of its diagonal entry; a residual further below 0 is no rounding error


@dataclass(frozen=True, eq=False)
class Landmarks:
    """The features of prepared rows A are `whitening @ kernel.block(rows, A)`, as columns."""

    kernel: Kernel
    rows: Rows
    whitening: Array

    @property
    def rank(self) -> int:
        return len(self.whitening)

    def write_values(self, A: Rows, out: Array) -> None:
        """out = K(landmarks, A)."""
        if self._lifted is not None and isinstance(A, np.ndarray):
            self._lifted.write_against(A, out)
        else:
            out[:] = self.kernel.block(self.rows, A)

    def unexplained(self, A: Rows) -> Array:
        """The share of each row's diagonal entry that its features lack."""
        diagonal = self.kernel.diagonal(A)
        features = self.whitening @ self.kernel.block(self.rows, A)
        return (diagonal - squared_norms(features.T)) / (diagonal + TINY)

    @cached_property
    def _lifted(self) -> Lifted | None:
        return self.kernel.lifted(self.rows, float)


class Sketch(NamedTuple):
    """A kernel's landmarks, and what they give on the sample.

    Attributes:
        landmarks: The landmarks and their whitening.
        features: The sample's features, with a column for each row.
        squares: The mean square of each landmark's kernel values.
        diagonal: The kernel's diagonal on the sample.
        complete: Whether the kernel seems to be of this rank.
    """

    landmarks: Landmarks
    features: Array
    squares: Array
    diagonal: Array
    complete: bool


def sketch(kernel: Kernel, A: Rows, rank: int, floor: float, rng: np.random.Generator) -> Sketch:
    """From the prepared rows of a sample. A row is explained once `floor` of it is left."""
    diagonal = kernel.diagonal(A)
    if has_formula_of(kernel, FeatureKernel) and A.shape[1] <= rank:
        axes = np.eye(A.shape[1])
        features = A.T.toarray() if sparse.issparse(A) else A.T
        mean_squares = squared_norms(features) / len(diagonal)
        landmarks = Landmarks(kernel, axes, axes)
        return Sketch(landmarks, features, mean_squares, diagonal, complete=False)

    features = np.zeros((min(rank, A.shape[0]), A.shape[0]))
    residual = diagonal.copy()
    pivots: list[int] = []
    squares: list[float] = []
    for _ in in_time(range(_MOST_ROUNDS)):
        if (residual < -_NEGATIVE * np.abs(diagonal) - floor * diagonal.max()).any():
            rows = A[np.array([*pivots, int((residual / (np.abs(diagonal) + TINY)).argmin())])]
            raise indefinite(kernel.label, kernel.block(rows, rows))
        chances = np.where(residual > floor * diagonal, residual, 0.0)
        done = len(pivots)
        if done == len(features) or not chances.any():
            break
        count = min(max(rank // _BATCHES, _LEAST_BATCH), len(features) - done)
        drawn = np.unique(rng.choice(len(chances), count, p=chances / chances.sum()))
        rows = tiles.rectangular(kernel.block, A[drawn], A)
        sizes = squared_norms(rows) / len(diagonal)
        rows -= matmul(features[:done, drawn].T, features[:done])
        roots = np.sqrt(residual[drawn])
        tolerance = max(_REDUNDANT, float((floor * diagonal[drawn] / residual[drawn]).max()) / 2)
        U, order, kept, _ = lapack.dpstrf(rows[:, drawn] / roots / roots[:, None], tolerance)
        order = order[:kept] - 1
        inverse = solve_triangular(U[:kept, :kept] * roots[order], np.eye(kept))
        new = np.matmul(inverse.T, rows[order], out=features[done : done + kept])
        residual -= squared_norms(new.T)
        pivots += drawn[order].tolist()
        squares += sizes[order].tolist()
    if not pivots:  # the kernel is 0 on the sample, and one feature that is 0 stands for it
        landmarks = Landmarks(kernel, A[:1], np.zeros((1, 1)))
        return Sketch(landmarks, features[:1], np.zeros(1), diagonal, complete=True)
    features = features[: len(pivots)]
    whitening = solve_triangular(features[:, pivots], np.eye(len(pivots))).T
    complete = len(pivots) < rank and bool((residual <= _EXACT * floor * diagonal).all())
    landmarks = Landmarks(kernel, A[np.array(pivots)], whitening)
    return Sketch(landmarks, features, np.array(squares), diagonal, complete)
