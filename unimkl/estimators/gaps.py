"""Subjects who lack a whole view: their features in it are the training mean."""

from collections.abc import Hashable, Mapping, Sequence

import numpy as np

from unimkl.arrays import Array, Data
from unimkl.banks.landmarks import sketch
from unimkl.banks.nystroem import row_shards
from unimkl.estimators.training_set import TrainingSet
from unimkl.frames import table
from unimkl.kernels import FeatureKernel, Kernel, spherical
from unimkl.kernels.columns import Rows
from unimkl.kernels.imputed import MeanImputed, read_observed
from unimkl.kernels.support import Support, prepares_its_own
from unimkl.parameters import has_formula_of
from unimkl.runtime import in_time

_EXPLAINED = 1e-10  # of a row's diagonal entry: with less left over, it earns no landmark


def imputed_in_training(
    kernels: Sequence[Kernel], normalize: str | None, data: TrainingSet, weight: Array
) -> list[Kernel]:
    """The kernels, with `MeanImputed` around each whose view some training row lacks."""
    sample = table(data.sample)
    weight = data.weights_of_sample(weight)
    used = [spherical(kernel) if normalize == "spherical" else kernel for kernel in kernels]
    readers = list({kernel.source(): kernel for kernel in used}.values())
    lacked = np.any(row_shards(data.rows).each(_lacked, readers), axis=0)
    observed: dict[Hashable, tuple[Rows, Array]] = {}
    for kernel, is_lacked in in_time(list(zip(readers, lacked, strict=True))):
        A, own = read_observed(kernel, sample, weight)  # which refuses scattered gaps
        if is_lacked:
            observed[kernel.source()] = A.copy(), own / own.sum()
    return [
        _mean_imputed(inner, *observed[inner.source()], data.rank, data.seed)
        if inner.source() in observed
        else kernel
        for kernel, inner in zip(kernels, used, strict=True)
    ]


def imputed_on_support(
    kernels: Mapping[int, Kernel], support: Support, share: Array
) -> tuple[dict[int, Kernel], Support]:
    """A fitted model's kernels, each with `MeanImputed` around it, and their support.

    The mean is `share` over the support rows, or a row of `share` for each kernel.
    """
    imputed: dict[int, Kernel] = {}
    prepared = dict(support.prepared)
    for m, kernel in kernels.items():
        if not (isinstance(kernel, MeanImputed) or prepares_its_own(kernel)):
            A = support.read_by(m, kernel)
            imputed[m] = wrapped = _mean_imputed(kernel, A, share if share.ndim == 1 else share[m])
            prepared[m] = wrapped.extended(A, np.ones(support.count, dtype=bool))
    return imputed, Support(support.count, support.rows, prepared)


def _mean_imputed(
    kernel: Kernel, A: Rows, share: Array, rank: int | None = None, seed: int = 0
) -> MeanImputed:
    """The mean is one row of explicit features. With a `rank`, it is projected on landmarks."""
    if has_formula_of(kernel, FeatureKernel) and isinstance(A, np.ndarray):
        return MeanImputed(kernel, (share @ A)[None], np.ones(1))
    if rank is None:
        return MeanImputed(kernel, A, share)
    found = sketch(kernel, A, rank, _EXPLAINED, np.random.default_rng(seed))
    landmarks = found.landmarks
    return MeanImputed(kernel, landmarks.rows, found.features @ share @ landmarks.whitening)


def _lacked(X: Data, kernels: Sequence[Kernel]) -> list[bool]:
    X = table(X)
    return [bool(kernel.lacking(X).any()) for kernel in kernels]
