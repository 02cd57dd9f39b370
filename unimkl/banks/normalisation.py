"""Scaling kernels to a common size, from their diagonals and one product."""

import numpy as np
from numpy.typing import ArrayLike

from unimkl.arguments import row_weights
from unimkl.arrays import Array
from unimkl.banks.bank import Bank

# A variance below this share of the diagonal has few digits that are not rounding.
_CONSTANT = 1e-10


def check_normalisation(normalize: str | None, allowed: tuple[str, ...]) -> None:
    if normalize is not None and normalize not in allowed:
        raise ValueError(f"normalize must be None or one of {allowed}, not {normalize!r}.")


def normalised(
    bank: Bank, normalize: str | None, sample_weight: ArrayLike | None, means: Array | None = None
) -> Bank:
    """Scale to unit variance in feature space ("multiplicative") or unit mean diagonal ("trace").

    A weight counts as that many copies of its example. Constant kernels keep their scale.
    `means` are the kernels' mean rows, if they are at hand.
    """
    if normalize not in ("multiplicative", "trace"):
        return bank
    weight = row_weights(sample_weight, bank.n)
    weight = weight / weight.sum()
    size = diagonal = bank.weighted_traces(weight)
    if normalize == "multiplicative":
        size = bank.variances(weight) if means is None else diagonal - means @ weight
    return bank.rescaled(1 / np.where(size > _CONSTANT * diagonal, size, 1.0))
