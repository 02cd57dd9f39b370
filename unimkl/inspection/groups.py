"""Named groups of a model's kernels."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from numbers import Integral
from typing import NamedTuple

from unimkl.estimators.base import BaseMKL
from unimkl.estimators.computed import Computed
from unimkl.kernels.columns import describe, parse

Choice = Iterable[int | str] | int | str  # one kernel or several, by position or by name
Groups = str | Mapping[str, Choice] | Sequence[Hashable] | None


class Grouping(NamedTuple):
    """The groups' names, and the positions of the kernels in each."""

    names: list[str]
    members: list[list[int]]


def grouping_of(model: BaseMKL, groups: Groups) -> Grouping:
    names = model.kernel_names_
    if groups is None:
        return Grouping(names, [[m] for m in range(len(names))])
    if isinstance(groups, Mapping) and groups:
        positions = [positions_of(own, names) for own in groups.values()]
        return Grouping(list(map(str, groups)), positions)
    labels = _views(model) if isinstance(groups, str) and groups == "views" else groups
    if isinstance(labels, str) or not isinstance(labels, Iterable) or len(labels) != len(names):
        raise ValueError(
            "groups must be 'views', a dict from a name to some kernels' names or positions, or a "
            f"label for each of the {len(names)} kernels. It does not group the rows."
        )
    members: dict[str, list[int]] = {}
    for m, label in enumerate(labels):
        members.setdefault(str(label), []).append(m)
    return Grouping(list(members), list(members.values()))


def _views(model: BaseMKL) -> list[str]:
    """A name such as "mrna: Linear" gives its view. Unnamed kernels go by their columns."""
    views = [name.partition(": ")[0] for name in model.kernel_names_]
    source = model._fitted.source
    if not isinstance(source, Computed):
        return views
    if model.kernels is None:
        return views if ": " in model.kernel_names_[0] else ["all columns"] * len(views)
    known: dict[Hashable, str] = {}
    for m, kernel in enumerate(source.kernels):
        if kernel.name is None:
            place = describe(kernel.columns) or "all columns"
            taken = place in known.values()  # long lists of columns can look alike
            views[m] = known.setdefault(parse(kernel.columns), f"{place} ({m})" if taken else place)
    return views


def positions_of(kernels: Choice, names: list[str]) -> list[int]:
    """The positions of the chosen kernels. A view's name chooses all of its kernels."""
    found: list[int] = []
    for kernel in [kernels] if isinstance(kernels, int | str) else kernels:
        if isinstance(kernel, Integral) and 0 <= kernel < len(names):  # type: ignore[operator]
            found.append(int(kernel))
        elif own := [
            m for m, name in enumerate(names) if kernel in (name, name.partition(": ")[0])
        ]:
            found += own
        else:
            raise ValueError(f"groups names {kernel!r}, which is none of the kernels {names[:6]}.")
    return sorted(set(found))
