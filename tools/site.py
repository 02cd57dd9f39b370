"""MkDocs hooks that add the notebooks and the changelog to the manual."""

from pathlib import Path

import nbformat
from mkdocs.structure.files import File
from nbconvert import MarkdownExporter

ROOT = Path(__file__).parents[1]


def on_files(files, config):
    def add(name, content):
        files.append(File.generated(config, name, content=content))

    add("changelog.md", (ROOT / "CHANGELOG.md").read_text("utf-8").replace("](docs/", "]("))
    add("notebooks/index.md", relinked((ROOT / "notebooks/README.md").read_text("utf-8")))
    for path in sorted(ROOT.glob("notebooks/*.ipynb")):
        page, resources = MarkdownExporter().from_notebook_node(
            with_displays(nbformat.read(path, as_version=4)), {"unique_key": path.stem}
        )
        add(f"notebooks/{path.stem}.md", relinked(page))
        for name, picture in resources["outputs"].items():
            add(f"notebooks/{name}", picture)
    return files


def on_page_markdown(markdown, **_):
    """The pages link to the repository's files, so that they can be read there too."""
    markdown = markdown.replace("](../notebooks/README.md", "](notebooks/index.md")
    return markdown.replace("](../CHANGELOG.md", "](changelog.md")


def relinked(markdown):
    return markdown.replace("](../docs/", "](../").replace(".ipynb)", ".md)")


def with_displays(notebook):
    """Jupyter gets a formula as inline LaTeX, which Markdown wants as a block."""
    for cell in notebook.cells:
        for data in (output.get("data", {}) for output in cell.get("outputs", [])):
            if "text/latex" in data:
                formula = data.pop("text/latex").strip("$").removeprefix(r"\displaystyle")
                data["text/markdown"] = f"$$\n{formula.strip()}\n$$"
    return notebook
