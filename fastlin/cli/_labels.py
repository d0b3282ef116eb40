"""The target as the user writes it, and a file's labels against a model's classes."""

import operator
import re
import shlex
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from typing import Any, NamedTuple, Self

import numpy as np

from fastlin._text import some
from fastlin._types import Array
from fastlin.cli._output import note

_COMPARISONS: dict[str, Any] = {
    ">=": operator.ge,
    "<=": operator.le,
    "==": operator.eq,
    "!=": operator.ne,
    ">": operator.gt,
    "<": operator.lt,
}
_RULE = re.compile(rf"(.+?) *({'|'.join(_COMPARISONS)}) *(.+)")
_MOST_UNSEEN = 1_000
# Each program saves a flag in its own way, so a test file may not spell it as the training file did.
_TRUTH_SPELLINGS = {"true": ["true", "1", "1.0"], "false": ["false", "0", "0.0"]}


class Target(NamedTuple):
    """A column, or the rule ``column comparison value``, whose classes are False and True."""

    column: Any
    comparison: str | None = None
    value: float | str | None = None

    @classmethod
    def parse(cls, text: str, names: Sequence[str]) -> Self:
        rule = None if text in names else _RULE.fullmatch(text)
        if rule is None:
            return cls(column_named(text, names))
        column, comparison, value = rule.groups()
        if (number := _as_number(value)) is not None:
            return cls(column_named(column, names), comparison, number)
        if comparison not in ("==", "!="):
            raise ValueError(f"In --target {text!r}, {comparison} needs a number. For text, use == or !=.")
        return cls(column_named(column, names), comparison, value.strip("'\""))

    @property
    def type(self) -> str | None:
        """What the rule needs its column to be."""
        return self.comparison and ("text" if isinstance(self.value, str) else "number")

    def labels(self, values: Array) -> Array:
        if self.comparison is None:
            return values
        if isinstance(self.value, str) and (spellings := _TRUTH_SPELLINGS.get(self.value.lower())):
            matches = np.isin(np.char.lower(values.astype(str)), spellings)
            return matches if self.comparison == "==" else ~matches
        return _COMPARISONS[self.comparison](values, self.value)

    def __str__(self) -> str:
        return (
            f"{self.column} {self.comparison} {as_text(self.value)}" if self.comparison else str(self.column)
        )


def column_named(text: str, names: Sequence[str]) -> str:
    """A name wins over a position. What is neither is left for `scan` to report."""
    if text not in names and re.fullmatch(r"-?[0-9]+", text) and -len(names) <= int(text) < len(names):
        return names[int(text)]
    return text


def columns_named(texts: Iterable[str], names: Sequence[str]) -> list[str]:
    """Each text is a column, or several with commas between them."""
    pieces = [piece for text in texts for piece in ([text] if text in names else re.split(r", *", text))]
    return list(dict.fromkeys(column_named(piece, names) for piece in pieces))


def as_text(value: Any) -> str:
    """LIBSVM's label 1 is read as 1.0, and is written as 1 again."""
    if isinstance(value, float) and value.is_integer() and abs(value) <= 2**53:
        return str(int(value))
    return "" if value is None else str(value)


def _as_number(text: str) -> float | None:
    try:
        number = float(text)
    except ValueError:
        return None
    return number if np.isfinite(number) else None


def _bare(text: str) -> str:
    return " ".join(text.casefold().strip("'\" ").rstrip(".,;").split())


class LabelCodes:
    """Numbers labels by the model's classes. Those that the model never saw get the numbers after them."""

    def __init__(self, classes: Array, mapping: Iterable[Sequence[str]], maps_near: bool) -> None:
        self.labels: list[Any] = classes.tolist()
        self.classes = [as_text(label) for label in self.labels]
        self._places = {text: code for code, text in enumerate(self.classes)}
        self.mapped: dict[str, str] = {}
        self._is_numeric, self._maps_near = classes.dtype.kind in "biuf", maps_near
        self._codes: dict[Any, int] = {label: code for code, label in enumerate(self.labels)}
        self._mapping = {old: self.code_of(new, "--map-label") for old, new in mapping}

    @property
    def names(self) -> list[str]:
        return [as_text(label) for label in self.labels]

    def code_of(self, text: str, flag: str) -> int:
        if (code := self._find(text)) is None:
            raise ValueError(
                f"{flag} names {text!r}, but the model's classes are {some(map(repr, self.classes))}."
            )
        return code

    def encode(self, y: Array) -> Array:
        values = y.tolist()
        codes = {label: self._code(label) for label in dict.fromkeys(values)}
        return np.fromiter(map(codes.__getitem__, values), np.int32, len(values))

    def near_match(self, text: str) -> str | None:
        return next(iter(self._alike(text) or get_close_matches(text, self.classes, 1, 0.75)), None)

    def report(self, counts: Array, is_quiet: bool, consequence: str) -> None:
        """Of the labels that were mapped or are unseen, given each label's rows. Raises if all are unseen."""
        if self.mapped and not is_quiet:
            note(f"Mapped {some(f'{old!r} to {new!r}' for old, new in self.mapped.items())}.")
        if len(unseen := counts[len(self.classes) :]):
            if unseen.sum() == counts.sum():
                raise ValueError(self._describe_unseen(unseen))
            note(f"fastlin: warning: {self._describe_unseen(unseen)} {consequence}")

    def _describe_unseen(self, counts: Array) -> str:
        unseen = {name: self.near_match(name) for name in self.names[len(self.classes) :][:8]}
        listed = [
            f"{name!r} ({count:,} row{'s' * (count != 1)}{f'; near {near!r}' if near else ''})"
            for (name, near), count in zip(unseen.items(), counts.tolist(), strict=False)
        ]
        name, near = next(((name, near) for name, near in unseen.items() if near), ("FROM", "TO"))
        advice = f"--map-label {shlex.quote(name)} {shlex.quote(near)}"
        if any(len(self._alike(name)) == 1 for name in unseen):
            advice = f"--map-near, or {advice}"
        more = f" and {len(counts) - len(listed):,} more" * (len(counts) > len(listed))
        return (
            f"The model never saw the label{'s' * (len(counts) > 1)} {', '.join(listed)}{more}; "
            f"its classes are {some(map(repr, self.classes))}. To map labels, pass {advice}."
        )

    def _alike(self, text: str) -> list[str]:
        return [name for name in self.classes if _bare(name) == _bare(text)]

    def _find(self, text: str) -> int | None:
        if text in self._places:
            return self._places[text]
        if not self._is_numeric:
            return None
        return self._codes.get({"false": 0, "true": 1}.get(text.lower(), _as_number(text)))

    def _code(self, label: Any) -> int:
        text = as_text(label)
        for old, new in self._mapping.items():
            if old == text or (not isinstance(label, str) and _as_number(old) == label):
                return self._map(text, new)
        if (code := self._find(text)) is not None:
            return code
        if self._maps_near and len(alike := self._alike(text)) == 1:
            return self._map(text, self.classes.index(alike[0]))
        if label not in self.labels:
            if len(self.labels) == len(self.classes) + _MOST_UNSEEN:
                raise ValueError(
                    f"Over {_MOST_UNSEEN:,} labels are not among the model's classes. Check --target."
                )
            self.labels.append(label)
        return self.labels.index(label)

    def _map(self, text: str, code: int) -> int:
        self.mapped[text] = self.classes[code]
        return code
