"""The Python examples of the README and the manual run, each page in one namespace."""

import re
from pathlib import Path

import pytest

import fastlin

ROOT = Path(__file__).parents[1]
EXAMPLE = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)
TEXTS = {page: page.read_text(encoding="utf-8") for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]}
PAGES = sorted(page for page, text in TEXTS.items() if EXAMPLE.search(text))


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    fastlin.set_num_threads(None)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page, request):
    text, names = TEXTS[page], {"__name__": "__main__"}
    if "import matplotlib" in text:
        pytest.importorskip("matplotlib").use("Agg")
        request.addfinalizer(lambda: pytest.importorskip("matplotlib.pyplot").close("all"))
    for example in EXAMPLE.finditer(text):
        # The padding makes a traceback point at the page's own line.
        padding = "\n" * text.count("\n", 0, example.start(1))
        exec(compile(padding + example[1], page, "exec"), names)


def test_no_example_is_overlooked():
    assert {"README.md", "models.md"} <= {page.name for page in PAGES}
    for page, text in TEXTS.items():
        assert len(EXAMPLE.findall(text)) == len(re.findall(r"``` *py", text)), page.name
