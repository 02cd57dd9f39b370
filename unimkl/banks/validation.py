"""Refuse what is clearly not a kernel, at the price of about one read of the matrices.

Fast tests name suspects, and only suspects are examined entry by entry.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.sparse

from unimkl.arrays import Array, Indices
from unimkl.banks import streaming
from unimkl.banks.bank import Products
from unimkl.banks.stored import Stored
from unimkl.runtime import in_parallel

_NOISE = 2e-4  # errors up to this fraction of the diagonal pass for rounding


def gram_matrices(grams: Any, names: Sequence[str]) -> list[Array]:
    """Square float matrices of one size and dtype with contiguous rows; views where possible."""
    matrices: list[Array] = []
    for name, gram in zip(names, grams, strict=True):
        if callable(gram):
            raise ValueError(
                f"{name} is a function, not a Gram matrix. Pass kernel(X) for each kernel, or "
                "unimkl.banks.kernel_bank(kernels, X)."
            )
        gram = np.asarray(gram.toarray() if scipy.sparse.issparse(gram) else gram)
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


def check_stored(stored: Stored, names: Sequence[str]) -> None:
    n, M = stored.n, len(names)
    x = np.sin(np.arange(n) ** 2.0 + 1)
    x += np.sign(x)  # an irregular probe with no small entry
    upper, lower = stored.probe(x)
    with np.errstate(invalid="ignore"):
        size = np.abs(stored.diagonals).mean(axis=1)
        lopsided = ~(np.abs(upper - lower).max(axis=1) <= _NOISE * size) | np.isinf(size)
    for m in np.flatnonzero(lopsided).tolist():
        check_entries(stored.grams[m], names[m])

    # A Cholesky factorisation of as many examples as a fraction of the read pays for.
    index = sample(n, int(np.cbrt(max(5e6 / M, 24**3, 0.3 * n * n))))
    shift = _NOISE * np.sqrt(len(index)) * size + 1e-300
    definite = np.empty(M, dtype=bool)
    in_parallel(
        lambda *part: streaming.factorisable(
            stored.layout, stored.like, index, shift, definite, *part
        ),
        M * len(index) ** 3 / 8,
    )
    lowest = stored.diagonals.argmin(axis=1)
    for m in np.flatnonzero(~definite | (stored.diagonals.min(axis=1) < -shift)).tolist():
        check_definite(stored.block(m, np.union1d(index, lowest[m])), names[m], size[m])


def sample(n: int, count: int) -> Indices:
    """About `count` examples, in runs that share cache lines, spread over all n."""
    if count >= n:
        return np.arange(n)
    starts = np.linspace(0, n - 8, max(2, count // 8)).astype(np.intp)
    return np.unique(np.maximum(starts[:, None] + np.arange(8), 0))


def check_entries(gram: Array, name: str) -> None:
    """Finite, and symmetric up to rounding."""
    noise = _noise(gram, np.abs(gram.diagonal()).mean())
    for start in range(0, len(gram), 256):
        rows, columns = gram[start : start + 256], gram[:, start : start + 256].T
        if not (np.isfinite(rows).all() and np.isfinite(columns).all()):
            raise ValueError(f"{name} has non-finite entries (NaN or infinity).")
        excess = np.abs(rows - columns) - _NOISE * np.abs(rows)
        if excess.max() > 1.01 * noise:
            i, j = np.unravel_index(excess.argmax(), excess.shape)
            raise ValueError(
                f"{name} is not symmetric: between examples {start + i} and {j} it holds both "
                f"{rows[i, j]:.6g} and {columns[i, j]:.6g}."
            )


def check_definite(block: Array, name: str, size: float) -> None:
    _check_eigenvalue(np.linalg.eigvalsh(block)[0], len(block), block, size, name)


def check_forms(products: Products) -> None:
    """Catch what the sampled test missed, should a solver run into it."""
    if products.forms.min() >= 0:
        return
    bank, squared, size = products.bank, products.squared, products.bank.sizes
    for m in np.flatnonzero(products.forms < -_NOISE * np.sqrt(bank.n) * size * squared).tolist():
        raw = bank.block(m, sample(bank.n, 64)) / bank.scale[m]
        least, own = products.forms[m] / squared / bank.scale[m], size[m] / bank.scale[m]
        _check_eigenvalue(least, bank.n, raw, own, bank.names[m])


def _check_eigenvalue(least: float, n: int, entries: Array, size: float, name: str) -> None:
    """`least` bounds an eigenvalue of n examples' kernel, of which `entries` are some."""
    if least >= -2 * np.sqrt(n) * _noise(entries, size):
        return
    cause = (
        "more than rounding explains. Sigmoid kernels and distance matrices are not valid kernels."
    )
    decimals = _decimals(entries)
    if decimals is not None and least >= -np.sqrt(n) * 10.0**-decimals:
        cause = (
            f"and its entries have only {decimals} decimals. If it was rounded, that is too coarse "
            "to certify a solution: keep at least 4."
        )
    raise ValueError(
        f"{name} is indefinite (not positive semidefinite): it has an eigenvalue of "
        f"{least:.3g} or less, {cause}"
    )


def _noise(gram: Array, size: float) -> float:
    """How far an entry may be off: a fraction of `size`, or the last decimal it was rounded to."""
    decimals = _decimals(gram) or 0
    # Whole numbers, tenths and hundredths are more likely exact than rounded.
    return max(_NOISE * size, 10.0**-decimals * (decimals > 2))


@np.errstate(invalid="ignore")
def _decimals(gram: Array) -> int | None:
    """How many decimals the entries have, if they are few."""
    for decimals in range(12):
        shifted = gram[:64, :64].astype(float) * 10.0**decimals
        if (np.abs(shifted - shifted.round()) <= 2e-7 * np.abs(shifted)).all():
            return decimals
    return None
