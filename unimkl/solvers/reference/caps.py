"""Finite stand-ins for kernel weights whose optimum is infinite.

At q = ∞ a low-rank kernel can have w_m ≠ 0 although u_m = 0, so that θ_m = ‖w_m‖/u_m is infinite.
A large finite θ_m costs a gap of order 1/θ_m, and a larger one only amplifies rounding. So these
weights are frozen at the smallest size that the gap allows, and alpha is solved for them.
"""

from dataclasses import dataclass

import numpy as np

from unimkl.arrays import Array
from unimkl.formulations.programs.features import KernelModel
from unimkl.formulations.programs.units import lone_weights
from unimkl.problem import Problem

_LARGE = 30  # times the weight of a kernel on its own, which no weight exceeds for q ≤ 2
# Relative gaps that capped weights may cost, tried in turn if tol is out of reach. Below the first,
# rounding in α'K_mα outweighs any gain.
_BUDGETS = np.logspace(-8, -1, 8)
_SHARE_OF_TOL = 0.5  # for the caps at first; the rest is for the solver's own error
# Later tries spend these shares of the first budget: the second this much, the third at most so.
_SECOND_SHARE = 0.2
_THIRD_SHARE = 0.1


def gap_budgets(tol: float, regulariser_share: float) -> list[float]:
    """The relative gaps to spend on caps, in the order in which to try them.

    The weights are judged against ‖w‖², which may be only a small share of the objective.
    """
    first = float(np.clip(_SHARE_OF_TOL * tol, _BUDGETS[0], _BUDGETS[-1]))
    third = max(first * min(regulariser_share, _THIRD_SHARE), _BUDGETS[0])
    beyond_tol = [budget for budget in _BUDGETS if budget > first / _SHARE_OF_TOL]
    return [first, first * _SECOND_SHARE, third, *beyond_tol]


@dataclass(frozen=True)
class Caps:
    """The mask of `frozen` weights, the optimal lengths `v`, and the absolute gap to spend."""

    problem: Problem
    frozen: Array
    v: Array
    budget: float

    @classmethod
    def find(cls, problem: Problem, theta: Array, u: Array, budget: float) -> "Caps":
        """From a cone solver's weights and its u_m."""
        if problem.norm.region(problem.M):  # then every optimal weight is finite
            return cls(problem, np.zeros(problem.M, dtype=bool), theta * u, budget)
        lone = lone_weights(problem)
        dual_norm = np.sqrt(2 * problem.norm.omega_star(u))
        negligible = u * np.sqrt(lone) * dual_norm < budget / problem.M
        return cls(problem, negligible & (theta > _LARGE * lone), theta * u, budget)

    def start(self, model: KernelModel) -> KernelModel:
        """The model with equal frozen weights."""
        return self._sized(model, np.ones(self.problem.M))

    def balance(self, model: KernelModel, u: Array) -> KernelModel:
        """Shift the frozen weights so that their blocks, now of length theta·u, approach v."""
        # No weight changes by more than a factor of two, since u changes with it.
        ratio = self.v / np.maximum(model.theta * u, np.finfo(float).tiny + self.v / 2)
        return self._sized(model, model.theta * np.maximum(ratio, 1 / 2))

    def _sized(self, model: KernelModel, shape: Array) -> KernelModel:
        if not self.frozen.any():
            return model
        u = np.divide(self.v, shape, out=np.zeros(len(shape)), where=self.frozen & (shape > 0))
        norm = self.problem.norm
        size = 2 * np.sqrt(norm.omega_star(u)) * np.sqrt(norm.omega(self.v)) / self.budget
        return model._replace(theta=np.where(self.frozen, size * shape, model.theta))
