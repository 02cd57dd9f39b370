"""Evaluating one or many solutions on new rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.utils import _safe_indexing, gen_batches

from unimkl.arrays import Array, Indices
from unimkl.estimators.computed import Computed
from unimkl.estimators.precomputed import Precomputed
from unimkl.solution import Solution

_BATCH = 10_000_000  # per-kernel terms held at once


def coefficients(solutions: Sequence[Solution]) -> tuple[Indices, Array, Array]:
    """The rows that any task uses, each task's alpha on those rows, and the intercepts."""
    alpha = np.concatenate([np.atleast_2d(solution.alpha.T) for solution in solutions])
    support = np.flatnonzero(alpha.any(axis=0))
    intercepts = np.array([solution.intercept for solution in solutions]).ravel()
    return support, alpha.take(support, axis=1), intercepts


class Expansion:
    """The functions Σ_m theta_m K_m alpha_t + b_t of all tasks of some solutions on one bank.

    Solutions with different weights still evaluate each kernel only once.
    """

    def __init__(
        self, source: Computed | Precomputed, X: Any, scale: Array, solutions: Sequence[Solution]
    ) -> None:
        support, self.coef, self.intercept = coefficients(solutions)
        theta = np.array([solution.theta for solution in solutions])
        largest = theta.max(axis=0)
        self.kernel = source.learnt(largest * scale, X, support)
        self.shared = len(solutions) == 1
        shares = theta / np.where(largest > 0, largest, 1.0)
        self.shares = np.repeat(shares, len(self.coef) // len(solutions), axis=0).T  # (M, tasks)

    def __call__(self, X: Any) -> Array:
        """(tasks, rows)."""
        if self.shared:
            return self.kernel.expand(X, self.coef) + self.intercept[:, None]
        batches = gen_batches(X.shape[0], max(1, _BATCH // self.shares.size))
        sums = [self.terms(_safe_indexing(X, batch)).sum(axis=0) for batch in batches]
        return np.hstack(sums) + self.intercept[:, None]

    def terms(self, X: Any) -> Array:
        """(M, tasks, rows), without the intercepts."""
        return self.kernel.contributions(X, self.coef) * self.shares[:, :, None]
