"""Making Gram matrices positive semidefinite: rounded kernels, and similarities.

Rounding gives a kernel spurious eigenvalues of both signs, and at large C a model exploits them.
A ridge does not stop that, nor does zeroing the negative ones alone. So every eigenvalue within the
noise is zeroed. New rows carry the same noise, and must be projected on the eigenvectors that are
kept; it comes to the same to project alpha, kernel by kernel.

A similarity's negative eigenvalues are no noise, and may be large. Only they are zeroed, which
gives the nearest kernel. New rows are projected alike.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, cast

import numpy as np

from unimkl.arrays import Array, Indices
from unimkl.banks.bank import Bank
from unimkl.banks.evidence import Evidence, allowances, double_rounding, has_cholesky, indefinite
from unimkl.banks.part import Part
from unimkl.banks.stored import Stored
from unimkl.banks.validation import inspect
from unimkl.runtime import check_time, in_time

_EDGE = 1.05  # the noise reaches about as far above 0 as below it
MOST_REPAIRED = 10_000  # an eigendecomposition then takes minutes, and 3 GB


class Repair(NamedTuple):
    """An unscaled kernel without its noise, and an orthonormal basis of its range."""

    gram: Array
    basis: Array

    @classmethod
    def of(cls, values: Array, vectors: Array, kept: Array) -> "Repair":
        """From the `kept` part of an eigendecomposition."""
        root = vectors[:, kept] * np.sqrt(values[kept])
        return cls(root @ root.T, vectors[:, kept])


def repaired(bank: Bank, noisy: Indices) -> Bank:
    """The bank with those of the `noisy` kernels repaired that are stored and indefinite."""
    if bank.n > MOST_REPAIRED or not len(noisy):
        return bank
    parts: list[Part] = []
    members: list[Indices] = []
    repairs: dict[int, Repair] = {}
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


def check_repairable(n: int) -> None:
    if n > MOST_REPAIRED:
        raise ValueError(
            f"A repair takes an eigendecomposition, which is refused beyond {MOST_REPAIRED:,} "
            f"examples. There are {n:,}."
        )


def clipped(stored: Stored, names: Sequence[str]) -> dict[int, Repair]:
    """The repairs of those matrices that are more indefinite than their rounding explains."""
    n = stored.n
    check_repairable(n)
    every = np.arange(n)
    floors = double_rounding(n, stored.peaks)
    excused, _ = allowances(stored, n, every, inspect(stored, names).skew * stored.peaks)
    repairs = {}
    for m in in_time(range(len(names))):
        if not has_cholesky(stored.block(m, every), excused[m] + floors[m]):
            if not stored.diagonals[m].any() and stored.grams[m].min() >= 0:
                raise ValueError(
                    f"{names[m]} is 0 on its diagonal and positive elsewhere, so it holds "
                    "distances, and not similarities. Use KernelStack.from_distances."
                )
            values, vectors = np.linalg.eigh(stored.block(m, every))
            kept = values > double_rounding(n, abs(values).max() / n)
            repairs[m] = Repair.of(values, vectors, kept)
    return repairs


def coefficients(bank: Bank, alpha: Array) -> Array | None:
    """What each kernel's rows, as they were given, must multiply. None if that is alpha for all."""
    if not bank.ranges:
        return None
    each = np.repeat(alpha[None], bank.M, axis=0)
    for m, basis in bank.ranges.items():
        each[m] = basis @ (basis.T @ alpha)
    return each


def _repair(bank: Bank, m: int) -> Repair | None:
    if ("repair", m) not in bank.memo:
        bank.memo["repair", m] = _without_noise(bank, m)
    return cast(Repair | None, bank.memo["repair", m])


def _without_noise(bank: Bank, m: int) -> Repair | None:
    floor = float(double_rounding(bank.n, bank.peaks[m]))
    if has_cholesky(bank.gram(m), floor):
        return None
    check_time()
    values, vectors = np.linalg.eigh(gram := bank.gram(m))
    if values[0] < -bank.evidence.excused[m] - floor:
        raise indefinite(bank.names[m], gram / bank.scale[m])
    return Repair.of(values / bank.scale[m], vectors, values > _EDGE * abs(values[0]))
