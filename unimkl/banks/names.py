"""Kernels' names, formatted only when they are asked for.

For thousands of kernels, formatting them all costs as much as a fit.
"""

from abc import abstractmethod
from collections.abc import Sequence
from typing import overload

from unimkl.arrays import Indices
from unimkl.kernels import Kernel, Linear


class _OnDemand(Sequence[str]):
    @abstractmethod
    def _name(self, m: int) -> str: ...

    @overload
    def __getitem__(self, m: int) -> str: ...

    @overload
    def __getitem__(self, m: slice) -> list[str]: ...

    def __getitem__(self, m: int | slice) -> str | list[str]:
        return list(map(self._name, range(len(self))[m])) if isinstance(m, slice) else self._name(m)


class KernelNames(_OnDemand):
    """The labels of some kernels."""

    def __init__(self, kernels: Sequence[Kernel]) -> None:
        self.kernels = list(kernels)

    def __len__(self) -> int:
        return len(self.kernels)

    def _name(self, m: int) -> str:
        return self.kernels[m].label


class LinearNames(_OnDemand):
    """The labels that some `Linear` kernels have now. Copying the kernels would cost far more."""

    def __init__(self, kernels: Sequence[Kernel]) -> None:
        self.columns = [kernel.columns for kernel in kernels]
        self.names = [kernel.name for kernel in kernels]

    def __len__(self) -> int:
        return len(self.names)

    def _name(self, m: int) -> str:
        return Linear(columns=self.columns[m], name=self.names[m]).label


class Selected(_OnDemand):
    """Some of the given names."""

    def __init__(self, names: Sequence[str], kept: Indices) -> None:
        self.names = names
        self.kept = kept

    def __len__(self) -> int:
        return len(self.kept)

    def _name(self, m: int) -> str:
        return self.names[int(self.kept[m])]
