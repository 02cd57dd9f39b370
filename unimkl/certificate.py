"""The one judge of every solution: its duality gap.

Weak duality puts the optimum between the primal value P of any model and the dual value D of any
feasible alpha. Both are computed in floating point, from kernels whose entries have errors too. So
D is lowered, and the gap widened, by what rounding can have changed.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from unimkl.arrays import TINY, Array
from unimkl.banks import Products
from unimkl.definiteness import Definiteness, check_forms, establish, needs_matrix
from unimkl.fits import Rounded
from unimkl.problem import Problem

# Products are computed again in extended precision only if the bank has at most `_AFFORDABLE`
# entries, and the allowance is above `_NEGLIGIBLE` and above `_NOTABLE_SHARE` of the gap.
_AFFORDABLE = 1e7
_NEGLIGIBLE = 1e-11
_NOTABLE_SHARE = 0.1
_HALF_THE_DIGITS = 1e-7  # a relative error in the forms that leaves half of a double's digits
_VANISHED = 10  # times its rounding error, up to which a form counts as zero
_ONE_CLASS_FLOOR = 1e-7  # of a typical example's squared length


@dataclass(frozen=True)
class Certificate:
    """Bounds on a problem's optimum, which lies between `dual` and `primal`.

    Attributes:
        primal: The objective of the model f = Σ_m theta_m K_m alpha + intercept.
        dual: A lower bound on every model's objective. It is -inf if alpha is not nearly feasible.
        gap: The relative duality gap: |primal - dual|, with an allowance for rounding, over the
            larger of the two. Both are measured from `problem.baseline`. It is at least
            `infeasibility`.
        infeasibility: How far alpha is from meeting its constraints, relative to its own size.
        weight_gap: The relative slack between the norm and its dual. It is 0 if theta holds the
            best weights for this alpha.
        definiteness: Whether the kernels were proved to be positive semidefinite, as the bounds
            require: "proved", "repaired", "assumed" or "violated".
        approximated: Whether some kernels are low-rank stand-ins. The bounds then hold for those.
    """

    primal: float
    dual: float
    gap: float
    infeasibility: float
    weight_gap: float
    definiteness: Definiteness = Definiteness.ASSUMED
    approximated: bool = False

    @property
    def error(self) -> float:
        """What must be within `tol`: the larger of `gap` and twice `weight_gap`.

        At small C the gap alone does not determine theta. The error is infinite if `definiteness`
        is "violated".
        """
        if self.definiteness == Definiteness.VIOLATED:
            return math.inf
        return max(self.gap, 2 * self.weight_gap)


def certify(
    problem: Problem,
    alpha: ArrayLike,
    theta: ArrayLike,
    intercept: ArrayLike = 0.0,
    covariate_coef: ArrayLike | None = None,
) -> Certificate:
    """Judge any candidate by its duality gap, whoever computed it.

    The candidate is the model f = Σ_m theta_m K_m alpha + intercept. One that is merely poor raises
    no error: it gets a large gap, or an infinite one if alpha is far from feasible.

    Args:
        problem: The problem that the candidate is meant to solve.
        alpha: The dual variables, of shape `problem.shape`. They are signed, so for an SVM they
            include the labels. Examples outside the support have the entry 0.
        theta: The kernel weights, one for each kernel.
        intercept: The intercept, as one number or as one for each task. It must be 0 if the
            problem has `fit_intercept=False`.
        covariate_coef: The coefficients of the covariates, shaped as in a `Solution`. Give them
            if, and only if, the problem has covariates.

    Returns:
        The bounds on the optimum, and their gap. `solve` calls a model optimal if the
        certificate's `error` is at most `tol`.

    Raises:
        ValueError: If a part of the candidate has the wrong shape or is not finite, or if a kernel
            proves to be indefinite.
    """
    problem = problem.current()
    return confirm(problem, *checked_model(problem, alpha, theta, intercept, covariate_coef))


class DualModel(NamedTuple):
    """A model as the solvers hold it: alpha as (T, n), and the unpenalised coefficients beta."""

    alpha: Array
    theta: Array
    beta: Array


def checked_model(
    problem: Problem,
    alpha: ArrayLike,
    theta: ArrayLike,
    intercept: ArrayLike,
    covariate_coef: ArrayLike | None = None,
) -> DualModel:
    alpha = _checked("alpha", alpha, problem.shape)
    theta = _checked("theta", theta, (problem.M,))
    return DualModel(
        problem.by_task(alpha), theta, checked_beta(problem, intercept, covariate_coef)
    )


def checked_beta(problem: Problem, intercept: ArrayLike, covariate_coef: ArrayLike | None) -> Array:
    T = problem.fit.shape[0]
    intercept = _checked("intercept", intercept, (), (T,))
    if intercept.any() and not problem.fit_intercept:
        raise ValueError("intercept must be 0 for a problem with fit_intercept=False.")
    coefficients = np.empty((T, 0))
    if (problem.covariates is None) != (covariate_coef is None):
        raise ValueError(
            "covariate_coef must be given if, and only if, the problem has covariates."
        )
    if problem.covariates is not None and covariate_coef is not None:
        shape = (problem.covariates.shape[1], *problem.shape[1:])
        coefficients = _checked("covariate_coef", covariate_coef, shape).reshape(-1, T).T
    return problem.fit.unpenalised.beta(np.full(T, intercept), coefficients)


def _checked(name: str, given: ArrayLike, *shapes: tuple[int, ...]) -> Array:
    value = np.asarray(given, dtype=float)
    if value.shape not in shapes:
        short = name == "alpha" and value.size < math.prod(shapes[-1])
        hint = " Examples outside the support need an entry too: 0." if short else ""
        raise ValueError(f"{name} has shape {value.shape}; expected {shapes[-1]}.{hint}")
    if not np.isfinite(value).all():
        raise ValueError(f"{name} has non-finite entries (NaN or infinity).")
    return value


def confirm(
    problem: Problem,
    alpha: Array,
    theta: Array,
    beta: Array,
    products: Products | None = None,
    matrix: Array | None = None,
    judged: Certificate | None = None,
) -> Certificate:
    """The whole certificate: fresh products, their gap, and the proof of definiteness.

    The last three arguments spare reads of the kernels. `matrix`, from `Bank.triangle`, is spent.
    `judged` is what `judge` made of these `products`.
    """
    given = products
    if matrix is None and needs_matrix(problem, theta):
        products, matrix = problem.bank.triangle(alpha, np.abs(theta))
    elif products is None or not products.fresh:
        products = problem.bank.products(alpha)
    found = judged if judged and products is given else judge(problem, products, theta, beta)
    size = _size(problem, theta, found.primal, found.dual)
    definiteness = establish(problem, products, theta, size, matrix)
    return replace(found, definiteness=definiteness, approximated=bool(problem.bank.errors.any()))


def judge(problem: Problem, products: Products, theta: Array, beta: Array) -> Certificate:
    """The gap of an alpha whose kernel products are at hand, taking definiteness for granted."""
    found, allowance = _assess(problem, products, theta, beta)
    if allowance > max(_NEGLIGIBLE, _NOTABLE_SHARE * found.gap) and _can_sharpen(products):
        precise = products.bank.precise_products(products.alpha)
        return _assess(problem, precise, theta, beta)[0]
    return found


def sharpened(products: Products, theta: Array) -> Products:
    """Products in extended precision, if cancellation has cost half the digits of the forms."""
    weight = np.abs(theta) * np.maximum(np.abs(theta), 1)
    imprecise = weight @ products.noise > _HALF_THE_DIGITS * weight @ products.forms
    if imprecise and _can_sharpen(products):
        return products.bank.precise_products(products.alpha)
    return products


def gap_floor(problem: Problem, theta: Array) -> float:
    """The least divisor of the gap.

    Only the one-class problem has one. Its optimum is 0 whenever the origin lies among the data.
    The length is the model's, but no more than the norm allows, or a huge theta would pass.
    """
    if not problem.fit.total:
        return 0.0
    squares = problem.bank.sizes
    most = problem.norm.omega_star(np.sqrt(squares)) + problem.norm.least(problem.M)
    length = min(float(np.abs(theta) @ squares), 2 * most)
    return _ONE_CLASS_FLOOR * length


def vanishes(products: Products) -> bool:
    """Whether w is zero up to rounding, so that one theta is as good as another."""
    return bool((products.forms <= _VANISHED * products.noise).all())


def _assess(
    problem: Problem, products: Products, theta: Array, beta: Array
) -> tuple[Certificate, float]:
    """The certificate, and how much of its gap is the allowance for rounding."""
    check_forms(products)
    fit, norm = problem.fit, problem.norm
    alpha = products.alpha
    weights = np.abs(theta)
    outputs = products.combined(theta)
    feasible, gain, infeasibility = fit.dual_point(alpha, outputs + fit.unpenalised.offset(beta))
    forms = np.maximum(products.forms, 0)
    u = np.sqrt(forms + products.noise + _growth(products, feasible))  # at least the true u

    regulariser = norm.omega(weights * np.sqrt(forms))
    excess = max(norm.omega(weights * u) - regulariser, 0)  # that the true one may have
    conjugate = norm.omega_star(u)
    weight_gap = 0.0
    if not vanishes(products) and math.isfinite(regulariser):
        slack = norm.slack(weights, u)
        both = float(weights @ u**2) + slack
        weight_gap = max(abs(slack) - excess, 0) / max(both, gap_floor(problem, theta), TINY)

    risk = _risk(problem, products, theta, outputs, beta)
    primal = regulariser + risk.value
    # What is left of an error in alpha's sums costs that error times the optimal beta.
    imbalance = float(np.vdot(np.abs(beta), np.abs(fit.imbalance(feasible))))
    dual = gain.value - gain.error - imbalance - conjugate
    if not math.isfinite(primal - dual):
        dual = dual if math.isfinite(dual) else -math.inf
        return Certificate(primal, dual, math.inf, infeasibility, weight_gap), 0.0

    size = _size(problem, theta, primal, dual)
    allowance = (risk.error + excess) / size
    gap = max(abs(primal - dual) / size + allowance, infeasibility)
    return Certificate(primal, dual, gap, infeasibility, weight_gap), allowance


def _size(problem: Problem, theta: Array, primal: float, dual: float) -> float:
    """The gap's divisor, which a constant in the loss or the penalty does not change."""
    baseline = problem.baseline
    heights = [abs(bound - baseline) for bound in (primal, dual) if math.isfinite(bound)]
    height = max(heights, default=0.0) - problem.norm.least_error(problem.M)
    return max(height, gap_floor(problem, theta), TINY)


def _growth(products: Products, feasible: Array) -> Array | float:
    """How much larger each form can be at the feasible point: 2 d'Kα + d'Kd, for the change d."""
    if feasible is products.alpha:
        return 0.0
    change = feasible - products.alpha
    square = products.bank.peaks * np.sum(np.abs(change).sum(axis=1) ** 2)
    return np.maximum(2 * products.against(change) + square, 0)


def _risk(
    problem: Problem, products: Products, theta: Array, outputs: Array, beta: Array
) -> Rounded:
    """The terms of (P) beside the regulariser."""
    t = outputs + problem.fit.unpenalised.offset(beta)
    offset = problem.fit.total * float(beta[:, 0].sum())
    if not products.squared:  # then t is exact
        return Rounded(problem.fit.risk(t, None).value + offset, 0.0)
    weights = np.abs(theta)
    roundoff = np.finfo(products.dtype).eps / 2
    risk = problem.fit.risk(t, weights @ products.errors + roundoff * np.abs(outputs))
    # To first order, an error e in t costs α'e.
    first_order = weights @ products.noise + roundoff * np.vdot(np.abs(products.alpha), np.abs(t))
    return Rounded(risk.value + offset, risk.error + float(first_order))


def _can_sharpen(products: Products) -> bool:
    bank = products.bank
    return bank.can_compensate and not products.compensated and bank.cost < _AFFORDABLE
