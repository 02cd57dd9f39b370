"""The numerical value of a symbolic formula at a solution."""

from collections.abc import Callable
from functools import cache
from typing import Any

import mpmath
import numpy as np
import sympy as sp

from unimkl.arrays import Array
from unimkl.certificate import checked_beta
from unimkl.formulations.symbolic.display import Statement
from unimkl.formulations.symbolic.joint import joint_values
from unimkl.losses.numeric import argmax
from unimkl.ops.symbolic import Largest, Least, NamedArray, Reduction, Top, Whole
from unimkl.problem import Problem
from unimkl.solution import Solution

_DIGITS = 17  # that tell all doubles apart


def evaluate(formula: sp.Basic, problem: Problem, solution: Solution) -> Array | float:
    """The objective of `problem.primal()` or `.dual()`, or any formula in their symbols.

    w and K have no values here: t, v and u are computed directly from the kernels.
    The result has an axis for each free index, in alphabetical order, or is a float.
    """
    formula = formula.objective if isinstance(formula, Statement) else sp.sympify(formula)
    products = problem.bank.products(problem.by_task(solution.alpha))
    u = np.sqrt(np.maximum(products.forms, 0))
    beta = checked_beta(problem, solution.intercept, solution.covariate_coef)
    t = products.combined(solution.theta) + problem.fit.unpenalised.offset(beta)
    values = {
        "alpha": solution.alpha,
        "theta": solution.theta,
        "b": solution.intercept,
        "y": problem.y,
        "t": t.T.reshape(problem.shape),
        "u": u,
        "v": solution.theta * u,
        # At a cost of 0, α is 0 too, and the term of (D) is 0 in the limit.
        "C": np.maximum(problem.costs, np.finfo(float).tiny).T.reshape(problem.shape),
        "Z": problem.covariates,
        "beta": solution.covariate_coef,
    } | joint_values(problem)
    indices = sorted(formula.atoms(sp.Idx), key=str)
    result = _Evaluator(values, indices)(formula).astype(float)
    bound = [axis for axis, index in enumerate(indices) if index not in formula.free_symbols]
    result = result.squeeze(tuple(bound))
    return result if result.ndim else float(result)


class _Evaluator:
    """Every value has one axis for each index. They are mpmath numbers: u^q* overflows floats."""

    def __init__(self, values: dict[str, Any], indices: list[sp.Idx]) -> None:
        self.values = values
        self.indices = indices

    def __call__(self, x: sp.Basic) -> Array:
        return np.array(self._value(x), dtype=object, ndmin=len(self.indices))

    def _value(self, x: sp.Basic) -> Any:
        if isinstance(x, sp.Idx):
            return np.arange(1, int(x.upper) + 1).reshape(
                [-1 if i == x else 1 for i in self.indices]
            )
        if isinstance(x, sp.Indexed):
            places = (int(i) if i.is_Integer else self._value(i) for i in x.indices)
            return _precise(self._lookup(x.base.label)[tuple(place - 1 for place in places)])
        if isinstance(x, Whole):
            return _precise(x._imp_(self.values))
        if isinstance(x, sp.Symbol):
            return _precise(self._lookup(x).flat[0])
        if x.is_number:
            return mpmath.mpf(x.evalf(_DIGITS))
        if isinstance(x, sp.Sum):
            axes = tuple(self.indices.index(i) for i in x.variables)
            return self._along(x.function, *x.variables).sum(axes, keepdims=True)
        if isinstance(x, Largest):
            return self._along(*x.args).max(self.indices.index(x.args[1]), keepdims=True)
        if isinstance(x, Top):
            return self._top(*x.args)
        if isinstance(x, Least):
            return self._least(*x.args)
        if isinstance(x, Reduction):
            return _precise(x._imp_(self._along(*x.args).astype(float).ravel()))
        if isinstance(x, sp.Piecewise):
            conditions = [c is sp.true or self(c).astype(bool) for _, c in x.args]
            return np.select(conditions, [self(value) for value, _ in x.args])
        if hasattr(x, "_imp_"):
            return _precise(x._imp_(*(self(argument).astype(float) for argument in x.args)))
        return _elementwise(x.func, len(x.args))(*map(self, x.args))

    def _lookup(self, symbol: sp.Symbol) -> Array:
        if isinstance(symbol, NamedArray):
            return symbol.values
        if symbol.name not in self.values:
            raise ValueError(f"A solution gives no value to the symbol {symbol}.")
        return np.asarray(self.values[symbol.name])

    def _along(self, x: sp.Expr, *indices: sp.Idx) -> Array:
        return np.broadcast_arrays(self(x), *map(self, indices))[0]

    def _top(self, x: sp.Expr, index: sp.Idx, k: sp.Expr) -> Array:
        axis = self.indices.index(index)
        falling = -np.sort(-self._along(x, index), axis)
        return (falling * (self(index) <= self(k))).sum(axis, keepdims=True)

    def _least(self, x: sp.Expr, c: sp.Symbol) -> Array:
        def at(value: Array) -> Array:
            return _Evaluator(self.values | {c.name: np.maximum(value, 0)}, self.indices)(x)

        return at(argmax(lambda value: -at(value).astype(float).ravel(), 1))


_precise = np.frompyfunc(lambda x: mpmath.mpf(float(x)), 1, 1)


@cache
def _elementwise(function: Callable[..., sp.Basic], count: int) -> np.ufunc:
    arguments = sp.symbols(f"x:{count}")
    return np.frompyfunc(sp.lambdify(arguments, function(*arguments), "mpmath"), count, 1)
