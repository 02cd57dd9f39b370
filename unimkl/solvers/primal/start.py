"""Where Newton's method in w starts: from nothing, from a solution, or from a path's last point."""

from dataclasses import dataclass, replace
from typing import NamedTuple, cast

import numpy as np

from unimkl.arrays import Array
from unimkl.banks.linear import linear_part
from unimkl.banks.nystroem import Nystroem
from unimkl.banks.tables import SparseTable
from unimkl.fits import Separable
from unimkl.fits.envelope import Envelope, first_width
from unimkl.norms.ball import Ball
from unimkl.problem import Problem
from unimkl.runtime.shards import ByShard, Shards
from unimkl.solvers import pricing
from unimkl.solvers.method import Attempt
from unimkl.solvers.primal.design import Design, HeldDesign, LandmarkDesign
from unimkl.solvers.primal.examples import Examples
from unimkl.solvers.primal.newton import PrimalSearch

_RANKING_EXAMPLES = 2500  # which rank the kernels well enough for a first working set
# The model that alpha stands for magnifies the rounding of the features by the condition number.
# Single precision serves up to this one, down to this tolerance, and for squares of these sizes.
_WELL_CONDITIONED = 3e4
_LEAST_SINGLE_TOL = 1e-6
_LEAST_SINGLE_SIZE = 1e-20
_MOST_SINGLE_SIZE = 1e20
_LONGEST_STRIDE = 1.5  # in log C, relative to the last, over which w is extrapolated


class _PathPoint(NamedTuple):
    C: float
    w: Array


@dataclass(frozen=True, eq=False)
class Checkpoint:
    """Where a solve ended, with the forms and weights of all kernels, and the point before it."""

    problem: Problem
    search: PrimalSearch
    s: Array
    theta: Array
    before: _PathPoint | None

    @classmethod
    def after(
        cls, last: object, problem: Problem, search: PrimalSearch, s: Array, theta: Array
    ) -> "Checkpoint":
        before = None
        if (
            isinstance(last, Checkpoint)
            and last.serves(problem)
            and last.problem.norm == problem.norm
        ):
            before = _PathPoint(last.problem.C, last.search.w)
        return cls(problem, search, s, theta, before)

    def serves(self, problem: Problem) -> bool:
        fits = selecting_ball(problem) is not None or self.search.design.is_whole
        return self.problem.bank is problem.bank and fits

    def enlarged(self, ball: Ball | None) -> PrimalSearch:
        search = self.search
        if ball is None:
            return search
        new = pricing.entering(ball, self.s, self.theta, search.design.kernels)
        return search.enlarged(new) if len(new) else search


def selecting_ball(problem: Problem) -> Ball | None:
    """That of a norm that selects kernels, if the design is to be a working set of them."""
    working = problem.norm.selects(problem.M) and not isinstance(problem.bank.parts[0], Nystroem)
    return problem.norm.ball(problem.M) if working else None


def first_search(problem: Problem, attempt: Attempt, tol: float) -> PrimalSearch:
    fit = cast(Separable, problem.fit)
    ball = selecting_ball(problem)
    precision = _precision(problem, tol)
    memory = attempt.memory
    if isinstance(memory, Checkpoint) and memory.serves(problem):
        search = memory.enlarged(ball)
        search = replace(search, w=_extrapolated(search, memory, problem), moves=())
        if np.dtype(precision) > np.dtype(search.design.precision):
            return in_double_precision(search, fit)
        shares = _shares(fit, search.examples)
        return replace(
            search, examples=search.examples.map(Examples.at, search.w, shares, first_width(fit))
        )

    kernels = np.arange(problem.M)
    products = None if attempt.alpha is None else problem.bank.products(attempt.alpha)
    if ball is not None and (problem.M > pricing.FIRST or ball.groups is not None):
        forms = (products or problem.bank.products(_sampled_gradient(fit))).forms
        kernels = pricing.first_set(ball, forms, attempt.theta)
    make = LandmarkDesign if isinstance(problem.bank.parts[0], Nystroem) else HeldDesign.of
    design = make(problem.bank, fit, kernels, precision)
    if products is None or attempt.theta is None:
        return _search_on(design, fit, np.zeros((fit.shape[0], design.width)))
    search = _search_on(design, fit, design.coefficients(attempt.theta, products))
    return replace(search, theta=attempt.theta[kernels])


def in_double_precision(search: PrimalSearch, fit: Separable) -> PrimalSearch:
    again = _search_on(search.design.in_double_precision(), fit, search.w)
    return replace(again, theta=search.theta, rows=search.rows)


def _search_on(design: Design, fit: Separable, w: Array) -> PrimalSearch:
    matrices = design.matrices()
    examples = matrices.map(Examples.of, _shares(fit, matrices), first_width(fit))
    return PrimalSearch(design, examples.map(Examples.at, w) if w.any() else examples, w)


def _shares(fit: Separable, shards: Shards) -> ByShard:
    return ByShard([fit.on(span) for span in shards.spans])


def _precision(problem: Problem, tol: float) -> type:
    part = linear_part(problem.bank)
    assert part is not None
    sizes = problem.bank.sizes[problem.bank.sizes > 0]
    ball = selecting_ball(problem)
    weight = problem.norm.even_weight(problem.M) if ball is None else 1 / ball.units.min()
    largest = (problem.bank.sizes / part.groups.sizes).max()
    conditioned = problem.costs.sum(axis=1).max() * weight * largest < _WELL_CONDITIONED
    in_range = ((sizes > _LEAST_SINGLE_SIZE) & (sizes < _MOST_SINGLE_SIZE)).all()
    single = conditioned and in_range and tol >= _LEAST_SINGLE_TOL and problem.fit.smooth
    return np.float32 if single and not isinstance(part.table, SparseTable) else np.float64


def _sampled_gradient(fit: Separable) -> Array:
    """The loss's downhill gradient at f = 0, on some of the examples."""
    if fit.total:
        return fit.start(None)
    n = fit.shape[1]
    stride = max(n // _RANKING_EXAMPLES, 1)
    alpha = np.zeros(fit.shape)
    rows = np.random.default_rng(0).permutation(n)[::stride] if stride > 1 else slice(None)
    seen = Envelope.of(fit, first_width(fit)).at(alpha).alpha[:, rows]
    alpha[:, rows] = seen - seen.mean(axis=1, keepdims=True) if fit.has_intercept else seen
    return alpha


def _extrapolated(search: PrimalSearch, memory: Checkpoint, problem: Problem) -> Array:
    """w, along the line through the last two points of a path in log C."""
    last = memory.problem
    if memory.before is None or last.norm != problem.norm or memory.before.C == last.C:
        return search.w
    stride = np.log(problem.C / last.C) / np.log(last.C / memory.before.C)
    if not 0 < stride <= _LONGEST_STRIDE:
        return search.w
    w = search.w + stride * (search.w - search.design.padded(memory.before.w))
    return np.where(search.w == 0, 0.0, w)
