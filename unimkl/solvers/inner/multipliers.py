"""The method of multipliers, for equalities Q'α = 0 that a solver cannot keep (Hestenes, 1969).

The solver runs without them, on the kernel K + ρQQ' and with the offset Qλ on its outputs. Then
λ ← λ + ρQ'α. That converges slowly where K is large along Q, as most kernels are along the
constant. But K matters only where Q'α = 0, so it is first centred: for any B with B'Q = I,

    K ← (I − QB') K (I − BQ') = K − QG' − GQ' + QSQ',    G = KB,   S = B'KB.
"""

import time
from dataclasses import dataclass, replace
from typing import NamedTuple, cast

import numpy as np

from unimkl.arrays import Array, Indices
from unimkl.banks import Operator, Products
from unimkl.fits import DataFit
from unimkl.solvers.inner.base import Curvature, Goal, InnerResult, InnerSolver, InnerStart

_ROUNDS = 60
_PATIENCE = 8  # rounds in which the gap does not fall to `_PROGRESS` of its best
_PROGRESS = 0.7
_SAMPLE = 200  # examples on which B is not zero
# ρ starts at a share of the centred kernel's diagonal, and at least where a full imbalance would
# move the predictions well past the loss's scale. It grows when the imbalance does not shrink
# enough.
_FIRST_PENALTY = 0.1
_LEAST_PENALTY = 10
_GROWTH = 4
_MOST_GROWTH = 256
_SHRINKAGE = 0.3
_AHEAD = 0.5  # of the accuracy, which the solver is asked for; and again with each failure
_RIGID = 1e3  # ρ, over the kernel's diagonal, at which the Hessian of J keeps to the equalities


@dataclass
class Augmented(Operator):
    """K − QG' − GQ' + QSQ', where S includes the penalty."""

    kernel: Operator
    Q: Array
    G: Array
    S: Array

    def block(self, index: Indices) -> Array:
        Q = self.Q[index]
        half = Q @ self.S / 2 - self.G[index]
        block = self.kernel.block(index)
        block += np.hstack([Q, half]) @ np.hstack([half, Q]).T
        return block

    def apply(self, index: Indices, coef: Array) -> Array:
        return self.kernel.apply(index, coef) + self.correction(index, coef)

    def multiply(self, index: Indices, coef: Array) -> Array:
        return self.kernel.multiply(index, coef) + self.correction(index, coef)

    def correction(self, index: Indices | slice, coef: Array) -> Array:
        """What it adds to the product with K."""
        sums = coef @ self.Q[index]
        return (sums @ self.S - coef @ self.G[index]) @ self.Q.T - sums @ self.G.T


class Constrained(NamedTuple):
    """A `Curvature` in which alpha keeps to the equalities."""

    free: Curvature
    Q: Array

    def factor(
        self, kernel: Operator, products: Products, theta: Array, most: int, stride: float
    ) -> Array:
        penalty = _RIGID * float(theta @ products.bank.sizes) * np.eye(self.Q.shape[1])
        rigid = Augmented(kernel, self.Q, np.zeros_like(self.Q), penalty)
        return self.free.factor(rigid, products, theta, most, stride)


class Memory(NamedTuple):
    """The coefficients of Q, and the solver's own memory."""

    coefficients: Array
    inner: object


@dataclass(frozen=True)
class Multipliers(InnerSolver):
    """Suits a data fit whose `relaxed` form suits `solver`."""

    solver: InnerSolver

    def suits(self, fit: DataFit, kernel: Operator) -> bool:
        return fit.relaxed is not None and self.solver.suits(fit.relaxed, kernel)

    def solve(self, fit: DataFit, kernel: Operator, start: InnerStart, goal: Goal) -> InnerResult:
        relaxed = cast(DataFit, fit.relaxed)
        Q = fit.unpenalised.columns[:, _dropped(fit)]
        centred, first_penalty = _centred(fit, kernel, Q)
        cold = Memory(np.zeros((fit.shape[0], Q.shape[1])), None)
        coefficients, memory = cast(Memory | None, start.memory) or cold
        alpha, outputs = start.alpha, start.outputs
        multipliers = coefficients + alpha @ centred.G
        penalty = first_penalty
        imbalance = np.inf
        best = None
        idle = 0
        for _ in range(_ROUNDS):
            augmented = replace(centred, S=centred.S + penalty * np.eye(Q.shape[1]))
            shifted = outputs + augmented.correction(slice(None), alpha) + multipliers @ Q.T
            ahead = goal._replace(accuracy=goal.accuracy * _AHEAD ** (1 + idle))
            found = self.solver.solve(relaxed, augmented, InnerStart(alpha, shifted, memory), ahead)
            alpha, memory = found.alpha, found.memory
            outputs = found.outputs - augmented.correction(slice(None), alpha) - multipliers @ Q.T
            multipliers = multipliers + penalty * alpha @ Q

            model = InnerStart(alpha, outputs, memory)
            result = self._restored(fit, kernel, centred, model, multipliers, goal)
            gap = abs(result.upper - result.lower)
            idle = 0 if best is None or gap < _PROGRESS * abs(best.upper - best.lower) else idle + 1
            if best is None or gap < abs(best.upper - best.lower):
                best = result
            target = goal.gap(result.upper, result.lower, float(np.vdot(alpha, outputs)))
            if gap <= target or idle >= _PATIENCE or time.time() > goal.deadline:
                break
            previous, imbalance = imbalance, float(np.abs(alpha @ Q).sum())
            if imbalance > _SHRINKAGE * previous:
                penalty = min(_GROWTH * penalty, _MOST_GROWTH * first_penalty)
        assert best is not None
        return best

    def _restored(
        self,
        fit: DataFit,
        kernel: Operator,
        centred: Augmented,
        model: InnerStart,
        multipliers: Array,
        goal: Goal,
    ) -> InnerResult:
        """The result at the nearest alpha that meets the equalities."""
        alpha = fit.feasible(model.alpha)
        change = alpha - model.alpha
        changed = np.flatnonzero(change.any(axis=0))
        outputs = model.outputs + kernel.multiply(changed, change[:, changed])
        coefficients = multipliers - alpha @ centred.G
        # With no time left, the solver only assesses its start.
        start = InnerStart(alpha, outputs + coefficients @ centred.Q.T, model.memory)
        found = self.solver.solve(
            cast(DataFit, fit.relaxed), kernel, start, goal._replace(deadline=0)
        )
        beta = fit.unpenalised.zero_beta(len(alpha))
        beta[:, :1] = found.beta
        beta[:, _dropped(fit)] = coefficients
        curvature = Constrained(found.curvature, centred.Q)
        memory = Memory(coefficients, found.memory)
        return replace(found, outputs=outputs, beta=beta, curvature=curvature, memory=memory)


def _dropped(fit: DataFit) -> slice:
    """The entries of β that the relaxed fit lacks."""
    return slice(1, None) if cast(DataFit, fit.relaxed).has_intercept else fit.unpenalised.active


def _centred(fit: DataFit, kernel: Operator, Q: Array) -> tuple[Augmented, float]:
    """The centred kernel, and the first ρ."""
    used = np.flatnonzero(fit.costs.any(axis=0))
    sample = np.sort(np.random.default_rng(0).permutation(used)[: _SAMPLE + Q.shape[1]])
    B = np.linalg.pinv(Q[sample])
    G = kernel.multiply(sample, B).T
    centred = Augmented(kernel, Q, G, B @ G[sample])
    diagonal = centred.block(sample).diagonal().mean()
    return centred, max(_FIRST_PENALTY * diagonal, _LEAST_PENALTY / (fit.stiffness * len(used)))
