"""Held-out predictions from one fit, by the span of each example."""

from unimkl.spans.first_order import check_suited, held_out, leave_one_out, predictions

__all__ = ["check_suited", "held_out", "leave_one_out", "predictions"]
