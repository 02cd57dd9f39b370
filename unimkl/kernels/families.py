"""The usual lists of kernels: a range of widths, one per feature, one per view."""

from collections.abc import Callable, Iterable, Mapping
from numbers import Integral
from typing import cast

import numpy as np
from numpy.typing import ArrayLike

from unimkl.arguments import positive, row_weights, whole
from unimkl.arrays import Data
from unimkl.frames import Frame, is_frame
from unimkl.kernels.base import Kernel
from unimkl.kernels.columns import Columns
from unimkl.kernels.radial import Gaussian, Radial

Template = Kernel | Iterable[Kernel] | Callable[[Columns], Kernel | Iterable[Kernel]]


def widths(
    gammas: Iterable[float], *, kernel: type[Radial] = Gaussian, columns: Columns = None
) -> list[Kernel]:
    """Make radial kernels of several widths.

    Args:
        gammas: The positive gamma of each kernel. A larger one gives a narrower kernel.
        kernel: The class of the kernels, such as `Gaussian`, `Laplacian` or `ChiSquare`.
        columns: The columns that the kernels read, as for `Kernel`. By default, all of them.

    Returns:
        One kernel for each gamma.
    """
    if not isinstance(gammas, Iterable):
        raise ValueError(f"gammas must be a list of positive numbers; got {gammas!r}")
    return [_radial(kernel)(gamma, columns=columns) for gamma in gammas]


def widths_around(
    X: Data,
    factors: Iterable[float] = (1 / 8, 1 / 4, 1 / 2, 1, 2, 4, 8),
    *,
    kernel: type[Radial] = Gaussian,
    columns: Columns = None,
    sample_weight: ArrayLike | None = None,
) -> list[Kernel]:
    """Make radial kernels whose widths suit X, so that their values do not depend on its unit.

    Args:
        X: The examples whose `spread` sets the widths.
        factors: Positive numbers. Each gives a kernel with gamma = factor / `spread(X)`.
        kernel: The class of the kernels, such as `Gaussian`, `Laplacian` or `ChiSquare`.
        columns: The columns that the kernels read, as for `Kernel`. By default, all of them.
        sample_weight: How many times each row counts in the spread. By default, once.

    Returns:
        One kernel for each factor.
    """
    if not isinstance(factors, Iterable):
        raise ValueError(f"factors must be a list of positive numbers; got {factors!r}")
    scale = spread(X, kernel=kernel, columns=columns, sample_weight=sample_weight)
    gammas = [positive("each factor", factor) / scale for factor in factors]
    return widths(gammas, kernel=kernel, columns=columns)


def spread(
    X: Data,
    *,
    kernel: type[Radial] = Gaussian,
    columns: Columns = None,
    sample_weight: ArrayLike | None = None,
) -> float:
    """Measure the typical distance within X, as a radial kernel sees it.

    Args:
        X: The examples.
        kernel: The class whose distance is used, such as `Gaussian`, `Laplacian` or `ChiSquare`.
        columns: The columns that are read, as for `Kernel`. By default, all of them.
        sample_weight: How many times each row counts. By default, once.

    Returns:
        The mean distance from a row to the mean row, or 1 if all rows are equal. For `Gaussian`,
        this is the sum of the columns' variances.
    """
    probe = _radial(kernel)(1.0, columns=columns)
    A = probe.prepare(X)
    weight = row_weights(sample_weight, A.shape[0])
    if not weight.all():
        A, weight = A[np.flatnonzero(weight)], weight[weight > 0]
    if not probe.distances(A[:1], A).any():  # their mean would differ from them by rounding
        return 1.0
    share = weight / weight.sum()
    return float(probe.distances((share @ A)[None], A)[0] @ share)


def per_feature(kernels: Template, features: int | Iterable[int] | Iterable[str]) -> list[Kernel]:
    """Put the given kernels on each feature alone.

    Args:
        kernels: A kernel, a list of kernels, or a function from a column to either.
        features: The number of columns, or their positions or names.

    Returns:
        Copies of the kernels on the first feature, then on the second, and so on.
    """
    if isinstance(features, Integral):
        features = range(whole("the number of features", features))
    is_table = getattr(features, "ndim", 1) != 1
    if is_table or isinstance(features, str) or not isinstance(features, Iterable):
        raise ValueError("features must be a number of columns, or a list of positions or names")
    make = _maker(kernels)
    return [kernel for feature in features for kernel in make(feature, None)]


def per_view(kernels: Template, views: Mapping[str, Columns] | Iterable[str]) -> list[Kernel]:
    """Put the given kernels on each view, which is a named set of columns.

    Args:
        kernels: A kernel, a list of kernels, or a function from a view's columns to either.
        views: A dict from each view's name to its columns. If the views are the top level of a
            MultiIndex, their names suffice, and so does the frame, or the dict of frames that
            `pd.concat` made it from.

    Returns:
        Copies of the kernels on the first view, then on the second, and so on. A view's only kernel
        takes its name, and several are named as in "view: Linear".
    """
    make = _maker(kernels)
    return [kernel for name, columns in _views(views) for kernel in make(columns, name)]


def _views(views: object) -> list[tuple[str, Columns]]:
    if isinstance(views, Mapping):
        tables = {name for name, own in views.items() if len(getattr(own, "shape", ())) == 2}
        return [(str(name), str(name) if name in tables else views[name]) for name in views]
    if is_frame(views):
        names = list(Frame(views).views)
    else:
        names = list(views) if isinstance(views, Iterable) and not isinstance(views, str) else []
    if not names or not all(isinstance(name, str) for name in names):
        raise ValueError(
            "views must be a dict from each view's name to its columns, or the names in the top "
            "level of a MultiIndex"
        )
    return [(name, name) for name in dict.fromkeys(names)]


def _maker(template: Template) -> Callable[[Columns, str | None], list[Kernel]]:
    """A function that puts the template's kernels on some columns, with distinct labels."""
    fixed = _listed(template) if isinstance(template, Kernel | type | Iterable) else None

    def make(columns: Columns, view: str | None) -> list[Kernel]:
        kernels = _listed(template(columns)) if fixed is None else fixed  # type: ignore
        if view is None:
            return [k.on(columns, k.name and f"{k.name} on {columns}") for k in kernels]
        if len(kernels) == 1:
            return [kernels[0].on(columns, view)]
        return [k.on(columns, f"{view}: {k.on(None, k.name).label}") for k in kernels]

    return make


def _listed(kernels: object) -> list[Kernel]:
    listed = list(kernels) if isinstance(kernels, Iterable) else [kernels]
    if not listed or not all(isinstance(kernel, Kernel) for kernel in listed):
        raise ValueError(f"expected a kernel, such as Linear(), or a list of them; got {kernels!r}")
    return cast(list[Kernel], listed)


def _radial(kernel: object) -> type[Radial]:
    if not (isinstance(kernel, type) and issubclass(kernel, Radial)):
        raise ValueError(f"kernel must be a class: Gaussian, Laplacian, ChiSquare; got {kernel!r}")
    return kernel
