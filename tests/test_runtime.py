"""Ctrl-C, BLAS's threads, the compiler's cache, and the output's encoding."""

import io
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from unimkl import Problem
from unimkl.banks import table
from unimkl.runtime import dense, in_parallel, serial_blas


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs an interval timer")
@pytest.mark.parametrize("work", [0, 1e9], ids=["serial", "parallel"])
def test_an_interrupt_inside_a_compiled_call(work):
    widths, D = table.Table(np.ones(1), 10.0), np.ones((2000, 2000))
    polynomials = widths.combine(np.ones(1))
    table.evaluate(D[:1], widths.grid, polynomials)

    def task(part, parts):
        if part == 0:
            signal.setitimer(signal.ITIMER_REAL, 1e-3)
            for _ in range(1000):
                table.evaluate(D, widths.grid, polynomials)

    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            in_parallel(task, work)
    finally:
        signal.signal(signal.SIGALRM, previous)


def blas_threads():
    pools = [pool for pool in threadpool_info() if pool["prefix"] == "libscipy_openblas"]
    return {pool["num_threads"] for pool in pools}


@pytest.fixture
def free():
    """The threads that BLAS has when nobody limits it."""
    if blas_threads() <= {1}:
        pytest.skip("needs NumPy's own BLAS, on several threads")
    return blas_threads()


def test_other_threads_keep_their_control_of_blas(free):
    def limited(count):
        with threadpool_limits(count, "blas"):
            return blas_threads()

    with ThreadPoolExecutor(1) as pool:
        with serial_blas():
            assert blas_threads() == {1} and pool.submit(limited, 2).result() == {2}
        assert blas_threads() == free and pool.submit(limited, 1).result() == {1}


@pytest.mark.parametrize(
    ("first", "second"), [("ours", "ours"), ("ours", "theirs"), ("theirs", "ours")]
)
def test_overlapping_limits_leave_blas_free(free, first, second):
    blocks = {"ours": serial_blas, "theirs": lambda: threadpool_limits(1, "blas")}
    inside, left = threading.Event(), threading.Event()

    def outlast():
        with blocks[second]():
            inside.set()
            left.wait(60)

    with ThreadPoolExecutor(1) as pool:
        with blocks[first]():
            other = pool.submit(outlast)
            inside.wait(60)
        left.set()
        other.result()
        for _ in range(500):
            if blas_threads() != free:
                time.sleep(0.01)
        assert blas_threads() == free


def python(code, folder, **environment):
    command = [sys.executable, "-B", "-c", code]
    return subprocess.check_output(command, cwd=folder, env=os.environ | environment, text=True)


def test_they_keep_it_if_cvxpy_has_loaded_its_own_blas_first(free, tmp_path):
    code = (
        "import cvxpy as cp, threadpoolctl as tc\n"
        "from concurrent.futures import ThreadPoolExecutor\n"
        "from unimkl.runtime import serial_blas\n"
        "cp.Problem(cp.Minimize(cp.abs(cp.Variable()))).solve()\n"
        "def limited():\n"
        "    with tc.threadpool_limits(2, 'blas'):\n"
        "        return tc.ThreadpoolController().select(threading_layer='pthreads').info()\n"
        "with serial_blas(): print(ThreadPoolExecutor().submit(limited).result()[0]['num_threads'])"
    )
    assert int(python(code, tmp_path)) == 2


def test_the_cache_does_not_outlive_what_was_inlined(tmp_path):
    header = "from unimkl.runtime import compiled\n"
    outer = "from inner import SCALE, f\n@compiled\ndef g(): return SCALE * f()"
    (tmp_path / "outer.py").write_text(header + outer)
    for value, scale in (1, 1), (20, 1), (20, 300):
        (tmp_path / "inner.py").write_text(
            f"{header}SCALE = {scale}\n@compiled\ndef f(): return {value}"
        )
        assert int(python("import outer; print(outer.g())", tmp_path)) == value * scale
    assert list(tmp_path.rglob("*.nbi"))


def test_nothing_needs_a_writable_folder(tmp_path):
    code = (
        "import tempfile\n"
        "def refuse(*_, **__): raise PermissionError\n"
        "tempfile.TemporaryFile = refuse\n"  # with which numba tries each folder
        "import numpy, unimkl; print(unimkl.ops.pnorm(numpy.array([3.0, 4.0]), 2))"
    )
    assert float(python(code, tmp_path)) == 5


@pytest.mark.parametrize("encoding", ["cp1252", "ascii"])
def test_formulas_print_in_any_encoding(encoding, monkeypatch):
    monkeypatch.setattr("sys.stdout", stream := io.TextIOWrapper(io.BytesIO(), encoding))
    problem = Problem([np.eye(2)], [1, -1])
    print(problem.derivation(), [problem.dual()], flush=True)
    text = stream.buffer.getvalue().decode(encoding)
    assert "0 <= y_i alpha_i <= C" in text and "\\u" not in text


@pytest.mark.parametrize(("n", "precision"), [(50, float), (750, float), (750, np.float32)])
def test_blocked_factors_solve_as_lapack_does(n, precision):
    rng = np.random.default_rng(0)
    root, sides = rng.normal(size=(n, 2 * n)), rng.normal(size=(40, n))
    A = root @ root.T
    U = np.triu(A).astype(precision) + np.tril(np.full((n, n), np.nan, precision), -1)
    assert dense.factorise(U)
    close = {"atol": 1000 * np.finfo(precision).eps}
    np.testing.assert_allclose(np.triu(U), np.linalg.cholesky(A).T, **close)
    np.testing.assert_allclose(
        n * dense.solve(U, sides), n * np.linalg.solve(A, sides.T).T, **close
    )
    least = np.linalg.eigvalsh(A)[0]
    assert dense.factorise(A - 0.999999 * least * np.eye(n))
    assert not dense.factorise(A - 1.000001 * least * np.eye(n))
