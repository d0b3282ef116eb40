"""The public names, and docs/api.md, which ``python -m tests.public_api`` rewrites from them."""

import inspect
import re
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from types import ModuleType

import fastlin

PAGE = Path(__file__).parents[1] / "docs" / "api.md"
HEAD = """# API reference

Every public name, with its signature and summary. `help(name)` gives the parameters and fitted attributes.
A name that is not here is internal and may change. Estimators also have what they inherit from
scikit-learn, such as `get_params` and `set_params`. The [command line](reference.md#command-line) and the
[Cython functions](reference.md#cython) are described in the reference.

`python -m tests.public_api` writes this page from the docstrings.
"""


def modules(name="fastlin") -> Iterator[ModuleType]:
    yield (module := import_module(name))
    for export in module.__all__:
        if inspect.ismodule(getattr(module, export)):
            yield from modules(f"{name}.{export}")


def exports(module) -> dict:
    found = {name: getattr(module, name) for name in sorted(module.__all__)}
    return {name: value for name, value in found.items() if not inspect.ismodule(value)}


def members(value) -> dict:
    """The public methods and properties that fastlin gives a class."""
    found = {}
    for name in dir(value) if inspect.isclass(value) else ():
        if name.startswith("_") or re.fullmatch(r"set_\w+_request", name):  # scikit-learn makes these.
            continue
        owner, member = next(base for base in value.__mro__ if name in vars(base)), getattr(value, name)
        is_code = inspect.isfunction(member) or inspect.ismethod(member) or isinstance(member, property)
        if is_code and owner.__module__.startswith("fastlin"):
            found[name] = member
    return found


def parameters(value) -> list[inspect.Parameter]:
    if isinstance(value, property) or getattr(value, "_is_protocol", False):
        return []
    return [
        parameter for parameter in inspect.signature(value).parameters.values() if parameter.name != "self"
    ]


def heading(name, value) -> str:
    if isinstance(value, property):
        return f"`{name}`"
    bare = inspect.Signature(
        [parameter.replace(annotation=parameter.empty) for parameter in parameters(value)]
    )
    return "`" + name + re.sub(r"<class '([\w.]+)'>", r"\1", str(bare)) + "`"


def summary(value) -> str:
    return " ".join((inspect.getdoc(value) or "").partition("\n\n")[0].split()).replace("``", "`")


def entries(module) -> Iterator[str]:
    """A method that several classes share is spelled out under the first."""
    first_holder = {}
    for name, value in exports(module).items():
        if module is not fastlin and value is getattr(fastlin, name, None):
            yield f"- `{name}`, as above."
            continue
        yield f"- **{heading(name, value)}** {summary(value)}"
        shared = {}
        for member_name, member in members(value).items():
            line = f"{heading(member_name, member)} {summary(member)}"
            if (holder := first_holder.setdefault(line, name)) == name:
                yield f"  - {line}"
            else:
                shared.setdefault(holder, []).append(f"`{member_name}`")
        for holder, names in shared.items():
            yield f"  - As in `{holder}`: {', '.join(names)}."


def page() -> str:
    sections = [f"## {m.__name__}\n\n{summary(m)}\n\n" + "\n".join(entries(m)) + "\n" for m in modules()]
    return "\n".join([HEAD, *sections])


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
