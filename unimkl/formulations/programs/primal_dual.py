"""(P) and (D) as cvxpy programs, to inspect, constrain, solve and recover a model from.

The primal is written with the loss and the norm alone, and the dual with the conjugate and the
dual norm alone, so that their agreement means something.

Public attributes are cvxpy expressions in the problem's own units. The variables beneath them
are multiples, chosen so that all have about the same size.
"""

from typing import Any

import cvxpy as cp
import numpy as np

from unimkl.arrays import Array
from unimkl.formulations.programs import backends
from unimkl.formulations.programs.features import KernelFeatures, KernelModel, exact, task_columns
from unimkl.formulations.programs.units import Units, centres, guess_units, plain_units
from unimkl.norms.regulariser import ConicTerm
from unimkl.problem import Problem


class Program:
    """What the two programs share.

    Args:
        problem: The problem to state.
        features: `features.exact(problem)` by default; `features.fixed` fixes the kernel weights.
        units: The sizes of the unknowns, guessed by default. They affect only accuracy.

    Attributes:
        objective: A cvxpy `Minimize` or `Maximize`.
        constraints: A list, to which more may be appended before `solve`.
    """

    objective: cp.Minimize | cp.Maximize
    _unit: float  # the size of the variables

    def __init__(
        self, problem: Problem, features: KernelFeatures | None = None, units: Units | None = None
    ) -> None:
        self.problem = problem = problem.current()
        self.features = exact(problem) if features is None else features
        self.units = guess_units(problem) if units is None else units
        self.constraints: list[cp.Constraint] = []
        self._used = problem.costs > 0
        self._tasks = task_columns(problem)
        self._state(problem.targets[self._used], problem.costs[self._used])

    def to_cvxpy(self) -> cp.Problem:
        """The program as it now stands, without the rescaling that `solve` applies."""
        return cp.Problem(self.objective, self.constraints)

    def solve(self, backend: str = "clarabel", **options: Any) -> backends.Outcome:
        """Run a back end; raise `cvxpy.SolverError` if it finds no solution.

        Options are `accuracy`, `max_iter`, `time_limit`, `verbose` and the back end's own settings.
        """
        worth = self.units.alpha * self.units.output
        return backends.run(self.to_cvxpy(), backend, unit=self._unit, worth=worth, **options)

    def recover(self) -> KernelModel:
        """alpha, theta and the intercept of the solved program."""
        if any(variable.value is None for variable in self.objective.variables()):
            raise ValueError("The program has no solution yet: call solve() first.")
        alpha, v, intercepts = self._read()
        theta = self.features.theta
        if self.features.blocks:
            # w_m = θ_m L_m'α, and so θ_m is the ratio of their lengths.
            u = self.features.lengths(alpha)
            theta = self.problem.norm.admitted(theta + v / np.where(u > 0, u, np.inf), u)
        return KernelModel.from_rows(self.problem, alpha, np.asarray(theta), intercepts)

    def _state(self, y: Array, costs: Array) -> None:
        """Set the objective and the constraints."""
        raise NotImplementedError

    def _read(self) -> tuple[Array, Array, Array]:
        """The values of alpha, of the lengths ‖w_m‖, and of the intercepts."""
        raise NotImplementedError

    def _half_square(self, x: cp.Expression) -> cp.Expression:
        """½‖w‖₂² for the w that variables x stand for, in a form that rescales with them."""
        return self.units.length**2 / self._unit / 2 * cp.quad_over_lin(x, self._unit)

    def _included(self, term: ConicTerm) -> cp.Expression:
        """The regulariser's term, once its constraints are among the program's."""
        self.constraints += term.constraints
        return term.value


class PrimalProgram(Program):
    """(P): minimise ½‖v‖² + Σ C_i l(t_i, y_i) with t = Σ_m L_m w_m + b and ‖w_m‖₂ ≤ v_m.

    Attributes:
        w: The block of each kernel, in the coordinates of `features.blocks`.
        v: Bounds on the lengths of the blocks.
        t: The predictions for the rows of positive cost, task after task.
        intercept: One for each task.
    """

    def _state(self, y: Array, costs: Array) -> None:
        problem = self.problem
        features = self.features
        self._unit = self.units.output
        gain = self.units.length / self._unit
        centre = centres(problem)
        t = cp.Variable(len(y), name="t")
        self.t = t + self._tasks @ centre
        value = costs @ problem.loss(self.t, y)
        outputs = features.offset
        self.intercept = cp.Constant(centre)
        if problem.fit_intercept:
            b = cp.Variable(len(centre), name="b")
            outputs = outputs + self._tasks @ b
            self.intercept = b + centre
            value += problem.loss.total * cp.sum(self.intercept)
        if features.plain is not None:
            z = cp.Variable(features.plain.shape[1], name="z")
            outputs = outputs + (gain * features.plain) @ z
            value = value + self._half_square(z)
        self.w = []
        if features.blocks:
            v = cp.Variable(problem.M, name="v")
            self.v = gain * v
            for m, block in enumerate(features.blocks):
                w = cp.Variable(block.shape[1], name=f"w{m}")
                self.w.append(gain * w)
                self.constraints.append(cp.SOC(v[m], w))
                outputs = outputs + (gain * block) @ w
            value += self._included(problem.norm.conic_omega(v, gain, self._unit))
        self._link = t == outputs  # its multiplier is alpha
        self.constraints.append(self._link)
        self.objective = cp.Minimize(value)

    def _read(self) -> tuple[Array, Array, Array]:
        v = np.array([np.linalg.norm(w.value) for w in self.w])
        return np.ravel(self._link.dual_value), v, self.intercept.value


class DualProgram(Program):
    """(D): maximise −Σ C_i l*(−α_i/C_i, y_i) − ½‖u‖_*² with ‖L_m'α‖₂ ≤ u_m and Σα fixed.

    Attributes:
        alpha: The dual variables for the rows of positive cost, task after task.
        u: Bounds on √(α'K_mα).
    """

    def _state(self, y: Array, costs: Array) -> None:
        problem = self.problem
        features = self.features
        cost = plain_units(problem).alpha
        self._unit = self.units.alpha / cost
        self._gain = gain = self.units.length / self._unit
        z = cp.Variable(len(y), name="z")
        self.alpha = cp.multiply(-costs, z)
        value = -costs @ problem.loss.conjugate(z, y) - cp.sum(
            cp.multiply(features.offset, self.alpha)
        )
        for sign, ends in zip((-1, 1), problem.domain[:, self._used], strict=True):
            if (finite := np.flatnonzero(np.isfinite(ends))).size:
                self.constraints.append(sign * z[finite] <= sign * ends[finite])
        if problem.fit_intercept:
            excess = self._tasks.T @ self.alpha - problem.loss.total
            value -= centres(problem) @ excess  # zero, but it cancels the targets' mean
            self._balance = excess / cost == 0  # its multiplier is the intercept
            self.constraints.append(self._balance)
        if features.plain is not None:
            value -= self._half_square((features.plain.T / gain) @ self.alpha)
        self._cones = []  # their multipliers are the w_m
        if features.blocks:
            u = cp.Variable(problem.M, name="u")
            self.u = gain * u
            for m, block in enumerate(features.blocks):
                self._cones.append(cp.SOC(u[m], (block.T / gain) @ self.alpha))
            self.constraints += self._cones
            value -= self._included(problem.norm.conic_omega_star(u, gain, self._unit))
        self.objective = cp.Maximize(value)

    def _read(self) -> tuple[Array, Array, Array]:
        v = np.array([np.linalg.norm(cone.dual_value[1]) for cone in self._cones]) / self._gain
        intercepts = centres(self.problem)
        if self.problem.fit_intercept:
            intercepts += self._balance.dual_value / plain_units(self.problem).alpha
        return self.alpha.value, v, intercepts
