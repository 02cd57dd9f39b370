"""Asking for memory before using it."""

import numpy as np


def has_room(size: float, limit: float) -> bool:
    """Whether this many bytes are within the limit, and the system would grant them."""
    if size > limit:
        return False
    try:
        np.empty(int(size), np.uint8)  # touches no page
    except MemoryError:
        return False
    return True
