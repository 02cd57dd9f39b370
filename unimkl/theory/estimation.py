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
    """For each kernel, a fit λ_j ≤ d j^(−α) and the numerical rank. NaN where rank < 3."""

    alpha: Array
    d: Array
    rank: Array


class EstimatedSpectra(Eigenvalues):
    """What `estimate_spectra` returns. Bounds computed from it are marked as estimates.

    Attributes:
        values: The (M, rows) eigenvalues of K_m/rows, decreasing.
        sum_spectrum: Those of Σ_m K_m/rows.
        B: The largest k_m(x, x) seen.
        c_delta: The low-correlation constant on the kernels' leading eigenspaces. It is
            optimistic, and no bound uses it unless it is passed as an argument.
        decay: `fit_decay(values)`.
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
    """Eigenvalues from Gram matrices or a kernel bank, at one eigendecomposition per kernel.

    Args:
        kernels: An (M, n, n) array, a list of Gram matrices, or a kernel bank.
        max_rows: A larger sample is cut to this many random rows. At most 5,000 are used.
        coverage: The share of each trace held by the eigenvectors that estimate `c_delta`.
        random_state: Seeds the choice of rows.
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
    """Fit α to each row of an (M, J) array on a log-log scale, and set d = max_j λ_j j^α.

    Only the `leading` largest eigenvalues enter α, by default a tenth of them and at least
    three: a sample's later ones fall faster than the population's.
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
