"""What a model of strings has learnt: the weight of each k-mer, and of each letter by place."""

from dataclasses import dataclass
from typing import cast

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator

from unimkl.arrays import Array, Indices
from unimkl.estimators.computed import Computed
from unimkl.estimators.fitted import Fitted
from unimkl.estimators.terms import Term
from unimkl.inspection.groups import Choice, positions_of
from unimkl.inspection.models import innermost
from unimkl.kernels import Spectrum, StringKernel, WeightedDegree
from unimkl.kernels.columns import parse
from unimkl.kernels.sequences import ALPHABET
from unimkl.kernels.support import unwrapped

_COMMON = 0.003  # a rarer letter, such as N in DNA, is no part of the background


@dataclass(frozen=True, eq=False)
class KmerWeights:
    """What `kmer_weights` found. A k-mer is a run of k letters.

    Attributes:
        kmers: The k-mers, sorted by the size of their weights with the largest first.
        weights: What each occurrence of a k-mer adds to the decision value. With several tasks,
            there is a last axis over them.
    """

    kmers: list[str]
    weights: Array


@dataclass(frozen=True, eq=False)
class PositionWeights:
    """What `position_weights` found.

    Attributes:
        positions: The positions in the strings. They are negative if the kernels count from the
            end.
        letters: The letters that are common in the model's strings.
        weights: `weights[i, a]` is how much `letters[a]` at `positions[i]` raises the mean decision
            value. With several tasks, there is a last axis over them.
    """

    positions: Indices
    letters: str
    weights: Array

    @property
    def importance(self) -> Array:
        """For each position, the root mean square of its weights."""
        return np.sqrt(np.mean(self.weights.reshape(len(self.positions), -1) ** 2, axis=1))


def kmer_weights(model: BaseEstimator, kernels: Choice | None = None) -> KmerWeights:
    """Find the weight of each k-mer that a fitted model's `Spectrum` kernels have seen.

    Args:
        model: A fitted estimator, or a `Pipeline` or a search that ends in one.
        kernels: The names or positions of the kernels to sum over. By default these are all its
            `Spectrum` kernels, which must then read the same strings.

    Returns:
        The k-mers and their weights, with the largest effects first.

    Raises:
        ValueError: If no such kernel has weight, or they read different columns or windows.
    """
    fitted, terms = _terms(model, kernels, Spectrum)
    if len({(parse(own.columns), parse(own.window)) for own in _kernels(terms)}) > 1:
        raise _cannot_add("columns or windows")
    totals: dict[str, Array] = {}
    for term in terms:
        rows = term.rows
        columns, places = np.unique(rows.indices, return_inverse=True)
        counts = sparse.csr_array((rows.data, places, rows.indptr), (rows.shape[0], len(columns)))
        kmers = cast(Spectrum, term.kernel).kmers(columns)
        for kmer, weight in zip(kmers, counts.T @ term.coef.T, strict=True):
            totals[kmer] = totals.get(kmer, 0) + weight
    kmers, weights = list(totals), np.array(list(totals.values()))
    order = np.argsort(-np.abs(weights).max(axis=1), kind="stable")
    return KmerWeights([kmers[j] for j in order], fitted.coding.shaped(weights[order]))


def position_weights(model: BaseEstimator, kernels: Choice | None = None) -> PositionWeights:
    """Find the effect of each letter at each position, under a model's `WeightedDegree` kernels.

    The effect of letter a at position i is E[f | x_i = a] − E[f], where f is the decision value and
    the letters of the string x are drawn evenly and independently. This is the positional oligomer
    importance of order 1 (Sonnenburg, Zien, Philips and Rätsch, 2008).

    Args:
        model: A fitted estimator, or a `Pipeline` or a search that ends in one.
        kernels: The names or positions of the kernels to sum over. By default these are all its
            `WeightedDegree` kernels, which must then read the same column.

    Returns:
        The effects, with their positions and letters.

    Raises:
        ValueError: If no such kernel has weight, or they read different columns, or count positions
            from different ends.
    """
    fitted, terms = _terms(model, kernels, WeightedDegree)
    if len({parse(own.place()[0]) for own in _kernels(terms)}) > 1:
        raise _cannot_add("columns")
    counts = sum(np.bincount(term.rows.ravel(), minlength=len(ALPHABET)) for term in terms)
    letters = np.flatnonzero(counts >= _COMMON * np.sum(counts))
    starts = [own.place()[1].start or 0 for own in _kernels(terms)]
    if min(starts) < 0 <= max(starts):
        raise _cannot_add("ends of the strings")
    first = min(starts)
    last = max(start + term.rows.shape[1] for start, term in zip(starts, terms, strict=True))
    weights = np.zeros((last - first, len(letters), len(terms[0].coef)))
    for start, term in zip(starts, terms, strict=True):
        kernel = cast(WeightedDegree, term.kernel)
        strands = kernel.strands(term.rows)
        for strand in strands:
            own = _letter_effects(kernel, strand, term.coef / len(strands), letters)
            weights[start - first :][: len(own)] += own
    shown = "".join(ALPHABET[letter] for letter in letters)
    return PositionWeights(np.arange(first, last), shown, fitted.coding.shaped(weights))


def _letter_effects(kernel: WeightedDegree, rows: Array, coef: Array, letters: Indices) -> Array:
    """(positions, letters, tasks). One letter of a k-mer leaves k − 1 to match by chance."""
    length = rows.shape[1]
    degree = kernel.degree
    shifts = kernel.shifts(rows)
    unmatchable = np.pad(np.cumsum(~np.isin(rows, letters), axis=1), ((0, 0), (1, 0)))
    effects = np.zeros((length, len(letters), len(coef)))
    for offset, factor in enumerate(shifts, -(len(shifts) // 2)):
        start, stop = max(-offset, 0), length - max(offset, 0)  # the part that stays in the string
        ends = np.zeros((len(rows), length + 1))  # its running sum is what each letter can earn
        for k in range(1, min(degree, stop - start) + 1):
            firsts, beyond = slice(start, stop - k + 1), slice(start + k, stop + 1)
            worth = 2 * (degree - k + 1) / (degree * (degree + 1)) / len(letters) ** (k - 1)
            matchable = unmatchable[:, firsts] == unmatchable[:, beyond]
            possible = np.where(matchable, factor * worth, 0.0)
            ends[:, firsts] += possible
            ends[:, beyond] -= possible
        earned = np.cumsum(ends, axis=1)[:, start:stop]
        for a, letter in enumerate(letters):
            own = np.where(rows[:, start:stop] == letter, earned, 0.0)
            effects[start + offset : stop + offset, a] += own.T @ coef.T
    return effects - effects.mean(axis=1, keepdims=True)


def _terms(wrapped: BaseEstimator, kernels: Choice | None, kind: type) -> tuple[Fitted, list[Term]]:
    model, _ = innermost(wrapped)
    fitted = model._fitted
    held = fitted.source.kernels if isinstance(fitted.source, Computed) else []
    chosen = {m for m, kernel in enumerate(held) if type(unwrapped(kernel)) is kind}
    if kernels is not None:
        chosen &= set(positions_of(kernels, model.kernel_names_))
    terms = [term for term in fitted.terms() if term.m in chosen] if chosen else []
    if not terms:
        raise ValueError(f"The model gives weight to no such {kind.__name__} kernel.")
    return fitted, terms


def _kernels(terms: list[Term]) -> list[StringKernel]:
    return [cast(StringKernel, term.kernel) for term in terms]


def _cannot_add(things: str) -> ValueError:
    return ValueError(
        f"These kernels read different {things}, so their weights cannot be added. Choose some "
        "with kernels=, by name or position."
    )
