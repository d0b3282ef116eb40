"""The manual's examples run, and it names every public name."""

import re
from pathlib import Path

import fastlin.metrics as M

PAGE = (Path(__file__).parents[2] / "docs" / "metrics.md").read_text()


def test_examples_run():
    names = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)), names)
    assert names["low"] <= names["estimate"] <= names["high"]


def test_every_public_name_is_documented():
    assert [name for name in M.__all__ if not re.search(rf"\b{name}\b", PAGE)] == []
