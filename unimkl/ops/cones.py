"""A convex set in the standard form {x : b − Ax ∈ K}, which can be solved over or dualised."""

import cvxpy as cp
import numpy as np
from cvxpy.reductions.dcp2cone.cone_matrix_stuffing import ConeDims
from cvxpy.reductions.solvers.conic_solvers.clarabel_conif import dims_to_solver_cones
from scipy import sparse

from unimkl.arrays import Array, Indices
from unimkl.ops import direct

# For small programs posed at unit scale, whose values enter a certificate. By default Clarabel
# gives up early on power cones.
SETTINGS: dict[str, bool | float] = {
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
            square, linear, A, self.b, cones, max_step_fraction=step, **SETTINGS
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
        eta = cp.Variable(len(self.b))
        return eta, membership(cones, eta, dual=True), np.repeat(np.arange(len(sizes)), sizes)

    def conjugate_multipliers(
        self, t: cp.Variable, height: cp.Variable, z: cp.Expression
    ) -> tuple[cp.Variable, list[cp.Constraint], Indices]:
        """`multipliers` of an epigraph, with A'η = (z, −1, 0). The least b'η is the conjugate."""
        eta, constraints, cone = self.multipliers()
        place = sparse.eye_array(self.A.shape[1], format="csc")
        direction = place[:, self.columns(t)] @ z - place[:, self.columns(height)].sum(axis=1)
        return eta, [*constraints, self.A.T @ eta == direction], cone


def membership(cones: ConeDims, s: cp.Expression, dual: bool = False) -> list[cp.Constraint]:
    """The constraints s ∈ K, or s ∈ K*, for rows in the order that Clarabel takes them."""
    linear = cones.zero + cones.nonneg
    kinds = [
        list(cones.soc),
        [n * (n + 1) // 2 for n in cones.psd],
        [3] * cones.exp,
        [3] * len(cones.p3d),
        [len(a) + 1 for a in cones.pnd],
    ]
    sizes = np.array([size for kind in kinds for size in kind], dtype=int)
    starts = linear + np.cumsum(sizes) - sizes
    soc, psd, exp, power, general = np.split(starts, np.cumsum([len(k) for k in kinds[:-1]]))

    constraints = [s[: cones.zero] == 0] if cones.zero and not dual else []
    if cones.nonneg:
        constraints.append(s[cones.zero : linear] >= 0)
    for size in set(cones.soc):
        first = soc[np.equal(cones.soc, size)]
        rest = s[(first + np.arange(1, size)[:, None]).ravel()]
        constraints.append(cp.SOC(s[first], rest.reshape((size - 1, len(first)), order="C")))
    for first, n in zip(psd, cones.psd, strict=True):
        constraints.append(_symmetric(s[first:], n) >> 0)
    if exp.size:
        x, y, z = s[exp], s[exp + 1], s[exp + 2]
        constraints.append(cp.ExpCone(-y, -x, np.e * z) if dual else cp.ExpCone(x, y, z))
    if power.size:
        a = np.array(cones.p3d)
        x, y = (s[power] / a, s[power + 1] / (1 - a)) if dual else (s[power], s[power + 1])
        constraints.append(cp.PowCone3D(x, y, s[power + 2], a))
    for first, a in zip(general, map(np.ravel, cones.pnd), strict=True):
        sides = s[first : first + len(a)]
        constraints.append(cp.PowConeND(sides / a if dual else sides, s[first + len(a)], a))
    # Inside an indicator cvxpy sees atoms but not cones, and would prepare for the wrong solver.
    if psd.size:
        constraints.append(cp.lambda_max(cp.diag(cp.Variable(2))) <= 1)
    if power.size or general.size:
        constraints.append(cp.power(cp.Variable(), 1.5, approx=False) <= 1)
    return constraints


def _symmetric(s: cp.Expression, n: int) -> cp.Expression:
    """The matrix whose triangle s begins with. There the off-diagonal entries are times √2."""
    i, j = np.indices((n, n)).reshape(2, -1)
    high, low = np.maximum(i, j), np.minimum(i, j)
    entries = cp.multiply(s[high * (high + 1) // 2 + low], np.where(i == j, 1, 0.5**0.5))
    return entries.reshape((n, n), order="C")
