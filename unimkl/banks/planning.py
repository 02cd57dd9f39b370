"""Banks from kernel functions: checking the kernels, and putting their parts together."""

import reprlib
import zlib
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from unimkl.arguments import number, seed_of, whole
from unimkl.arrays import Array, Data
from unimkl.banks.allotment import Allotment, allot, as_column_groups
from unimkl.banks.bank import Bank
from unimkl.banks.evidence import Evidence, examine
from unimkl.banks.groups import by_source
from unimkl.banks.names import KernelNames, LinearNames
from unimkl.banks.normalisation import check_normalisation, normalised
from unimkl.banks.nystroem import needs_rank, nystroem, row_shards
from unimkl.banks.sizes import check_rows
from unimkl.banks.stored import Stored
from unimkl.banks.validation import inspect, irregular
from unimkl.frames import is_lazy
from unimkl.kernels import Kernel, spherical, tiles
from unimkl.kernels.columns import Rows
from unimkl.parameters import is_ours
from unimkl.runtime import in_time

_SAMPLE = 200  # rows on which a user's kernel is tested, if it is not stored
_MEGABYTE = 1e6


def in_bytes(cache_size: float) -> float:
    """Raises ValueError unless it is a positive number of megabytes."""
    return _MEGABYTE * number("cache_size", cache_size, 0, np.inf, "(]")


def kernel_bank(
    kernels: Sequence[Kernel],
    X: Data,
    *,
    normalize: str | None = None,
    sample_weight: ArrayLike | None = None,
    cache_size: float = 2000,
    rank: int | None = None,
    random_state: int | np.random.RandomState | None = 0,
) -> Bank:
    """Make a bank of kernel functions on the rows of X, each in the fastest form that fits.

    The bank may read X at any time, so X must not change.

    Args:
        kernels: A list of kernel objects, such as `[Linear(), Gaussian(0.1)]`.
        X: The examples, as an array, a sparse matrix, a data frame or a list. With `rank`, a
            memory-mapped array is read in blocks, and X may be a Dask array or frame.
        normalize: "multiplicative" scales each kernel to unit variance in feature space, "trace" to
            a mean diagonal entry of 1, and "spherical" to k(x, x) = 1 for every x. None leaves the
            kernels as they are.
        sample_weight: How many times each example counts in the "multiplicative" and "trace"
            normalisations. By default, once.
        cache_size: The megabytes that the bank may spend on kernel values, distances and features.
        rank: If given, each kernel is replaced by at most this many features, by Nyström's method.
            `bank.errors` is then the share of each kernel's trace that is lost.
        random_state: The seed or generator that draws the landmarks. It matters only with `rank`.

    Returns:
        A bank of the kernels, in their order.

    Raises:
        ValueError: If a kernel cannot read X or is found to be indefinite, or if X needs `rank`
            because it has too many rows or is a Dask collection.
    """
    check_normalisation(normalize, ("multiplicative", "spherical", "trace"))
    kernels = checked_kernels(kernels)
    budget = in_bytes(cache_size)
    M = len(kernels)
    if rank is not None:
        kernels = copies(kernels)
        used = [spherical(k) for k in kernels] if normalize == "spherical" else kernels
        low = nystroem(used, row_shards(X), whole("rank", rank), seed_of(random_state), budget)
        bank = Bank([low], [np.arange(M)], KernelNames(kernels), np.ones(M), Evidence.definite(M))
    elif is_lazy(X):
        raise needs_rank()
    elif normalize != "spherical" and (part := as_column_groups(kernels, X, budget)):
        bank = Bank([part], [np.arange(M)], LinearNames(kernels), np.ones(M), Evidence.definite(M))
    else:
        bank = _allotted(copies(kernels), X, normalize, budget)  # the caller's may change
    return normalised(bank, normalize, sample_weight)


def _allotted(kernels: list[Kernel], X: Data, normalize: str | None, budget: float) -> Bank:
    check_rows(kernels, X)
    groups = by_source([spherical(k) for k in kernels] if normalize == "spherical" else kernels, X)
    allotments = allot(groups, budget)
    evidence = Evidence.definite(len(kernels))
    for allotment in allotments:
        if not allotment.verified:
            _test_users_kernels(allotment, evidence)
    return Bank(
        [allotment.part for allotment in allotments],
        [allotment.members for allotment in allotments],
        KernelNames(kernels),
        np.ones(len(kernels)),
        evidence,
    )


def copies(kernels: Sequence[Kernel]) -> list[Kernel]:
    """Shallow copies. `copy.copy` takes three times as long to find the same method."""
    return [kernel.__copy__() for kernel in kernels]


def checked_kernels(kernels: object) -> list[Kernel]:
    kinds = set(map(type, kernels)) if isinstance(kernels, Sequence) else {object}
    if not isinstance(kernels, Sequence) or not all(issubclass(kind, Kernel) for kind in kinds):
        raise ValueError(
            "kernels must be a list of kernel objects, such as [Linear(), Gaussian(0.1)], not "
            f"{reprlib.repr(kernels)}. Call a class, and wrap a function in FunctionKernel."
        )
    if not kernels:
        raise ValueError("At least one kernel is needed.")
    for kind in kinds:
        if kind.__call__ is not Kernel.__call__ and _inherits_its_values(kind):
            raise ValueError(
                f"{kind.__name__} overrides __call__, which no solver uses. Override block."
            )
    return list(kernels)


def _inherits_its_values(kind: type) -> bool:
    methods = (getattr(kind, name, Kernel.block) for name in ("prepare", "block", "distances"))
    return all(map(is_ours, methods))


def _test_users_kernels(allotment: Allotment, evidence: Evidence) -> None:
    """Write what is found into their entries of `evidence`."""
    pairs = [(kernel, group.A) for group in allotment.groups for kernel in group.kernels]
    users = [k for k, (kernel, _) in enumerate(pairs) if not kernel.known_definite]
    if not users:
        return
    grams = allotment.grams
    stored = Stored([grams[k] if grams else _sampled(*pairs[k]) for k in in_time(users)], np.inf)
    names = [pairs[k][0].label for k in users]
    skew, order, _ = inspect(stored, names)
    found = examine(stored, names, allotment.part.n, order, skew * stored.peaks)
    for known, new in zip(evidence, found, strict=True):
        known[allotment.members[users]] = new


def _sampled(kernel: Kernel, A: Rows) -> Array:
    """The kernel on some rows. They are chosen by their content, so shuffling changes nothing."""
    if sparse.issparse(A):
        keys = np.diff(A.indptr) + A.sum(axis=1)
    elif A.dtype.kind not in "biuf":
        keys = np.array([zlib.crc32(str(row.tolist()).encode()) for row in A])
    else:
        keys = A.reshape(len(A), -1) @ irregular(A[0].size)
    places = np.linspace(0, len(keys) - 1, min(_SAMPLE, len(keys))).astype(np.intp)
    rows = A[np.argsort(keys)[places]]
    return tiles.rectangular(kernel.block, rows, rows)


_Labels = KernelNames  # the name in pickles of 0.1.0 and 0.2.0
