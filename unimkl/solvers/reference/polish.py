"""Linear algebra that takes a cone solver's answer to the last digits, at fixed weights."""

from collections.abc import Iterator

import numpy as np

from unimkl.arrays import Array
from unimkl.fits import Separable
from unimkl.formulations.programs.features import (
    KernelModel,
    on_rows,
    unpenalised_columns,
    weighted_sum,
)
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
    return model._replace(alpha=problem.fit.feasible(model.alpha))


def without_negligible_weights(problem: Problem, model: KernelModel, u: Array) -> KernelModel:
    """Zero the weights of blocks that only an interior point keeps from vanishing."""
    v = model.theta * u
    effect = v * np.sqrt(np.maximum(problem.bank.traces, 0))
    negligible = (v < _NEGLIGIBLE * v.max()) & (effect < _NEGLIGIBLE * effect.max())
    return model._replace(theta=np.where(negligible, 0.0, model.theta))


def reweighted(problem: Problem, model: KernelModel) -> KernelModel:
    """The model with the weights that suit its alpha. At small C the gap does not fix them."""
    forms = problem.bank.products(model.alpha).forms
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


def variants(problem: Problem, model: KernelModel) -> Iterator[KernelModel]:
    """Nearby models that can be certified where rounding defeats the model itself."""
    # An optimum of exactly zero allows no relative error at all.
    yield model._replace(alpha=np.zeros_like(model.alpha))
    # At a hard margin, rounding to the wrong side costs C times as much as to the right side.
    for stretch in _STRETCHES:
        yield KernelModel(model.alpha * stretch, model.theta, model.beta * stretch)
    # A prediction at the end of the loss's domain may have been rounded to the wrong side of it.
    if problem.fit.has_intercept and any(task.restricted for task in problem.fit.tasks):
        for shift in np.outer(_STRETCHES - 1, [1, -1]).ravel() * problem.fit.scale.spread:
            yield model._replace(beta=model.beta + shift * np.eye(1, model.beta.shape[1]))


def active_set_steps(problem: Problem, model: KernelModel, units: Units) -> Iterator[KernelModel]:
    """Newton steps on the optimality conditions in alpha and beta, for a scalar loss.

    Each pins the alpha that a gradient step would take to a bound or a kink, and solves
    f_i = ∂l*(−α_i/C_i) for the others. It needs the loss's `derivatives`.
    """
    fit = problem.fit
    if not isinstance(fit, Separable):
        return
    used = problem.costs > 0
    kink = fit.loss.kink
    y = problem.targets[used]
    costs = problem.costs[used]
    lower, upper = problem.lower[used], problem.upper[used]
    # With residuals in extended precision, the steps also refine the last digits.
    precise = on_rows(problem, weighted_sum(problem, model.theta.astype(np.longdouble)))
    K = precise.astype(float)
    columns = unpenalised_columns(problem)
    alpha = model.rows(problem)
    b = model.beta.ravel()
    for _ in range(_STEPS):
        try:
            first, second = fit.loss.derivatives(-alpha / costs, y)
        except NotImplementedError:
            return
        curvature = second / costs
        residual = (first - precise @ alpha - columns @ b).astype(float)
        rate = 1 / (curvature + units.output / units.alpha)
        trial = alpha + rate * residual
        trial = np.clip(trial - np.clip(trial, -rate * kink, rate * kink), lower, upper)
        free = (lower < trial) & (trial < upper) & ((trial != 0) | (kink == 0))
        step = np.where(free, 0.0, trial - alpha)
        pinned = KernelModel.from_rows(problem, alpha + step, model.theta, b)
        step[free], shift = _bordered_solve(
            (K + np.diag(curvature))[np.ix_(free, free)],
            columns[free],
            (residual - kink * np.sign(trial) - K @ step)[free],
            -fit.imbalance(pinned.alpha).ravel(),
        )
        moved = alpha + step
        if not fit.loss.quadratic:
            least = alpha - (1 - _DISTANCE_LEFT) * (alpha - lower)
            most = alpha + (1 - _DISTANCE_LEFT) * (upper - alpha)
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
