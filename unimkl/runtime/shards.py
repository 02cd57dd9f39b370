"""Examples in blocks of rows, which may lie on other machines.

Whatever has an entry for each example stays in its shard. Only what `each` returns travels. A
shard's content never changes, so one that is lost can be computed again.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Generic, TypeVar

import numpy as np

from unimkl.arrays import Array, Indices

T = TypeVar("T")
R = TypeVar("R")


@dataclass(frozen=True)
class ByShard:
    """An argument that has a value for each shard."""

    values: Sequence[object]


class Shards(ABC, Generic[T]):
    """Shard k holds something about the examples `spans[k]`."""

    spans: Sequence[slice]

    @abstractmethod
    def map(self, function: Callable[..., R], *arguments: object) -> "Shards[R]":
        """`function(content, *arguments)` in each shard, where the result stays."""

    @abstractmethod
    def each(self, function: Callable[..., R], *arguments: object) -> list[R]:
        """The same, with the results brought here."""

    @property
    def n(self) -> int:
        return self.spans[-1].stop

    def total(self, function: Callable[..., Array | float], *arguments: object) -> Array:
        return np.asarray(reduce(np.add, self.each(function, *arguments)))

    def joined(self, function: Callable[..., Array], *arguments: object) -> Array:
        """Results with an entry for each example, along their last axis."""
        parts = self.each(function, *arguments)
        return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=-1)

    def split(self, values: Array) -> ByShard:
        """The inverse of `joined`."""
        return ByShard([values[..., span] for span in self.spans])

    def locate(self, index: Indices) -> ByShard:
        """Each shard's own numbers for those of these ascending examples that it holds."""
        bounds = (index.searchsorted([span.start, span.stop]) for span in self.spans)
        pairs = zip(bounds, self.spans, strict=True)
        return ByShard([index[first:last] - span.start for (first, last), span in pairs])


class Here(Shards[T]):
    """All n examples, as one shard in this process."""

    def __init__(self, content: T, n: int) -> None:
        self.content = content
        self.spans = [slice(0, n)]

    def map(self, function: Callable[..., R], *arguments: object) -> "Here[R]":
        return Here(function(self.content, *arguments_of(0, arguments)), self.n)

    def each(self, function: Callable[..., R], *arguments: object) -> list[R]:
        return [function(self.content, *arguments_of(0, arguments))]


def arguments_of(shard: int, arguments: Sequence[object]) -> list[object]:
    return [each.values[shard] if isinstance(each, ByShard) else each for each in arguments]
