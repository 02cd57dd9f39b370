"""The negative partial log-likelihood of Cox's proportional hazards, with Breslow's ties.

Let τ_1 < τ_2 < … be the times of the events, d_k the weight of the events at τ_k, and
S_k = Σ w_j exp(t_j) over all j that are still at risk then. Stage k holds the examples whose time
is from τ_k up to τ_(k+1).

    L = Σ_k d_k log S_k − Σ_j w_j δ_j t_j

The conjugate at z follows the events' weight as it flows down the stages. Example j takes
μ_j = w_j δ_j + z_j of it, R_k = Σ z_j over those at risk arrives at stage k, and N_k = R_k + d_k
is shared there:

    L* = Σ_j μ_j log(μ_j / (w_j N_k(j))) + Σ_k R_(k+1) log(R_(k+1) / N_k),   μ, R ≥ 0,   R_1 = 0
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator
from scipy.special import rel_entr

from unimkl import ops
from unimkl.arrays import TINY, Array, Indices
from unimkl.losses.joint import JointLoss, LinearMap
from unimkl.ops import Value


class RiskSets(NamedTuple):
    """The examples that are ever at risk, with their stage and weight; and each stage's events."""

    members: Indices
    stage: Indices
    weight: Array
    events: Array
    deaths: Array

    @classmethod
    def of(cls, y: Array, weight: Array | None) -> "RiskSets":
        time, event = np.asarray(y, dtype=float).T
        weight = np.ones(len(time)) if weight is None else weight
        stage = np.digitize(time, np.unique(time[event * weight > 0])) - 1
        members = np.flatnonzero((stage >= 0) & (weight > 0))
        events = (event * weight)[members]
        return cls(
            members, stage[members], weight[members], events, np.bincount(stage[members], events)
        )

    @property
    def by_stage(self) -> sparse.csr_array:
        """The matrix that sums a vector over the members of each stage."""
        count = len(self.stage)
        return sparse.csr_array((np.ones(count), (self.stage, np.arange(count))))

    def at_risk(self, x: Array) -> Array:
        """For each stage, the sum of x over its members and all later ones."""
        return np.cumsum(np.bincount(self.stage, x)[::-1])[::-1]

    def log_sums(self, t: Array) -> Array:
        """log S_k."""
        top = np.full(len(self.deaths), -np.inf)
        np.maximum.at(top, self.stage, t)
        own = top + np.log(np.bincount(self.stage, self.weight * np.exp(t - top[self.stage])))
        return np.logaddexp.accumulate(own[::-1])[::-1]

    def log_hazards(self, t: Array) -> Array:
        """Breslow's estimate of the log cumulative hazard at each τ_k, for the prediction 0."""
        return np.logaddexp.accumulate(np.log(self.deaths) - self.log_sums(t))


class Cox(JointLoss):
    """The loss of survival analysis. y has two columns: the time, and 1 for an event or 0.

    The prediction is the logarithm of the hazard up to a constant, so there is no intercept.
    """

    targets = "survival"

    def __init__(self) -> None:
        pass

    def __call__(self, t: Value, y: Array, weight: Array | None = None) -> Value:
        sets = RiskSets.of(y, weight)
        if ops.library(t) != "cvxpy":
            t = np.asarray(t, dtype=float)[sets.members]
            return float(sets.events @ (sets.log_sums(t)[sets.stage] - t))
        import cvxpy as cp
        from cvxpy.transforms import indicator

        # Each bound on log S_k is built on the next, which takes n cones and not n².
        t = t[sets.members]
        bounds = cp.Variable(len(sets.deaths))
        shares = sets.by_stage @ cp.exp(t + np.log(sets.weight) - bounds[sets.stage])
        if bounds.size > 1:
            shares += cp.hstack([cp.exp(cp.diff(bounds)), 0.0])
        return sets.deaths @ bounds - sets.events @ t + indicator([shares <= 1])

    def conjugate(self, z: Value, y: Array, weight: Array | None = None) -> Value:
        """L*(z), for z inside the domain; in cvxpy, with that domain."""
        sets = RiskSets.of(y, weight)
        taken = sets.events + z[sets.members]
        if ops.library(z) != "cvxpy":
            arriving = np.append(0.0, np.maximum(sets.at_risk(z[sets.members])[1:], 0))
            shared = arriving + sets.deaths
            flows = rel_entr(np.maximum(taken, 0), sets.weight * shared[sets.stage])
            return float(flows.sum() + rel_entr(arriving[1:], shared[:-1]).sum())
        import cvxpy as cp
        from cvxpy.transforms import indicator

        arriving = cp.Variable(len(sets.deaths) + 1)
        shared = arriving[:-1] + sets.deaths
        rules = [sets.by_stage @ taken + arriving[1:] == shared, arriving[[0, -1]] == 0]
        if len(idle := np.setdiff1d(np.arange(z.size), sets.members)):
            rules.append(z[idle] == 0)
        value = cp.sum(cp.rel_entr(taken, cp.multiply(sets.weight, shared[sets.stage])))
        if len(sets.deaths) > 1:
            value += cp.sum(cp.rel_entr(arriving[1:-1], shared[:-1]))
        return value + indicator(rules)

    def derivatives(
        self, t: Array, y: Array, weight: Array | None = None
    ) -> tuple[Array, LinearMap]:
        sets = RiskSets.of(y, weight)
        own = t[sets.members]
        taken = sets.weight * np.exp(own + sets.log_hazards(own)[sets.stage])
        gradient = np.zeros(len(t))
        gradient[sets.members] = taken - sets.events

        # Unlike the gradient, the Hessian only steers, and may lose terms to underflow.
        risks = sets.weight * np.exp(own - own.max())
        sums = np.maximum(sets.at_risk(risks), TINY**0.5)

        def hessian(direction: Array) -> Array:
            d = direction.ravel()[sets.members]
            means = sets.at_risk(risks * d) / sums
            image = np.zeros(len(t))
            image[sets.members] = (
                taken * d - risks * np.cumsum(sets.deaths * means / sums)[sets.stage]
            )
            return image

        return gradient, LinearOperator((len(t), len(t)), hessian, dtype=float)
