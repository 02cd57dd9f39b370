"""Data fits: the term L(t) of (P), as the certificate and the solvers see it."""

from unimkl.fits.base import DataFit, Rounded
from unimkl.fits.data import Observations, data_fit, observations
from unimkl.fits.separable import Separable
from unimkl.fits.task import Task

__all__ = ["DataFit", "Rounded", "Observations", "Separable", "Task", "observations", "data_fit"]
