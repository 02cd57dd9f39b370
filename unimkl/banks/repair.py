"""Removing the noise of rounding from Gram matrices.

Rounding gives a kernel spurious eigenvalues of both signs, and at large C a model exploits them.
A ridge does not stop that, nor does zeroing the negative ones alone. So every eigenvalue within the
noise is zeroed. New rows carry the same noise, and must be projected on the eigenvectors that are
kept; it comes to the same to project alpha, kernel by kernel.
"""

from dataclasses import replace
from typing import NamedTuple, cast

import numpy as np

from unimkl.arrays import Array, Indices
from unimkl.banks.bank import Bank
from unimkl.banks.evidence import Evidence, double_rounding, has_cholesky, indefinite
from unimkl.banks.part import Part
from unimkl.banks.stored import Stored
from unimkl.runtime import check_time, in_time

_EDGE = 1.05  # the noise reaches about as far above 0 as below it
_MOST_ROWS = 10_000  # an eigendecomposition then takes minutes, and 3 GB


class _Repair(NamedTuple):
    """An unscaled kernel without its noise, and an orthonormal basis of its range."""

    gram: Array
    basis: Array


def repaired(bank: Bank, noisy: Indices) -> Bank:
    """The bank with those of the `noisy` kernels repaired that are stored and indefinite."""
    if bank.n > _MOST_ROWS or not len(noisy):
        return bank
    parts: list[Part] = []
    members: list[Indices] = []
    repairs: dict[int, _Repair] = {}
    for part, held in zip(bank.parts, bank.members, strict=True):
        if isinstance(part, Stored):
            found = {m: _repair(bank, m) for m in in_time(np.intersect1d(held, noisy).tolist())}
            repairs |= {m: repair for m, repair in found.items() if repair is not None}
            kept = [k for k, m in enumerate(held.tolist()) if m not in repairs]
            if not kept:
                continue
            if len(kept) < len(held):
                part = Stored([part.grams[k] for k in kept], part.budget, part.precision)
                held = held[kept]
        parts.append(part)
        members.append(held)
    if not repairs:
        return bank
    sound = np.isin(np.arange(bank.M), list(repairs))
    evidence = Evidence(*(np.where(sound, 0.0, sizes / bank.scale) for sizes in bank.evidence))
    return replace(
        bank,
        parts=[*parts, Stored([repair.gram for repair in repairs.values()], bank.budget)],
        members=[*members, np.array(list(repairs))],
        raw_evidence=evidence,
        ranges={**(bank.ranges or {}), **{m: repair.basis for m, repair in repairs.items()}},
    )


def coefficients(bank: Bank, alpha: Array) -> Array | None:
    """What each kernel's rows, as they were given, must multiply. None if that is alpha for all."""
    if not bank.ranges:
        return None
    each = np.repeat(alpha[None], bank.M, axis=0)
    for m, basis in bank.ranges.items():
        each[m] = basis @ (basis.T @ alpha)
    return each


def _repair(bank: Bank, m: int) -> _Repair | None:
    if ("repair", m) not in bank.memo:
        bank.memo["repair", m] = _without_noise(bank, m)
    return cast(_Repair | None, bank.memo["repair", m])


def _without_noise(bank: Bank, m: int) -> _Repair | None:
    floor = float(double_rounding(bank.n, bank.peaks[m]))
    if has_cholesky(bank.gram(m), floor):
        return None
    check_time()
    values, vectors = np.linalg.eigh(gram := bank.gram(m))
    if values[0] < -bank.evidence.excused[m] - floor:
        raise indefinite(bank.names[m], gram / bank.scale[m])
    kept = values > _EDGE * abs(values[0])
    root = vectors[:, kept] * np.sqrt(values[kept] / bank.scale[m])
    return _Repair(root @ root.T, vectors[:, kept])
