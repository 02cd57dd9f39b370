import re
import subprocess
import sys

import pytest

WITHOUT_EXTRAS = """
import runpy, sys
from importlib.machinery import PathFinder

find = PathFinder.find_spec
PathFinder.find_spec = lambda name, *rest: (
    None if name in ("matplotlib", "pandas") else find(name, *rest)
)
runpy.run_module("unimkl", run_name="__main__")
"""


@pytest.fixture(scope="module")
def output():
    command = [sys.executable, "-X", "utf8", "-c", WITHOUT_EXTRAS]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=600)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def test_it_states_the_primal_and_the_dual(output):
    assert re.search(r"\(P\)\s+minimise.*\(D\)\s+maximise", output, re.DOTALL)


def test_the_fast_solvers_agree_with_both_references(output):
    rows = re.findall(r"^([a-z-]+) +([\d.]+) +(\S+) +[\d.]+$", output, re.MULTILINE)
    objectives = {method: float(objective) for method, objective, _ in rows}
    assert objectives.keys() >= {"cvxpy-primal", "cvxpy-dual", "block-coordinate", "newton"}
    assert min(objectives.values()) == pytest.approx(max(objectives.values()), rel=1e-6)
    assert max(float(gap) for *_, gap in rows) <= 1e-7


def test_hundreds_of_kernels_classify_held_out_examples(output):
    assert int(re.search(r"(\d+) kernels on", output)[1]) >= 200
    assert float(re.search(r"Accuracy ([\d.]+)%", output)[1]) > 93  # the larger class has 63%


def test_it_names_the_most_important_features_first(output):
    rows = re.findall(r"([\d.]+) ± ([\d.]+)  [a-z ]+$", output, re.MULTILINE)
    rises = [float(rise) for rise, _ in rows]
    assert len(rises) == 5 and rises == sorted(rises, reverse=True)
    assert rises[0] > float(rows[0][1]) > 0
