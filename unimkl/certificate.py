"""The one judge of every solution: its duality gap."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from unimkl.arrays import Array
from unimkl.banks import Products
from unimkl.banks.validation import check_forms
from unimkl.problem import Problem, conjugate_variables
from unimkl.runtime import compiled

_FEASIBLE = 1e-6  # a larger violation is no rounding error, and voids the dual bound
_EPS, _TINY = float(np.finfo(float).eps), float(np.finfo(float).tiny)


@dataclass(frozen=True)
class Certificate:
    """The optimum lies between `dual` and `primal`.

    Attributes:
        primal: The objective of the model f = Σ_m theta_m K_m alpha + intercept.
        dual: The dual objective of alpha; -inf if alpha is infeasible.
        gap: |primal - dual| relative to the larger of the two, with an allowance for rounding,
            and at least `infeasibility`.
        infeasibility: How far alpha is from its bounds and its sum, relative to its own size.
        weight_gap: The relative slack between the norm and its dual; 0 if theta suits alpha.
    """

    primal: float
    dual: float
    gap: float
    infeasibility: float
    weight_gap: float


def certify(
    problem: Problem, alpha: ArrayLike, theta: ArrayLike, intercept: ArrayLike = 0.0
) -> Certificate:
    """Judge any candidate, whoever computed it. `alpha` is signed and shaped like `y`."""
    alpha, theta, intercept = (np.asarray(x, dtype=float) for x in (alpha, theta, intercept))
    for name, value, shapes in (
        ("alpha", alpha, [problem.y.shape]),
        ("theta", theta, [(problem.M,)]),
        ("intercept", intercept, [(), (len(problem.targets),)]),
    ):
        if value.shape not in shapes:
            hint = " Examples outside the support need an entry too: 0." * (name == "alpha")
            raise ValueError(f"{name} has shape {value.shape}; expected {shapes[-1]}.{hint}")
        if not np.isfinite(value).all():
            raise ValueError(f"{name} has non-finite entries (NaN or infinity).")
    if intercept.any() and not problem.fit_intercept:
        raise ValueError("intercept must be 0 for a problem with fit_intercept=False.")
    intercepts = np.full(len(problem.targets), intercept)
    products = sharpened(problem.bank.products(problem.by_task(alpha)), theta)
    return judge(problem, products, theta, intercepts)


def sharpened(products: Products, theta: Array) -> Products:
    """Recompute in extended precision if cancellation has cost half the digits, as it can at
    very large C. Large problems keep their products, and pay for the noise in their gap."""
    if (products.forms - 1e8 * products.noise).min() >= 0:
        return products
    weight = np.abs(theta) * np.maximum(np.abs(theta), 1)
    if weight @ products.noise > 1e-8 * weight @ products.forms and _affordable(products):
        return products.bank.precise_products(products.alpha)
    return products


def _affordable(products: Products) -> bool:
    """Whether they are cheap enough to redo in extended precision."""
    return products.bank.cost < 1e7


def judge(problem: Problem, products: Products, theta: Array, intercepts: Array) -> Certificate:
    """`certify`, for an alpha whose kernel products are at hand."""
    check_forms(products)
    loss, alpha, u = problem.loss, products.alpha, np.sqrt(np.maximum(products.forms, 0))
    v = (weights := np.abs(theta)) * u
    regulariser, conjugate = float(problem.norm(v)) ** 2 / 2, float(problem.norm.dual(u)) ** 2 / 2
    weight_gap = abs(1 - float(v.dot(u)) / (regulariser + conjugate)) if conjugate else 0.0
    primal, blur = _primal(problem, products, theta, intercepts, regulariser)

    mass, outside, excess, shift = _faults(
        alpha, problem.lower, problem.upper, float(loss.total), intercepts
    )
    infeasibility = max(outside, excess * problem.fit_intercept) / max(mass, loss.total, _TINY)
    if infeasibility > _FEASIBLE or not math.isfinite(primal):
        return Certificate(primal, -np.inf, np.inf, infeasibility, weight_gap)
    z = conjugate_variables(alpha, problem.costs, problem.domain[0], problem.domain[1])
    dual = -float(np.vdot(problem.costs, loss.conjugate(z, problem.targets))) - conjugate
    difference = max(abs(primal - dual), abs(primal - dual + shift))
    difference += blur + _noise(problem, products, weights)
    gap = difference / max(abs(primal), abs(dual), gap_floor(problem, theta), _TINY)
    gap = max(gap, infeasibility) if math.isfinite(dual) else np.inf
    return Certificate(primal, dual, gap, infeasibility, weight_gap)


@compiled
def _faults(
    alpha: Array, lower: Array, upper: Array, total: float, intercepts: Array
) -> tuple[float, float, float, float]:
    """alpha's size, its distances from its bounds and its sum, and what the last adds to (D)."""
    mass = outside = excess = shift = 0.0
    for t in range(len(alpha)):
        own = -total
        for i, a in enumerate(alpha[t]):
            mass, own = mass + abs(a), own + a
            outside += max(lower[t, i] - a, a - upper[t, i], 0.0)
        excess, shift = excess + abs(own), shift + intercepts[t] * own
    return mass, outside, excess, shift


def _primal(
    problem: Problem, products: Products, theta: Array, b: Array, regulariser: float
) -> tuple[float, float]:
    """(P), and how far the last digit of f may move it: a huge C magnifies that at a kink."""
    bank, outputs, offsets = problem.bank, products.combined(theta), b.tolist()
    f, rest = outputs + b[:, None], regulariser + problem.loss.total * sum(offsets)
    primal = rest + float(np.vdot(problem.costs, losses := problem.loss(f, problem.targets)))
    terms = np.abs(theta).dot(bank.sizes) * products.squared**0.5 + max(map(abs, offsets))
    doubt = _EPS * terms * problem.costs.sum()
    if doubt <= 1e-9 * abs(primal):
        return primal, 0.0
    wider = all(part.precise_dtype > products.dtype for part in bank.parts)
    if doubt > 1e-7 * abs(primal) and wider and _affordable(products):
        return _primal(problem, bank.precise_products(products.alpha), theta, b, regulariser)
    digit = (
        np.finfo(np.result_type(losses, 1.0)).eps * (np.abs(outputs) + np.abs(f)) * (outputs != 0)
    )
    low, high = (problem.loss(f + step, problem.targets) for step in (-digit, digit))
    return primal, float(np.vdot(problem.costs, np.maximum(low, high) - losses))


def _noise(problem: Problem, products: Products, theta: Array) -> float:
    """How far rounding in the forms moves the objectives: through f, and ‖w‖² if theta is large."""
    error = theta.dot(products.noise)
    if theta.max() > 1:
        s = np.maximum(products.forms, 0)
        short, long = (problem.norm(theta * np.sqrt(x)) for x in (s, s + products.noise))
        error += max(long**2 - short**2, 0) / 2
    return float(error)


def gap_floor(problem: Problem, theta: Array) -> float:
    """The least divisor of the gap: 1e-7 of a typical example's squared length.

    Only the one-class problem has one. Its optimum is 0 whenever the origin lies among the data.
    The length is the model's, but no more than the norm allows, or a huge theta would pass.
    """
    if not problem.loss.total:
        return 0.0
    squares = problem.bank.sizes
    return 1e-7 * float(min(np.abs(theta) @ squares, problem.norm.dual(np.sqrt(squares)) ** 2))
