"""Refuse matrices that are not square, finite and symmetric, at the price of one read.

Fast tests name suspects, and only suspects are examined entry by entry.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from unimkl.arrays import Array, Data, Indices
from unimkl.banks.digits import last_digits
from unimkl.banks.stored import Stored
from unimkl.kernels.tiles import spans

_ASYMMETRY = 2e-4  # up to this share of the diagonal, it passes for rounding
_LAST_BITS = 16  # units of the last place that the probe's own sums may differ by
_ROWS = 256  # that are compared with their columns at once


def gram_matrices(grams: Data, names: Sequence[str]) -> list[Array]:
    """Square float matrices of one size and dtype with contiguous rows; views where possible."""
    matrices: list[Array] = []
    for name, gram in zip(names, grams, strict=True):
        if callable(gram):
            raise ValueError(
                f"{name} is a function, not a Gram matrix. Pass kernel(X) for each kernel, or "
                "unimkl.banks.kernel_bank(kernels, X)."
            )
        if gram.ndim != 2 or gram.shape[0] != gram.shape[1] or not gram.size:
            raise ValueError(
                f"{name} has shape {gram.shape}, not that of a square Gram matrix. "
                "Pass an (M, n, n) array or a list of n x n matrices: for one kernel K, [K]."
            )
        if matrices and gram.shape != matrices[0].shape:
            raise ValueError(
                f"{name} has shape {gram.shape}, but {names[0]} has shape {matrices[0].shape}."
            )
        if gram.dtype.kind not in "fiubO":
            raise ValueError(f"{name} must hold real numbers, not {gram.dtype}.")
        matrices.append(gram.T if gram.flags.f_contiguous else gram)
    dtype = np.dtype(np.float32 if all(gram.dtype == np.float32 for gram in matrices) else float)
    return [
        gram
        if (gram.dtype, gram.strides[1]) == (dtype, dtype.itemsize)
        else gram.astype(dtype, "C")
        for gram in matrices
    ]


class Inspection(NamedTuple):
    """What one read of some Gram matrices shows.

    Attributes:
        skew: The typical difference between K_ij and K_ji in each, relative to its peak.
        order: The examples, in an order that shuffling them does not change.
        total: The plain sum of the matrices, if it fits the budget.
    """

    skew: Array
    order: Indices
    total: Array | None


def inspect(stored: Stored, names: Sequence[str]) -> Inspection:
    """Raises ValueError unless the matrices are finite, and symmetric up to rounding."""
    x = irregular(stored.n)
    left, right, total = stored.probe(x)
    with np.errstate(invalid="ignore"):
        sizes = np.abs(stored.diagonals).mean(axis=1)
        worst = np.abs(left - right).max(axis=1)
    for m in np.flatnonzero(~(worst <= _ASYMMETRY * sizes) | np.isinf(sizes)).tolist():
        _check_entries(stored.grams[m], names[m])
    skew = worst / np.linalg.norm(x) / np.where(stored.peaks > 0, stored.peaks, 1)
    skew[skew <= _LAST_BITS * np.finfo(stored.like.dtype).eps] = 0
    rows = stored.grams[0] if total is None else total
    return Inspection(skew, np.argsort(np.einsum("ij,ij->i", rows, rows)), total)


def irregular(n: int) -> Array:
    """A probe with no pattern and no small entry."""
    x = np.sin(np.arange(n) ** 2.0 + 1)
    return x + np.sign(x)


def _check_entries(gram: Array, name: str) -> None:
    """Finite, and symmetric up to rounding."""
    noise = max(_ASYMMETRY * np.abs(gram.diagonal()).mean(), (1 + _ASYMMETRY) * _last_decimal(gram))
    for span in spans(len(gram), _ROWS):
        rows, columns = gram[span], gram[:, span].T
        if not (np.isfinite(rows).all() and np.isfinite(columns).all()):
            raise ValueError(f"{name} has non-finite entries (NaN or infinity).")
        excess = np.abs(rows - columns) - _ASYMMETRY * np.abs(rows)
        if excess.max() > noise:
            i, j = np.unravel_index(excess.argmax(), excess.shape)
            raise ValueError(
                f"{name} is not symmetric: between examples {span.start + i} and {j} it holds both "
                f"{rows[i, j]:.6g} and {columns[i, j]:.6g}."
            )


def _last_decimal(gram: Array) -> float:
    corner = np.nan_to_num(gram[:_ROWS, :_ROWS], posinf=0, neginf=0).astype(float).reshape(1, -1)
    return float(last_digits(corner, np.zeros(1))[0])
