"""Independent jobs on shared data, through joblib."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from joblib import effective_n_jobs
from joblib.parallel import get_active_backend
from sklearn.utils.parallel import Parallel, delayed

from unimkl.runtime import Deadline, deadline, solving, threads, until

Shared = TypeVar("Shared")
Item = TypeVar("Item")
Result = TypeVar("Result")

_LARGE = 1 << 20  # bytes: above the size from which Dask sends an argument only once


def spread(
    job: Callable[[Shared, Item], Result], shared: Shared, items: Sequence[Item], n_jobs: int | None
) -> list[Result]:
    """`[job(shared, item) for item in items]`, with one thread for each parallel job.

    The workers keep the caller's deadline, warning filters and scikit-learn settings.
    """
    return list(as_they_come(job, shared, items, n_jobs))


def as_they_come(
    job: Callable[[Shared, Item], Result], shared: Shared, items: Sequence[Item], n_jobs: int | None
) -> Iterable[Result]:
    """`spread`, giving each result once it and those before it are there."""
    if len(items) == 1 or effective_n_jobs(n_jobs) == 1:
        return (job(shared, item) for item in items)
    parcel = _Parcel(shared)
    streams = get_active_backend()[0].supports_return_generator
    parallel = Parallel(n_jobs, return_as="generator" if streams else "list")
    return parallel(delayed(_on_one_thread)(job, parcel, item, deadline()) for item in items)


@dataclass(eq=False)
class _Parcel(Generic[Shared]):
    """Dask sends an argument once, and not with every task, only if it says that it is large."""

    content: Shared

    def __sizeof__(self) -> int:
        return _LARGE


def _on_one_thread(
    job: Callable[[Shared, Item], Result], parcel: _Parcel[Shared], item: Item, end: Deadline
) -> Result:
    with threads(1), solving(), until(end):
        return job(parcel.content, item)
