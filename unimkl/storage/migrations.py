"""Reading what earlier versions stored.

0.1.0 and 0.2.0 pickled an estimator's attributes as they were. Their pickles name these classes,
which must therefore stay importable, though only as holders of attributes:

- in `unimkl.estimators`: `computed.Computed`, `computed.StandardisedGaussian`,
  `expansion.Expansion`, `precomputed.Precomputed` and `precomputed.WeightedStack`;
- in `unimkl.banks`: `groups.Group`, `learnt.LearntKernel` and `planning._Labels`;
- the estimators, kernels, losses and norms, and `solution.Solution` and `solution.Record`.

A pickled `Problem` also holds its bank, whose classes must still work with the attributes that
they had then: in `unimkl.banks`, `bank.Bank`, `lazy.Lazy`, `low_rank.LowRank`,
`radial.RadialFamily`, `stored.Stored` and `table.Table`.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from unimkl.banks import LearntKernel
from unimkl.estimators.computed import Computed
from unimkl.estimators.fitted import Fitted, GridScores
from unimkl.estimators.inputs import Layout
from unimkl.estimators.precomputed import Precomputed
from unimkl.estimators.targets import Coding
from unimkl.frames import ColumnSet, Excerpt
from unimkl.kernels import Kernel
from unimkl.kernels.support import Support, columns_read
from unimkl.solution import Solution, Status
from unimkl.storage.catalogue import field_names

T = TypeVar("T")
OldAttributes = Mapping[str, Any]

_FITTED_ATTRIBUTES = {
    *("_expansion", "_indicator", "_labels", "_names", "_origin", "_single", "_source", "_unit"),
    *("classes_", "dual_coef_", "duality_gap_", "intercept_", "n_iter_", "solution_", "support_"),
    *("feature_names_in_", "n_features_in_", "kernel_scales_", "kernel_weights_"),
    *("C_", "p_", "best_params_", "best_score_", "cv_results_"),
}


def unversioned_estimator(old: OldAttributes) -> dict[str, object]:
    """Today's attributes for an estimator of 0.1.0 or 0.2.0."""
    attributes = {name: value for name, value in old.items() if name not in _FITTED_ATTRIBUTES}
    if "_expansion" in old:
        attributes["_record"] = _fitted(old)
    return attributes


def current_learnt_kernel(old: OldAttributes) -> Mapping[str, object]:
    """Today's attributes for a `LearntKernel`. Up to 0.2.0 it held each group's prepared rows."""
    if "groups" not in old:
        return old
    weights = np.zeros(old["M"])
    weights[old["active"]] = old["weights"]
    kernels = {}
    prepared = {}
    for groups in old["groups"]:
        for group in groups:
            for m, kernel in zip(old["active"][group.members].tolist(), group.kernels, strict=True):
                kernels[m] = kernel
                prepared[m] = groups[0].A  # joblib makes a copy for each group
    count = next(iter(prepared.values())).shape[0]
    return {"weights": weights, "kernels": kernels, "support": Support(count, None, prepared)}


def _fitted(old: OldAttributes) -> Fitted:
    """The kernels are not fitted anew, so a gamma of None still means 1 / (number of columns)."""
    source: Computed | Precomputed = _rebuilt(old["_source"])
    layout = Layout()
    support = None
    if isinstance(source, Computed):
        layout = Layout(
            width=old.get("n_features_in_"),
            feature_names=old.get("feature_names_in_"),
            labels=old.get("_labels") or None,
            all_numbers=old["kernels"] is None,
        )
        support = _each_row_once(old["_expansion"].kernel, layout)
    indicator = old.get("_indicator")
    coding = Coding(
        is_vector=old["_single"],
        unit=old["_unit"],
        origin=old["_origin"],
        classes=old.get("classes_"),
        indicator=None if indicator is None else indicator.str,
    )
    found = old["solution_"] if isinstance(old["solution_"], list) else [old["solution_"]]
    solutions = [_solution(solution) for solution in found]
    search = _grid_scores(old["cv_results_"]) if "cv_results_" in old else None
    names = list(old["_names"])
    return Fitted(layout, source, names, old["kernel_scales_"], coding, solutions, support, search)


def _rebuilt(record: T) -> T:
    """The record, with defaults for the fields that it did not have yet."""
    known = field_names(type(record))
    return type(record)(**{name: value for name, value in vars(record).items() if name in known})


def _solution(old: Solution) -> Solution:
    return replace(_rebuilt(old), status=Status(old.status))


def _grid_scores(results: OldAttributes) -> GridScores:
    folds = [scores for name, scores in results.items() if name.startswith("split")]
    return GridScores(results["params"], np.array(folds))


def _each_row_once(learnt: LearntKernel, layout: Layout) -> Support:
    """Where prepared rows are just columns of X, put them back into one table."""
    old = learnt.support
    plain = [
        m
        for m, kernel in learnt.kernels.items()
        if type(kernel).prepare is Kernel.prepare and isinstance(old.prepared[m], np.ndarray)
    ]
    if not plain or layout.width is None:
        return old
    whole = Excerpt(layout.labels or [], (old.count, layout.width), [])
    columns = {m: columns_read(learnt.kernels[m], whole) for m in plain}
    held = np.unique(np.concatenate(list(columns.values())))
    values = np.empty((old.count, len(held)), order="F")
    for m, own in columns.items():
        values[:, held.searchsorted(own)] = old.prepared[m]
    others = {m: rows for m, rows in old.prepared.items() if m not in columns}
    return Support(old.count, replace(whole, sets=[ColumnSet(held, values)]), others)
