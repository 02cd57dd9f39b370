"""Fitted estimators in versioned files and pickles.

`state` says what is stored of an estimator. `encoding` and `decoding` turn values into plain data
and back, using the names in `catalogue`. `files` and `pickles` are the two containers, and
`migrations` reads what earlier versions wrote.
"""

from unimkl.storage.files import load, save

__all__ = ["load", "save"]
