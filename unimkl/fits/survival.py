"""The data fit of Cox's loss, whose weights act inside the risk sets."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from unimkl.arrays import Array
from unimkl.fits.base import (
    NEARLY_FEASIBLE,
    RESTORED,
    SUM_ROUNDING,
    DualPoint,
    KnownDomain,
    Rounded,
    Term,
)
from unimkl.fits.smooth import Product, Smooth
from unimkl.losses import Cox
from unimkl.losses.cox import RiskSets

if TYPE_CHECKING:
    import cvxpy as cp


class Survival(KnownDomain, Smooth):
    loss: Cox

    @cached_property
    def sets(self) -> RiskSets:
        return RiskSets.of(self.y, self.sample_weight)

    @cached_property
    def baseline(self) -> float:
        return self.gain(np.zeros(self.shape)).value

    def value(self, t: Array) -> float:
        return self.C * self.loss(t[0], self.y, self.sample_weight)

    def gain(self, alpha: Array) -> Rounded:
        value = -self.C * self.loss.conjugate(-alpha[0] / self.C, self.y, self.sample_weight)
        return Rounded(value, SUM_ROUNDING * (abs(value) + float(np.abs(alpha).sum())))

    def distance(self, alpha: Array) -> float:
        sets = self.sets
        own = alpha[0, sets.members]
        arriving = -sets.at_risk(own)
        mass = float(np.abs(alpha).sum())
        distance = max(
            float(np.maximum(own - self.C * sets.events, 0).sum()),
            float(np.abs(np.delete(alpha[0], sets.members)).sum()),
            abs(arriving[0]),
            -arriving.min(),
        )
        rounding = RESTORED * mass + SUM_ROUNDING * self.C * sets.deaths.sum()
        return distance if distance > rounding else 0.0

    def dual_point(self, alpha: Array, t: Array) -> DualPoint:
        """A proximal step mends an alpha that is only nearly feasible."""
        if 0 < (violation := self.violation(alpha)) <= NEARLY_FEASIBLE:
            return Smooth.dual_point(self, alpha, t)._replace(violation=violation)
        return super().dual_point(alpha, t)

    def weight(self, alpha: Array, hessian: Product) -> Array:
        """The expected events μ, which bound the Hessian."""
        return np.maximum(self.costs * self.y[:, 1] - alpha, 0)

    def risk_term(self, t: "cp.Expression") -> Term:
        used = self.sample_weight > 0
        return Term(self.C * self.loss(t, self.y[used], self.sample_weight[used]))

    def gain_term(self, z: "cp.Expression") -> Term:
        import cvxpy as cp

        used = self.sample_weight > 0
        weight = self.sample_weight[used]
        return Term(-self.C * self.loss.conjugate(cp.multiply(weight, z), self.y[used], weight))

    def _derivatives(self, t: Array) -> tuple[Array, Product]:
        gradient, hessian = self.loss.derivatives(t, self.y, self.sample_weight)
        return self.C * gradient, lambda d: self.C * (hessian @ d)
