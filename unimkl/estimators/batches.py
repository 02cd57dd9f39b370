"""Solving a fit's separate tasks as one `Batch`, where they are many and their loss is squared."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from unimkl.arrays import Array
from unimkl.banks import Bank
from unimkl.banks.nystroem import Nystroem
from unimkl.definiteness import check_each
from unimkl.estimators.tasks import Setting
from unimkl.losses import Squared
from unimkl.norms import BlockLp, Regulariser
from unimkl.norms.ball import Ball
from unimkl.parameters import has_formula_of
from unimkl.runtime import in_time, matmul
from unimkl.runtime.bars import count_share
from unimkl.solution import Solution
from unimkl.solvers.methods import Options, accepted
from unimkl.solvers.primal import ProximalNewton
from unimkl.solvers.primal.batch import Batch

_FEWEST_TASKS = 16  # from which a batch repays its set-up
_TOL_SHARE = 0.5  # a batch aims below tol, since the certificate then judges each task afresh


def batch_of(bank: Bank, tasks: Sequence[Setting], options: Options) -> Batch | None:
    """None unless the tasks differ only in y, C and p."""
    first = tasks[0]
    if isinstance(bank.parts[0], Nystroem):
        return None
    plain = options.method == "auto" and options.max_iter is None and first.covariates is None
    if len(tasks) < _FEWEST_TASKS or not plain or type(first.loss) is not Squared:
        return None
    weight = first.sample_weight
    alike = (np.array_equal(task.sample_weight, weight) for task in tasks)
    if _ball(first.norm, bank.M) is None or not all(alike):
        return None
    return Batch.of(bank, np.array([task.y for task in tasks]), weight, bool(first.fit_intercept))


def solve_together(
    batch: Batch, bank: Bank, tasks: Sequence[Setting], options: Options
) -> list[Solution]:
    """Each task's model is then certified on its own."""
    C = np.array([task.C for task in tasks])
    exponents = np.array([getattr(task.norm, "p", np.nan) for task in tasks])
    w = np.zeros((len(tasks), len(batch.features)))
    theta = np.zeros((len(tasks), bank.M))
    for p, first in zip(*np.unique(exponents, return_index=True), strict=True):
        ball = _ball(tasks[first].norm, bank.M)
        assert ball is not None
        own = exponents == p
        w, found, _ = batch.solve(
            np.where(own, C, 0.0), ball, _TOL_SHARE * options.tol, w, for_alpha=True
        )
        theta[own] = found[own]
    alpha = batch.alpha(w, C)
    intercepts = batch.intercepts(batch.coefficients(alpha, theta))
    check_each(bank, bank.products(alpha[:1]))
    models = zip(tasks, alpha[:, None], theta, intercepts[:, None, None], strict=True)
    return [
        accepted(task.on(bank), options, own, weights, beta, ProximalNewton.name)
        for task, own, weights, beta in in_time(models)
    ]


def held_out_path(
    batch: Batch,
    task: Setting,
    grid: Sequence[dict[str, float]],
    tol: float,
    expand: Callable[[int, Array], Array],
) -> Iterator[Array | None]:
    """f on some held-out rows, as (tasks, rows), at each point of the grid.

    `expand(m, coef)` gives coef @ K_m between the training rows and those. A point at which some
    task falls short of `tol` gives None.
    """
    M = len(batch.groups)
    features = np.vstack([expand(m, batch.expansion(m)) for m in range(M)])
    w = None
    for point in grid:
        ball = _ball(task.at(point).norm, M)
        assert ball is not None
        w, _, solved = batch.solve(np.full(len(batch.y), point["C"]), ball, tol, w)
        count_share(1.0)
        yield matmul(w, features) + batch.intercepts(w)[:, None] if solved.all() else None


def _ball(norm: Regulariser, M: int) -> Ball | None:
    return norm.ball(M) if has_formula_of(norm, BlockLp) else None
