"""How much the kernel weights change from one sample of the rows to another.

Each fit takes half of the rows, as in Meinshausen and Bühlmann's stability selection. A bootstrap
would repeat rows, and a kernel near the identity would then seem to predict them.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, is_classifier
from sklearn.model_selection import ShuffleSplit, StratifiedShuffleSplit

from unimkl.arguments import whole
from unimkl.arrays import Array, Data, Indices
from unimkl.estimators.folds import Sample
from unimkl.estimators.workers import spread
from unimkl.frames import height
from unimkl.inspection.groups import Groups, grouping_of
from unimkl.inspection.models import innermost, refitted, sample_for

_SELECTED = 0.01  # of an even share: solvers leave less than this of a weight that should be 0


@dataclass(frozen=True, eq=False)
class Stability:
    """What `weight_stability` found. Print it to see a summary for each kernel.

    Attributes:
        names: The name of each kernel, or of each group.
        shares: A matrix with a row for each resample, which holds each one's share of the total
            kernel weight.
    """

    names: list[str]
    shares: Array

    @property
    def mean(self) -> Array:
        """The mean share of each kernel or group over the resamples."""
        return self.shares.mean(axis=0)

    @property
    def std(self) -> Array:
        """The standard deviation of each share over the resamples."""
        return self.shares.std(axis=0, ddof=1)

    @property
    def selected(self) -> Array:
        """The fraction of the resamples in which each has more than 1% of an even share."""
        return (self.shares > _SELECTED / len(self.names)).mean(axis=0)

    def __str__(self) -> str:
        rows = zip(self.mean, self.std, self.selected, self.names, strict=True)
        return "\n".join("{:6.3f} ± {:.3f}  in {:4.0%}  {}".format(*row) for row in rows)


def weight_stability(
    model: BaseEstimator,
    X: Data,
    y: Data = None,
    *,
    groups: Groups = None,
    sample_weight: ArrayLike | None = None,
    resamples: int = 20,
    random_state: int | np.random.RandomState | None = 0,
    n_jobs: int | None = None,
) -> Stability:
    """Measure how the kernel weights vary, by fitting the model on random halves of the rows.

    Args:
        model: An estimator, or a `Pipeline` or a search that ends in one. It is copied, and need
            not be fitted.
        X: The training rows.
        y: Their targets. Classes keep their proportions in each half.
        groups: Which kernels' weights to add up, in any form that `kernel_importances` takes.
        sample_weight: The weight of each row. By default all are 1.
        resamples: The number of halves to fit, which is at least 2.
        random_state: The seed for the choice of the halves.
        n_jobs: The number of joblib workers among which the fits are shared.

    Returns:
        Each kernel's share of the total weight in each fit. If each task has its own kernel
            weights, the shares are averaged over the tasks.
    """
    sample = sample_for(model, X, y, sample_weight)
    by_class = is_classifier(model) and np.ndim(sample.y) == 1
    kind = StratifiedShuffleSplit if by_class else ShuffleSplit
    splitter = kind(whole("resamples", resamples, 2), train_size=0.5, random_state=random_state)
    halves = [rows for rows, _ in splitter.split(np.arange(height(sample.X)), sample.y)]
    names, shares = zip(*spread(_shares, (model, sample, groups), halves, n_jobs), strict=True)
    if len(set(map(len, shares))) > 1:
        raise ValueError("The models of the resamples have different numbers of kernels.")
    return Stability(names[0], np.array(shares))


def _shares(
    shared: tuple[BaseEstimator, Sample, Groups], rows: Indices
) -> tuple[list[str], list[float]]:
    model, sample, groups = shared
    fitted, _ = innermost(refitted(model, sample.take(np.sort(rows))))
    theta = np.atleast_2d(fitted.kernel_weights_)
    shares = (theta / theta.sum(axis=1, keepdims=True)).mean(axis=0)
    names, members = grouping_of(fitted, groups)
    return names, [shares[own].sum() for own in members]
