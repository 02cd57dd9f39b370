"""The default kernels: seven Gaussians on the standardised columns of each view."""

from collections.abc import Hashable

import numpy as np

from unimkl.arrays import Array, Data, Indices
from unimkl.estimators.computed import StandardisedGaussian
from unimkl.estimators.encoding import Encoding, kinds_of
from unimkl.frames import Frame, is_frame, table, take_rows
from unimkl.kernels import Gaussian, Kernel
from unimkl.kernels.columns import Columns, Rows, check_table, places_of
from unimkl.kernels.training import moments

# Multiples of the gamma that SVC takes for standardised data.
_GAMMA_MULTIPLES = (1 / 16, 1 / 8, 1 / 4, 1 / 2, 1, 2, 4)


class EncodedGaussian(StandardisedGaussian):
    """A `StandardisedGaussian` on the encoded columns of a raw frame."""

    _stored_as = {"factors": "_factors", "encoding": "_encoding"}

    def __init__(
        self,
        gamma: float,
        factors: bytes,
        encoding: Encoding,
        *,
        columns: Columns = None,
        name: str | None = None,
    ) -> None:
        super().__init__(gamma, factors, columns=columns, name=name)
        self._encoding = encoding

    def unscaled(self, X: Data) -> Rows:
        X = table(X)
        check_table(X)
        return self._encoding(X, places_of(X, self.columns))

    def source(self) -> Hashable:
        return super().source(), self._encoding

    def _public(self) -> dict[str, object]:
        return super()._public() | {"encoding": self._encoding}


def default_kernels(X: Data, weight: Array, covariates: Indices | None) -> list[Kernel]:
    """They leave out the covariates. Each name in the top level of a MultiIndex is a view."""
    used = np.ones(X.shape[1], dtype=bool)
    if covariates is not None:
        used[covariates] = False
    if not used.any():
        raise ValueError(
            f"covariates takes every column of X (n_features={len(used)}), which leaves "
            "none for the default kernels. Choose fewer, or pass kernels."
        )
    if is_frame(X):
        return _on_frame(Frame(X), weight, used)
    variance = np.where(used, moments(X, weight).variance, 0.0)
    factors = _inverse_deviations(variance).tobytes()
    varying = max(int((variance > 0).sum()), 1)
    return [StandardisedGaussian(multiple / varying, factors) for multiple in _GAMMA_MULTIPLES]


def _on_frame(X: Frame, weight: Array, used: Array) -> list[Kernel]:
    kinds = np.array(kinds_of(X, used))
    views = X.views if len(X.views) > 1 else {"": list(range(X.shape[1]))}
    kernels = []
    for view, own in views.items():
        if len(places := np.array(own)[used[own]]):
            kernels += _on_view(X, weight, places, kinds[places].tolist(), view)
    return kernels


def _on_view(X: Frame, weight: Array, places: Indices, kinds: list[str], view: str) -> list[Kernel]:
    """Columns of 0 and 1 stay as they are, or a rare level would outweigh everything else."""
    columns = None if len(places) == X.shape[1] else places.tolist()
    present = ~Gaussian(columns=columns).lacking(X)
    if not weight[present].any():
        raise ValueError(f"Every training row lacks {view or 'all columns'}: all is NaN or None.")
    if not present.all():
        X, weight = Frame(take_rows(X, np.flatnonzero(present))), weight[present]
    encoding = Encoding.of(X, places, kinds, weight)
    variance = moments(encoding(X, places), weight).variance
    measured, indicated = np.split(variance, [len(encoding.means)])
    factors = np.append(_inverse_deviations(measured), np.ones(len(indicated))).tobytes()
    total_variance = (np.count_nonzero(measured) + indicated.sum()) or 1.0
    prefix = f"{view}: " if view else ""
    return [
        EncodedGaussian(
            gamma, factors, encoding, columns=columns, name=prefix + Gaussian(gamma).label
        )
        for gamma in np.divide(_GAMMA_MULTIPLES, total_variance).tolist()
    ]


def _inverse_deviations(variance: Array) -> Array:
    return 1 / np.sqrt(np.where(variance > 0, variance, np.inf))
