"""Spectra estimated from Gram matrices. They are biased, so bounds from them are no guarantees."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import eigh, eigvalsh

from unimkl.arguments import number, whole
from unimkl.arrays import Array, Data
from unimkl.banks import as_bank
from unimkl.theory.spectra import Eigenvalues

_FEWEST_POINTS = 3  # through which a line is more than an interpolation
_TAIL_FACTOR = 10  # only a sample's leading tenth of eigenvalues is near the population's

_MOST_ROWS = 5000  # an eigendecomposition costs rows³, and there is one for each kernel
_NOISE = 1e-7  # of the largest eigenvalue: what single-precision kernels can resolve


class Decay(NamedTuple):
    """For each kernel, a law λ_j ≤ d j^(−α) that was fitted to its eigenvalues.

    Attributes:
        alpha: Each kernel's exponent α, or NaN if its rank is below 3.
        d: The least factor d for which the law holds up to the rank, or NaN likewise.
        rank: The number of each kernel's eigenvalues that stand out from rounding error.
    """

    alpha: Array
    d: Array
    rank: Array


class EstimatedSpectra(Eigenvalues):
    """What `estimate_spectra` returns. Bounds computed from it are marked as estimates.

    Args:
        values: The eigenvalues of each Gram matrix, divided by its number of rows. Each kernel has
            a row of them, in decreasing order.
        sum_spectrum: The same for the sum of the Gram matrices.
        B: The largest k_m(x, x) that was seen.
        c_delta: The low-correlation constant on the kernels' leading eigenspaces. It is optimistic,
            and no bound uses it unless you pass it as an argument.

    Attributes:
        decay: The result of `fit_decay(values)`. The arguments are attributes too.
    """

    estimated = True

    def __init__(self, values: Array, *, sum_spectrum: Array, B: float, c_delta: float) -> None:
        super().__init__(values, sum_spectrum=sum_spectrum)
        self.B = B
        self.c_delta = c_delta
        self.decay = fit_decay(values)


def estimate_spectra(
    kernels: Data, *, max_rows: int = 500, coverage: float = 0.99, random_state: int | None = 0
) -> EstimatedSpectra:
    """Estimate the kernels' spectra from a sample, at one eigendecomposition for each kernel.

    The eigenvalues of a sample are biased, so bounds that rest on them are no guarantees.

    Args:
        kernels: The Gram matrices, as an (M, n, n) array, a list or a kernel bank.
        max_rows: A larger sample is cut to this many random rows.
        coverage: The share of each kernel's trace that is held by the eigenvectors from which
            `c_delta` is estimated.
        random_state: The seed for the choice of rows.

    Returns:
        The spectra, together with estimates of B, of `c_delta` and of their decay.

    Raises:
        ValueError: If more than 5,000 rows would be used.
    """
    max_rows = whole("max_rows", max_rows)
    number("coverage", coverage, 0, 1, "(]")
    bank = as_bank(kernels)
    rows = min(bank.n, max_rows)
    if rows > _MOST_ROWS:
        raise ValueError(f"max_rows must be at most {_MOST_ROWS}: each kernel costs rows³ work")
    index = np.sort(np.random.default_rng(random_state).choice(bank.n, rows, replace=False))

    values = np.empty((bank.M, rows))
    total = np.zeros((rows, rows))
    B = 0.0
    leading = np.empty((rows, 0))
    for m in range(bank.M):
        K = bank.block(m, index)
        total += K
        B = max(B, float(K.diagonal().max()))
        # More columns than rows are dependent, so c_delta is 0 and no more vectors are needed.
        if leading.shape[1] > rows:
            values[m] = eigvalsh(K)[::-1] / rows
            continue
        spectrum, vectors = eigen_directions(K)
        values[m] = spectrum / rows
        covered = np.cumsum(spectrum) - spectrum
        keep = (covered < coverage * spectrum.sum()) & resolved(spectrum)
        leading = np.hstack([leading, vectors[:, keep]])

    values = np.maximum(values, 0)
    summed = np.maximum(eigvalsh(total)[::-1] / rows, 0)
    # Clipping rounding errors at 0 raises the traces, and these two must keep up with them.
    B = max(B, float(values.sum(axis=1).max()))
    summed[0] += max(0, values.sum() - summed.sum())
    least = eigvalsh(leading.T @ leading).min(initial=1) if leading.shape[1] <= rows else 0
    c_delta = float(least) if least > _NOISE else 0.0
    return EstimatedSpectra(values, sum_spectrum=summed, B=B, c_delta=c_delta)


def fit_decay(values: ArrayLike, *, leading: int | None = None) -> Decay:
    """Fit a law λ_j ≤ d j^(−α) to the eigenvalues of each kernel.

    The exponent α is the slope of a line on a log-log scale, negated, and then d = max_j λ_j j^α.

    Args:
        values: An (M, J) array with a row of eigenvalues for each kernel, in any order.
        leading: How many of the largest eigenvalues the line is fitted to, which is at least 3. The
            default is a tenth of them, since a sample's later eigenvalues fall faster than the
            population's.

    Returns:
        Each kernel's α, d and numerical rank.
    """
    spectra = -np.sort(-Eigenvalues(values).values)
    if leading is None:
        leading = max(_FEWEST_POINTS, spectra.shape[1] // _TAIL_FACTOR)
    leading = whole("leading", leading, _FEWEST_POINTS)
    rank = resolved(spectra).sum(axis=1)
    alpha, d = np.full((2, len(spectra)), np.nan)
    for m in np.flatnonzero(rank >= _FEWEST_POINTS):
        log_j, log_value = np.log(np.arange(1, rank[m] + 1)), np.log(spectra[m, : rank[m]])
        alpha[m] = -np.polyfit(log_j[:leading], log_value[:leading], 1)[0]
        d[m] = np.exp((log_value + alpha[m] * log_j).max())
    return Decay(alpha, d, rank)


def eigen_directions(K: Array) -> tuple[Array, Array]:
    """Decreasing eigenvalues, and their eigenvectors as columns."""
    values, vectors = eigh(K, driver="evd")
    return values[::-1], vectors[:, ::-1]


def resolved(spectra: Array) -> Array:
    """Which eigenvalues stand out from rounding error."""
    return spectra > _NOISE * spectra.max(axis=-1, keepdims=True)
