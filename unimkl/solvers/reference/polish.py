"""Linear algebra that takes a cone solver's answer to the last digits, at fixed weights."""

from collections.abc import Iterator

import numpy as np

from unimkl.arrays import Array
from unimkl.formulations.programs.features import KernelModel, on_rows, task_columns, weighted_sum
from unimkl.formulations.programs.units import Units
from unimkl.problem import Problem

_STEPS = 12  # the active set settles in a few steps, or cycles
_UPDATES = 200  # of the weights at fixed alpha, which converge only linearly
# An interior point leaves blocks that should vanish at about this share of the largest.
_NEGLIGIBLE = 1e-8
# Factors that move margins outwards, from a few roundings to the back ends' accuracy.
_STRETCHES = 1 + np.logspace(-14, -6, 5)
# l* may be infinitely steep at its ends, so a step leaves this share of the distance to them.
_DISTANCE_LEFT = 0.01
_SINGULAR = 1e-15  # of the largest singular value: below it, rounding alone


def feasible(problem: Problem, model: KernelModel) -> KernelModel:
    """Clip alpha to its bounds and restore its sum, moving most those that have most room."""
    alpha = problem.fit.feasible(problem.by_task(model.alpha))
    return model._replace(alpha=alpha.T.reshape(problem.y.shape))


def without_negligible_weights(problem: Problem, model: KernelModel, u: Array) -> KernelModel:
    """Zero the weights of blocks that only an interior point keeps from vanishing."""
    v = model.theta * u
    effect = v * np.sqrt(np.maximum(problem.bank.traces, 0))
    negligible = (v < _NEGLIGIBLE * v.max()) & (effect < _NEGLIGIBLE * effect.max())
    return model._replace(theta=np.where(negligible, 0.0, model.theta))


def reweighted(problem: Problem, model: KernelModel) -> KernelModel:
    """The model with the weights that suit its alpha. At small C the gap does not fix them."""
    forms = problem.bank.products(problem.by_task(model.alpha)).forms
    theta = np.ones(problem.M)
    u = np.sqrt(np.maximum(forms, 0))
    if not u.any():
        return model._replace(theta=theta)
    for _ in range(_UPDATES):
        previous = theta
        theta = problem.norm.update(np.maximum(theta, _NEGLIGIBLE * theta.max()), u)
        if np.allclose(theta, previous, rtol=0, atol=_NEGLIGIBLE * theta.max()):
            break
    return model._replace(theta=theta)


def variants(model: KernelModel) -> Iterator[KernelModel]:
    """Nearby models that can be certified where rounding defeats the model itself."""
    # An optimum of exactly zero allows no relative error at all.
    yield model._replace(alpha=np.zeros_like(model.alpha))
    # At a hard margin, rounding to the wrong side costs C times as much as to the right side.
    for stretch in _STRETCHES:
        yield KernelModel(model.alpha * stretch, model.theta, model.intercept * stretch)


def active_set_steps(problem: Problem, model: KernelModel, units: Units) -> Iterator[KernelModel]:
    """Newton steps on the optimality conditions in alpha and the intercept.

    Each pins the alpha that a gradient step would take to a bound or a kink, and solves
    f_i = ∂l*(−α_i/C_i) for the others. It needs the loss's `derivatives`.
    """
    used = problem.costs > 0
    kink = problem.loss.kink
    y = problem.targets[used]
    costs = problem.costs[used]
    lower, upper = problem.lower[used], problem.upper[used]
    # With residuals in extended precision, the steps also refine the last digits.
    precise = on_rows(problem, weighted_sum(problem, model.theta.astype(np.longdouble)))
    K = precise.astype(float)
    tasks = task_columns(problem)
    if not problem.fit_intercept:
        tasks = np.zeros_like(tasks)
    alpha = model.rows(problem)
    b = np.atleast_1d(model.intercept)
    for _ in range(_STEPS):
        try:
            first, second = problem.loss.derivatives(-alpha / costs, y)
        except NotImplementedError:
            return
        curvature = second / costs
        residual = (first - precise @ alpha - tasks @ b).astype(float)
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
        if not problem.loss.quadratic:
            least = lower + _DISTANCE_LEFT * (alpha - lower)
            most = upper - _DISTANCE_LEFT * (upper - alpha)
            moved = np.clip(moved, least, most)
        alpha = np.clip(moved, lower, upper)
        b = b + shift
        if not np.isfinite(alpha).all():
            return
        yield KernelModel.from_rows(problem, alpha, model.theta, b)


def _bordered_solve(A: Array, E: Array, r: Array, e: Array) -> tuple[Array, Array]:
    """The shortest solution of A x + E b = r and E'x = e, where A may be singular."""
    rows = 1 / np.sqrt(np.where(A.diagonal() > 0, A.diagonal(), 1.0))
    lengths = np.linalg.norm(rows[:, None] * E, axis=0)
    scale = np.concatenate([rows, 1 / np.where(lengths > 0, lengths, np.inf)])
    system = np.block([[A, E], [E.T, np.zeros((len(e), len(e)))]]) * scale * scale[:, None]
    solution = scale * np.linalg.lstsq(system, scale * np.concatenate([r, e]), rcond=_SINGULAR)[0]
    return solution[: len(r)], solution[len(r) :]
