"""A class that pickles by its public path still shows its source."""

import inspect
import json
from pathlib import Path

import pytest

import fastlin
from tests.public_api import modules

CLASSES = {
    value
    for module in modules()
    for name in module.__all__
    if inspect.isclass(value := getattr(module, name))
}


@pytest.mark.parametrize("cls", sorted(CLASSES, key=repr), ids=lambda cls: cls.__name__)
def test_inspect_finds_the_file_and_the_line(cls):
    lines, first = inspect.getsourcelines(cls)
    assert any(line.startswith((f"class {cls.__name__}(", f"class {cls.__name__}:")) for line in lines[:4])
    written = Path(inspect.getsourcefile(cls)).read_text(encoding="utf-8").splitlines(keepends=True)
    assert written[first - 1 :][: len(lines)] == lines


def test_other_classes_are_found_as_before():
    class Mine(fastlin.LinearSVC):
        pass

    assert inspect.getsource(Mine).split() == ["class", "Mine(fastlin.LinearSVC):", "pass"]
    assert inspect.getfile(json.JSONDecoder) == json.decoder.__file__
    with pytest.raises(TypeError, match="built-in"):
        inspect.getfile(int)
