"""Checks on the values that users pass. Each returns the value in its plain type."""

import math
from numbers import Integral, Real
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state

from unimkl.arrays import Array

T = TypeVar("T")


def number(name: str, value: object, low: float, high: float, ends: str = "[]") -> float:
    """`value` as a float, if it lies between `low` and `high`; `ends` gives the brackets."""
    x = _real(value)
    if (x >= low if ends[0] == "[" else x > low) and (x <= high if ends[1] == "]" else x < high):
        return x
    interval = f"{ends[0]}{low:g}, {high:g}{ends[1]}"
    raise ValueError(f"{name} must be a number in {interval}, got {value!r}")


def positive(name: str, value: object) -> float:
    """A finite number above zero."""
    if 0 < (x := _real(value)) < math.inf:
        return x
    raise ValueError(f"{name} must be positive and finite, got {value!r}")


def whole(name: str, value: object, least: int = 1) -> int:
    """A whole number of at least `least`, though it may be written as a float."""
    if (x := _real(value)).is_integer() and x >= least:
        return int(x)
    raise ValueError(f"{name} must be a whole number >= {least}, got {value!r}")


def flag(name: str, value: object) -> bool:
    """The truth of anything but text, since "False" would be true."""
    if isinstance(value, str):
        raise ValueError(f"{name} must be True or False, got {value!r}")
    return bool(value)


def instance(name: str, value: object, kind: type[T], example: str) -> T:
    """An object of this kind, and not its class or its name."""
    if not isinstance(value, kind):
        raise ValueError(f"{name} must be a {name} object such as {example}, not {value!r}.")
    return value


def row_weights(sample_weight: ArrayLike | None, n: int) -> Array:
    """A weight for each of n rows; 1 by default."""
    if sample_weight is None:
        return np.ones(n)
    weight = np.asarray(sample_weight, dtype=float)
    if weight.shape not in ((), (n,)):
        raise ValueError(f"sample_weight has shape {weight.shape}, but there are {n} rows.")
    if not (weight.min() >= 0 and 0 < weight.sum() < np.inf):
        raise ValueError("sample_weight must hold finite, non-negative weights, not all zero.")
    return np.full(n, weight)


def _real(value: object) -> float:
    """NaN for anything but one real number."""
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value.item()
    return float(value) if isinstance(value, Real) and not isinstance(value, bool) else math.nan


def seed_of(random_state: object) -> int:
    """A whole number stands for itself. Anything else that scikit-learn takes draws one."""
    if isinstance(random_state, Integral) and random_state >= 0:  # type: ignore[operator]
        return int(random_state)
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**31))
    return int(check_random_state(random_state).randint(2**31))
