"""How a regulariser is named and explained."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import sympy as sp

from unimkl.formulations.symbolic import signs
from unimkl.formulations.symbolic.display import Line, at_most, equal
from unimkl.norms import CustomNorm, Norm, Regulariser
from unimkl.norms.on_weights import OnWeights
from unimkl.ops import Value
from unimkl.ops.symbolic import NamedArray, Reduction, exact, index_of, is_opaque, over

if TYPE_CHECKING:
    from unimkl.formulations.symbolic.transcription import Transcriber
    from unimkl.ops.statements import Stated

_SHOWN = 8  # constraints

THETA, SET = sp.symbols("theta Theta", real=True)  # the vector of weights, and the set Θ of them
_norm, _dual_norm = type("norm", (Reduction,), {}), type("dual_norm", (Reduction,), {})


class General(NamedTuple):
    """Ω and Ω*, as they are written for any regulariser of one kind."""

    omega: sp.Expr
    omega_star: sp.Expr


def general(norm: Regulariser, v: sp.Expr, u: sp.Expr) -> General:
    if isinstance(norm, Norm):
        m = index_of(v)
        return General(_norm(v, m) ** 2 / 2, _dual_norm(u, m) ** 2 / 2)
    return General(norm.symbolic_omega(v), norm.symbolic_omega_star(u))


def penalty(norm: Regulariser, M: int) -> sp.Expr:
    """The sign R(θ), or 0 if there is no penalty on the weights."""
    if not isinstance(norm, OnWeights):
        return sp.S.Zero
    value = norm.stated(M).value
    return sp.S.Zero if value.is_constant() and value.is_zero() else sp.Function("R")(THETA)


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
    m = index_of(v)
    by_dual = isinstance(norm, CustomNorm) and norm.formula is None
    sides = _norm(v, m), _dual_norm(u, m)
    given, derived = reversed(sides) if by_dual else sides
    formula = norm.dual(u) if by_dual else norm(v)
    if not is_opaque(formula):
        lines = [Line(*equal(given, exact(formula)))]
    elif isinstance(norm, CustomNorm):
        lines = _defined(given, norm.stated(int(m.upper), by_dual), given.args[0])
    else:
        lines = [Line(given, f" is {norm}")]
    if type(derived).__name__ in opaque:
        (bound,) = at_most(given, 1)
        lines.append(Line(derived, " is the largest ", over(u * v, m), " with ", bound))
    return lines


def _of_weights(
    norm: OnWeights, opaque: set[str], v: sp.Expr, u: sp.Expr, theta: sp.Expr
) -> list[Line]:
    m = index_of(theta)
    R, allowed = penalty(norm, int(m.upper)), signs.In(THETA, SET)
    omega, omega_star = general(norm, v, u)
    lines = []
    if "Omega" in opaque:
        lines.append(Line(*equal(omega, signs.Infimum(over(v**2 / theta, m) / 2 + R, allowed))))
    if "Omega*" in opaque:
        value = signs.Maximum(over(theta * u**2, m) / 2 - R, allowed)
        lines.append(Line(*equal(omega_star, value)))
    stated = norm.stated(int(m.upper))
    read = _transcriber(stated, theta)
    if R != 0:
        lines.append(Line(*equal(R, _formula(stated.value, stated, theta, read))))
    conditions = _conditions(stated, theta, read)
    start = [SET, " is the set of kernel weights ", sp.Ge(THETA, 0, evaluate=False)]
    lines.append(Line(*start, " with" if conditions else ""))
    if read.latent:
        conditions.append(Line("for the best ", *_listed(read.latent)))
    return lines + conditions


def _defined(name: sp.Expr, stated: "Stated", x: sp.Expr) -> list[Line]:
    read = _transcriber(stated, x)
    value = _formula(stated.value, stated, x, read)
    conditions = _conditions(stated, x, read)
    if not read.latent:
        return [Line(*equal(name, value)), *conditions]
    start = [name, " is the least ", value, " over ", *_listed(read.latent)]
    return [Line(*start, " with" if conditions else ""), *conditions]


def _listed(symbols: list[sp.Expr]) -> list[sp.Expr | str]:
    return [part for symbol in symbols for part in (", ", symbol)][1:]


def _conditions(stated: "Stated", x: sp.Expr, read: "Transcriber") -> list[Line]:
    """A line for each of the first few constraints."""
    from cvxpy.constraints import Equality, Inequality

    lines = []
    for constraint in stated.constraints[:_SHOWN]:
        relation = {Equality: equal, Inequality: at_most}.get(type(constraint))
        sides = [_twin(side, stated, x) for side in constraint.args] if relation else [None]
        if relation and None not in sides:
            lines.append(Line(*relation(*sides)))
        else:
            lines.append(read.condition(constraint))
    lines += read.conditions
    if (more := len(stated.constraints) - _SHOWN) > 0:
        lines.append(Line(f"and {more} more constraints"))
    return lines


def _transcriber(stated: "Stated", x: sp.Expr) -> "Transcriber":
    from unimkl.formulations.symbolic.transcription import Transcriber

    return Transcriber(stated.x, sp.Symbol(x.base.name, nonnegative=True))


def _formula(expression: Value, stated: "Stated", x: sp.Expr, read: "Transcriber") -> sp.Expr:
    twin = _twin(expression, stated, x)
    return read(expression) if twin is None else twin


def _twin(expression: Value, stated: "Stated", x: sp.Expr) -> sp.Expr | None:
    """The expression in the entries of x, unless it holds arrays or other variables."""
    from unimkl.ops.trees import as_formula

    if not stated._replace(value=expression, constraints=()).explicit:
        return None
    if not expression.variables():
        values = np.unique(expression.value)
        return exact(float(values[0])) if len(values) == 1 else None
    twin = as_formula(lambda z: expression.tree_copy({id(stated.x): z}), x, size=stated.x.size)
    if twin is None or twin.atoms(NamedArray):
        return None
    return sp.Add(*map(sp.factor_terms, sp.Add.make_args(exact(twin))))
