"""The notebooks and their exercises' solutions assert their claims, so running them is the test."""

import json
import re

import nbformat
import pytest

from notebooks.execute import NOTEBOOKS, executed

each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)

EXERCISE = re.compile(
    r'\*\*Exercise (?P<number>\d) .+\n\n<details markdown="1"><summary>Solution</summary>\n\n'
    r"(?P<solution>.+)\n\n</details>",
    re.DOTALL,
)
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)


def read(path):
    return nbformat.read(path, as_version=4)


def prose(notebook):
    return "\n\n".join(cell.source for cell in notebook.cells if cell.cell_type == "markdown")


def exercises(notebook):
    """The cells after the heading `## Exercises`."""
    [start] = [i for i, cell in enumerate(notebook.cells) if "## Exercises\n" in cell.source]
    return notebook.cells[start + 1 :]


def solution_code(notebook):
    return [code for cell in exercises(notebook) for _, code in FENCE.findall(cell.source)]


def assert_presentable(notebook):
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert [cell.execution_count for cell in cells] == list(range(1, len(cells) + 1))
    assert not any(cell.metadata for cell in notebook.cells)

    outputs = [output for cell in cells for output in cell.outputs]
    assert any("image/png" in output.get("data", {}) for output in outputs)
    for output in outputs:
        assert output.output_type != "error" and output.get("name") != "stderr", output
        text = output.get("text") or output.data["text/plain"]
        assert not re.search(r"(?<![\w)])/\w+/\w+| at 0x", text), "a path or an address"
    assert "/" not in json.dumps(notebook.metadata)


@pytest.mark.notebooks
@each_notebook
def test_it_and_its_solutions_run_without_warnings(path, tmp_path):
    notebook = read(path)
    notebook.cells += [nbformat.v4.new_code_cell(code) for code in solution_code(notebook)]
    nbformat.write(notebook, tmp_path / path.name)
    assert_presentable(executed(tmp_path / path.name))


@each_notebook
def test_it_is_saved_with_clean_outputs(path):
    assert_presentable(read(path))
    assert path.stat().st_size < 500_000


@each_notebook
def test_it_ends_with_exercises_whose_solutions_are_hidden(path):
    cells = exercises(read(path))
    assert all(cell.cell_type == "markdown" for cell in cells), "a solution's output would show"
    found = [EXERCISE.fullmatch(cell.source) for cell in cells if "**Exercise" in cell.source]
    assert len(found) >= 3 and all(found)
    assert [int(match["number"]) for match in found] == list(range(1, len(found) + 1))

    fences = [fence for match in found for fence in FENCE.findall(match["solution"])]
    assert fences and [code for _, code in fences] == solution_code(read(path))
    assert all(language == "python" and "assert " in code for language, code in fences)


@each_notebook
def test_it_has_one_title_and_portable_mathematics(path):
    text = FENCE.sub("", prose(read(path)))
    assert text.startswith("# ") and "\n# " not in text

    block = re.compile(r"(?<=\n\n)\$\$\n((?:.+\n)+?)\$\$(?=\n\n)")
    inline = re.compile(r"\$([^$\n]+)\$")
    rest = block.sub("", text)
    assert "$" not in inline.sub("", rest), "a block among text, or inline maths over two lines"
    for formula in block.findall(text) + inline.findall(rest):
        # Markdown would take these for a table, emphasis, a tag, an escape or a list.
        assert not re.search(r"[|*<>]|\\[,;{}]|\n[-+] ", formula), formula


@each_notebook
def test_it_is_in_the_index_and_its_links_resolve(path):
    assert f"({path.name})" in (path.parent / "README.md").read_text(encoding="utf-8")
    for target in re.findall(r"\]\((\S+\.(?:md|ipynb))\)", prose(read(path))):
        assert (path.parent / target).exists(), target
