"""The Python blocks of each page run, in order."""

import re
from pathlib import Path

import matplotlib
import pytest

ROOT = Path(__file__).parents[1]
PAGES = {
    page.name: blocks
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if (blocks := re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.M | re.S))
}
ON_REAL_DATA = {page for page, blocks in PAGES.items() if "UNIMKL_DATA" in "".join(blocks)}


@pytest.mark.parametrize(
    "page", [pytest.param(p, marks=pytest.mark.studies if p in ON_REAL_DATA else ()) for p in PAGES]
)
def test_examples(page, tmp_path, monkeypatch, request):
    if page in ON_REAL_DATA:
        monkeypatch.setenv("UNIMKL_DATA", str(request.getfixturevalue("data_dir").resolve()))
    matplotlib.use("Agg")
    monkeypatch.chdir(tmp_path)
    with matplotlib.rc_context():
        exec(compile("\n".join(PAGES[page]), page, "exec"), {"__name__": "example"})
