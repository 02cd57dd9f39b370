"""Frozen copies of losses and norms, which are the only place where derived results are kept.

A user's formula may read a variable, a list or a cvxpy parameter that changes behind its back. So
a snapshot records a fingerprint of the formula, and is replaced when that no longer matches.
"""

from collections.abc import Callable, Hashable
from typing import Self, TypeVar

import numpy as np

from unimkl.parameters import Parametrised

T = TypeVar("T")


class Formula(Parametrised):
    """A loss or a norm. `size` is the length of a norm's argument; a loss ignores it."""

    def frozen(self, size: int = 0) -> Self:
        """A copy that cannot change, of the formula as it is now. It may be an earlier copy."""
        fingerprint = self._fingerprint(size)
        for earlier in (self, vars(self).get("_snapshot", self)):
            cache = vars(earlier).get("_cache")
            if cache and cache["fingerprint"] == fingerprint and earlier == self:
                return earlier
        snapshot = self._with({name: _fixed(value) for name, value in self._state().items()})
        vars(snapshot)["_cache"] = {"fingerprint": fingerprint}
        vars(self)["_snapshot"] = snapshot
        return snapshot

    def _fingerprint(self, size: int) -> Hashable:
        """Changes whenever the formula's values do."""
        raise NotImplementedError

    def _cached(self, key: Hashable, build: Callable[[Self], T], size: int = 0) -> T:
        """`build(snapshot)`, computed once for each snapshot."""
        owner = self if "_cache" in vars(self) else self.frozen(size)
        cache = vars(owner)["_cache"]
        if key not in cache:
            cache[key] = build(owner)
        return cache[key]


def _fixed(value: object) -> object:
    if isinstance(value, np.ndarray):
        value = value.copy()
        value.flags.writeable = False
    return value
