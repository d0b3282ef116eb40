"""Identifiers without their digits: "baker1041" and "baker7" have one stem, which may be all they tell."""

from collections import Counter
from collections.abc import Collection

from fastlin._types import Array

_NO_DIGITS = dict.fromkeys(range(ord("0"), ord("9") + 1))
# A stem is a label without its digits. With more or longer ones, the stems are identifiers themselves.
_MOST_STEMS, _LONGEST_STEM = 1_000, 100
_LABELS_AT_ONCE = 2_048


def stems_of(labels: list[str]) -> list[str]:
    stems = "\n".join(labels).translate(_NO_DIGITS).split("\n")
    return stems if len(stems) == len(labels) else [label.translate(_NO_DIGITS) for label in labels]


def counted_stems(labels: list[str], counts: Array) -> dict[str, int] | None:
    """None if there are too many."""
    totals: Counter[str] = Counter()
    for start in range(0, len(labels), _LABELS_AT_ONCE):
        some, own = labels[start : start + _LABELS_AT_ONCE], counts[start : start + _LABELS_AT_ONCE]
        first = some[0].translate(_NO_DIGITS)
        if len(first) > _LONGEST_STEM:
            return None
        # Usually all labels share one stem. Test that on the joined text, which avoids a new string for each.
        if "\n" not in first and "\n".join(some).translate(_NO_DIGITS) == "\n".join([first] * len(some)):
            totals[first] += int(own.sum())
        else:
            for stem, count in zip(stems_of(some), own.tolist(), strict=True):
                totals[stem] += count
        if not _are_few(totals):
            return None
    return dict(sorted(totals.items()))


def merged_stems(a: dict[str, int] | None, b: dict[str, int] | None) -> dict[str, int] | None:
    if a is None or b is None or not _are_few(a.keys() | b.keys()):
        return None
    return dict(sorted((Counter(a) + Counter(b)).items()))


def _are_few(stems: Collection[str]) -> bool:
    return len(stems) <= _MOST_STEMS and max(map(len, stems), default=0) <= _LONGEST_STEM
