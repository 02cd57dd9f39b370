"""Run the pages that save pictures, and keep those for the manual. The study needs its data."""

import os
import re
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import matplotlib

DOCS = Path(__file__).parents[1].resolve() / "docs"

if __name__ == "__main__":
    matplotlib.use("Agg")
    for page in ["gallery.md", "study.md"] if "UNIMKL_DATA" in os.environ else ["gallery.md"]:
        blocks = re.findall(r"^```python\n(.*?)^```", (DOCS / page).read_text("utf-8"), re.M | re.S)
        with TemporaryDirectory() as folder, chdir(folder):
            exec("\n".join(blocks), {})
            for picture in Path().glob("*.png"):
                (DOCS / "figures" / picture.name).write_bytes(picture.read_bytes())
