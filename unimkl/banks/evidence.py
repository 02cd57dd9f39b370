"""What is known of each kernel's definiteness when a bank is built.

Built-in kernels need no test. Of a user's, as many rows are factorised as is cheap: all of them in
a small problem, which is a proof, and otherwise a sample, which finds gross mistakes early. The
rest of the proof is in `unimkl.definiteness`.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import eigvalsh

from unimkl.arrays import EPSILON, TINY, Array, Indices
from unimkl.banks import streaming
from unimkl.banks.digits import SINGLE, last_digits
from unimkl.banks.stored import Stored
from unimkl.runtime import FLOPS_PER_READ, dense, in_parallel

_CHEAP = 3e8  # M n³ up to which factorising every kernel takes a few milliseconds
_LEAST_SAMPLE = 24  # rows
_SAMPLE_SHARE = 0.3  # a sample of (this share of n²)^⅓ rows costs a fraction of one read
_ENTRIES = 256  # that are inspected for rounding
_MARGIN = 4  # times the expected norm of the rounding errors, which is still put down to them
_SINGLE_STEPS = 8  # a kernel that was computed in single precision is off by a few last digits
# Any kernel may have passed through single precision unnoticed. But that excuses nothing in a
# nearly constant one, such as a sigmoid: its size counts as at most this many times its variance.
_NEARLY_CONSTANT = 100


class Evidence(NamedTuple):
    """Sizes of eigenvalues, for each kernel.

    Attributes:
        proved: No eigenvalue lies further below 0 than this. It is infinite for an untested kernel.
        excused: How far below 0 the rounding of the entries could put an eigenvalue.
        rounding: The expected spectral norm of those rounding errors; 0 if none were noticed.
    """

    proved: Array
    excused: Array
    rounding: Array

    @classmethod
    def definite(cls, M: int) -> "Evidence":
        return cls(*np.zeros((3, M)))

    def scaled(self, factors: Array) -> "Evidence":
        return Evidence(*(sizes * factors for sizes in self))


def examine(
    stored: Stored, names: Sequence[str], n: int, order: Indices, known_error: Array
) -> Evidence:
    """Test Gram matrices, and raise ValueError if one is clearly indefinite.

    Args:
        stored: The matrices on all n examples, or on some of them.
        names: What an error calls each matrix.
        n: The number of examples.
        order: The matrices' rows, in an order that does not depend on the one that they came in.
        known_error: An error in each matrix's entries that is known already.
    """
    M = len(names)
    whole = M * stored.n**3 <= _CHEAP or stored.n < n
    count = stored.n if whole else max(_LEAST_SAMPLE, int(np.cbrt(_SAMPLE_SHARE * n * n)))
    sample = np.sort(order[np.linspace(0, stored.n - 1, min(count, stored.n)).astype(np.intp)])
    excused, rounding = allowances(stored, n, sample, known_error)

    floors = double_rounding(n, stored.peaks)
    exact = _factorisable(stored, np.arange(M), sample, floors)
    doubted = np.flatnonzero(~exact)
    shift = excused + floors
    suspect = stored.diagonals.min(axis=1) < -shift
    suspect[doubted] |= ~_factorisable(stored, doubted, sample, shift[doubted])
    if suspect.any():
        m = int(suspect.argmax())
        rows = np.union1d(sample, stored.diagonals[m].argmin())
        raise indefinite(names[m], stored.block(m, rows))
    if len(sample) < n:
        return Evidence(np.full(M, np.inf), excused, rounding)
    return Evidence(np.where(exact, 0.0, excused), excused, np.where(exact, 0.0, rounding))


def double_rounding(n: int, peak: Array | float) -> Array:
    """How far double precision, in a kernel and in its factorisation, can move an eigenvalue."""
    return np.asarray(_MARGIN * n * EPSILON * peak + TINY)


def has_cholesky(matrix: Array, shift: float) -> bool:
    """Whether matrix + shift·I is positive definite. Reads the upper triangle, and spends it."""
    matrix.flat[:: len(matrix) + 1] += shift
    return dense.factorise(np.ascontiguousarray(matrix))


def indefinite(name: str, block: Array, least: float | None = None) -> ValueError:
    """The refusal of a kernel, of which `block` is a part. `least` bounds an eigenvalue."""
    if least is None:
        least = eigvalsh(block, subset_by_index=(0, 0))[0]
    cause = (
        "more than the rounding of its entries explains. Sigmoid kernels, distances, thresholded "
        "similarities and correlations with missing values are not valid kernels. For "
        "distances use KernelStack.from_distances. For similarities pass indefinite='repair' to "
        "the estimator or to stored_bank. If it was rounded and then transformed, pass it as it "
        "was before."
    )
    for decimals in (2, 1):
        if np.array_equal(block, block.round(decimals)) and (block != block.round()).any():
            cause = (
                f"and its entries have only {decimals} decimals. If it was rounded, that is too "
                "coarse to certify a solution: keep at least 4. Otherwise pass "
                "indefinite='repair', or use KernelStack.from_distances if it holds distances."
            )
    return ValueError(
        f"{name} is indefinite (not positive semidefinite): it has an eigenvalue of "
        f"{least:.3g} or less, {cause}"
    )


def allowances(stored: Stored, n: int, sample: Indices, known_error: Array) -> tuple[Array, Array]:
    """`Evidence.excused` and `Evidence.rounding`."""
    sizes = np.abs(stored.diagonals).mean(axis=1)
    entries = np.zeros((len(sizes), _ENTRIES))
    streaming.entries(stored.layout, stored.like, stored.n, sample, entries)
    steps = np.maximum(last_digits(entries, sizes), known_error)

    # Independent errors of standard deviation σ = step/√12 have the spectral norm 2σ√n. But equal
    # entries have equal errors, which then add up as if there were fewer and heavier rows.
    rounding = np.zeros(len(sizes))
    for m in np.flatnonzero(steps).tolist():
        rows = stored.grams[m][sample[[0, len(sample) // 2, -1]]]
        repeats = stored.n / max(len(np.unique(row)) for row in rows)
        rounding[m] = steps[m] * np.sqrt(n * repeats / 3)

    variances = np.abs(sizes - entries.mean(axis=1, where=_any_or_all(entries != 0)))
    scale = np.where(steps > 0, sizes, np.minimum(sizes, _NEARLY_CONSTANT * variances))
    return np.maximum(_MARGIN * rounding, _SINGLE_STEPS * SINGLE * np.sqrt(n) * scale), rounding


def _any_or_all(mask: Array) -> Array:
    return mask | ~mask.any(axis=1, keepdims=True)


def _factorisable(stored: Stored, which: Indices, rows: Indices, shift: Array) -> Array:
    out = np.empty(len(which), dtype=bool)
    layout = stored.layout[which]
    in_parallel(
        lambda *part: streaming.factorisable(layout, stored.like, rows, shift, out, *part),
        len(which) * len(rows) ** 3 / FLOPS_PER_READ,
    )
    return out
