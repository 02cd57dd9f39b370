"""The dual norms that are known in closed form, read from a norm's SymPy formula.

- By Hölder's inequality, the dual of ‖dv‖_q is ‖u/d‖_q*.
- Let top_k(v) be the sum of the k largest entries. The dual of the ordered ℓ1 norm Σ_k c_k top_k(v)
  is max_r top_r(u)/W_r, where W_r is the norm of r ones: a corner of its ball has equal entries.
- For top_k alone, that is max(‖u‖_∞, ‖u‖_1/k).
"""

from collections.abc import Callable

import numpy as np
import sympy as sp

from unimkl.arrays import Array
from unimkl.ops.symbolic import (
    Index,
    Largest,
    NamedArray,
    Reduction,
    Top,
    exact,
    index_of,
    opaque,
    over,
)


def symbolic_dual(
    norm: sp.Expr, x: sp.Indexed, name: str, numeric: Callable[[Array], float]
) -> sp.Expr:
    """The dual of `norm`, where both are formulas in the vector x ≥ 0.

    If it has no known form, it is a function with this `name` whose values are `numeric`.
    """
    scale, unscaled = sp.factor_terms(exact(norm)).as_coeff_Mul()
    for rule in (_of_weighted_lq, _of_ordered_l1):
        if (dual := rule(unscaled, x)) is not None:
            return dual / scale
    return opaque(name, numeric, Reduction)(x, index_of(x))


def _of_weighted_lq(norm: sp.Expr, x: sp.Indexed) -> sp.Expr | None:
    m = index_of(x)
    inside, power = norm.as_base_exp()
    if norm.atoms(sp.Idx) != {m}:  # it runs over groups too
        return None
    if isinstance(norm, Largest):
        q, d = sp.oo, norm.args[0] / x
    elif isinstance(inside, sp.Sum):
        q, d = 1 / power, (inside.function / x ** (1 / power)) ** power
    else:
        return None
    if d.has(x) or not d.is_positive or q < 1:
        return None
    if q == 1:
        return Largest(x / d, m)
    star = sp.S.One if q is sp.oo else q / (q - 1)
    return over((x / d) ** star, m) ** (1 / star)


def _of_ordered_l1(norm: sp.Expr, x: sp.Indexed) -> sp.Expr | None:
    m = index_of(x)
    M = int(m.upper)
    counts = {Largest(x, m): 1, over(x, m): M}
    counts |= {top: min(int(top.args[2]), M) for top in norm.atoms(Top) if top.args[0] == x}
    terms = norm.as_coefficients_dict()
    if not all(term in counts and c > 0 for term, c in terms.items()):
        return None
    if isinstance(norm, Top):
        return sp.Max(Largest(x, m), over(x, m) / counts[norm], evaluate=False)
    ranks, r = np.arange(1, M + 1), Index("r", (1, M))
    totals = np.sum([float(c) * np.minimum(ranks, counts[term]) for term, c in terms.items()], 0)
    return Largest(Top(x, m, r) / sp.IndexedBase(NamedArray("W", totals), positive=True)[r], r)
