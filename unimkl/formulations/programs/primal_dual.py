"""(P) and (D) as cvxpy programs, to inspect, constrain, solve and recover a model from.

The primal is written with the loss and the norm alone, and the dual with the conjugate and the
dual norm alone, so that their agreement means something.

Public attributes are cvxpy expressions in the problem's own units. The variables beneath them
are multiples, chosen so that all have about the same size.
"""

from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np

from unimkl.arrays import Array
from unimkl.formulations.programs import backends
from unimkl.formulations.programs.features import (
    KernelFeatures,
    KernelModel,
    exact,
    unpenalised_columns,
)
from unimkl.formulations.programs.units import Units, centres, guess_units, plain_units
from unimkl.norms.regulariser import ConicTerm
from unimkl.problem import Problem
from unimkl.solution import public_offsets


class Recovered(NamedTuple):
    """The arguments that `certify` takes."""

    alpha: Array
    theta: Array
    intercept: float | Array


class RecoveredWithCovariates(NamedTuple):
    alpha: Array
    theta: Array
    intercept: float | Array
    covariate_coef: Array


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
        self._columns = unpenalised_columns(problem)
        self._centre = centres(problem).ravel()
        self._fitted = self._columns.any(axis=0)  # which entries of beta are unknowns
        self._totals = np.zeros_like(centres(problem))
        self._totals[:, 0] = problem.fit.total
        self._state()

    def to_cvxpy(self) -> cp.Problem:
        """The program as it now stands, without the rescaling that `solve` applies."""
        return cp.Problem(self.objective, self.constraints)

    def solve(self, backend: str = "clarabel", **options: Any) -> backends.Outcome:
        """Run a back end; raise `cvxpy.SolverError` if it finds no solution.

        Options are `accuracy`, `max_iter`, `time_limit`, `verbose` and the back end's own settings.
        """
        worth = self.units.alpha * self.units.output
        return backends.run(self.to_cvxpy(), backend, unit=self._unit, worth=worth, **options)

    def recover(self) -> Recovered | RecoveredWithCovariates:
        """alpha, theta and the intercept of the solved program, and any `covariate_coef`."""
        alpha, theta, beta = self.model()
        alpha = alpha.T.reshape(self.problem.shape)
        intercept, coefficients = public_offsets(self.problem, beta)
        if coefficients is None:
            return Recovered(alpha, theta, intercept)
        return RecoveredWithCovariates(alpha, theta, intercept, coefficients)

    def model(self) -> KernelModel:
        """The same in the shapes that solvers use."""
        if any(variable.value is None for variable in self.objective.variables()):
            raise ValueError("The program has no solution yet: call solve() first.")
        alpha, v, beta = self._read()
        theta = self.features.theta
        if self.features.blocks:
            # w_m = θ_m L_m'α, and so θ_m is the ratio of their lengths.
            u = self.features.lengths(alpha)
            theta = self.problem.norm.admitted(theta + v / np.where(u > 0, u, np.inf), u)
        return KernelModel.from_rows(self.problem, alpha, np.asarray(theta), beta)

    def _state(self) -> None:
        """Set the objective and the constraints."""
        raise NotImplementedError

    def _read(self) -> tuple[Array, Array, Array]:
        """The values of alpha, of the lengths ‖w_m‖, and of beta."""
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
        intercept: One for each task; with covariates, it is that at their mean.
    """

    def _state(self) -> None:
        problem = self.problem
        features = self.features
        self._unit = self.units.output
        gain = self.units.length / self._unit
        t = cp.Variable(len(self._columns), name="t")
        self.t = t + self._columns @ self._centre
        value, constraints = problem.fit.risk_term(self.t)
        self.constraints += constraints
        outputs = features.offset
        self._beta = cp.Constant(self._centre)
        if self._fitted.any():
            b = cp.Variable(np.count_nonzero(self._fitted), name="b")
            outputs = outputs + self._columns[:, self._fitted] @ b
            self._beta = np.eye(len(self._centre))[:, self._fitted] @ b + self._centre
            value += self._totals.ravel() @ self._beta
        self.intercept = self._beta[:: self._totals.shape[1]]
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
        return np.ravel(self._link.dual_value), v, self._beta.value


class DualProgram(Program):
    """(D): maximise −Σ C_i l*(−α_i/C_i, y_i) − ½‖u‖_*² with ‖L_m'α‖₂ ≤ u_m and Σα fixed.

    Attributes:
        alpha: The dual variables for the rows of positive cost, task after task.
        u: Bounds on √(α'K_mα).
    """

    def _state(self) -> None:
        problem = self.problem
        features = self.features
        cost = plain_units(problem).alpha
        self._unit = self.units.alpha / cost
        self._gain = gain = self.units.length / self._unit
        z = cp.Variable(len(self._columns), name="z")
        self.alpha = cp.multiply(-problem.costs[problem.costs > 0], z)
        value, constraints = problem.fit.gain_term(z)
        self.constraints += constraints
        value -= cp.sum(cp.multiply(features.offset, self.alpha))
        if self._fitted.any():
            excess = (
                self._columns[:, self._fitted].T @ self.alpha - self._totals.ravel()[self._fitted]
            )
            value -= self._centre[self._fitted] @ excess  # zero, but it cancels the targets' mean
            self._balance = excess / cost == 0  # its multiplier is beta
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
        beta = self._centre.copy()
        if self._fitted.any():
            beta[self._fitted] += self._balance.dual_value / plain_units(self.problem).alpha
        return self.alpha.value, v, beta
