"""Banks from Gram matrices."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from operator import add

import numpy as np
from numpy.typing import ArrayLike

from unimkl import labels
from unimkl.arrays import Array, Data
from unimkl.banks.bank import Bank
from unimkl.banks.evidence import examine
from unimkl.banks.normalisation import check_normalisation, normalised
from unimkl.banks.planning import in_bytes
from unimkl.banks.repair import clipped
from unimkl.banks.stored import Stored
from unimkl.banks.validation import gram_matrices, inspect

_WORTH_A_SUM = 10  # kernels, from which their sum is kept: it adds a tenth to their memory
_NOT_WORTH_A_COPY = 1e-11  # asymmetry up to this is only allowed for in the certificate


def stored_bank(
    grams: Data,
    *,
    names: Sequence[str] | None = None,
    normalize: str | None = None,
    sample_weight: ArrayLike | None = None,
    cache_size: float = 2000,
    indefinite: str = "error",
) -> Bank:
    """Check Gram matrices, and make a bank of them.

    Symmetric matrices that are all float64 or all float32 are read in place, if they are
    contiguous, and may be memory-mapped. So they must not change while the bank is in use.

    Args:
        grams: An array of shape (M, n, n), or a list of n × n matrices. Data frames are matched by
            their labels.
        names: A name for each kernel. By default, "kernel 0", "kernel 1" and so on.
        normalize: "multiplicative" scales each kernel to unit variance in feature space, and
            "trace" to a mean diagonal entry of 1. None leaves the kernels as they are.
        sample_weight: How many times each example counts in the "multiplicative" and "trace"
            normalisations. By default, once.
        cache_size: The megabytes that the weighted sum of the kernels may take. If it does not fit,
            it is computed row by row.
        indefinite: What to do with a matrix that is not positive semidefinite: "error" refuses it,
            and "repair" sets its negative eigenvalues to 0.

    Returns:
        A bank of the M kernels, in their order.

    Raises:
        ValueError: If the matrices are not square, of one size, finite and symmetric, or if one is
            found to be indefinite. Large matrices are tested here only on a sample of their rows.
    """
    check_normalisation(normalize, ("multiplicative", "trace"))
    given = labels.matrices(grams if isinstance(grams, Sequence) else list(np.atleast_1d(grams)))
    M = len(given.values)
    if M == 0:
        raise ValueError("At least one kernel is needed.")
    numbered = [f"kernel {m}" for m in range(M)]
    if names is not None and len(names) != M:
        raise ValueError(f"There are {len(names)} names for {M} kernels.")
    cited = numbered if names is None else [f"kernel {m} ({name})" for m, name in enumerate(names)]
    given = given.symmetric()
    stored = Stored(gram_matrices(given.values, cited), in_bytes(cache_size))
    repairs = clipped(stored, cited) if wants_repair(indefinite) else {}
    if repairs:
        grams = [repairs[m].gram if m in repairs else K for m, K in enumerate(stored.grams)]
        stored = Stored(gram_matrices(grams, cited), stored.budget)
    skew, order, total = inspect(stored, cited)
    evidence = examine(stored, cited, stored.n, order, skew * stored.peaks)
    if skew.max() > _NOT_WORTH_A_COPY:
        stored = Stored([np.add(K, K.T, order="C") / 2 for K in stored.grams], stored.budget)
    else:
        stored = Stored(
            stored.grams, stored.budget, skew.max(), total if M >= _WORTH_A_SUM else None
        )
    bank = Bank(
        [stored],
        [np.arange(M)],
        numbered if names is None else list(names),
        np.ones(M),
        evidence,
        given.rows,
        {m: repair.basis for m, repair in repairs.items()},
    )
    (sample_weight,) = labels.aligned(bank.labels, sample_weight=sample_weight)
    return normalised(bank, normalize, sample_weight)


def wants_repair(indefinite: object) -> bool:
    if not isinstance(indefinite, str) or indefinite not in ("error", "repair"):
        raise ValueError(f"indefinite must be 'error' or 'repair', not {indefinite!r}.")
    return indefinite == "repair"


def conjugated(bank: Bank, factors: Array) -> Bank:
    """A stored bank with each entry K_m[i, j] times factors[m, i] · factors[m, j]."""
    (part,) = bank.parts
    grams = [bank.gram(m) * np.outer(own, own) for m, own in enumerate(factors)]
    evidence = bank.evidence.scaled(np.where(factors.any(axis=1), factors.max(axis=1) ** 2, 1))
    return replace(bank, parts=[Stored(grams, part.budget)], raw_evidence=evidence)


def as_bank(kernels: Data) -> Bank:
    """Turn any form of kernels that a `Problem` takes into a bank.

    Args:
        kernels: A bank, Gram matrices as for `stored_bank`, or a list that mixes banks with single
            Gram matrices.

    Returns:
        The bank itself if one was given, and otherwise a bank of all the kernels in their order.
    """
    if isinstance(kernels, Bank):
        return kernels
    if isinstance(kernels, list | tuple) and any(isinstance(item, Bank) for item in kernels):
        return reduce(add, (k if isinstance(k, Bank) else stored_bank([k]) for k in kernels))
    return stored_bank(kernels)
