"""What one pass learns about each column, as plain dicts that merge in any order.

Every entry is a sum, a union, an extreme or a moment, and no decision is taken here. That is why the split
into batches does not matter. Nothing is changed in place, so that encoders may share their entries.
"""

from collections import Counter
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from fastlin._data.columns.column import Column, code_counts
from fastlin._data.columns.levels import LONGEST_LEVEL
from fastlin._data.schema import BOOLEAN, DATETIME, MIXED, NUMBER, STRING, TIME, ZONED, Schema
from fastlin._ext.tables import count_words, hash_values, hash_words
from fastlin._tables.crosses import merged_cross
from fastlin._tables.histograms import histogram, merged_histogram
from fastlin._tables.ids import counted_ids, merged_ids
from fastlin._tables.matching import require_readable
from fastlin._tables.moments import ColumnSummary, clock, merged_moments, moments
from fastlin._tables.ngrams import NGRAM_SETTINGS, merged_ngrams
from fastlin._tables.readings import READINGS, merged_reading, reading_of_numbers, readings
from fastlin._tables.stems import counted_stems, merged_stems
from fastlin._tables.styles import STYLES, kept_styles
from fastlin._types import Array

# Those of n-grams are absent unless n-grams were asked for.
SETTINGS = (*NGRAM_SETTINGS, "override", "max_categories", "n_buckets")
_STRINGS_AT_ONCE = 4_096
_MOST_STRAY_SHARE = 0.1
_COUNTS = {"buckets": "bucket_counts", "tokens": "token_counts"}


@dataclass
class TableStatistics:
    """``names`` lists every column, and ``columns`` has those that are not dropped."""

    names: list[str]
    is_named: bool
    n_rows: int
    columns: dict[str, ColumnSummary]
    schema: Schema = Schema()
    crosses: dict[str, ColumnSummary] = field(default_factory=dict)

    def merge(self, other: Self) -> None:
        if not self.n_rows and (other.n_rows or not self.names):
            vars(self).update(vars(other))
        elif other.n_rows:
            if odd := sorted(self.columns.keys() ^ other.columns.keys()):
                raise ValueError(
                    f"Column {odd[0]!r} is in some batches and not in others. Give all the same columns, or "
                    f"pass drop=[{odd[0]!r}]."
                )
            if odd := sorted(self.crosses.keys() ^ other.crosses.keys()):
                raise ValueError(
                    f"The cross {odd[0]!r} was counted in only some of the rows. Use the same crosses for "
                    "all, or call fit to start again."
                )
            self.columns = {
                name: merged(name, own, other.columns[name]) for name, own in self.columns.items()
            }
            n_buckets = next(iter(self.columns.values()))["n_buckets"]
            self.crosses = {
                name: merged_cross(own, other.crosses[name], n_buckets) for name, own in self.crosses.items()
            }
            self.n_rows += other.n_rows
            self.schema = self.schema.merged(other.schema)


def measure(
    column: Column, override: str | None, settings: ColumnSummary, has_basis: bool = False
) -> ColumnSummary:
    """All but the n-grams, which `measure_columns` adds."""
    require_readable(column)
    found: ColumnSummary = {
        "override": override,
        **settings,
        "type": column.type,
        "is_float32": column.values.dtype == np.float32,
        "count": 0,
    }
    if column.type is None:
        return found
    if override == "text" and "max_ngrams" in settings:  # Nothing is left to infer.
        return found | {"count": int(np.count_nonzero(column.labels()[1] >= 0))}
    is_label = column.type in (STRING, MIXED) or (column.is_categorical and column.type == NUMBER)
    if override in ("category", "text") or (override is None and is_label):
        return found | _of_labels(*column.labels(), found)
    if override == "date":
        column = column.parsed_moments() if column.type == STRING else column
        if column.type not in (DATETIME, ZONED, TIME, None):
            raise ValueError(
                f"Column {column.name!r} holds {column.type} values, which cannot be of kind 'date'. Convert "
                "them to dates or to ISO 8601 strings."
            )
    values = column.numbers()
    found |= moments(column, values)
    if found["count"] and column.type in (DATETIME, ZONED, TIME) and override != "number":
        found |= clock(column, values)
    elif found["count"] and has_basis:
        found["histogram"] = histogram(values)
    return found


def _of_labels(labels: list[str], codes: Array, settings: ColumnSummary) -> ColumnSummary:
    counts = code_counts(codes, len(labels))
    found = {"count": int(counts.sum()), "words": int((count_words(labels) * counts).sum()) / 2}
    # In a mixed column, 1 and "1" have one label, so their counts are added up first.
    if settings["type"] == STRING and len(labels) > settings["max_categories"]:
        return found | _hashed(labels, counts, settings)
    levels: Counter[str] = Counter()
    for level, count in zip(labels, counts.tolist(), strict=True):
        levels[level] += count
    return found | _bounded(levels, settings)


def _bounded(levels: dict[str, int], settings: ColumnSummary) -> ColumnSummary:
    if len(levels) <= settings["max_categories"] and max(map(len, levels)) <= LONGEST_LEVEL:
        return {"levels": dict(sorted(levels.items()))}
    return as_hashed(settings | {"levels": levels})


def as_hashed(statistic: ColumnSummary) -> ColumnSummary:
    """Its buckets of whole values and of tokens, whether or not it has outgrown its levels."""
    if "levels" not in statistic:
        return statistic
    levels = statistic["levels"]
    return _hashed(list(levels), np.array(list(levels.values())), statistic)


def _hashed(labels: list[str], counts: Array, settings: ColumnSummary) -> ColumnSummary:
    """The statistic of a column with many distinct values: counts of their hashes, tokens and ids."""
    n_buckets, override = settings["n_buckets"], settings["override"]
    tokens, styles = np.zeros(n_buckets, np.int64), list(STYLES)
    for start in range(0, len(labels), _STRINGS_AT_ONCE):
        some = slice(start, start + _STRINGS_AT_ONCE)
        styles = styles and kept_styles(labels[some], styles)
        if override != "category":
            buckets, starts = hash_words(labels[some], n_buckets)
            np.add.at(tokens, buckets, np.repeat(counts[some], np.diff(starts)))
    found = _used("buckets", np.bincount(hash_values(labels, n_buckets), counts)) | _used("tokens", tokens)
    found |= counted_ids(labels, counts, settings)
    if not override and (stems := counted_stems(labels, counts)):
        found["stems"] = stems
    return found | {"styles": styles} | readings(labels, counts, ["numerals"] if override else READINGS)


def _used(key: str, totals: Array) -> ColumnSummary:
    used = np.flatnonzero(totals > 0)
    return {key: used.astype(np.int32), _COUNTS[key]: totals[used].astype(np.int64)}


def _merged_hashes(name: str, a: ColumnSummary, b: ColumnSummary) -> ColumnSummary:
    """Merge two hashed statistics. One from format version 1 lacks some counts; then the total does too."""
    total: ColumnSummary = {}
    for key, counts in _COUNTS.items():
        is_counted = counts in a and counts in b
        weights = np.concatenate([a[counts], b[counts]]) if is_counted else None
        found = _used(key, np.bincount(np.concatenate([a[key], b[key]]), weights))
        total |= found if is_counted else {key: found[key]}
    if stems := merged_stems(a.get("stems"), b.get("stems")):
        total["stems"] = stems
    if "styles" in a and "styles" in b:
        total["styles"] = [style for style in a["styles"] if style in b["styles"]]
    return total | {key: read for key in READINGS if (read := merged_reading(name, a.get(key), b.get(key)))}


def merged(name: str, a: ColumnSummary, b: ColumnSummary) -> ColumnSummary:
    for key in SETTINGS:
        if a.get(key) != b.get(key):
            parameter = "kinds" if key == "override" else key
            raise ValueError(
                f"Column {name!r} was fitted under two values of {parameter}, {a.get(key)!r} and "
                f"{b.get(key)!r}. Use the same for all rows, or call fit to start again."
            )
    if not (a["count"] and b["count"]):
        return (
            a if a["count"] else b if b["count"] else a | {"is_float32": a["is_float32"] or b["is_float32"]}
        )
    total = {key: a[key] for key in SETTINGS if key in a} | {
        "is_float32": a["is_float32"] and b["is_float32"],
        "count": a["count"] + b["count"],
    }
    if numerals := _numbers_among_strays(name, a, b):
        return total | {"type": MIXED, "numerals": numerals}
    total["type"] = _common_type(name, a, b)
    if "mean" in a:
        return total | merged_moments(name, a, b) | _merged_histograms(name, a, b)
    if "ngrams" in a:
        total["ngrams"] = merged_ngrams(a["ngrams"], b["ngrams"], a["max_ngrams"])
        if "words" not in a:
            return total
    total["words"] = a["words"] + b["words"]
    if "levels" in a and "levels" in b:
        return total | _bounded(Counter(a["levels"]) + Counter(b["levels"]), total)
    a, b = as_hashed(a), as_hashed(b)
    return total | _merged_hashes(name, a, b) | merged_ids(a, b, total)


def _merged_histograms(name: str, a: ColumnSummary, b: ColumnSummary) -> ColumnSummary:
    if ("histogram" in a) != ("histogram" in b):
        raise ValueError(
            f"Column {name!r} had a basis in only some of the rows. Use the same bases for all, or call fit "
            "to start again."
        )
    return {"histogram": merged_histogram(a["histogram"], b["histogram"])} if "histogram" in a else {}


def _numbers_among_strays(name: str, a: ColumnSummary, b: ColumnSummary) -> ColumnSummary | None:
    """pandas gives a batch as numbers, or as strings if it has one stray word. They are one column."""
    if a["override"] or {a["type"], b["type"]} - {NUMBER} not in ({STRING}, {MIXED}, {STRING, MIXED}):
        return None
    if "words" in a and "words" in b:
        return None
    total = merged_reading(name, _numerals(a), _numerals(b))
    return total if total and sum(total["strays"].values()) <= _MOST_STRAY_SHARE * total["count"] else None


def _numerals(found: ColumnSummary) -> ColumnSummary | None:
    return reading_of_numbers(found) if "mean" in found else as_hashed(found).get("numerals")


def _common_type(name: str, a: ColumnSummary, b: ColumnSummary) -> str:
    types = {a["type"], b["type"]}
    is_alike = any(key in a and key in b for key in ("mean", "words", "ngrams"))
    if is_alike and a.get("clock") == b.get("clock"):
        if len(types) == 1:
            return a["type"]
        if "clock" in a:  # Some batches of strings were parsed as dates.
            return STRING
        if types <= {NUMBER, BOOLEAN, STRING, MIXED}:
            return NUMBER if types == {NUMBER, BOOLEAN} else MIXED
    first, second = (
        "categorical " * ("words" in s and s["type"] == NUMBER) + str(s.get("clock", s["type"]))
        for s in (a, b)
    )
    raise ValueError(
        f"Column {name!r} holds {first} values in some rows and {second} values in others. Give it one type; "
        f"for numbers among strings, pass kinds={{{name!r}: 'category'}}."
    )
