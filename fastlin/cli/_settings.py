"""``--set``: its values as a shell can write them, and the estimators that they go to."""

import ast
import re
from argparse import ArgumentTypeError
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from fastlin._text import some

_WORDS = {"true": True, "false": False, "none": None, "inf": float("inf")}
# The parameters that name columns, by their shape.
HOLD_OUT = ("time", "group")
_LISTS = {"crosses": "a+b,a+c", "forbid": "a,b+c", "drop": "a,b"}
_DICTS = {"bases": "a:ramps", "n_bins": "a:8", "monotone": "a:1,b:-1", "kinds": "a:text"}
# One value of these stands for all columns.
_FOR_ALL = ("bases", "n_bins")


class _BareWords(ast.NodeTransformer):
    """Reads ``{age: (0, inf)}`` as ``{"age": (0, math.inf)}``."""

    def visit_Name(self, node: ast.Name) -> ast.Constant:
        return ast.Constant(_WORDS.get(node.id.lower(), node.id))


def parse_setting(text: str) -> tuple[str, Any]:
    name, equals, written = text.partition("=")
    if not equals:
        raise ArgumentTypeError(f"expected NAME=VALUE, not {text!r}")
    key, value = name.removeprefix("encoder."), _literal(written)
    if key not in _LISTS | _DICTS or value is None or isinstance(value, list | dict):
        return name, value
    if (key, value) == ("forbid", "all") or (key in _FOR_ALL and ":" not in written):
        return name, value
    written = written.strip()
    if written[:1] == "(" and isinstance(value, tuple):
        return name, value
    items = re.split(r" *, *", written)
    if written[:1] not in "([{":
        if key in _DICTS and all(":" in item for item in items):
            return name, {item.rpartition(":")[0]: _literal(item.rpartition(":")[2]) for item in items}
        groups = [tuple(re.split(r" *\+ *", item)) if key != "drop" else (item,) for item in items]
        if key in _LISTS and (key != "crosses" or all(len(group) in (2, 3) for group in groups)):
            return name, [group if len(group) > 1 else group[0] for group in groups]
    raise ArgumentTypeError(
        f"expected {name}={(_LISTS | _DICTS)[key]} or a Python literal with its names in quotes, not {text!r}"
    )


def _literal(text: str) -> Any:
    try:
        tree = ast.parse(text.strip(), mode="eval")
        return ast.literal_eval(_BareWords().visit(tree) if text.strip()[:1] in "([{" else tree)
    except (ValueError, SyntaxError, TypeError):
        return _WORDS.get(text.lower(), text)


def apply_settings(settings: Iterable[tuple[str, Any]], model: Any, encoder: Any) -> None:
    """A name is the model's, or else the encoder's. Lists and dicts of columns add to earlier ones."""
    for name, value in settings:
        key = name.removeprefix("encoder.")
        owners = [own for own in ((model, encoder) if key == name else (encoder,)) if own is not None]
        if not owners:
            advice = f" Write --set {key}." * (key in model.get_params())
            raise ValueError(f"--set {name}: this fit has no encoder to set.{advice}")
        owner = next((own for own in owners if key in own.get_params()), None)
        if owner is None:
            known = (f"{type(own).__name__} has {', '.join(own.get_params())}." for own in owners)
            raise ValueError(f"This fit has no parameter {key!r}. {' '.join(known)}")
        earlier = getattr(owner, key)
        if key in _LISTS | _DICTS and type(earlier) is type(value) and isinstance(value, list | dict):
            value = earlier + value if isinstance(value, list) else earlier | value
        owner.set_params(**{key: value})


def resolve_columns(
    estimator: Any, features: Sequence[str], find: Callable[[str], str], is_named: bool
) -> None:
    """Positions count in the file, as for every flag, but an estimator would count among the features."""
    known = {*features, *(re.sub(r"\[\d+\]$", "", name) for name in features)}

    def feature(text: str, parameter: str) -> str:
        column, colon, part = text.rpartition(":")
        if find(text) in known or not colon or parameter not in ("crosses", "forbid"):
            column, colon, part = text, "", ""
        if (column := find(column)) not in known:
            raise ValueError(
                f"--set {parameter} names {column!r}, but the features are {some(map(repr, features), 25)}."
            )
        return (column if is_named else f"x{features.index(column)}") + colon + part

    def resolved(value: Any, parameter: str) -> Any:
        if isinstance(value, Mapping):
            return {resolved(column, parameter): own for column, own in value.items()}
        if isinstance(value, list | tuple):
            return type(value)(resolved(item, parameter) for item in value)
        return feature(str(value), parameter)

    for key, value in estimator.get_params().items():
        is_collection = key in _LISTS | _DICTS and isinstance(value, list | tuple | Mapping)
        if is_collection or (key in HOLD_OUT and value is not None):
            estimator.set_params(**{key: resolved(value, key)})
