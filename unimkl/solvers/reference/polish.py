"""Linear algebra that takes a cone solver's answer to the last digits, at fixed weights."""

from collections.abc import Iterator

import numpy as np

from unimkl.arrays import Array
from unimkl.formulations.features import Model, on_rows, task_columns, weighted_sum
from unimkl.formulations.units import Units
from unimkl.problem import Problem

_STEPS = 12
_UPDATES = 200
_DUST = 1e-8


def feasible(problem: Problem, model: Model) -> Model:
    """Clip alpha to its bounds and restore its sum, moving most those that have most room."""
    alpha = problem.feasible(problem.by_task(model.alpha))
    return model._replace(alpha=alpha.T.reshape(problem.y.shape))


def without_dust(problem: Problem, model: Model, u: Array) -> Model:
    """Zero the weights of blocks that only an interior point keeps from vanishing."""
    v = model.theta * u
    effect = v * np.sqrt(np.maximum(problem.bank.traces, 0))
    dust = (v < _DUST * v.max()) & (effect < _DUST * effect.max())
    return model._replace(theta=np.where(dust, 0.0, model.theta))


def reweighted(problem: Problem, model: Model) -> Model:
    """The model with the weights that suit its alpha. At small C the gap does not fix them."""
    forms = problem.bank.products(problem.by_task(model.alpha)).forms
    theta, u = np.ones(problem.M), np.sqrt(np.maximum(forms, 0))
    for _ in range(_UPDATES if u.any() else 0):
        theta, previous = problem.norm.update(np.maximum(theta, _DUST * theta.max()), u), theta
        if np.allclose(theta, previous, rtol=0, atol=_DUST * theta.max()):
            break
    return model._replace(theta=theta)


def variants(model: Model) -> Iterator[Model]:
    """Nearby models that can be certified where rounding defeats the model itself."""
    # An optimum of exactly zero allows no relative error at all.
    yield model._replace(alpha=np.zeros_like(model.alpha))
    # At a hard margin, rounding to the wrong side costs C times as much as to the right side.
    for stretch in 1 + np.logspace(-14, -6, 5):
        yield Model(model.alpha * stretch, model.theta, model.intercept * stretch)


def active_set_steps(problem: Problem, model: Model, units: Units) -> Iterator[Model]:
    """Newton steps on the optimality conditions in alpha and the intercept.

    Each pins the alpha that a gradient step would take to a bound or a kink, and solves
    f_i = ∂l*(−α_i/C_i) for the others. It needs the loss's `derivatives`.
    """
    used, kink = problem.costs > 0, problem.loss.kink
    y, costs = problem.targets[used], problem.costs[used]
    lower, upper = problem.lower[used], problem.upper[used]
    # With residuals in extended precision, the steps also refine the last digits.
    precise = on_rows(problem, weighted_sum(problem, model.theta.astype(np.longdouble)))
    K = precise.astype(float)
    tasks = task_columns(problem) * problem.fit_intercept
    alpha, b = model.rows(problem), np.atleast_1d(model.intercept)
    for _ in range(_STEPS):
        try:
            first, second = problem.loss.derivatives(-alpha / costs, y)
        except NotImplementedError:
            return
        curvature, residual = second / costs, (first - precise @ alpha - tasks @ b).astype(float)
        rate = 1 / (curvature + units.output / units.alpha)
        trial = alpha + rate * residual
        trial = np.clip(trial - np.clip(trial, -rate * kink, rate * kink), lower, upper)
        free = (lower < trial) & (trial < upper) & ((trial != 0) | (kink == 0))
        step = np.where(free, 0.0, trial - alpha)
        step[free], shift = _bordered_solve(
            (K + np.diag(curvature))[np.ix_(free, free)],
            tasks[free],
            (residual - kink * np.sign(trial) - K @ step)[free],
            problem.loss.total - (alpha + step) @ tasks,
        )
        moved = alpha + step
        if not problem.loss.quadratic:  # l* may be infinitely steep at the ends
            moved = np.clip(moved, lower + (alpha - lower) / 100, upper - (upper - alpha) / 100)
        alpha, b = np.clip(moved, lower, upper), b + shift
        if not np.isfinite(alpha).all():
            return
        yield Model.from_rows(problem, alpha, model.theta, b)


def _bordered_solve(A: Array, E: Array, r: Array, e: Array) -> tuple[Array, Array]:
    """The shortest solution of A x + E b = r and E'x = e, where A may be singular."""
    rows = 1 / np.sqrt(np.where(A.diagonal() > 0, A.diagonal(), 1.0))
    lengths = np.linalg.norm(rows[:, None] * E, axis=0)
    scale = np.concatenate([rows, 1 / np.where(lengths > 0, lengths, np.inf)])
    system = np.block([[A, E], [E.T, np.zeros((len(e), len(e)))]]) * scale * scale[:, None]
    solution = scale * np.linalg.lstsq(system, scale * np.concatenate([r, e]), rcond=1e-15)[0]
    return solution[: len(r)], solution[len(r) :]
