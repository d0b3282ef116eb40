import re
from pathlib import Path


def test_the_example_runs():
    page = (Path(__file__).parents[2] / "docs" / "model-selection.md").read_text()
    names = {}
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], names)
    assert names["estimate"].mean > 0.9
