"""Finding our estimator inside scikit-learn's wrappers, and fitting it again on some rows."""

from sklearn.base import BaseEstimator, clone
from sklearn.model_selection._search import BaseSearchCV
from sklearn.pipeline import Pipeline

from unimkl.arguments import row_weights
from unimkl.arrays import Array, Data
from unimkl.estimators.base import BaseMKL
from unimkl.estimators.folds import Sample
from unimkl.estimators.stack import as_stack, in_order_of
from unimkl.frames import height


def innermost(model: BaseEstimator, X: Data = None) -> tuple[BaseMKL, Data]:
    """The estimator at the end of any pipelines and fitted searches, and X as it reaches it."""
    if isinstance(model, BaseMKL):
        return model, X
    if isinstance(model, Pipeline):
        passed = X if X is None or len(model) == 1 else model[:-1].transform(X)
        return innermost(model[-1], passed)
    if isinstance(model, BaseSearchCV):
        return innermost(getattr(model, "best_estimator_", model.estimator), X)
    raise ValueError(
        f"Expected an estimator of unimkl, or a Pipeline or a search around one, not {model!r}."
    )


def sample_for(model: BaseEstimator, X: Data, y: Data, weight: Data) -> Sample:
    """The data in one order, and in a form whose rows can be taken."""
    if innermost(model)[0]._precomputed:
        X = as_stack(X)
    y, weight = in_order_of(X, y=y, sample_weight=weight)
    return Sample(X, y, None if weight is None else row_weights(weight, height(X)))


def refitted(model: BaseEstimator, sample: Sample) -> BaseEstimator:
    return clone(model).fit(sample.X, sample.y, **_weights_for(model, sample.weight))


def _weights_for(model: BaseEstimator, weight: Array | None) -> dict[str, Array]:
    if weight is None:
        return {}
    if isinstance(model, Pipeline):
        name, last = model.steps[-1]
        return {f"{name}__{key}": weight for key in _weights_for(last, weight)}
    if isinstance(model, BaseMKL):
        return {"sample_weight": weight}
    return _weights_for(model.estimator, weight)
