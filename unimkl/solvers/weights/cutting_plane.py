"""Cutting planes on J(θ), with a level-set projection (Kloft et al., 2009 and 2011).

The α found at x, with the forms s and the dual value D, bounds J from below by a plane:

    J(z) ≥ D − s'(z − x)/2.

The step goes to the point nearest to the best one at which those bounds have fallen halfway from
the best value seen to their own minimum.
"""

from typing import NamedTuple

import numpy as np

from unimkl.arrays import Array
from unimkl.norms.ball import Ball
from unimkl.problem import Problem
from unimkl.solvers.weights.base import BallStep, Iterate
from unimkl.solvers.weights.master import Cut, Master

_LEVEL = 0.5  # of the way from the best value to the cuts' minimum
_ACTIVE = 1e-6  # the least multiplier of a cut that holds up the minimum
_NEWEST = 20  # cuts that are kept though inactive
_MOST_CUTS = 200
# α is nearly affine in θ once the bounds are this close. Averaging both with the cuts' multipliers
# then gives a pair that certifies far better than the last iterate does. Every other step tries it.
_NEARLY_AFFINE = 1e-3


class Bundle(NamedTuple):
    """The cuts, the best point with its bound on J, and how far below that the cuts reach."""

    ball: Ball
    cuts: tuple[Cut, ...] = ()
    best: Cut | None = None
    upper: float = np.inf
    depth: float = np.inf
    average: Array | None = None  # of the cuts' alphas, if the last step was to that


class CuttingPlane(BallStep[Bundle]):
    name = "cutting-plane"
    needs_exact_forms = True

    def init(self, problem: Problem) -> Bundle:
        return Bundle(self.ball_of(problem))

    def step(self, state: Bundle, iterate: Iterate) -> tuple[Array, Bundle]:
        ball = state.ball
        inner = iterate.inner
        cut = Cut(*iterate.in_ball(ball), inner.lower, inner.alpha)
        cuts = (*state.cuts, cut)
        best = cut if state.best is None or inner.upper <= state.upper else state.best
        upper = min(inner.upper, state.upper)
        master = Master(cuts, best, upper, ball.p)
        minimiser, shares = master.minimise()
        depth = -master.bound(shares)

        average = None
        if state.average is None and shares.max() < 1 - _ACTIVE and depth < _NEARLY_AFFINE:
            weights = np.where(shares > _ACTIVE, shares, 0)
            average = np.average([cut.alpha for cut in cuts], axis=0, weights=weights)
            x = weights @ [cut.x for cut in cuts]
        else:
            x = master.project(-_LEVEL * depth, minimiser)
        return ball.theta(x), Bundle(ball, kept(cuts, shares), best, upper, max(depth, 0), average)

    def restart(self, state: Bundle) -> Array | None:
        return state.average

    def distance(self, state: Bundle) -> float:
        return state.depth


def kept(cuts: tuple[Cut, ...], shares: Array) -> tuple[Cut, ...]:
    """The cuts that are active or new, given their multipliers."""
    keep = shares > _ACTIVE
    keep[-_NEWEST:] = True
    keep[np.argsort(shares)[:-_MOST_CUTS]] = False
    return tuple(cut for cut, stays in zip(cuts, keep, strict=True) if stays)
