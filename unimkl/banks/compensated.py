"""Products in twice the working precision, by compensated arithmetic.

Each product and each sum of two doubles is split into its rounded value and its exact error, by the
methods of Dekker and Knuth. The errors are added up separately. This is Dot2 of Ogita, Rump and
Oishi, "Accurate sum and dot product" (2005).
"""

import numpy as np

from unimkl.arrays import Array
from unimkl.runtime import compiled_as_written

_SPLITTER = 2.0**27 + 1  # cuts a double into two halves whose products are exact


def product(x: Array, gram: Array) -> Array:
    """x @ gram, right to the last digit of `numpy.longdouble` however much its terms cancel."""
    value, error = np.zeros((2, len(x)))
    _accumulate(x, np.require(gram, float, ["C", "W"]), value, error)
    return value.astype(np.longdouble) + error


@compiled_as_written
def _halves(x: float) -> tuple[float, float]:
    scaled = _SPLITTER * x
    high = scaled - (scaled - x)
    return high, x - high


@compiled_as_written
def _accumulate(x: Array, gram: Array, value: Array, error: Array) -> None:
    for i in range(len(x)):
        if x[i] == 0:
            continue
        a, row = x[i], gram[i]
        a_high, a_low = _halves(a)
        for j in range(len(row)):
            k_high, k_low = _halves(row[j])
            term = a * row[j]
            lost = ((a_high * k_high - term) + a_high * k_low + a_low * k_high) + a_low * k_low
            total = value[j] + term
            added = total - value[j]
            error[j] += lost + ((value[j] - (total - added)) + (term - added))
            value[j] = total
