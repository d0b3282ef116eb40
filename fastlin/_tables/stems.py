"""Identifiers without their digits: "baker1041" and "baker7" have one stem, which may be all they tell."""

from collections import Counter

from fastlin._types import Array

_NO_DIGITS = dict.fromkeys(range(ord("0"), ord("9") + 1))
# With more, or with longer ones, a stem is an identifier itself.
_MOST_STEMS, _LONGEST_STEM = 1_000, 100


def stems_of(labels: list[str]) -> list[str]:
    stems = "\n".join(labels).translate(_NO_DIGITS).split("\n")
    return stems if len(stems) == len(labels) else [label.translate(_NO_DIGITS) for label in labels]


def counted_stems(labels: list[str], counts: Array) -> dict[str, int] | None:
    """None if there are too many."""
    for some in labels[: 2 * _MOST_STEMS], labels:  # The first often settle it.
        if not _are_few(distinct := set(stems := stems_of(some))):
            return None
    if len(distinct) == 1:
        return {stems[0]: int(counts.sum())}
    totals = dict.fromkeys(sorted(distinct), 0)
    for stem, count in zip(stems, counts.tolist(), strict=True):
        totals[stem] += count
    return totals


def merged_stems(a: dict[str, int] | None, b: dict[str, int] | None) -> dict[str, int] | None:
    if a is None or b is None or not _are_few(a.keys() | b.keys()):
        return None
    return dict(sorted((Counter(a) + Counter(b)).items()))


def _are_few(stems: set[str]) -> bool:
    return len(stems) <= _MOST_STEMS and max(map(len, stems), default=0) <= _LONGEST_STEM
