"""A norm given by a cvxpy formula for itself, for its dual, or for both."""

from collections.abc import Callable, Hashable
from functools import cache, lru_cache, partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from unimkl import ops
from unimkl.arrays import Array
from unimkl.norms import checks
from unimkl.norms.base import Norm
from unimkl.ops import Value

if TYPE_CHECKING:
    from unimkl.ops.functions import ConicFunction
    from unimkl.ops.statements import Stated

Function = Callable[[Value], Value]

_SOLVED = 2e-8  # the relative accuracy that is asked of a formula that needs a cone program
_REMEMBERED = 4  # of its values, since the certificate and the weight step ask for the same


class NumericForm(NamedTuple):
    """A formula as a NumPy function, and if it needs a cone program, that program and its dual."""

    function: Callable[[Array], float]
    program: "ConicFunction | None" = None
    support: Callable[[Array], float] | None = None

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
            from unimkl.ops.dual_norms import symbolic_dual

            return symbolic_dual(self.dual(v), v, "norm", self.__call__)
        return self._support(True, v)

    def dual(self, u: Value) -> Value:
        if self.closed_form is not None:
            value = self._apply(True, u)
            if ops.library(value) != "cvxpy" or value.is_convex():
                return value
        return self._support(False, u) if ops.library(u) == "numpy" else super().dual(u)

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
        numeric = self._numeric(dual, M)
        checks.absolute_norm(numeric.function, M, numeric.probes)
        if numeric.program is None:
            checks.blind_to_signs(numeric.function, M)
        if not self.stated(M, dual).value.is_convex():
            raise ValueError(
                "cvxpy cannot prove the norm convex; rewrite it by the rules of disciplined "
                "convex programming (DCP). For the root of a sum of squares, use cp.norm2"
            )
        if self.formula is not None and self.closed_form is not None:
            checks.dual_pair(partial(self._support, False), self._numeric(True, M).function, M)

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
        return top * self._numeric(dual, len(x)).function(x / top) if 0 < top < np.inf else top

    def _in_cvxpy(self, dual: bool, x: Value) -> Value:
        from cvxpy.atoms.affine.wraps import nonneg_wrap
        from cvxpy.transforms import indicator

        from unimkl.ops.trees import at_present

        if program := self._numeric(dual, x.size).program:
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
        if formula is not None and self._numeric(dual, int(m.upper)).program is None:
            closed = as_formula(formula, x, size=int(m.upper))
            # Every array is shown as d, so a formula that holds two would mislead.
            if (
                closed is not None
                and m not in closed.free_symbols
                and len(closed.atoms(NamedArray)) < 2
            ):
                return closed
        return opaque("dual_norm" if dual else "norm", partial(self._apply, dual), Reduction)(x, m)

    def _numeric(self, dual: bool, M: int) -> NumericForm:
        return self._cached(("numeric", dual, M), lambda norm: _read(norm.stated(M, dual)), M)

    def _support(self, dual: bool, x: Array) -> float:
        """The dual of one of the two formulas, at x."""
        from unimkl.norms.conic import Programs

        M, x = len(x), np.abs(x, dtype=float)
        if support := self._numeric(dual, M).support:
            return support(x)
        if not dual:
            return super().dual(x)
        return self._cached(("dual programs", M), lambda norm: Programs(norm.dual, M), M).dual(x)


def _read(stated: "Stated") -> NumericForm:
    from unimkl.ops.functions import ConicFunction
    from unimkl.ops.trees import as_function

    if not stated.explicit:
        return _solved(ConicFunction(stated, "the norm"))
    if any(parameter.value is None for parameter in stated.value.parameters()):
        raise ValueError("the formula holds a cvxpy Parameter without a value; give it one")
    function = as_function(stated.value, stated.x)
    return NumericForm(lambda x: float(np.asarray(function(x)).item()))


def _solved(program: "ConicFunction") -> NumericForm:
    at = _remembering(lambda x: program.at(x, _SOLVED))
    axes = cache(lambda: np.array([at(axis) for axis in np.eye(program.M)]))

    def support(u: Array) -> float:
        top = float(u.max())
        return top * program.support(u / top, 1 / axes(), _SOLVED) if 0 < top < np.inf else top

    return NumericForm(at, program, _remembering(support))


def _remembering(function: Callable[[Array], float]) -> Callable[[Array], float]:
    by_bytes = lru_cache(_REMEMBERED)(lambda key: function(np.frombuffer(key)))
    return lambda x: by_bytes(x.tobytes())
