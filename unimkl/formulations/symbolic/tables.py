"""The lines of a legend that list the arrays in some formulas."""

import sympy as sp

from unimkl.formulations.symbolic import signs
from unimkl.formulations.symbolic.display import Line, equal
from unimkl.ops.symbolic import NamedArray, Top, exact

_SHOWN = 8  # entries of an array, each to four digits
_MEANINGS = {
    "d": "the weights",
    "W": "the norms of the vectors with one 1, two 1s, and so on",
    "group": "the groups of the kernels",
    "lo": "the least slopes of the examples' losses",
    "hi": "the greatest slopes of the examples' losses",
    "first": "the least predictions allowed",
    "last": "the greatest predictions allowed",
    "y": "the targets",
}


def tables(formulas: sp.Basic) -> list[Line]:
    """A line for each array, and one for the only function that has no usual sign."""
    lines = [_table(array) for array in sorted(formulas.atoms(NamedArray), key=str)]
    if formulas.has(Top, signs.SumLargest):
        k, x = sp.symbols("k x")
        lines.append(
            Line(signs.SumLargest(k, x), " is the sum of the ", k, " largest entries of ", x)
        )
    return lines


def _table(array: NamedArray) -> Line:
    values = array.values
    row = values[0] if values.ndim > 1 and array.name not in _MEANINGS else values.ravel()
    entries = [exact(float(f"{x:.4g}")) for x in row[:_SHOWN]]
    listed = signs.Vector(*entries, signs.DOTS) if len(row) > _SHOWN else signs.Vector(*entries)
    if array.name in _MEANINGS:
        return Line(*equal(array, listed), f" holds {_MEANINGS[array.name]}")
    if values.ndim > 1:
        shape = " by ".join(map(str, values.shape))
        return Line(array, f" is a {shape} matrix whose first row is ", listed)
    return Line(*equal(array, listed))
