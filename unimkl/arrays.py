"""Names for array types, and for the limits of a double."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Indices = NDArray[np.intp]
#: Examples as a user holds them: an array, a sparse matrix, a data frame or a list.
Data = Any

EPSILON = float(np.finfo(float).eps)
TINY = float(np.finfo(float).tiny)  # keeps a divisor from being 0
