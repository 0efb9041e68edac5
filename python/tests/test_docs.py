"""Runs the Python examples of each page, in order and in one namespace."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
EXAMPLE = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [ROOT / "README.md", ROOT / "docs/python.md", ROOT / "docs/scikit-learn.md"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples(page, tmp_path):
    examples = EXAMPLE.findall(page.read_text("utf-8"))
    assert examples
    (tmp_path / "examples.py").write_text("\n".join(examples), "utf-8")
    # JAX's threads would make it unsafe for later tests to fork this process.
    subprocess.run([sys.executable, "examples.py"], cwd=tmp_path, check=True)
