"""A cvxpy function of all predictions, compiled to cones: its values, prox and conjugate."""

import math
from collections.abc import Callable
from functools import cached_property

import clarabel
import cvxpy as cp
import numpy as np
from cvxpy.reductions.solvers.conic_solvers.clarabel_conif import dims_to_solver_cones
from cvxpy.transforms import indicator
from scipy import sparse

from unimkl.arrays import Array
from unimkl.fits.base import Rounded, Term
from unimkl.fits.unpenalised import Unpenalised
from unimkl.ops import direct
from unimkl.ops.cones import ConicSet
from unimkl.ops.trees import as_function

_TRUSTED = 1e-8  # the largest residual of a cone program whose value may enter a certificate
_STEP_FRACTIONS = (0.99, 0.8)  # of the way to the boundary; short steps are slower and surer


class Epigraph:
    """The set of (t, h) with L(t) ≤ h. `formula` takes the (T, n) predictions as one vector."""

    def __init__(
        self,
        formula: Callable[[cp.Expression], cp.Expression],
        shape: tuple[int, int],
        unpenalised: Unpenalised,
    ) -> None:
        self.shape = shape
        self.columns = unpenalised.active_columns
        self.t = cp.Variable(math.prod(shape))
        self.height = cp.Variable()
        self.expression = formula(self.t)

    @np.errstate(all="ignore")
    def value(self, t: Array) -> float:
        """L(t). If the formula has variables of its own, it is the least over them."""
        if self._function is not None:
            value = float(self._function(t.ravel()))
            return math.inf if math.isnan(value) else value
        cones = self._set
        own = cones.columns(self.t)
        others = np.setdiff1d(np.arange(cones.A.shape[1]), own)
        linear = np.where(others == cones.columns(self.height), 1.0, 0.0)
        b = cones.b - cones.A[:, own] @ t.ravel()
        found = self._solve(np.zeros(len(others)), linear, cones.A[:, others], b)
        return math.inf if found is None else max(found.obj_val, found.obj_val_dual)

    def proximal(self, alpha: Array, t: Array, sigma: float) -> tuple[Array, Rounded]:
        """The feasible point of the proximal step, and −L* at minus that point."""
        cones = self._set
        own = cones.columns(self.t)
        offsets = sparse.block_diag([self.columns] * self.shape[0], format="csc")
        A = sparse.hstack([cones.A, cones.A[:, own] @ offsets], format="csc")
        square, linear = np.zeros((2, A.shape[1]))
        square[own] = 1 / sigma
        linear[own] = alpha.ravel()
        linear[cones.columns(self.height)] = 1
        found = self._solve(square, linear, A, cones.b - cones.A[:, own] @ t.ravel())
        if found is None:
            return alpha, Rounded(-math.inf, 0.0)
        move = np.array(found.x)[own].reshape(self.shape)
        point = alpha + move / sigma
        gain = found.obj_val_dual + np.vdot(point, t) + np.vdot(move, move) / (2 * sigma)
        return point, Rounded(float(gain), abs(found.obj_val - found.obj_val_dual))

    def conjugate(self, z: cp.Expression) -> Term:
        """L*(z), as the epigraph's support function in the direction (z, −1)."""
        eta, constraints, _ = self._set.conjugate_multipliers(self.t, self.height, z)
        return Term(self._set.b @ eta, constraints)

    @cached_property
    def _set(self) -> ConicSet:
        # The term of weight 0 keeps t among the variables, even if the formula does not use it.
        return ConicSet([self.expression + 0 * cp.sum(self.t) <= self.height])

    @cached_property
    def _function(self) -> Callable[[Array], Array] | None:
        if len(self.expression.variables()) > 1 or _is_confined(self.expression):
            return None
        return as_function(self.expression, self.t)

    def _solve(
        self, square: Array, linear: Array, A: sparse.csc_array, b: Array
    ) -> "clarabel.DefaultSolution | None":
        cones = dims_to_solver_cones(self._set.cones)
        for step in _STEP_FRACTIONS:
            found = direct.minimise(square, linear, A, b, cones, max_step_fraction=step)
            if max(found.r_prim, found.r_dual) <= _TRUSTED and math.isfinite(found.obj_val):
                return found
        return None


def _is_confined(node: cp.Expression) -> bool:
    """Whether it holds constraints, which have no numerical value."""
    if isinstance(node, indicator) or (node.args and not hasattr(node, "numeric")):
        return True
    return any(map(_is_confined, node.args))
