"""Data fits: the term L(t) of (P), with all that the certificate and the solvers ask of it."""

from unimkl.fits.base import DataFit, Rounded
from unimkl.fits.separable import Separable
from unimkl.fits.task import Task

__all__ = ["DataFit", "Rounded", "Separable", "Task"]
