"""exp(-gamma * d) in a form that vectorises, which the C library's exp does not."""

import math

import numpy as np

from unimkl.arrays import Array
from unimkl.runtime import compiled

# Taylor's series of 2^r, highest power first. On |r| <= 1/2 the remainder is below 1e-17.
_SERIES = tuple(math.log(2) ** n / math.factorial(n) for n in range(13, -1, -1))
_LOG2_E = 1 / math.log(2)
_BIAS = 1023.0
_SINGLE_SERIES = tuple(map(np.float32, _SERIES[-7:]))  # its remainder is below 2e-7
_SINGLE_SHIFT = np.float32(2**23 + 127)
_SINGLE_FLOOR = np.float32(-60)  # lower powers count as this, since subnormal products are slow


def decay(distances: Array, gamma: float) -> Array:
    """Overwrite C-contiguous float64 `distances` >= 0 with exp(-gamma * distances), and return it.

    Distance 0 gives exactly 1, and values below about 1e-308 become 0.
    """
    _power_of_two(distances.reshape(-1), -gamma * _LOG2_E)
    return distances


def power_of_two(powers: Array, out: Array) -> Array:
    """2 to C-contiguous `powers` ≤ 0 of either precision, written to another array."""
    if out.dtype == np.float32:
        single_power_of_two(powers.reshape(-1), out.reshape(-1))
    else:
        _power_of_two(np.minimum(powers, 0.0, out=out).reshape(-1), 1.0)
    return out


@compiled
def single_power_of_two(powers: Array, values: Array) -> None:
    for i in range(len(values)):
        power = min(max(np.float32(powers[i]), _SINGLE_FLOOR), np.float32(0))
        whole = np.rint(power)
        total = _SINGLE_SERIES[0]
        for n in range(1, len(_SINGLE_SERIES)):
            total = total * (power - whole) + _SINGLE_SERIES[n]
        exponent = np.float32(whole + _SINGLE_SHIFT).view(np.int32)
        values[i] = total * np.int32(exponent << 23).view(np.float32)


@compiled
def _power_of_two(values: Array, factor: float) -> None:
    # In base 2 the split into whole and fractional parts is exact, so reassociation cannot harm it.
    for i in range(len(values)):
        power = max(factor * values[i], -_BIAS)
        whole = np.rint(power)
        fraction = power - whole
        # Two short chains of multiplications overlap in the processor; one long chain would not.
        square = fraction * fraction
        odd = _SERIES[0]
        even = _SERIES[1]
        for n in range(2, len(_SERIES), 2):
            odd, even = odd * square + _SERIES[n], even * square + _SERIES[n + 1]
        total = odd * fraction + even
        # Adding 2^52 leaves the biased exponent in the low bits. A biased exponent of 0 is 0.0.
        exponent = np.float64(whole + (2.0**52 + _BIAS)).view(np.int64)
        values[i] = total * np.int64(exponent << 52).view(np.float64)
