"""Runs the Python examples of each page, in order and in one namespace."""

import re
from importlib.util import find_spec
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
EXAMPLE = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [ROOT / "docs/python.md", ROOT / "docs/scikit-learn.md"]
# An example that imports one of these runs only where it is installed.
OPTIONAL = ("numba", "torch")


@pytest.mark.filterwarnings("ignore::asvrg.IgnoredParameterWarning")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    examples, names = EXAMPLE.findall(page.read_text("utf-8")), {}
    assert examples
    for example in examples:
        if all(find_spec(name) for name in OPTIONAL if f"import {name}" in example):
            exec(compile(example, page.name, "exec"), names)
