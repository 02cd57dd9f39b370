"""How much the loss on held-out rows rises without each kernel.

Without kernel m, its term f_m of the model is replaced by its mean over those rows. The weights θ
cannot answer this: a kernel near the identity takes weight to fit the training rows one by one, and
then adds a constant to every other row.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, is_classifier
from sklearn.model_selection import BaseCrossValidator, check_cv

from unimkl.arguments import row_weights
from unimkl.arrays import Array, Data, Indices
from unimkl.estimators.folds import Fold, Sample
from unimkl.frames import height, is_lazy
from unimkl.inspection.groups import Groups, grouping_of
from unimkl.inspection.models import innermost, refitted, sample_for
from unimkl.losses import Cox, JointLoss, Loss
from unimkl.losses.multiclass import MulticlassLoss, one_hot

_BLOCKS = 40  # of rows, that the jackknife leaves out in turn: its error is then good to a tenth


@dataclass(frozen=True, eq=False)
class Importances:
    """What `kernel_importances` found. Print it to see the kernels in order of importance.

    Attributes:
        names: The name of each kernel, or of each group.
        mean: For each of them, how much the loss of a held-out row rises on average without it. A
            value near or below 0 means that the model does not need it.
        error: The standard error of each mean.
    """

    names: list[str]
    mean: Array
    error: Array

    @property
    def ranking(self) -> list[str]:
        """The names, from the most important to the least."""
        return [self.names[k] for k in self._order]

    def __str__(self) -> str:
        lines = (f"{self.mean[k]:8.4f} ± {self.error[k]:.4f}  {self.names[k]}" for k in self._order)
        return "\n".join(lines)

    @property
    def _order(self) -> Indices:
        return np.argsort(-self.mean, kind="stable")


def kernel_importances(
    model: BaseEstimator,
    X: Data,
    y: Data,
    *,
    groups: Groups = None,
    sample_weight: ArrayLike | None = None,
    cv: int | BaseCrossValidator | Iterable[Fold] | None = None,
) -> Importances:
    """Measure how much the loss on held-out rows rises without each kernel.

    A kernel is taken out by replacing its term of the model by that term's mean over the rows. The
    other terms are not fitted again.

    Args:
        model: A fitted estimator, or a `Pipeline` or a search that ends in one. With `cv`, it need
            not be fitted.
        X: Rows on which the model was not fitted.
        y: Their targets.
        groups: Which kernels to take out together. "views" groups them by the part of their name
            before a colon, or by their columns if they have no name. It may also be a dict from a
            group's name to its kernels' names or positions, or a list with a label for each kernel.
            By default each kernel stands alone.
        sample_weight: The weight of each row. By default all are 1.
        cv: A number of folds, a splitter or a list of splits. If it is given, X and y are all your
            data. A copy of the model is then fitted on each fold's training rows, and the results
            on the held-out rows are pooled.

    Returns:
        The rise and its standard error for each kernel or group, in the unit of the model's own
            loss.

    Raises:
        ValueError: If the model's loss has no value on new rows, as with `MKLOneClass` or a
            `JointLoss`.
    """
    if is_lazy(X):
        raise ValueError("kernel_importances needs X in memory. A sample of the rows is enough.")
    sample = sample_for(model, X, y, sample_weight)
    if cv is None:
        return _on_held_out(model, sample, groups)
    splitter = check_cv(cv, sample.y, classifier=is_classifier(model))
    folds = list(splitter.split(sample.X, sample.y))
    each = [
        _on_held_out(refitted(model, sample.take(training)), sample.take(held_out), groups)
        for training, held_out in folds
    ]
    if len({len(own.names) for own in each}) != 1:
        raise ValueError("cv must give folds, whose models must all have the same kernels.")
    weight = row_weights(sample.weight, height(sample.X))
    shares = np.array([weight[held_out].sum() for _, held_out in folds])
    shares /= shares.sum()
    held = np.concatenate([held_out for _, held_out in folds])
    repeats = len(held) / len(np.unique(held))  # seeing a row again tells nothing new
    error = np.sqrt(repeats * shares**2 @ [own.error**2 for own in each])
    return Importances(each[0].names, shares @ [own.mean for own in each], error)


def _on_held_out(wrapped: BaseEstimator, sample: Sample, groups: Groups) -> Importances:
    model, X = innermost(wrapped, sample.X)
    names, members = grouping_of(model, groups)
    rows = model._new_rows(X)
    y, weight = model._held_out_targets(sample.y, row_weights(sample.weight, rows.shape[0]))
    if np.count_nonzero(weight) < 2:
        raise ValueError("kernel_importances needs at least two held-out rows.")
    f = model._fitted.predictions(rows)
    parts = model._fitted.parts(rows)
    share = weight / weight.sum()
    parts = parts - np.tensordot(share, parts, 1)
    loss = model._loss()
    rise = _over_risk_sets if isinstance(loss, Cox) else _row_by_row
    mean, error = np.transpose(
        [rise(loss, f, f - parts[:, own].sum(axis=1), y, share) for own in members]
    )
    return Importances(names, mean, error)


def _row_by_row(
    loss: Loss | JointLoss, f: Array, without: Array, y: Array, share: Array
) -> tuple[float, float]:
    """The mean of the rows' rises, and its standard error."""
    used = share > 0
    share = share[used]
    rises = _losses(loss, without[used], y[used]) - _losses(loss, f[used], y[used])
    mean = share @ rises
    return mean, np.sqrt(share**2 @ (rises - mean) ** 2 / (1 - share @ share))


def _losses(loss: Loss | JointLoss, f: Array, y: Array) -> Array:
    if isinstance(loss, MulticlassLoss):
        return loss.terms(f, one_hot(y, f.shape[1]))
    if isinstance(loss, JointLoss):
        raise ValueError(
            f"{loss} is a function of the training rows together, and has no value on other rows. "
            "Judge model.contributions(X) by a score of your own."
        )
    if y.size != f.size * (loss.y_columns or 1):
        raise ValueError(f"y has shape {y.shape}, but the model has {f.shape[1]} targets.")
    return loss(f, y.reshape(*f.shape, *loss.target_shape)).sum(axis=1)


def _over_risk_sets(
    loss: Loss | JointLoss, f: Array, without: Array, y: Array, share: Array
) -> tuple[float, float]:
    """Cox's loss ties the rows together, so the error is a jackknife's, over blocks of them."""
    assert isinstance(loss, Cox)
    events = (y[:, 1] > 0) & (share > 0)
    if np.count_nonzero(events) < 2:
        raise ValueError("kernel_importances needs at least two events among the held-out rows.")

    def rise(weight: Array) -> float:
        return (loss(without[:, 0], y, weight) - loss(f[:, 0], y, weight)) / weight.sum()

    count = min(_BLOCKS, len(y))
    blocks = _shuffled_events_last(events) % count
    others = [rise(np.where(blocks == block, 0.0, share)) for block in range(count)]
    return rise(share), np.sqrt((count - 1) * np.var(others))


def _shuffled_events_last(events: Array) -> Indices:
    """Each row's place in such an order. Blocks that take turns in it share the events evenly."""
    return np.lexsort((np.random.default_rng(0).random(len(events)), events)).argsort()
