"""Judging a model that comes without dual variables.

Its objective P is computed in plain NumPy. A solve puts the optimum between two certified bounds.
The model passes if P is within `tol` of the lower one, and fails if it is not within `tol` of the
upper one. In between, the bounds are tightened.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from unimkl.arguments import positive
from unimkl.arrays import EPSILON, TINY, Array
from unimkl.certificate import checked_beta, gap_floor
from unimkl.problem import Problem
from unimkl.solution import Solution, Status
from unimkl.testing.assertions import as_assertion, present
from unimkl.testing.quiet import solve_quietly

#: The methods that bound the optimum in turn, and the share of `tol` that each is asked to reach.
_ATTEMPTS = (("auto", 0.1), ("auto", 1e-4), ("cvxpy-dual", 1e-4), ("cvxpy-primal", 1e-4))
_TIGHTEST = 1e-12  # rounding rarely allows a smaller gap
_NEGATIVE = 100  # times its rounding error, from which a negative c'Kc shows an indefinite kernel


class Excess(NamedTuple):
    """A model's `objective`, a `lower_bound` on the optimum, and their relative `gap`."""

    objective: float
    lower_bound: float
    gap: float


class _Evaluation(NamedTuple):
    """A model's (T, n) predictions, its lengths ‖w_m‖, and the terms of its objective."""

    predictions: Array
    lengths: Array
    regulariser: float
    risk: float
    rounding: float

    @property
    def objective(self) -> float:
        return self.regulariser + self.risk


def assert_minimises(
    problem: Problem,
    coefficients: ArrayLike,
    intercept: ArrayLike = 0.0,
    tol: float = 1e-4,
    *,
    covariate_coef: ArrayLike | None = None,
) -> Excess:
    """Assert that f = Σ_m K_m coefficients[m] + intercept is within `tol` of the least objective.

    It needs no dual variables, since it solves the problem itself to bound the optimum.

    Args:
        problem: The problem that the model is meant to solve.
        coefficients: The coefficients of each kernel, of shape `(problem.M, *problem.shape)`. For
            a model with kernel weights, `coefficients[m]` is `theta[m] * alpha`.
        intercept: The intercept, as one number or as one for each task.
        tol: The largest excess over the optimum that passes. It is relative, as the duality gap is.
        covariate_coef: The coefficients of the covariates, shaped as in a `Solution`. Give them
            if, and only if, the problem has covariates.

    Returns:
        A named tuple of the model's `objective`, a `lower_bound` on the optimum, and the relative
        `gap` between them.

    Raises:
        AssertionError: If the model is malformed or not a minimum. The message compares it with a
            better one.
        RuntimeError: If no solver bounds the optimum tightly enough to decide.
    """
    __tracebackhide__ = True
    tol = positive("tol", tol)
    with as_assertion():
        problem = present(problem)
        beta = checked_beta(problem, intercept, covariate_coef)
        model = _evaluated(problem, _checked(problem, coefficients), beta)
    if not np.isfinite(model.objective):
        term = "loss" if np.isfinite(model.regulariser) else "regulariser"
        raise AssertionError(f"Not a minimum: the {term} is infinite at this model.")

    lower, upper = -np.inf, np.inf
    for found in _solutions(problem, tol):
        lower, upper = max(lower, found.dual), min(upper, found.primal)
        heights = np.abs(np.subtract([model.objective, lower], problem.baseline))
        size = max(
            heights.max() - problem.norm.least_error(problem.M),
            gap_floor(problem, found.theta),
            TINY,
        )
        if model.objective - model.rounding - upper > tol * size:
            raise AssertionError(_explanation(problem, model, found, size, tol))
        if lower - model.objective - model.rounding > tol * size:
            raise AssertionError(
                f"The objective {model.objective:.9g} is below the lower bound {lower:.9g}: a "
                "kernel is not positive semidefinite, or a conjugate is wrong."
            )
        if (gap := (abs(model.objective - lower) + model.rounding) / size) <= tol:
            return Excess(model.objective, lower, float(gap))
    raise RuntimeError(
        f"Cannot decide at tol={tol:g}: the objective is {model.objective:.15g}, give or take "
        f"{model.rounding:.2g} of rounding, and the optimum is only known to lie in "
        f"[{lower:.15g}, {upper:.15g}]. Raise tol."
    )


def _checked(problem: Problem, coefficients: ArrayLike) -> Array:
    values = np.asarray(coefficients, dtype=float)
    if values.shape != (shape := (problem.M, *problem.shape)):
        raise ValueError(
            f"coefficients has shape {values.shape}; expected {shape}. For a model with kernel "
            "weights, coefficients[m] is theta[m] * alpha. For features X_m and a block w_m, it "
            "is a c with X_m'c = w_m."
        )
    if not np.isfinite(values).all():
        raise ValueError("coefficients has non-finite entries (NaN or infinity).")
    return values


@np.errstate(over="ignore", invalid="ignore")
def _evaluated(problem: Problem, coefficients: Array, beta: Array) -> _Evaluation:
    fit, bank = problem.fit, problem.bank
    each = np.array([problem.by_task(own) for own in coefficients])
    parts = np.array([own @ bank.gram(m) for m, own in enumerate(each)])
    forms = (each * parts).sum(axis=(1, 2))
    squares = (each**2).sum(axis=(1, 2))
    noise = EPSILON * bank.peaks * squares  # large coefficients leave few digits in c'Kc
    allowed = _NEGATIVE * (noise + bank.entry_errors * squares)
    if len(negative := np.flatnonzero(forms < -allowed)):
        raise ValueError(f"kernel {negative[0]} is not positive semidefinite: c'Kc is negative.")
    forms = np.maximum(forms, 0)
    t = parts.sum(axis=0) + fit.unpenalised.offset(beta)
    regulariser = problem.norm.omega(np.sqrt(forms))
    risk = fit.risk(t, None).value + fit.total * float(beta[:, 0].sum())
    rounding = max(problem.norm.omega(np.sqrt(forms + noise)) - regulariser, 0.0)
    return _Evaluation(t, np.sqrt(forms), regulariser, risk, rounding)


def _solutions(problem: Problem, tol: float) -> Iterator[Solution]:
    """Ever more accurate ones, whose bounds hold whether or not they reach their own `tol`."""
    found = None
    for method, share in _ATTEMPTS:
        try:
            found = solve_quietly(problem, method, max(share * tol, _TIGHTEST), found)
        except ValueError:
            if found is None:
                raise
            continue  # the problem is too large for a reference
        if found.status != Status.INDEFINITE and np.isfinite(found.dual):
            yield found


def _explanation(
    problem: Problem, model: _Evaluation, found: Solution, size: float, tol: float
) -> str:
    beta = checked_beta(problem, found.intercept, found.covariate_coef)
    best = _evaluated(problem, np.multiply.outer(found.theta, found.alpha), beta)
    m = np.abs(model.lengths - best.lengths).argmax()
    difference = model.predictions - best.predictions
    at = np.unravel_index(np.abs(difference).argmax(), difference.shape)
    task = f" in task {at[0]}" if len(difference) > 1 else ""
    return "\n  ".join(
        [
            f"Not a minimum: the objective is {model.objective:.9g}, and {found.primal:.9g} can be "
            f"reached. The relative excess is {(model.objective - found.primal) / size:.3g}, above "
            f"tol={tol:g}.",
            f"Terms: the regulariser is {model.regulariser:.6g} and the loss {model.risk:.6g}. The "
            f"better model has {best.regulariser:.6g} and {best.risk:.6g}.",
            f"Kernels: the length of w differs most in kernel {m}, {model.lengths[m]:.6g} against "
            f"{best.lengths[m]:.6g}.",
            f"Predictions: they differ most at example {at[1]}{task}, {model.predictions[at]:.6g} "
            f"against {best.predictions[at]:.6g}. The difference has mean {difference.mean():.3g} "
            f"and deviation {difference.std():.3g}.",
        ]
    )
