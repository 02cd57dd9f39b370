"""Data fits: the term L(t) of (P), as the certificate and the solvers see it."""

from unimkl.fits.base import DataFit, Rounded
from unimkl.fits.data import Sample, checked_sample, data_fit
from unimkl.fits.separable import Separable
from unimkl.fits.task import Task

__all__ = ["DataFit", "Rounded", "Sample", "Separable", "Task", "checked_sample", "data_fit"]
