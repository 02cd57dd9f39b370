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

from unimkl.arrays import Array
from unimkl.banks import Products
from unimkl.definiteness import Definiteness, check_forms, establish, needs_matrix
from unimkl.parameters import is_built_in
from unimkl.problem import Problem, conjugate_variables
from unimkl.runtime import compiled

_EPS = float(np.finfo(float).eps)
_TINY = float(np.finfo(float).tiny)
_FEASIBLE = 1e-6  # a larger violation of alpha's constraints is no rounding error
_SUM_ROUNDING = 4 * _EPS  # of ‖alpha‖₁: a smaller error in its sum cannot be corrected
_AFFORDABLE = 1e7  # the most entries that are worth reading again in extended precision
_NEGLIGIBLE = 1e-11  # an allowance below this share of the objective is not worth that either
_BLURRED = 0.1  # nor is one below this share of the gap
_HALF_THE_DIGITS = 1e-7
_VANISHED = 10  # times its rounding error, up to which a form counts as zero
_ONE_CLASS_FLOOR = 1e-7  # of a typical example's squared length


@dataclass(frozen=True)
class Certificate:
    """The optimum lies between `dual` and `primal`.

    Attributes:
        primal: The objective of the model f = Σ_m theta_m K_m alpha + intercept.
        dual: A lower bound on every model's objective; -inf if alpha is infeasible.
        gap: |primal - dual|, with an allowance for rounding, relative to the larger of the two.
            Both are measured from the least value of the loss. It is at least `infeasibility`.
        infeasibility: How far alpha is from its bounds and its sum, relative to its own size.
        weight_gap: The relative slack between the norm and its dual; 0 if theta suits alpha.
        definiteness: Whether the kernels were proved to be positive semidefinite.
    """

    primal: float
    dual: float
    gap: float
    infeasibility: float
    weight_gap: float
    definiteness: Definiteness = Definiteness.ASSUMED

    @property
    def error(self) -> float:
        """What must be within `tol`. At small C the gap alone does not pin theta."""
        if self.definiteness == Definiteness.VIOLATED:
            return math.inf
        return max(self.gap, 2 * self.weight_gap)


def certify(
    problem: Problem, alpha: ArrayLike, theta: ArrayLike, intercept: ArrayLike = 0.0
) -> Certificate:
    """Judge any candidate, whoever computed it. `alpha` is signed and shaped like `y`."""
    problem = problem.current()
    alpha, theta, intercept = (np.asarray(x, dtype=float) for x in (alpha, theta, intercept))
    for name, value, shapes in (
        ("alpha", alpha, [problem.y.shape]),
        ("theta", theta, [(problem.M,)]),
        ("intercept", intercept, [(), (len(problem.targets),)]),
    ):
        if value.shape not in shapes:
            hint = " Examples outside the support need an entry too: 0." if name == "alpha" else ""
            raise ValueError(f"{name} has shape {value.shape}; expected {shapes[-1]}.{hint}")
        if not np.isfinite(value).all():
            raise ValueError(f"{name} has non-finite entries (NaN or infinity).")
    if intercept.any() and not problem.fit_intercept:
        raise ValueError("intercept must be 0 for a problem with fit_intercept=False.")
    intercepts = np.full(len(problem.targets), intercept)
    return confirm(problem, problem.by_task(alpha), theta, intercepts)


def confirm(
    problem: Problem, alpha: Array, theta: Array, intercepts: Array, known: Products | None = None
) -> Certificate:
    """The whole certificate: fresh products, their gap, and the proof of definiteness."""
    matrix = None
    if needs_matrix(problem, theta):
        products, matrix = problem.bank.triangle(alpha, np.abs(theta))
    else:
        products = known if known is not None and known.fresh else problem.bank.products(alpha)
    found = judge(problem, products, theta, intercepts)
    size = _size(problem, theta, found.primal, found.dual)
    return replace(found, definiteness=establish(problem, products, theta, size, matrix))


def judge(problem: Problem, products: Products, theta: Array, intercepts: Array) -> Certificate:
    """The gap of an alpha whose kernel products are at hand, taking definiteness for granted."""
    found, allowance = _assess(problem, products, theta, intercepts)
    if allowance > max(_NEGLIGIBLE, _BLURRED * found.gap) and _can_sharpen(products):
        precise = products.bank.precise_products(products.alpha)
        return _assess(problem, precise, theta, intercepts)[0]
    return found


def sharpened(products: Products, theta: Array) -> Products:
    """Products in extended precision, if cancellation has cost half the digits of the forms."""
    weight = np.abs(theta) * np.maximum(np.abs(theta), 1)
    blurred = weight @ products.noise > _HALF_THE_DIGITS * weight @ products.forms
    if blurred and _can_sharpen(products):
        return products.bank.precise_products(products.alpha)
    return products


def gap_floor(problem: Problem, theta: Array) -> float:
    """The least divisor of the gap.

    Only the one-class problem has one. Its optimum is 0 whenever the origin lies among the data.
    The length is the model's, but no more than the norm allows, or a huge theta would pass.
    """
    if not problem.loss.total:
        return 0.0
    squares = problem.bank.sizes
    length = min(np.abs(theta) @ squares, problem.norm.dual(np.sqrt(squares)) ** 2)
    return _ONE_CLASS_FLOOR * float(length)


class _Estimate(NamedTuple):
    value: float
    error: float


def _assess(
    problem: Problem, products: Products, theta: Array, intercepts: Array
) -> tuple[Certificate, float]:
    """The certificate, and how much of its gap is the allowance for rounding."""
    check_forms(products)
    norm, weights = problem.norm, np.abs(theta)
    feasible, infeasibility = _made_feasible(problem, products.alpha)
    forms = np.maximum(products.forms, 0)
    u = np.sqrt(forms + products.noise + _growth(products, feasible))  # at least the true u

    regulariser = float(norm(weights * np.sqrt(forms))) ** 2 / 2
    widest = float(norm(weights * u)) ** 2 / 2
    conjugate = float(norm.dual(u)) ** 2 / 2
    weight_gap = 0.0
    if (forms > _VANISHED * products.noise).any():  # if w is 0, any theta is as good as another
        slack = max(abs(widest + conjugate - float(weights @ u**2)) - (widest - regulariser), 0)
        weight_gap = slack / max(widest + conjugate, gap_floor(problem, theta), _TINY)

    risk = _risk(problem, products, theta, intercepts)
    primal = regulariser + risk.value
    if feasible is None or not math.isfinite(primal):
        return Certificate(primal, -math.inf, math.inf, infeasibility, weight_gap), 0.0
    gain = _gain(problem, feasible, intercepts)
    dual = gain.value - gain.error - conjugate
    if not math.isfinite(dual):
        return Certificate(primal, -math.inf, math.inf, infeasibility, weight_gap), 0.0

    size = _size(problem, theta, primal, dual)
    doubt = risk.error + max(widest - regulariser, 0)
    gap = max((abs(primal - dual) + doubt) / size, infeasibility)
    return Certificate(primal, dual, gap, infeasibility, weight_gap), doubt / size


def _size(problem: Problem, theta: Array, primal: float, dual: float) -> float:
    """The gap's divisor, which a constant in the loss does not change."""
    heights = [abs(bound - problem.baseline) for bound in (primal, dual) if math.isfinite(bound)]
    return max(*heights, gap_floor(problem, theta), _TINY)


def _made_feasible(problem: Problem, alpha: Array) -> tuple[Array | None, float]:
    """A feasible point next to alpha, if there is one, and alpha's relative distance from it."""
    total = float(problem.loss.total)
    mass, outside, excess = _violations(alpha, problem.lower, problem.upper, total)
    excess = excess if problem.fit_intercept else 0.0
    infeasibility = max(outside, excess) / max(mass, total, _TINY)
    if infeasibility > _FEASIBLE:
        return None, infeasibility
    exact = not outside and infeasibility <= _SUM_ROUNDING
    return (alpha if exact else problem.feasible(alpha)), infeasibility


@compiled
def _violations(
    alpha: Array, lower: Array, upper: Array, total: float
) -> tuple[float, float, float]:
    """‖alpha‖₁, and its distances from its bounds and from its sum."""
    mass = outside = excess = 0.0
    for t in range(len(alpha)):
        own = -total
        for i, a in enumerate(alpha[t]):
            mass += abs(a)
            own += a
            outside += max(lower[t, i] - a, a - upper[t, i], 0.0)
        excess += abs(own)
    return mass, outside, excess


def _growth(products: Products, feasible: Array | None) -> Array | float:
    """How much larger each form can be at the feasible point: 2 d'Kα + d'Kd, for the change d."""
    if feasible is None or feasible is products.alpha:
        return 0.0
    change = feasible - products.alpha
    square = products.bank.peaks * np.sum(np.abs(change).sum(axis=1) ** 2)
    return np.maximum(2 * products.against(change) + square, 0)


def _risk(problem: Problem, products: Products, theta: Array, intercepts: Array) -> _Estimate:
    """The terms of (P) beside the regulariser."""
    loss, y, costs = problem.loss, problem.targets, problem.costs
    outputs = products.combined(theta)
    f = outputs + intercepts[:, None]
    losses = loss(f, y)
    value = float(np.vdot(costs, losses) + loss.total * intercepts.sum())
    if not products.squared or not math.isfinite(value):
        return _Estimate(value, 0.0)
    # To first order an error e in f costs α'e, whose terms cancel. At a kink they add up instead,
    # and a large C magnifies them. The second difference of the loss measures that.
    weights = np.abs(theta)
    roundoff = np.finfo(np.result_type(losses, 1.0)).eps / 2
    e = weights @ products.errors + roundoff * (np.abs(outputs) + np.abs(f))
    kinks = np.vdot(costs, np.abs(loss(f + e, y) + loss(f - e, y) - 2 * losses))
    digits = roundoff * (
        np.vdot(costs, np.abs(losses)) + np.vdot(np.abs(products.alpha), np.abs(f))
    )
    return _Estimate(value, float(weights @ products.noise + kinks + digits))


def _gain(problem: Problem, alpha: Array, intercepts: Array) -> _Estimate:
    """The terms of (D) beside the dual norm: −Σ C_i l*(−α_i/C_i)."""
    z = conjugate_variables(alpha, problem.costs, problem.domain[0], problem.domain[1])
    terms = -problem.costs * problem.loss.conjugate(z, problem.targets)
    if not alpha.any():
        return _Estimate(float(terms.sum()), 0.0)
    # What is left of an error in alpha's sum costs that error times the optimal intercept, which is
    # of the size of the candidate's, or of the terms' slopes.
    offset = float(np.abs(intercepts) @ np.abs(alpha.sum(axis=1) - problem.loss.total))
    magnitude = float(np.abs(terms).sum())
    if not (problem.loss.quadratic or is_built_in(problem.loss)):
        magnitude += float(problem.costs[alpha != 0].sum())  # a user's 1 - z loses a tiny z
    return _Estimate(float(terms.sum()), offset + _SUM_ROUNDING * magnitude)


def _can_sharpen(products: Products) -> bool:
    bank = products.bank
    possible = all(part.can_compensate for part in bank.parts)
    return possible and not products.compensated and bank.cost < _AFFORDABLE
