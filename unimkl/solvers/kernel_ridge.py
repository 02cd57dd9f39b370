"""The squared loss, for which one Cholesky factorisation solves all the tasks at fixed weights:

    (K_θ + D⁻¹) α + Zβ = y,   Z'α = 0,

where D holds the costs. With R = √D and the factor of RK_θR + I, examples of cost 0 need no care.
The same factor gives the exact Hessian of J.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, cast

import numpy as np

from unimkl.arrays import TINY, Array
from unimkl.banks import Bank, Products
from unimkl.certificate import judge
from unimkl.definiteness import SLOW_FLOPS
from unimkl.fits import Separable
from unimkl.problem import Problem
from unimkl.runtime import compiled, dense, seconds_left, solving
from unimkl.solution import Status
from unimkl.solvers.inner.curvature import fewer_rows
from unimkl.solvers.method import Attempt, Method
from unimkl.solvers.progress import Candidate, Log
from unimkl.solvers.ridge import HESSIAN_SKETCH, Ridge, RidgeSolution, best_weights, mixing
from unimkl.solvers.weights import WeightStep
from unimkl.solvers.weights.domain import WeightDomain

_EXAMPLES_PER_TASK = 1500  # up to which a factorisation beats SMO
_ALWAYS_FITS = 4000  # examples; with more, K_theta and its factor must fit the cache twice over
_BYTES = 32  # that this takes for each entry
_FEWEST = 150  # examples, below which SMO is quick, and its products can be made more precise
_FINAL = 0.7  # of tol, which the weights may leave
_SINGLE_SHARE = 0.5  # of tol, which a bound on the rounding of single precision may take
_SINGLE_RANGE = 1e15  # for the scaled targets and their inverses
_NOISE = 10  # roundings, by which J may be off
_STEPS = 100  # of the weights, after which the next method takes over


@dataclass(frozen=True)
class KernelRidge(Method):
    step: WeightStep

    @property
    def name(self) -> str:
        return self.step.name

    def suits(self, problem: Problem) -> bool:
        fit = problem.fit
        n = problem.n
        if not (isinstance(fit, Separable) and fit.least_squares and not fit.total):
            return False
        fits = n <= _ALWAYS_FITS or _BYTES * n**2 <= problem.bank.budget
        affordable = fits and _FEWEST <= n <= _EXAMPLES_PER_TASK * fit.shape[0]
        return affordable and n**3 < SLOW_FLOPS * seconds_left() and fit.shares_curvature

    @solving()
    def run(self, problem: Problem, attempt: Attempt, log: Log) -> Status:
        ridge = _OnExamples.of(problem, log.tol)
        domain = WeightDomain.of(problem)
        steps = min(attempt.steps, _STEPS)
        before = len(log.history)
        found, _ = best_weights(
            ridge, self.step, domain, attempt.theta, lambda _: _FINAL * log.tol, steps,
            lambda passed: _note(log, problem, passed),
        )  # fmt: skip
        products, offsets, matrix = found.coefficients
        unpenalised = problem.fit.unpenalised
        beta = unpenalised.zero_beta(len(offsets))
        beta[:, unpenalised.active] = offsets
        certificate = judge(problem, products, found.theta, beta)
        log.add(Candidate(products.alpha, found.theta, beta, certificate, products, matrix))
        if certificate.error <= log.tol:
            return Status.OPTIMAL
        if len(log.history) - before >= attempt.steps:
            return Status.MAX_ITER
        return Status.STALLED if seconds_left() > 0 else Status.TIME_LIMIT


def _note(log: Log, problem: Problem, found: RidgeSolution) -> None:
    """Record the bounds and their gap, for an alpha that is exact at its weights."""
    norm = problem.norm
    u = np.sqrt(found.s)
    half_form = float(found.theta @ found.s) / 2
    J = found.J + problem.fit.baseline
    primal = J - half_form + norm.omega(found.theta * u)
    dual = J + half_form - norm.omega_star(u)
    log.note(primal, dual, abs(primal - dual) / max(abs(primal - problem.baseline), TINY))


class _Solved(NamedTuple):
    """The products of alpha, the coefficients of Z, and the upper triangle of K_theta."""

    products: Products
    offsets: Array
    matrix: Array


@dataclass(frozen=True, eq=False)
class _OnExamples(Ridge[_Solved]):
    """The rows of `Z` and `y` are multiplied by `root`, which is R.

    The `offsets` that fit y alone have been taken out of it, to keep the digits of the rest.
    """

    bank: Bank
    tol: float
    root: Array
    Z: Array
    y: Array
    offsets: Array

    @classmethod
    def of(cls, problem: Problem, tol: float) -> "_OnExamples":
        fit = cast(Separable, problem.fit)
        y, curvature = fit.as_least_squares
        root = np.sqrt(curvature)
        Z = fit.unpenalised.active_columns.T * root
        y = y * root
        offsets = y @ np.linalg.pinv(Z)
        return cls(problem.bank, tol, root, Z, y - offsets @ Z, offsets)

    @property
    def tasks(self) -> int:  # type: ignore[override]
        return len(self.y)

    def mixed(self, combinations: Array) -> "_OnExamples":
        return replace(self, y=combinations @ self.y, offsets=combinations @ self.offsets)

    def solve(self, theta: Array) -> RidgeSolution[_Solved]:
        K = self.bank.upper(theta)
        U = self._factor(K)
        a, along = np.split(dense.solve(U, np.vstack([self.y, self.Z])).astype(float), [self.tasks])
        shift = (a @ self.Z.T) @ np.linalg.pinv(along @ self.Z.T)
        a -= shift @ along

        J = float(np.vdot(a, self.y)) / 2
        products = self.bank.products(a * self.root)
        solved = _Solved(products, self.offsets + shift, K)
        hessian = partial(self._hessian_factor, U, products)
        noise = _NOISE * float(np.finfo(U.dtype).eps) * J
        return RidgeSolution(theta, solved, np.maximum(products.forms, 0), J, hessian, noise)

    def _factor(self, K: Array) -> Array:
        """That of RKR + I. An indefinite kernel gets a ridge, and the certificate will name it."""
        condition = 1 + self.root.max() ** 2 * _frobenius(K)
        conditioned = condition * np.finfo(np.float32).eps < _SINGLE_SHARE * self.tol
        in_range = 1 / _SINGLE_RANGE < np.abs(self.y).max() < _SINGLE_RANGE
        A: Array = np.zeros(K.shape, np.float32 if conditioned and in_range else float)
        for ridge in (1.0, 2 * condition):
            _scaled(K, self.root, ridge, A)
            if dense.factorise(A):
                break
        return A

    def _hessian_factor(self, U: Array, products: Products) -> Array:
        """The rows K_mα, whitened by U and less their part along Z, for each task."""
        if self.tasks > HESSIAN_SKETCH:
            products = self.bank.products(mixing(HESSIAN_SKETCH, self.tasks) @ products.alpha)
        tasks = len(products.alpha)
        everyone = np.arange(self.bank.n)
        bases = [products.basis(t, everyone) * self.root for t in range(tasks)]
        whitened = dense.whiten(U, np.vstack([self.Z, *bases])).astype(float).T
        Q = np.linalg.qr(whitened[:, : len(self.Z)])[0]
        G = whitened[:, len(self.Z) :]
        each = enumerate(np.split(G - Q @ (Q.T @ G), tasks, axis=1))
        return fewer_rows(np.vstack([products.lift(t, fewer_rows(own).T).T for t, own in each]))


@compiled
def _frobenius(K: Array) -> float:
    """A bound on that norm, from the upper triangle."""
    total = 0.0
    for i in range(len(K)):
        row = K[i, i:]
        for j in range(len(row)):
            total += row[j] * row[j]
    return np.sqrt(2 * total)


@compiled
def _scaled(K: Array, root: Array, ridge: float, out: Array) -> None:
    """The upper triangle of RKR + ridge·I."""
    for i in range(len(K)):
        source, target, factors = K[i, i:], out[i, i:], root[i:]
        for j in range(len(source)):
            target[j] = root[i] * source[j] * factors[j]
        target[0] += ridge
