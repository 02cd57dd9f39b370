"""How a regulariser is named and explained. What has no SymPy twin is shown in cvxpy's words."""

import re
from textwrap import shorten
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import sympy as sp

from unimkl.formulations.symbolic.display import Line
from unimkl.norms import CustomNorm, Norm, Regulariser
from unimkl.norms.on_weights import OnWeights
from unimkl.ops import Value
from unimkl.ops.symbolic import NamedArray, Reduction, exact, index_of, is_opaque, over

if TYPE_CHECKING:
    from unimkl.ops.statements import Stated

_WIDTH = 80  # characters of a formula in cvxpy's words
_SHOWN = 8  # constraints

_norm, _dual_norm = type("norm", (Reduction,), {}), type("dual_norm", (Reduction,), {})


class General(NamedTuple):
    """Ω, Ω* and the derivation's words, for any regulariser of one kind."""

    omega: sp.Expr
    omega_star: sp.Expr
    name: str
    value: str
    remarks: tuple[str, ...] = ()


def general(norm: Regulariser, v: sp.Expr, u: sp.Expr) -> General:
    if isinstance(norm, Norm):
        m = index_of(v)
        return General(
            _norm(v, m) ** 2 / 2, _dual_norm(u, m) ** 2 / 2, "norm", "set by the dual norm"
        )
    return General(
        norm.symbolic_omega(v),
        norm.symbolic_omega_star(u),
        "regulariser",
        "set by the conjugate",
        ("These weights attain both the minimum in Ω and the maximum in Ω*.",),
    )


def legend(
    norm: Regulariser, opaque: set[str], v: sp.Expr, u: sp.Expr, theta: sp.Expr
) -> list[Line]:
    """Lines that explain those of its functions that are among the `opaque` names."""
    if isinstance(norm, Norm) and opaque & {"norm", "dual_norm"}:
        return _of_norm(norm, opaque, v, u)
    if isinstance(norm, OnWeights) and opaque & {"Omega", "Omega*"}:
        return _of_weights(norm, opaque, v, u, theta)
    return []


def _of_norm(norm: Norm, opaque: set[str], v: sp.Expr, u: sp.Expr) -> list[Line]:
    if isinstance(norm, CustomNorm) and norm.formula is None:
        lines = _defined("the dual norm of u is ", norm, norm.dual(u), u, dual=True)
        if "norm" in opaque:
            lines.append(Line("‖v‖ is the largest u'v at a dual norm of 1, found numerically"))
        return lines
    lines = _defined("‖v‖ = ", norm, norm(v), v, dual=False)
    if "dual_norm" in opaque:
        lines.append(Line("the dual norm of u is the largest u'v with ‖v‖ ≤ 1, found numerically"))
    return lines


def _defined(start: str, norm: Norm, formula: sp.Expr, x: sp.Expr, dual: bool) -> list[Line]:
    if not is_opaque(formula):
        return [Line(start, exact(formula))]
    if not isinstance(norm, CustomNorm):
        return [Line(start, repr(norm))]
    stated = norm.stated(int(index_of(x).upper), dual)
    names = _names(stated)
    least = "" if stated.explicit else "the least value of "
    return [Line(start, least + _words(stated.value, names)), *_conditions(stated, x, "with ")]


def _of_weights(
    norm: OnWeights, opaque: set[str], v: sp.Expr, u: sp.Expr, theta: sp.Expr
) -> list[Line]:
    m = index_of(theta)
    stated = norm.stated(int(m.upper))
    penalised = not (stated.value.is_constant() and stated.value.is_zero())
    lines = []
    if "Omega" in opaque:
        terms = over(v**2 / theta, m) / 2
        lines.append(Line("Ω(v) is the minimum over θ ≥ 0 of ", terms, *[" + R(θ)"] * penalised))
    if "Omega*" in opaque:
        terms = over(theta * u**2, m) / 2
        lines.append(Line("Ω*(u) is the maximum over θ ≥ 0 of ", terms, *[" − R(θ)"] * penalised))
    lines += _conditions(stated, theta, "with ")
    if penalised:
        twin = _twin(stated.value, stated, theta)
        words = _words(stated.value, _names(stated))
        lines.append(Line("R(θ) = ", words if twin is None else twin))
    return lines


def _conditions(stated: "Stated", x: sp.Expr, start: str) -> list[Line]:
    """A line for each of the first few constraints."""
    from cvxpy.constraints import Equality, Inequality

    names = _names(stated)
    lines = []
    for constraint in stated.constraints[:_SHOWN]:
        relation = {Equality: sp.Eq, Inequality: sp.Le}.get(type(constraint))
        sides = [_twin(side, stated, x) for side in constraint.args] if relation else []
        if relation and None not in sides:
            lines.append(Line(start, relation(*sides, evaluate=False)))
        else:
            lines.append(Line(start + _words(constraint, names)))
    if (more := len(stated.constraints) - _SHOWN) > 0:
        lines.append(Line(f"and {more} more"))
    return lines


def _twin(expression: Value, stated: "Stated", x: sp.Expr) -> sp.Expr | None:
    """The expression in SymPy, unless it holds arrays or other variables."""
    from unimkl.ops.trees import as_formula

    if not stated._replace(value=expression, constraints=()).explicit:
        return None
    if not expression.variables():
        values = np.unique(expression.value)
        return exact(float(values[0])) if len(values) == 1 else None
    twin = as_formula(lambda z: expression.tree_copy({id(stated.x): z}), x, size=stated.x.size)
    return None if twin is None or twin.atoms(NamedArray) else sp.factor_terms(exact(twin))


def _names(stated: "Stated") -> dict[str, str]:
    """Steady names for the variables that cvxpy has numbered."""
    text = " ".join(map(str, [stated.value, *stated.constraints]))
    numbered = dict.fromkeys(re.findall(r"\b(?:var|param)\d+\b", text))
    return {name: f"z{k}" for k, name in enumerate(numbered, 1)}


def _words(formula: Value, names: dict[str, str]) -> str:
    text = re.sub(r"\w+", lambda word: names.get(word[0], word[0]), str(formula))
    text = re.sub(r"reshape\(([^,]*), \(1,\), [CF]\)", r"\1", text)
    text = re.sub(r"Approx|, None, False", "", text)
    return shorten(text, _WIDTH, placeholder=" …")
