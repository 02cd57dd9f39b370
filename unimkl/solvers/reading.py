"""Reading the kernels as seldom as possible, since on a large bank that is most of the time.

An iteration needs K_theta for the inner solver, and every K_m alpha for the certificate. The forms
at a new alpha can be foreseen from the last products. That lets the weights step first, so that one
read gives both the products and the next K_theta. It also tells when an iteration is the last,
whose one read must give fresh products and the matrix for the proof of definiteness.
"""

from typing import NamedTuple

import numpy as np

from unimkl.arrays import Array
from unimkl.banks import Operator, Products
from unimkl.certificate import sharpened
from unimkl.definiteness import needs_matrix
from unimkl.problem import Problem
from unimkl.solvers.inner import InnerResult, InnerStart
from unimkl.solvers.moves import Move, fading
from unimkl.solvers.weights.base import Iterate
from unimkl.solvers.weights.domain import WeightDomain

_WORTH_A_FORECAST = 1e7  # entries of the bank; below it, a forecast costs as much as it saves
_MOSTLY_ACTIVE = 0.5  # with fewer of the kernels active, K_theta is cheap to form on its own


class Forecast(NamedTuple):
    """Estimated forms, whether to step on them, and whether this iteration seems to be the last."""

    s: Array | None = None
    step_now: bool = False
    last: bool = False


class Reading(NamedTuple):
    """Every K_m alpha, and the triangle of K_theta if the proof of definiteness will need it."""

    products: Products
    matrix: Array | None = None


class _Combined(NamedTuple):
    theta: Array
    kernel: Operator


class Reader:
    """The latest K_theta and products of one solve. It alone holds K_theta, which may be huge."""

    def __init__(self, problem: Problem, tol: float, known: Products | None) -> None:
        self.problem = problem
        self.bank = problem.bank
        self.tol = tol
        self._theta = np.empty(0)
        self._combined: _Combined | None = None
        self._products = known if known is not None and known.bank is self.bank else None

    @property
    def kernel(self) -> Operator:
        assert self._combined is not None
        return self._combined.kernel

    @property
    def products(self) -> Products:
        assert self._products is not None
        return self._products

    def combine(self, move: Move) -> InnerStart:
        """Form K_theta for the move's weights, unless it is at hand."""
        first = self._combined is None
        self._theta = theta = move.theta
        if self._combined is None or self._combined.theta is not theta:
            self._combined = None  # makes room
            self._combined = _Combined(theta, self.bank.combine(theta))
        if move.alpha is not None:
            self._products = self.bank.products(move.alpha, self._products if first else None)
        return InnerStart(self.products.alpha, self.products.combined(theta).astype(float))

    def forecast(self, inner: InnerResult, may_step_early: bool) -> Forecast:
        if self.bank.cost < _WORTH_A_FORECAST:
            return Forecast()
        theta = self._theta
        s = self.products.estimate_forms(inner.alpha, theta, inner.outputs)
        form = float(theta @ s)
        slack = self.problem.norm.slack(theta, np.sqrt(s))
        if 2 * slack > self.tol * form > 0:
            pays = self.bank.fused and np.mean(theta > 0) > _MOSTLY_ACTIVE
            return Forecast(s, step_now=may_step_early and bool(pays))
        closed = inner.upper - inner.lower + slack <= self.tol * abs(inner.upper)
        fades = fading(WeightDomain.of(self.problem), theta, s, self.tol).any()
        return Forecast(s, last=closed and not fades)

    def read(self, alpha: Array, following: Move | None, last: bool) -> Reading:
        """The products at alpha and, if the following move is known, its K_theta."""
        matrix = None
        if following is not None:
            self._combined = None  # makes room
            products, kernel = self.bank.sweep(alpha, following.theta, self._products)
            self._combined = _Combined(following.theta, kernel)
        elif last and needs_matrix(self.problem, self._theta):
            products, matrix = self.bank.triangle(alpha, self._theta)
        else:
            products = self.bank.products(alpha, None if last else self._products)
        self._products = sharpened(products, self._theta)
        return Reading(self._products, matrix)

    def iterate(self, inner: InnerResult, forecast: Forecast | None = None) -> Iterate:
        """What a weight step goes by: the products that were read, or else a forecast."""
        s = np.maximum(self.products.forms, 0) if forecast is None else forecast.s
        assert s is not None
        return Iterate(self._theta, s, inner, self.kernel, self.products, self.tol)
