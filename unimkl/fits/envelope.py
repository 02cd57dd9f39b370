"""A separable data fit as a smooth function of the predictions, for Newton's method in w.

A smooth loss is taken as it is. One with kinks gives way to its Moreau envelope about a `centre` ẑ,

    l_h(t) = max over z of  zt − l*(z) − h (z − ẑ)²/2,

which rounds each kink off over a `width` h. Moving the centre to the last solution, again and
again, is the proximal point method on (D), so the width need not go to 0 (Rockafellar, 1976).
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple, TypeGuard

import numpy as np

from unimkl.arrays import Array
from unimkl.fits.base import DataFit
from unimkl.fits.separable import Separable
from unimkl.runtime import compiled


class Response(NamedTuple):
    """L(t) from its baseline, alpha = −∇L, and the diagonal of the Hessian."""

    value: float
    alpha: Array
    curvature: Array


def has_envelope(fit: DataFit) -> TypeGuard[Separable]:
    if not isinstance(fit, Separable):
        return False
    return fit.loss.states_slopes or (fit.loss.quadratic and fit.loss.states_derivatives)


def first_width(fit: Separable) -> float:
    """A kink starts as wide as the targets are spread."""
    return 0.0 if fit.smooth else fit.scale.spread


@dataclass(frozen=True, eq=False)
class Envelope:
    fit: Separable
    width: float
    centre: Array

    @classmethod
    def of(cls, fit: Separable, width: float = 0.0) -> "Envelope":
        return cls(fit, width, np.zeros(fit.shape))

    def about(self, t: Array, narrowing: float) -> "tuple[Envelope, Response]":
        """The envelope centred on its response at t, and the response to expect of it.

        That supposes that no example crosses a kink, which is the better model. In the true
        response few examples are curved, since t lags behind.
        """
        _, alpha, curvature = self.at(t)
        moved = replace(self, width=self.width / narrowing, centre=self.fit.slopes(alpha))
        pull = np.where(curvature > 0, alpha + self.fit.costs * self.centre, 0.0)
        return moved, Response(moved.at(t).value, alpha + narrowing * pull, narrowing * curvature)

    @np.errstate(over="ignore", invalid="ignore")
    def at(self, t: Array) -> Response:
        fit = self.fit
        if fit.loss.states_slopes:
            first, second = fit.loss.slopes(t, fit.targets)
            value = fit.risk(t, None).value - fit.baseline
            return Response(value, -fit.costs * first, fit.costs * second)
        linear, square = self._polynomial
        low, high = fit.domain
        kink = float(fit.loss.kink)
        return Response(
            *_respond(t, fit.costs, linear, square, kink, low, high, self.width, self.centre)
        )

    def distance(self, alpha: Array, other: Array) -> float:
        """The proximal term between two dual points."""
        change = (alpha - other) / np.sqrt(np.where(self.fit.costs > 0, self.fit.costs, np.inf))
        return self.width / 2 * float(np.vdot(change, change))

    @cached_property
    def _polynomial(self) -> list[Array]:
        fit = self.fit
        terms = fit.loss.derivatives(np.zeros(fit.shape), fit.targets)
        return [np.broadcast_to(np.asarray(term, dtype=float), fit.shape) for term in terms]


class AsSmooth:
    """A smooth separable fit, with those members of a `Smooth` that its Newton steps use."""

    baseline = 0.0
    has_derivatives = False

    def __init__(self, fit: Separable) -> None:
        self.envelope = Envelope.of(fit)
        self.unpenalised = fit.unpenalised
        self.costs = fit.costs
        self.shape = fit.shape

    def value(self, t: Array) -> float:
        return self.envelope.at(t).value

    def derivatives(self, t: Array) -> tuple[Array, Callable[[Array], Array]]:
        _, alpha, curvature = self.envelope.at(t)
        return -alpha, partial(np.multiply, curvature)

    def weight(self, alpha: Array, hessian: Callable[[Array], Array]) -> Array:
        return hessian(np.ones(self.shape))


@compiled
def _respond(
    t: Array, costs: Array, linear: Array, square: Array, kink: float, low: Array, high: Array,
    width: float, centre: Array,
) -> tuple[float, Array, Array]:  # fmt: skip
    """For l*(z) = linear·z + square·z²/2 + kink·|z| between `low` and `high`."""
    alpha, curvature = np.empty(t.shape), np.empty(t.shape)
    value = 0.0
    for k in range(len(t)):
        for i in range(t.shape[1]):
            pull = t[k, i] - linear[k, i] + width * centre[k, i]
            stiffness = square[k, i] + width
            unbounded = (pull - min(max(pull, -kink), kink)) / stiffness
            z = min(max(unbounded, low[k, i]), high[k, i])
            free = (z == unbounded) & (abs(pull) >= kink)
            alpha[k, i] = -costs[k, i] * z
            curvature[k, i] = costs[k, i] / stiffness if free else 0.0
            rounding = width * centre[k, i] ** 2 / 2
            value += costs[k, i] * (z * (pull - stiffness * z / 2) - kink * abs(z) - rounding)
    return value, alpha, curvature
