"""Fenchel conjugates in closed form, under their public name."""

from unimkl.formulations.symbolic.conjugation import Conjugate, conjugate, conjugate_for_labels
from unimkl.formulations.symbolic.pieces import NoClosedForm

__all__ = ["Conjugate", "NoClosedForm", "conjugate", "conjugate_for_labels"]
