"""Choosing how to minimise each quadratic model.

Sweeps over the features start at once, sweeps over their Gram matrix are quicker but must first
form it, and a factorisation does not care how alike the features are. Each gives way to the next
once it has spent what the next would cost, so the total is at most a few times the best choice's.
"""

import math
from typing import NamedTuple, cast

from scipy import sparse

from unimkl.arrays import Array
from unimkl.banks.nystroem import Nystroem
from unimkl.problem import Problem
from unimkl.runtime import FLOPS_PER_READ, seconds_left
from unimkl.solvers.primal.descent import BlockDescent
from unimkl.solvers.primal.design import HeldDesign
from unimkl.solvers.primal.factorised import Factorised
from unimkl.solvers.primal.model import Model, ModelMinimum
from unimkl.solvers.primal.sweeps import OnFeatures, OnGram
from unimkl.solvers.ridge import best_weights
from unimkl.solvers.weights import WeightStep
from unimkl.solvers.weights.domain import WeightDomain

MOST_FEATURES = 6000  # whose Gram matrix is formed: it then takes 0.3 GB
_WIDEST_BLOCK = 100  # features; the eigenvectors of a wider one cost as much as factorising all
_ROUNDS = 400  # of sweeps, for one model
_WEIGHT_STEPS = 30
# Prices, in the time that a sweep takes for one entry of the features.
_GRAM_FLOPS = 40  # multiplications of the Gram matrix take that long
_SPARSE_PRODUCT = 5  # one multiplication of sparse features
_GRAM_ENTRY = 2  # sweeping over, or writing, an entry of the Gram matrix
_WEIGHT_STEP_ENTRY = 20  # what a weight step does with one
_ROUND = 1e6  # Python's own work in a round of sweeps
_WEIGHT_STEP = 3e6  # and in a weight step
_TYPICAL_WEIGHT_STEPS = 6


class SweepRecord(NamedTuple):
    """The features swept for this Hessian and for the last, and whether sweeps were too slow."""

    swept: float = 0.0
    swept_before: float = 0.0
    too_slow: bool = False

    def with_new_hessian(self) -> "SweepRecord":
        return SweepRecord(0.0, self.swept, self.too_slow)


def can_sweep(problem: Problem, widest: int) -> bool:
    one_smooth_task = problem.fit.shape[0] == 1 and problem.fit.smooth and not problem.fit.total
    held = not isinstance(problem.bank.parts[0], Nystroem)
    return (
        held
        and one_smooth_task
        and widest <= _WIDEST_BLOCK
        and problem.norm.ball(problem.M) is not None
    )


def minimise(model: Model, step: WeightStep, past: SweepRecord) -> tuple[ModelMinimum, SweepRecord]:
    design, problem = model.design, model.problem
    theta = model.theta
    if not past.too_slow and can_sweep(problem, int(design.groups.sizes.max())):
        found, past = _by_sweeps(model, past)
        if not past.too_slow:
            return found, past
        theta = found.theta
    domain = WeightDomain.under(model.norm, len(design.kernels))
    best, error = best_weights(Factorised(model), step, domain, theta, model.goal, _WEIGHT_STEPS)
    return ModelMinimum(best.coefficients, best.theta, error), past


def _by_sweeps(model: Model, past: SweepRecord) -> tuple[ModelMinimum, SweepRecord]:
    ball = model.norm.ball(len(model.design.kernels))
    assert ball is not None
    prices = _Prices(model)
    on_gram = prices.gram_pays(past)
    descent = BlockDescent(OnGram(model) if on_gram else OnFeatures(model), ball, model.w)
    goal = model.goal(descent.found.error)
    swept = 0
    for rounds in range(1, _ROUNDS):
        features = descent.advance(goal)
        swept += features
        past = past._replace(swept=past.swept + features)
        if descent.found.error <= goal or seconds_left() <= 0:
            break
        if prices.factorising_pays(swept, rounds, descent.found.theta):
            return descent.found, past._replace(too_slow=True)
        if not on_gram and prices.gram_pays(past):
            on_gram = True
            descent = BlockDescent(OnGram(model), ball, descent.found.w)
    return descent.found, past


class _Prices:
    """What each way costs for one model, in entries that a sweep reads."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.width = model.design.width
        self.matrix = cast(HeldDesign, model.design).matrix
        self.length = self.matrix.table.size / self.width  # of a feature

    @property
    def gram(self) -> float:
        design = self.model.design
        if self.width > MOST_FEATURES:
            return math.inf
        products = self.length / _GRAM_FLOPS
        if sparse.issparse(self.matrix.rows):
            products = self.length**2 / design.bank.n * _SPARSE_PRODUCT
        return self.model.hessian.missing(self.width) * self.width**2 * (products + _GRAM_ENTRY)

    def gram_pays(self, past: SweepRecord) -> bool:
        saved = max(past.swept, past.swept_before) * (self.length - _GRAM_ENTRY * self.width)
        return saved > 0 and saved >= self.gram

    def factorising_pays(self, swept: int, rounds: int, theta: Array) -> bool:
        spent = swept * min(self.length, _GRAM_ENTRY * self.width) + rounds * _ROUND
        used = float(self.model.design.groups.sizes @ (theta > 0))
        weight_step = used**3 / 3 / FLOPS_PER_READ + _WEIGHT_STEP_ENTRY * self.width**2
        return spent > self.gram + _TYPICAL_WEIGHT_STEPS * (weight_step + _WEIGHT_STEP)
