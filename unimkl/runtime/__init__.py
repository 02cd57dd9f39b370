"""What the numerical code runs on: the compiler, threads, BLAS, the clock and memory."""

from unimkl.runtime.blas import serial_blas
from unimkl.runtime.clock import Deadline, check_time, deadline, in_time, seconds_left, until
from unimkl.runtime.compiler import WORK_PER_CALL, compiled, compiled_as_written, prefetch
from unimkl.runtime.dense import FLOPS_PER_READ, matmul
from unimkl.runtime.memory import has_room
from unimkl.runtime.parallel import in_parallel, share, solving, threads

__all__ = [
    "FLOPS_PER_READ",
    "WORK_PER_CALL",
    "Deadline",
    "check_time",
    "compiled",
    "compiled_as_written",
    "deadline",
    "has_room",
    "in_parallel",
    "in_time",
    "matmul",
    "prefetch",
    "seconds_left",
    "serial_blas",
    "share",
    "solving",
    "threads",
    "until",
]
