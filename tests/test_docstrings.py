"""Every public name has a NumPy-style docstring that agrees with its signature, and is in docs/api.md."""

import doctest
import inspect
import pkgutil
import re
from pathlib import Path

import numpy as np
import pytest

import fastlin
from tests import public_api

NAMES = {
    f"{module.__name__}.{name}": (module, value)
    for module in public_api.modules()
    for name, value in public_api.exports(module).items()
}
NAMES |= {
    f"{path}.{name}": (module, member)
    for path, (module, value) in NAMES.items()
    for name, member in public_api.members(value).items()
}
WITH_EXAMPLES = [path for path, (_, value) in NAMES.items() if ">>>" in (value.__doc__ or "")]
SECTIONS = [
    "Parameters",
    "Attributes",
    "Returns",
    "Yields",
    "Raises",
    "Warns",
    "See Also",
    "Notes",
    "Examples",
]


def sections(value) -> dict[str, str]:
    pieces = re.split(r"^(\w[\w ]*)\n---+\n", inspect.getdoc(value) or "", flags=re.MULTILINE)
    return dict(zip(pieces[1::2], pieces[2::2], strict=True))


def listed(section: str) -> list[str]:
    entries = (line.partition(" : ")[0] for line in section.splitlines() if line[:1].strip())
    return [name.lstrip("*") for entry in entries for name in entry.split(", ")]


def faults(value):
    found = sections(value)
    if not public_api.summary(value).endswith("."):
        yield "it does not begin with a sentence"
    if list(found) != [name for name in SECTIONS if name in found]:
        yield f"its sections {list(found)} are unknown or out of order"
    documented = listed(found.get("Parameters", ""))
    taken = [parameter.name for parameter in public_api.parameters(value)]
    if inspect.isclass(value) and "Parameters" not in found:  # A record may list its fields as attributes.
        documented = [name for name in listed(found.get("Attributes", "")) if name in taken]
    if sorted(documented) != sorted(taken):
        yield f"it lists {documented}, but takes {taken}"
    defaults = {parameter.name: parameter.default for parameter in public_api.parameters(value)}
    for name, text in re.findall(r"^(\w+) : .*default=(.*)$", found.get("Parameters", ""), re.MULTILINE):
        if eval(text, {"np": np}) != defaults.get(name):
            yield f"it gives {name} the default {text}, not {defaults.get(name)!r}"


def test_docstrings_agree_with_signatures():
    assert {"fastlin.LogisticRegression.predict", "fastlin.reference.metrics.roc_curve"} <= set(NAMES)
    assert [f"{path}: {fault}" for path, (_, value) in NAMES.items() for fault in faults(value)] == []


@pytest.mark.parametrize("path", WITH_EXAMPLES)
def test_the_example_prints_what_it_shows(path):
    module, value = NAMES[path]
    example = doctest.DocTestParser().get_doctest(value.__doc__, public_api.exports(module), path, None, None)
    assert doctest.DocTestRunner(verbose=False).run(example).failed == 0


def test_no_example_is_overlooked():
    sources = (path.read_text(encoding="utf-8") for path in Path(fastlin.__file__).parent.rglob("*.py"))
    docstrings = {NAMES[path][1].__doc__ for path in WITH_EXAMPLES}
    assert sum(text.count(">>> ") for text in sources) == sum(text.count(">>> ") for text in docstrings)


def test_no_public_module_is_overlooked():
    found = {module.name for module in pkgutil.iter_modules(fastlin.__path__) if module.name[0] != "_"}
    assert found - set(fastlin.__all__) == {"cli", "estimators"}  # These two export nothing.


def test_the_reference_is_current():
    is_current = public_api.PAGE.read_text(encoding="utf-8") == public_api.page()
    assert is_current, "A signature or a summary has changed. Run: python -m tests.public_api"
