"""Evaluating one or many solutions on new rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from unimkl.arrays import Array, Indices
from unimkl.estimators.computed import Computed
from unimkl.estimators.precomputed import Precomputed
from unimkl.frames import take_rows
from unimkl.kernels.tiles import spans
from unimkl.solution import Solution

_BATCH = 10_000_000  # per-kernel terms held at once


def coefficients(solutions: Sequence[Solution]) -> tuple[Indices, Array, Array]:
    """The rows that any task uses, each task's alpha on those rows, and the intercepts."""
    alpha = np.concatenate([np.atleast_2d(solution.alpha.T) for solution in solutions])
    support = np.flatnonzero(alpha.any(axis=0))
    intercepts = np.array([solution.intercept for solution in solutions]).ravel()
    return support, alpha.take(support, axis=1), intercepts


def _by_kernel(solution: Solution) -> Array:
    """What each kernel's rows multiply: (M, tasks, n)."""
    each = solution.coefficients
    if each is None:
        each = np.repeat(solution.alpha[None], len(solution.theta), axis=0)
    return each.reshape(*each.shape[:2], -1).transpose(0, 2, 1)


class Expansion:
    """The functions Σ_m theta_m K_m alpha_t + b_t of all tasks of some solutions on one bank.

    Solutions with different weights still evaluate each kernel only once.
    """

    def __init__(
        self, source: Computed | Precomputed, X: Any, scale: Array, solutions: Sequence[Solution]
    ) -> None:
        support, self.coef, self.intercept = coefficients(solutions)
        if any(solution.coefficients is not None for solution in solutions):
            support, self.coef = (
                np.arange(X.shape[0]),
                np.concatenate([*map(_by_kernel, solutions)], axis=1),
            )
        theta = np.array([solution.theta for solution in solutions])
        largest = theta.max(axis=0)
        self.kernel = source.learnt(largest * scale, X, support)
        self.shared = len(solutions) == 1 and self.coef.ndim == 2
        shares = theta / np.where(largest > 0, largest, 1.0)
        self.shares = np.repeat(
            shares, len(self.intercept) // len(solutions), axis=0
        ).T  # (M, tasks)

    def __call__(self, X: Any) -> Array:
        """(tasks, rows)."""
        if self.shared:
            return self.kernel.expand(X, self.coef) + self.intercept[:, None]
        rows = np.arange(X.shape[0])
        batches = spans(len(rows), max(1, _BATCH // self.shares.size))
        sums = [self.terms(take_rows(X, rows[batch])).sum(axis=0) for batch in batches]
        return np.hstack(sums) + self.intercept[:, None]

    def terms(self, X: Any) -> Array:
        """(M, tasks, rows), without the intercepts."""
        return self.kernel.contributions(X, self.coef) * self.shares[:, :, None]
