"""Checks of the options that `scan` takes for delimited text."""

import codecs
import os
from collections.abc import Callable, Mapping
from numbers import Integral
from typing import Any


def as_list(values: Any) -> list[Any] | None:
    if values is None:
        return None
    return [values] if isinstance(values, str | Integral) else list(values)


def _is_codec(name: Any) -> bool:
    try:
        return isinstance("".encode(name), bytes) and bool(codecs.getincrementaldecoder(name))
    except (LookupError, TypeError, ValueError):
        return False


def _is_mark(value: Any) -> bool:
    return isinstance(value, str) and len(value) == 1 and value.isascii() and value not in "\r\n\0"


_COUNT = (lambda value: isinstance(value, Integral) and int(value) >= 0, "a number of lines")
_FLAG = (lambda value: isinstance(value, bool), "True or False")
_RULES: dict[str, tuple[Callable[[Any], bool], str]] = {
    "encoding": (_is_codec, "the name of a text encoding"),
    "delimiter": (_is_mark, "one ASCII character"),
    "quote": (lambda value: value == "" or _is_mark(value), "one ASCII character, or ''"),
    "comment": (lambda value: isinstance(value, str) and value.isprintable(), "a string"),
    "skip_lines": _COUNT,
    "header": _FLAG,
    "skip_footer": _COUNT,
    "decimal": (lambda value: value in (".", ","), "'.' or ','"),
    "thousands": (lambda value: value in (",", ".", " ", "'", "’", ""), "',', '.', ' ', \"'\" or ''"),
    "day_first": _FLAG,
}


def checked_text_options(options: dict[str, Any], paths: list[str]) -> dict[str, Any]:
    """Each setting as a dict from path to value, and the markers as a list."""
    checked: dict[str, Any] = {}
    for name, (is_valid, expected) in _RULES.items():
        option = options.get(name)
        by_path = option if isinstance(option, Mapping) else dict.fromkeys(paths, option)
        checked[name] = {os.path.abspath(path): value for path, value in by_path.items()}
        if unknown_names := checked[name].keys() - set(paths):
            raise ValueError(f"{name}= names {min(unknown_names)}, which is not among the files.")
        for value in by_path.values():
            if value is not None and not is_valid(value):
                raise ValueError(f"{name} must be {expected}, not {value!r}.")
    for one, other in (("delimiter", "quote"), ("decimal", "thousands")):
        if any(value and value == checked[other].get(path) for path, value in checked[one].items()):
            raise ValueError(f"{one} and {other} must differ.")
    markers = as_list(options.get("missing"))
    checked["missing"] = None if markers is None else [str(marker).strip() for marker in markers]
    return checked
