"""Where Newton's method in w starts: from nothing, from a solution, or from a path's last point."""

from dataclasses import dataclass, replace
from typing import NamedTuple, cast

import numpy as np

from unimkl.arrays import Array
from unimkl.banks.linear import linear_part
from unimkl.banks.tables import DenseTable
from unimkl.fits import Separable
from unimkl.fits.envelope import Envelope
from unimkl.norms.ball import Ball
from unimkl.problem import Problem
from unimkl.solvers import pricing
from unimkl.solvers.method import Attempt
from unimkl.solvers.primal.design import Design
from unimkl.solvers.primal.newton import Search

_GLIMPSE = 2500  # examples, which rank the kernels well enough for a first working set
# The model that alpha stands for magnifies the rounding of the features by the condition number.
# Single precision serves up to this one, down to this tolerance, and for squares of these sizes.
_WELL_CONDITIONED = 3e4
_LEAST_SINGLE_TOL = 1e-6
_SINGLE_RANGE = (1e-20, 1e20)
_LONGEST_STRIDE = 1.5  # in log C, relative to the last, over which w is extrapolated


class _PathPoint(NamedTuple):
    C: float
    w: Array


@dataclass(frozen=True, eq=False)
class Memory:
    """Where a solve ended, with the forms and weights of all kernels, and the point before it."""

    problem: Problem
    search: Search
    s: Array
    theta: Array
    before: _PathPoint | None

    @classmethod
    def after(
        cls, last: object, problem: Problem, search: Search, s: Array, theta: Array
    ) -> "Memory":
        before = None
        if isinstance(last, Memory) and last.serves(problem) and last.problem.norm == problem.norm:
            before = _PathPoint(last.problem.C, last.search.w)
        return cls(problem, search, s, theta, before)

    def serves(self, problem: Problem) -> bool:
        fits = problem.norm.selects(problem.M) or self.search.design.is_whole
        return self.problem.bank is problem.bank and fits

    def enlarged(self, ball: Ball | None) -> Search:
        search = self.search
        if ball is None:
            return search
        new = pricing.entering(ball, self.s, self.theta, search.design.kernels)
        return search.on(search.design.enlarged(new)) if len(new) else search


def first_search(problem: Problem, attempt: Attempt, ball: Ball | None, tol: float) -> Search:
    """`ball` is that of a norm that selects kernels, for which there is a working set."""
    fit = cast(Separable, problem.fit)
    envelope = Envelope.of(fit)
    precision = _precision(problem, ball, tol)
    memory = attempt.memory
    if isinstance(memory, Memory) and memory.serves(problem):
        search = replace(memory.enlarged(ball), envelope=envelope)
        if np.dtype(precision) > search.design.rows.dtype:
            search = search.in_double_precision()
        return _extrapolated(search, memory, problem)

    kernels = np.arange(problem.M)
    if ball is not None and (problem.M > pricing.FIRST or ball.groups is not None):
        alpha = _glimpse(problem, envelope) if attempt.alpha is None else attempt.alpha
        kernels = pricing.first_set(ball, problem.bank.products(alpha).forms, attempt.theta)
    design = Design.empty(problem.bank, fit.unpenalised, precision).enlarged(kernels)
    search = Search(design, envelope, np.zeros((fit.shape[0], design.width)), np.zeros(fit.shape))
    if attempt.alpha is None or attempt.theta is None:
        return search
    theta = attempt.theta[kernels]
    w = design.by_row(theta, 0.0) * design.table.project(attempt.alpha)
    return replace(search, theta=theta).at(w)


def _precision(problem: Problem, ball: Ball | None, tol: float) -> type:
    part = linear_part(problem.bank)
    assert part is not None
    sizes = problem.bank.sizes[problem.bank.sizes > 0]
    weight = problem.norm.even_weight(problem.M) if ball is None else 1 / ball.units.min()
    largest = (problem.bank.sizes / part.groups.sizes).max()
    conditioned = problem.costs.sum(axis=1).max() * weight * largest < _WELL_CONDITIONED
    in_range = ((_SINGLE_RANGE[0] < sizes) & (sizes < _SINGLE_RANGE[1])).all()
    single = conditioned and in_range and tol >= _LEAST_SINGLE_TOL and problem.fit.smooth
    return np.float32 if single and isinstance(part.table, DenseTable) else float


def _glimpse(problem: Problem, envelope: Envelope) -> Array:
    """The loss's downhill gradient at f = 0, on some of the examples."""
    stride = max(problem.n // _GLIMPSE, 1)
    alpha = np.zeros(problem.fit.shape)
    rows = np.random.default_rng(0).permutation(problem.n)[::stride] if stride > 1 else slice(None)
    seen = envelope.at(alpha).alpha[:, rows]
    alpha[:, rows] = seen - problem.fit.has_intercept * seen.mean(axis=1, keepdims=True)
    return alpha


def _extrapolated(search: Search, memory: Memory, problem: Problem) -> Search:
    """Along the line through the last two points of a path in log C."""
    last = memory.problem
    if memory.before is None or last.norm != problem.norm or memory.before.C == last.C:
        return search
    stride = np.log(problem.C / last.C) / np.log(last.C / memory.before.C)
    if not 0 < stride <= _LONGEST_STRIDE:
        return search
    w = search.w + stride * (search.w - search.design.padded(memory.before.w))
    return search.at(np.where(search.w == 0, 0.0, w))
