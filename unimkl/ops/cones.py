"""A convex set in the standard form {x : b − Ax ∈ K}, which can be solved over or dualised."""

import cvxpy as cp
import numpy as np
from cvxpy.reductions.solvers.conic_solvers.clarabel_conif import dims_to_solver_cones
from scipy import sparse

from unimkl.arrays import Array, Indices
from unimkl.ops import direct

# For small programs posed at unit scale, whose values enter a certificate. By default Clarabel
# gives up early on power cones.
_SETTINGS = {
    "equilibrate_enable": False,
    "static_regularization_constant": 1e-11,
    "min_switch_step_length": 1e-3,
    "min_terminate_step_length": 1e-8,
    **dict.fromkeys(["iterative_refinement_abstol", "iterative_refinement_reltol"], 1e-15),
}


class ConicSet:
    """The points that meet some cvxpy constraints. x holds their variables and auxiliary ones."""

    def __init__(self, constraints: list[cp.Constraint]) -> None:
        data = cp.Problem(cp.Minimize(0), constraints).get_problem_data(cp.CLARABEL)[0]
        self.A = sparse.csc_array(data["A"])
        self.b = data["b"]
        self.cones = data["dims"]
        self._starts = data["param_prob"].var_id_to_col

    def columns(self, variable: cp.Variable) -> Indices:
        """Where in x a variable without attributes lies."""
        return self._starts[variable.id] + np.arange(variable.size)

    def minimise(
        self, linear: Array, square: Array, scale: Array, step: float = 0.9
    ) -> tuple[Array, float]:
        """The w that minimises linear'w + ½ Σ square·w² with scale·w in the set, and a lower bound.

        `step` is the fraction of the way to the boundary that an iteration goes.
        """
        A = self.A.copy()
        cones = dims_to_solver_cones(self.cones)
        A.data *= scale.repeat(np.diff(A.indptr))
        solution = direct.minimise(
            square, linear, A, self.b, cones, max_step_fraction=step, **_SETTINGS
        )
        return np.array(solution.x), solution.obj_val_dual

    def multipliers(self) -> tuple[cp.Variable, list[cp.Constraint], Indices]:
        """η, the constraints η ∈ K*, and the number of the cone that each row belongs to."""
        cones = self.cones
        if cones.psd or cones.pnd:
            raise ValueError("semidefinite and n-dimensional power cones are not supported here")
        linear = cones.zero + cones.nonneg
        triples = cones.exp + len(cones.p3d)
        sizes = np.array([1] * linear + list(cones.soc) + [3] * triples, dtype=int)
        starts = (np.cumsum(sizes) - sizes)[linear:]
        soc, exp, power = np.split(starts, np.cumsum([len(cones.soc), cones.exp]))
        eta = cp.Variable(len(self.b))
        constraints = [eta[cones.zero : linear] >= 0] if cones.nonneg else []
        for size in set(cones.soc):
            first = soc[np.equal(cones.soc, size)]
            rest = cp.vstack([eta[first + row] for row in range(1, size)])
            constraints.append(cp.SOC(eta[first], rest))
        if exp.size:
            constraints.append(cp.ExpCone(-eta[exp + 1], -eta[exp], np.e * eta[exp + 2]))
        if power.size:
            a = np.array(cones.p3d)
            sides = eta[power] / a, eta[power + 1] / (1 - a), eta[power + 2]
            constraints.append(cp.PowCone3D(*sides, a))
            # Inside an indicator cvxpy sees atoms but not cones, and would let ECOS try.
            constraints.append(cp.power(cp.Variable(), 1.5, approx=False) <= 1)
        return eta, constraints, np.repeat(np.arange(len(sizes)), sizes)
