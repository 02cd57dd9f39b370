"""Losses l(t, y) and their Fenchel conjugates."""

from unimkl.losses.base import Loss
from unimkl.losses.cox import Cox
from unimkl.losses.custom import CustomLoss
from unimkl.losses.epsilon_insensitive import EpsilonInsensitive
from unimkl.losses.hinge import Hinge
from unimkl.losses.huber import Huber
from unimkl.losses.joint import JointLoss
from unimkl.losses.logistic import Logistic
from unimkl.losses.multiclass import CrammerSinger, Multinomial
from unimkl.losses.one_class import OneClass
from unimkl.losses.poisson import Poisson
from unimkl.losses.quantile import Quantile
from unimkl.losses.squared import Squared
from unimkl.losses.squared_hinge import SquaredHinge

__all__ = [
    "Cox",
    "CrammerSinger",
    "CustomLoss",
    "EpsilonInsensitive",
    "Hinge",
    "Huber",
    "JointLoss",
    "Logistic",
    "Loss",
    "Multinomial",
    "OneClass",
    "Poisson",
    "Quantile",
    "Squared",
    "SquaredHinge",
]
