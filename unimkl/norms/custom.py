"""A norm given by a cvxpy formula for itself, for its dual, or for both."""

from collections.abc import Callable, Hashable
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from unimkl import ops
from unimkl.arrays import Array
from unimkl.norms import checks
from unimkl.norms.base import Norm
from unimkl.ops import Value

if TYPE_CHECKING:
    from unimkl.norms.conic import Programs
    from unimkl.ops.functions import ConicFunction
    from unimkl.ops.statements import Stated

Function = Callable[[Value], Value]


class Reading(NamedTuple):
    """A formula as a NumPy function, and the cone program behind it if it needs one."""

    function: Callable[[Array], float]
    program: "ConicFunction | None" = None

    @property
    def probes(self) -> checks.Probes:
        return checks.EXACT if self.program is None else checks.SOLVED


class CustomNorm(Norm):
    """Any absolute norm, such as `CustomNorm(lambda v: cp.norm1(v) + cp.norm_inf(v))`.

    The formulas are checked when a `Problem` fixes the number of kernels.

    Args:
        formula: Maps the cvxpy vector v ≥ 0 of block lengths to a scalar. Variables of its own are
            minimised over, and it may return `(expression, constraints)`.
        dual: The dual norm, written likewise. If only one of the two is given, the other is
            derived. If both are, they are checked against each other.
    """

    _stored_as = {"dual": "closed_form"}

    def __init__(self, formula: Function | None = None, dual: Function | None = None) -> None:
        given = [f for f in (formula, dual) if f is not None]
        if not given or not all(map(callable, given)):
            raise ValueError("a CustomNorm takes functions, such as lambda v: cp.norm1(v)")
        self.formula, self.closed_form = formula, dual

    def __repr__(self) -> str:
        given = {"": self.formula, "dual=": self.closed_form}.items()
        shown = (f"{key}{getattr(f, '__name__', f)}" for key, f in given if f is not None)
        return f"CustomNorm({', '.join(shown)})"

    def __call__(self, v: Value) -> Value:
        if self.formula is not None:
            return self._apply(False, v)
        library = ops.library(v)
        if library == "cvxpy":
            from unimkl.norms.conic import support

            return support(self.dual, v)
        if library == "sympy":
            from unimkl.ops.symbolic import Reduction, index_of, opaque

            return opaque("norm", self.__call__, Reduction)(v, index_of(v))
        return self._dual_programs(len(v)).dual(np.abs(v, dtype=float))

    def dual(self, u: Value) -> Value:
        if self.closed_form is not None:
            value = self._apply(True, u)
            if ops.library(value) != "cvxpy" or value.is_convex():
                return value
        return super().dual(u)

    def stated(self, M: int, dual: bool = False) -> "Stated":
        """The formula of the norm or of its dual, at a new cvxpy variable."""
        import cvxpy as cp

        from unimkl.ops import statements

        formula = self.closed_form if dual else self.formula
        assert formula is not None
        x = cp.Variable(M, name="u" if dual else "v", nonneg=True)
        return statements.scalar(formula, x, "the dual's formula" if dual else "the formula")

    def _check(self, M: int) -> None:
        dual = self.formula is None  # the dual of an absolute norm is one too
        reading = self._reading(dual, M)
        checks.absolute_norm(reading.function, M, reading.probes)
        if reading.program is None:
            checks.blind_to_signs(reading.function, M)
        if not self.stated(M, dual).value.is_convex():
            raise ValueError(
                "cvxpy cannot prove the norm convex; rewrite it by the rules of disciplined "
                "convex programming (DCP)"
            )
        if self.formula is not None and self.closed_form is not None:
            checks.dual_pair(super().dual, self._reading(True, M).function, M)

    def _fingerprint(self, size: int) -> Hashable:
        given = {False: self.formula, True: self.closed_form}.items()
        return tuple(self.stated(size, dual).fingerprint() for dual, f in given if f is not None)

    def _apply(self, dual: bool, x: Value) -> Value:
        """One of the two formulas, at a vector of any library."""
        library = ops.library(x)
        if library == "cvxpy":
            return self._in_cvxpy(dual, x)
        if library == "sympy":
            return self._in_sympy(dual, x)
        x = np.abs(x, dtype=float)
        top = float(x.max())
        return top * self._reading(dual, len(x)).function(x / top) if 0 < top < np.inf else top

    def _in_cvxpy(self, dual: bool, x: Value) -> Value:
        from cvxpy.atoms.affine.wraps import nonneg_wrap
        from cvxpy.transforms import indicator

        from unimkl.ops.trees import at_present

        if program := self._reading(dual, x.size).program:
            size = np.abs(program.c).max()  # makes its variables about as large as its value
            z, value, constraints = program.restated(size)
            return value + indicator([z == size * x, *constraints])
        stated = self.stated(x.size, dual)
        value = at_present(stated.value).tree_copy({id(stated.x): nonneg_wrap(x)})
        return value.reshape((), order="C")

    def _in_sympy(self, dual: bool, x: Value) -> Value:
        from unimkl.ops.symbolic import NamedArray, Reduction, index_of, opaque
        from unimkl.ops.trees import as_formula

        m = index_of(x)
        formula = self.closed_form if dual else self.formula
        if formula is not None and self._reading(dual, int(m.upper)).program is None:
            closed = as_formula(formula, x, size=int(m.upper))
            # Every array is shown as d, so a formula that holds two would mislead.
            if (
                closed is not None
                and m not in closed.free_symbols
                and len(closed.atoms(NamedArray)) < 2
            ):
                return closed
        return opaque("dual_norm" if dual else "norm", partial(self._apply, dual), Reduction)(x, m)

    def _reading(self, dual: bool, M: int) -> Reading:
        return self._cached(("reading", dual, M), lambda norm: _read(norm.stated(M, dual)), M)

    def _dual_programs(self, M: int) -> "Programs":
        from unimkl.norms.conic import Programs

        return self._cached(("dual programs", M), lambda norm: Programs(norm.dual, M), M)


def _read(stated: "Stated") -> Reading:
    from unimkl.ops.functions import ConicFunction
    from unimkl.ops.trees import as_function

    if not stated.explicit:
        program = ConicFunction(stated, "the norm")
        return Reading(program.at, program)
    if any(parameter.value is None for parameter in stated.value.parameters()):
        raise ValueError("the formula holds a cvxpy Parameter without a value; give it one")
    function = as_function(stated.value, stated.x)
    return Reading(lambda x: float(np.asarray(function(x)).item()))
