"""Refusing exact kernels on more rows than they could ever finish."""

from collections.abc import Sequence

import numpy as np

from unimkl.arrays import Data
from unimkl.frames import table
from unimkl.kernels import Kernel
from unimkl.kernels.support import columns_read, prepares_its_own

MOST_ROWS = 1_000_000  # for n² kernel values: one pass over them then takes ten minutes or more


def check_rows(kernels: Sequence[Kernel], X: Data) -> None:
    """Refuse before X is read. A kernel on one column passes, since its rank may prove low."""
    shape = (len(X),) if isinstance(X, list) else getattr(X, "shape", ())
    if not shape or shape[0] <= MOST_ROWS:
        return
    X = table(X)
    for kernel in kernels:
        plain = len(X.shape) == 2 and not prepares_its_own(kernel)
        if not (kernel.matrix_free or (plain and np.size(columns_read(kernel, X)) == 1)):
            raise too_many_rows(kernel, X.shape[0])


def too_many_rows(kernel: Kernel, n: int) -> ValueError:
    return ValueError(
        f"{kernel.label} on {n:,} rows needs n² kernel values, which is refused beyond "
        f"{MOST_ROWS:,} rows. Pass rank=, such as rank=200, to replace each kernel by that many "
        "features."
    )
