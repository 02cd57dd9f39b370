"""Evaluating one or many solutions on new rows."""

from collections.abc import Sequence

import numpy as np

from unimkl.arrays import Array, Data, Indices
from unimkl.banks import LearntKernel
from unimkl.estimators.precomputed import WeightedStack
from unimkl.frames import take_rows
from unimkl.kernels.tiles import spans
from unimkl.solution import Solution

_BATCH = 10_000_000  # per-kernel terms held at once


def alphas(solutions: Sequence[Solution]) -> Array:
    """(tasks, n)."""
    return np.concatenate([np.atleast_2d(solution.alpha.T) for solution in solutions])


def intercepts(solutions: Sequence[Solution]) -> Array:
    """(tasks,)."""
    return np.array([solution.intercept for solution in solutions]).ravel()


def covariate_coefs(solutions: Sequence[Solution]) -> Array:
    """(covariates, tasks), for solutions that have them."""
    each = (solution.covariate_coef for solution in solutions)
    return np.column_stack([coef for coef in each if coef is not None])


def largest_weights(solutions: Sequence[Solution]) -> Array:
    """The most weight that any solution gives each kernel."""
    return np.max([solution.theta for solution in solutions], axis=0)


def rows_needed(solutions: Sequence[Solution]) -> Indices:
    """The training rows that prediction reads: the support, or all if kernels were repaired."""
    if _repaired(solutions):
        return np.arange(len(solutions[0].alpha))
    return np.flatnonzero(alphas(solutions).any(axis=0))


class Expansion:
    """The functions Σ_m theta_m K_m alpha_t + b_t of all tasks of some solutions on one bank.

    `kernel` has the `largest_weights` on the `rows_needed`, and each task takes its share of every
    term. So solutions with different weights still evaluate each kernel only once. Other
    support rows come with their own `coef`: (tasks, rows), or (M, tasks, rows).
    """

    def __init__(
        self,
        kernel: LearntKernel | WeightedStack,
        solutions: Sequence[Solution],
        coef: Array | None = None,
    ) -> None:
        self.kernel = kernel
        self.intercept = intercepts(solutions)
        if coef is not None:
            self.coef = coef
        elif _repaired(solutions):
            self.coef = np.concatenate([_by_kernel(solution) for solution in solutions], axis=1)
        else:
            self.coef = alphas(solutions).take(rows_needed(solutions), axis=1)
        self.is_one_sum = len(solutions) == 1 and self.coef.ndim == 2
        largest = largest_weights(solutions)
        shares = [solution.theta / np.where(largest > 0, largest, 1.0) for solution in solutions]
        tasks_each = len(self.intercept) // len(solutions)
        self.shares = np.repeat(shares, tasks_each, axis=0).T  # (M, tasks)

    def __call__(self, X: Data) -> Array:
        """(tasks, rows)."""
        if self.is_one_sum:
            return self.kernel.expand(X, self.coef) + self.intercept[:, None]
        rows = np.arange(X.shape[0])
        batches = spans(len(rows), max(1, _BATCH // self.shares.size))
        parts = [X] if len(batches) == 1 else (take_rows(X, rows[batch]) for batch in batches)
        return np.hstack([self.terms(part).sum(axis=0) for part in parts]) + self.intercept[:, None]

    def terms(self, X: Data) -> Array:
        """(M, tasks, rows), without the intercepts."""
        return self.kernel.contributions(X, self.coef) * self.shares[:, :, None]


def _repaired(solutions: Sequence[Solution]) -> bool:
    return any(solution.coefficients is not None for solution in solutions)


def _by_kernel(solution: Solution) -> Array:
    """What each kernel's rows multiply: (M, tasks, n)."""
    each = solution.coefficients
    if each is None:
        each = np.repeat(solution.alpha[None], len(solution.theta), axis=0)
    return each.reshape(*each.shape[:2], -1).transpose(0, 2, 1)
