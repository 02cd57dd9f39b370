"""The data fit of a `JointLoss` that is known only by its formula.

A conjugate needs no formula: if −α is a subgradient of L at a witness t, then −L*(−α) = L(t) + α't.
A proximal step gives such a pair next to any α. With a large σ, minimise over e and β

    L(e + Zβ) + α'e + ‖e − t‖²/(2σ).

Then α + (e − t)/σ is feasible, and e + Zβ is its witness.
"""

import math
from collections.abc import Hashable
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from unimkl.arrays import TINY, Array
from unimkl.fits.base import SUM_ROUNDING, DataFit, DualPoint, Rounded, Term
from unimkl.fits.unpenalised import Unpenalised
from unimkl.losses import JointLoss
from unimkl.parameters import is_built_in

if TYPE_CHECKING:
    import cvxpy as cp

    from unimkl.fits.epigraph import Epigraph

_STIFFNESS = 1e3  # σ, in units of the predictions' size over alpha's
# L has a minimum if a proximal step from 0 that is `_FURTHER` times as long gains at most
# `_LEVELLING` as much again.
_FURTHER = 100
_LEVELLING = 0.1


class Joint(DataFit):
    """C times the loss, which takes predictions of the shape `layout`: (n,) or (n, T)."""

    def __init__(
        self,
        loss: JointLoss,
        y: Array,
        C: float,
        weight: Array,
        unpenalised: Unpenalised,
        layout: tuple[int, ...],
    ) -> None:
        self.loss = loss
        self.y = y
        self.C = C
        self.sample_weight = weight
        self.costs = np.tile(C * weight, (math.prod(layout[1:]), 1))
        self.costs.flags.writeable = False
        self.unpenalised = unpenalised
        self.layout = layout
        self._formula = self._fingerprint()

    @cached_property
    def baseline(self) -> float:
        """Where L has no minimum, it is L(0)."""
        zero = np.zeros(self.shape)
        sigma = _STIFFNESS * max(np.abs(self.y).max(), 1) / self.stiffness
        near, far = (self.proximal(zero, zero, size) for size in (sigma, _FURTHER * sigma))
        # The witness is −σα, up to a part that α does not see.
        nearer = near.gain.value - sigma * np.vdot(near.alpha, near.alpha)
        least = far.gain.value - _FURTHER * sigma * np.vdot(far.alpha, far.alpha)
        origin = self.value(zero)
        if nearer - least <= _LEVELLING * (origin - nearer) and math.isfinite(least):
            return float(least)
        return origin if math.isfinite(origin) else 0.0

    @property
    def smooth(self) -> bool:
        return False

    def is_stale(self) -> bool:
        return self._fingerprint() != self._formula

    def shaped(self, t: Array) -> Array:
        """(T, n) predictions as the loss takes them."""
        return t.T if len(self.layout) > 1 else t[0]

    def value(self, t: Array) -> float:
        """L(t)."""
        return self.stiffness * self._epigraph.value(t)

    def risk(self, t: Array, error: Array | None) -> Rounded:
        t = t.astype(float)
        value = self.value(t)
        if error is None or not math.isfinite(value):
            return Rounded(value, 0.0)
        # To first order the errors cancel. The second difference measures what they do at kinks.
        signs = np.random.default_rng(0).choice([-1, 1], t.shape)
        error = signs * (error + SUM_ROUNDING * np.abs(t))
        bend = self.value(t + error) + self.value(t - error) - 2 * value
        return Rounded(value, abs(bend) + SUM_ROUNDING * abs(value))

    def dual_point(self, alpha: Array, t: Array) -> DualPoint:
        t = t.astype(float)
        size = np.abs(alpha).mean() or self.stiffness
        near = self.proximal(alpha, t, _STIFFNESS * (t.std() or 1.0) / size)
        excess = np.abs(self.imbalance(alpha)).sum() / max(np.abs(alpha).sum(), TINY)
        return near._replace(violation=float(excess))

    def proximal(self, alpha: Array, t: Array, sigma: float) -> DualPoint:
        """The feasible point of a proximal step from alpha and t."""
        C = self.stiffness
        point, gain = self._epigraph.proximal(alpha / C, t, sigma * C)
        return DualPoint(C * point, Rounded(C * gain.value, C * gain.error), 0.0)

    def why_not_fast(self) -> str | None:
        return 'A JointLoss needs a subclass with derivatives for that. Use method="cvxpy-dual".'

    def risk_term(self, t: "cp.Expression") -> Term:
        return Term(self.stiffness * self._expression(t))

    def gain_term(self, z: "cp.Expression") -> Term:
        conjugate = self._epigraph.conjugate(z)
        return conjugate._replace(value=-self.stiffness * conjugate.value)

    def _expression(self, t: "cp.Expression") -> "cp.Expression":
        from unimkl.losses.tracing import confined

        return confined(self.loss.expression(self.shaped(t.reshape(self.shape, order="C")), self.y))

    @cached_property
    def _epigraph(self) -> "Epigraph":
        from unimkl.fits.epigraph import Epigraph

        return Epigraph(self._expression, self.shape, self.unpenalised)

    def _fingerprint(self) -> Hashable:
        if is_built_in(self.loss) and self.loss.formula is None:
            return None
        import cvxpy as cp

        from unimkl.ops.trees import fingerprint

        return fingerprint(self._expression(cp.Variable(self.costs.size)))
