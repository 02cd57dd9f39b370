"""Names for the array types in annotations."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Indices = NDArray[np.intp]
#: Examples as a user holds them: an array, a sparse matrix, a data frame or a list.
Data = Any
