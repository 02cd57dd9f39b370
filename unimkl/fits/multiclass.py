"""The data fits of the multiclass losses.

A feasible α is a flow: example i sends μ_ik = −α_ki ≥ 0 from its own class to each rival k, and at
most C_i in all.
"""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from unimkl.arrays import Array
from unimkl.fits.balance import gentle_balance
from unimkl.fits.base import RESTORED, SUM_ROUNDING, KnownDomain, Rounded, Term
from unimkl.fits.joint import Joint
from unimkl.fits.smooth import Product, Smooth
from unimkl.fits.unpenalised import Unpenalised
from unimkl.losses import Multinomial
from unimkl.losses.multiclass import MulticlassLoss, one_hot

if TYPE_CHECKING:
    import cvxpy as cp


class Multiclass(KnownDomain, Joint):
    loss: MulticlassLoss
    baseline = 0.0

    @cached_property
    def own(self) -> Array:
        """Marks each example's class."""
        return np.ascontiguousarray(one_hot(self.y, self.shape[0]).T)

    def value(self, t: Array) -> float:
        return float(self.loss(t.T, self.y, self.costs[0]))

    def gain(self, alpha: Array) -> Rounded:
        costs = self.costs[0]
        shares = self._flows(alpha) / np.where(costs > 0, costs, np.inf)
        value = float(costs @ self.loss.gains(shares.T))
        return Rounded(value, SUM_ROUNDING * value)

    def distance(self, alpha: Array) -> float:
        distance = float(np.abs(alpha - self._sent(self._flows(alpha))).sum())
        return distance if distance > RESTORED * np.abs(alpha).sum() else 0.0

    def feasible(self, alpha: Array) -> Array:
        """Restores Z'α by changing the flows. Any of them can fall, so that is always possible."""
        flows = self._flows(alpha)
        active = self.unpenalised.active
        excess = self.imbalance(self._sent(flows))[:, active]
        if not (excess.any() and flows.any()):
            return self._sent(flows)
        rivals, examples = np.nonzero(flows)
        sizes = flows[rivals, examples]
        sent = flows.sum(axis=0)[examples]
        spare = np.maximum(self.costs[0, examples] - sent, 0) * (sizes / sent)
        classes = np.eye(self.shape[0])
        directions = self.own.T[examples] - classes[rivals]
        A = directions[:, :, None] * self.unpenalised.columns[examples, None, active]
        flows[rivals, examples] += gentle_balance(
            A.reshape(len(A), -1),
            excess.ravel(),
            -sizes,
            spare,
            np.minimum(sizes, spare),
            float(sizes.sum()),
        )
        return self._sent(flows)

    def start(self, alpha: Array | None) -> Array:
        return np.zeros(self.shape) if alpha is None else self._sent(self._flows(alpha))

    def why_not_fast(self) -> str | None:
        return None

    def risk_term(self, t: "cp.Expression") -> Term:
        used = self.costs[0] > 0
        by_example = t.reshape((self.shape[0], -1), order="C").T
        return Term(self.loss(by_example, self.y[used], self.costs[0, used]))

    def gain_term(self, z: "cp.Expression") -> Term:
        import cvxpy as cp

        used = self.costs[0] > 0
        own = self.own.T[used]
        by_example = z.reshape((self.shape[0], -1), order="C").T
        gains = self.loss.gains(cp.multiply(1.0 - own, by_example))
        simplex = [by_example + 1.0 * own >= 0, cp.sum(by_example, axis=1) == 0]
        return Term(self.costs[0, used] @ gains, simplex)

    def _flows(self, alpha: Array) -> Array:
        """The nearest that are allowed."""
        flows = np.where(self.own, 0.0, np.maximum(-alpha, 0))
        sent = flows.sum(axis=0)
        excessive = sent > self.costs[0]
        flows[:, excessive] *= self.costs[0, excessive] / sent[excessive]
        return flows

    def _sent(self, flows: Array) -> Array:
        """The alpha of these flows."""
        return np.where(self.own, flows.sum(axis=0), -flows)


class Softmax(Multiclass, Smooth):
    loss: Multinomial

    def weight(self, alpha: Array, hessian: Product) -> Array:
        """Twice the diagonal C π (1 − π), which bounds the Hessian."""
        size = np.abs(alpha)
        return 2 * size * (1 - size / np.where(self.costs > 0, self.costs, np.inf))

    def _derivatives(self, t: Array) -> tuple[Array, Product]:
        gradient, hessian = self.loss.derivatives(t, self.y, self.costs[0])
        return gradient, lambda d: hessian @ d


class MulticlassHinge(Multiclass):
    linear_on_simplices = True

    @cached_property
    def relaxed(self) -> "MulticlassHinge | None":
        if not (self.has_intercept or self.unpenalised.rank):
            return None
        plain = Unpenalised.plain(self.shape[1], has_intercept=False)
        return MulticlassHinge(self.loss, self.y, self.C, self.sample_weight, plain, self.layout)
