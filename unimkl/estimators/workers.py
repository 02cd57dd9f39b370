"""Independent jobs on shared data, through joblib."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from joblib import effective_n_jobs
from sklearn.utils.parallel import Parallel, delayed

from unimkl.runtime import Deadline, deadline, solving, threads, until


def spread(job: Callable[..., Any], shared: Any, items: Sequence[Any], n_jobs: int | None) -> list:
    """`[job(shared, item) for item in items]`, with one thread for each parallel job.

    The workers keep the caller's deadline, warning filters and scikit-learn settings.
    """
    if len(items) == 1 or effective_n_jobs(n_jobs) == 1:
        return [job(shared, item) for item in items]
    parcel = _Parcel(shared)
    return Parallel(n_jobs)(delayed(_alone)(job, parcel, item, deadline()) for item in items)


@dataclass(eq=False)
class _Parcel:
    """Dask sends an argument once, and not with every task, only if it says that it is large."""

    content: Any

    def __sizeof__(self) -> int:
        return 1 << 20


def _alone(job: Callable[..., Any], parcel: _Parcel, item: Any, end: Deadline) -> Any:
    with threads(1), solving(), until(end):
        return job(parcel.content, item)
