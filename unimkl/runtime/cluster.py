"""Shards on the workers of a Dask cluster: one for each worker. Only this module imports Dask.

Each content is a future, whose recipe the scheduler keeps. So when a worker dies, another repeats
its steps.
"""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TypeVar

import dask
import numpy as np
from distributed import Client, Future, default_client, get_worker

from unimkl.arrays import Data
from unimkl.runtime.parallel import solving, threads
from unimkl.runtime.shards import Here, Shards, arguments_of

T = TypeVar("T")
R = TypeVar("R")

_NO_WARNING = {"distributed.admin.large-graph-warning-threshold": "1 TB"}  # y is part of a recipe
_CONFIGURING = threading.Lock()  # Dask's settings are global, and several threads may submit


@dataclass(frozen=True, eq=False)
class OnCluster(Shards[T]):
    client: Client
    contents: list[Future]
    workers: list[str]
    spans: Sequence[slice]

    def map(self, function: Callable[..., R], *arguments: object) -> "OnCluster[R]":
        with _CONFIGURING, dask.config.set(_NO_WARNING):
            futures = [
                _submit(self.client, worker, _Call(function, arguments_of(k, arguments)), content)
                for k, (content, worker) in enumerate(zip(self.contents, self.workers, strict=True))
            ]
        return OnCluster(self.client, futures, self.workers, self.spans)

    def each(self, function: Callable[..., R], *arguments: object) -> list[R]:
        return self.client.gather(self.map(function, *arguments).contents)


@dataclass(frozen=True)
class _Call:
    """Dask would search plain arguments for its own tasks and keys."""

    function: Callable[..., object]
    arguments: Sequence[object] = ()

    def __call__(self, content: object) -> object:
        with threads(get_worker().state.nthreads), solving():
            return self.function(content, *self.arguments)


def sharded(X: Data, join: Callable[[list[Data]], Data]) -> Shards[Data]:
    """The rows of a Dask array or frame. Without a `Client` they are computed in this process."""
    try:
        client = default_client()
    except ValueError:
        rows = X.compute()
        return Here(rows, len(rows))
    pieces = client.compute(pieces_of(X))
    ends = np.cumsum([0, *client.gather(client.map(len, pieces))])
    if not (workers := sorted(client.nthreads())):
        raise ValueError("The Dask cluster has no workers.")
    even = np.linspace(0, ends[-1], len(workers) + 1)[1:-1]
    cuts = [0, *np.abs(ends - even[:, None]).argmin(axis=1).tolist(), len(pieces)]
    runs = [(first, last) for first, last in pairwise(cuts) if ends[first] < ends[last]]
    workers = workers[: len(runs)]
    contents = [
        _submit(client, worker, _Call(join), pieces[first:last])
        for (first, last), worker in zip(runs, workers, strict=True)
    ]
    spans = [slice(int(ends[first]), int(ends[last])) for first, last in runs]
    return OnCluster(client, contents, workers, spans or [slice(0, 0)])


def pieces_of(X: Data) -> list[Data]:
    """Its blocks of whole rows, each still to be computed."""
    if hasattr(X, "chunks"):
        return X.rechunk(dict.fromkeys(range(1, X.ndim), -1)).to_delayed().ravel().tolist()
    return X.to_delayed()


def by_blocks(function: Callable[[Data], np.ndarray], X: Data, like: np.ndarray) -> Data:
    """The Dask array of a function of rows, whose results are shaped and typed `like` this."""
    import dask.array as da

    pieces = pieces_of(X)
    heights = X.chunks[0] if hasattr(X, "chunks") else [np.nan] * len(pieces)
    task = dask.delayed(_OnRows(function, like[:0]), traverse=False)
    blocks = [
        da.from_delayed(task(piece), (height, *like.shape[1:]), meta=like[:0])
        for piece, height in zip(pieces, heights, strict=True)
    ]
    return da.concatenate(blocks, allow_unknown_chunksizes=True)


@dataclass(frozen=True)
class _OnRows:
    function: Callable[[Data], np.ndarray]
    empty: np.ndarray

    def __call__(self, rows: Data) -> np.ndarray:
        return self.function(rows) if rows.shape[0] else self.empty


def _submit(client: Client, worker: str, call: _Call, content: object) -> Future:
    return client.submit(call, content, workers=[worker], allow_other_workers=True, pure=False)
