"""Later values of a hashed column, spelt as all those of the fit were.

A hash cannot be searched for a near match. But if every value of the fit was in lower case, say, then putting
later ones in lower case changes none that is known, and leaves no doubt about the others.
"""

from collections.abc import Callable
from decimal import Decimal

from fastlin._data.columns.numerals import NUMERAL
from fastlin._tables.moments import ColumnSummary

_CASES: dict[str, Callable[[str], str]] = {"lower": str.lower, "upper": str.upper, "title": str.title}
STYLES = ("trimmed", *_CASES)
_BLANKS = " \t\xa0"
_MOST_DIGITS = 40


def kept_styles(labels: list[str], styles: list[str]) -> list[str]:
    """Those of the styles that would change none of the labels."""
    for some in labels[:1], labels:  # Try the first label alone, which rules out most styles cheaply.
        joined = "\n".join(some)
        styles = [
            style
            for style in styles
            if (_trimmed(some, joined) == some if style == "trimmed" else _CASES[style](joined) == joined)
        ]
    return styles


def _trimmed(labels: list[str], joined: str) -> list[str]:
    has_blanks = any(blank in joined for blank in _BLANKS)
    return [label.strip(_BLANKS) for label in labels] if has_blanks else labels


def restyled(labels: list[str], styles: list[str]) -> list[str]:
    joined = "\n".join(labels)
    if "trimmed" in styles:
        labels = _trimmed(labels, joined)
    case = next((case for style, case in _CASES.items() if style in styles), None)
    return labels if case is None or case(joined) == joined else list(map(case, labels))


def digit_width(found: ColumnSummary | None) -> int | None:
    """The width to which all numerals of the fit were padded, if they were whole and that is one width."""
    if not (found and found["count"] and found["is_digits"] and found["longest_padded"] <= found["shortest"]):
        return None
    return (found["longest_padded"] or 1) if found["longest_padded"] <= _MOST_DIGITS else None


def padded(labels: list[str], width: int) -> list[str]:
    return [
        label if label.isdigit() and len(label) >= width and label[0] != "0" else _padded(label, width)
        for label in labels
    ]


def _padded(label: str, width: int) -> str:
    if not NUMERAL.fullmatch(label):
        return label
    number = Decimal(label)
    is_code = number >= 0 and number.adjusted() < _MOST_DIGITS and number == int(number)
    return str(int(number)).zfill(width) if is_code else label
