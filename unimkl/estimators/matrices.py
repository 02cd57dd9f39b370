"""What a training stack shows: who lacks each view, and the scale of distances."""

import numpy as np

from unimkl.arrays import TINY, Array
from unimkl.estimators.stack import KernelStack

_ZERO = 1e-3  # of the mean distance: what rounding may leave of a subject's distance from itself


def presence(stack: KernelStack) -> Array | None:
    """For each kernel, which training subjects have its view. None if all have all.

    Whoever lacks one leaves a NaN in every other row, so one row shows whether to look further.
    """
    rows = stack.numbers
    present = np.ones((stack.M, len(rows)), dtype=bool)
    for m, gram in enumerate(stack.grams):
        if np.isnan(gram[rows[0], rows]).any():
            present[m] = np.isnan(stack.matrix(m, rows)).sum(axis=1) < len(rows) - 1
    return None if present.all() else present


def mean_distances(stack: KernelStack, present: Array | None, share: Array) -> Array:
    """Among the training subjects, for a stack from distances."""
    assert stack.widths is not None
    means = np.ones(stack.M)
    for m in range(stack.M):
        has = np.ones(len(share), dtype=bool) if present is None else present[m]
        D = -np.log(stack.matrix(m, stack.numbers)[has][:, has] + TINY)
        if D.diagonal().max(initial=0) > _ZERO:
            raise ValueError(
                f"Matrix {m} is not 0 on its diagonal, so it holds no distances. For similarities, "
                "use KernelStack itself and indefinite='repair'."
            )
        own = _share_of(has, share, m)
        means[m] = own @ D @ own
    return np.where(means > TINY, means * stack.widths, 1.0)


def filled(K: Array, m: int, present: Array | None, share: Array, mean: Array | None) -> Array:
    """Kernel m against the training subjects, where whoever lacks the view is the training mean.

    `mean` is that of the training rows. Without it, the rows of K are those.
    """
    has = np.ones(K.shape[1], dtype=bool) if present is None else present[m]
    if has.all() and not np.isnan(K[:, 0]).any():
        return K
    own = _share_of(has, share, m)
    K = K.astype(float)
    lacks = np.isnan(K[:, has]).all(axis=1)
    K[:, ~has] = (K[:, has] @ own)[:, None]
    K[lacks] = own @ K[has] if mean is None else mean
    return K


def _share_of(has: Array, share: Array, m: int) -> Array:
    if not share[has].any():
        raise ValueError(f"kernel {m} has non-finite entries (NaN) for every training subject.")
    return share[has] / share[has].sum()
