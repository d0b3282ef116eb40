"""What a column of strings holds: levels, text, amounts or dates. It is decided from the statistic alone."""

import math
from typing import NamedTuple

import numpy as np

from fastlin._data.columns.numerals import MANY_VALUES, are_amounts
from fastlin._data.schema import MIXED, STRING, TIME
from fastlin._tables.moments import ColumnSummary
from fastlin._tables.readings import READINGS, readings
from fastlin._tables.statistics import as_hashed
from fastlin._types import Array

# Mean words in a cell. From _PHRASE on, a column is free text if its values seldom repeat; from _SENTENCE on,
# always.
_PHRASE, _SENTENCE = 3, 6
# Up to a month of distinct dates may well be categories, so they stay levels.
_MANY_DATES = 32
# Thresholds on the share of rows whose level is rare, and would be pooled with the others.
_LITTLE, _SOME, _MUCH, _MOST = 0.01, 0.1, 0.25, 0.5
# A hash this full mixes so many values in each bucket that none looks rare.
_CROWDED_SHARE, _CROWDED_BUCKETS = 0.9, 1 << 16
_NEARLY_DISTINCT = 0.95


class ParsedStrings(NamedTuple):
    """The statistic of the numbers or dates in a column, and whether its common values are levels as well."""

    found: ColumnSummary
    keeps_levels: bool = False


class LabelCounts:
    """How often a column's values recur."""

    def __init__(self, found: ColumnSummary, min_count: int) -> None:
        self.found, self.least = found, max(min_count, 2)
        is_hashed = "levels" not in found
        self.counts = found["bucket_counts"] if is_hashed else np.array(list(found["levels"].values()))
        used = len(self.counts) / found["n_buckets"]
        self.is_crowded = is_hashed and used > _CROWDED_SHARE and len(self.counts) > _CROWDED_BUCKETS
        self.n_rare = found["count"] if self.is_crowded else int(self.counts[self.counts < self.least].sum())
        self.rare_share = self.n_rare / found["count"] if len(self.counts) >= MANY_VALUES else 0.0
        # The number of distinct values, allowing for collisions (the estimate of linear counting).
        distinct = -found["n_buckets"] * math.log1p(-min(used, 0.999)) if is_hashed else len(self.counts)
        self.are_identifiers = distinct >= _NEARLY_DISTINCT * found["count"]

    def needs_rare_levels(self) -> bool:
        """Whether most rows would be pooled, though values do recur."""
        return self.rare_share > _MOST and not (self.are_identifiers or self.is_crowded)

    def parsed(self) -> ParsedStrings | None:
        if self.found["override"] or len(self.counts) < MANY_VALUES:
            return None
        levels = self.found.get("levels")
        read = self.found if levels is None else readings(list(levels), self.counts)
        numerals, with_points, with_commas, dates = (self._if_most(read.get(key)) for key in READINGS)
        # A decimal mark or unit is adopted only if it parses nearly every row. A tie goes to the decimal
        # point.
        for quantities in with_points, with_commas and with_commas | {"decimal": ","}:
            if quantities and quantities["count"] > max(
                numerals["count"] if numerals else 0, (1 - _SOME) * self.found["count"]
            ):
                numerals = quantities
        return (numerals and self._amounts(numerals)) or (dates and self._dates(dates)) or None

    def _if_most(self, found: ColumnSummary | None) -> ColumnSummary | None:
        """A reading, if it reads most of the distinct values."""
        is_most = found and found["count"] and found["std"] and 2 * len(found["strays"]) < len(self.counts)
        return found if is_most else None

    def _amounts(self, found: ColumnSummary) -> ParsedStrings | None:
        n_strays, share = len(found["strays"]), self._rare_share_of(found)
        if are_amounts(len(self.counts) - n_strays, n_strays, found["longest_padded"] > 0, share):
            return ParsedStrings(found)
        # Codes have a few very common values and a long tail, and amounts are spread more evenly.
        is_even = self.counts.max() < _SOME * self.found["count"]
        return ParsedStrings(found, keeps_levels=True) if share > (_LITTLE if is_even else _MUCH) else None

    def _dates(self, found: ColumnSummary) -> ParsedStrings | None:
        are_many = len(self.counts) - len(found["strays"]) >= _MANY_DATES and found["clock"] != TIME
        return ParsedStrings(found) if are_many or self._rare_share_of(found) > _MUCH else None

    def _rare_share_of(self, found: ColumnSummary) -> float:
        return (self.n_rare - sum(n for n in found["strays"].values() if n < self.least)) / found["count"]

    def is_free_text(self) -> bool:
        found = self.found
        if found["override"] or found["type"] not in (STRING, MIXED):
            return bool(found["override"] == "text")
        seldom_repeats = "levels" not in found or 2 * len(found["levels"]) > found["count"]
        return bool(found["words"] >= (_PHRASE if seldom_repeats else _SENTENCE) * found["count"])

    def informative_tokens(self) -> Array | None:
        """The hash buckets of the tokens, if tokens recur where whole values do not; otherwise None."""
        if self.found["override"] or self.found["type"] not in (STRING, MIXED) or self.rare_share <= _LITTLE:
            return None
        found = self.found | as_hashed(self.found)
        # Format version 1 did not count them.
        if "token_counts" not in found or (counts := found["token_counts"]).sum() < 1.5 * found["count"]:
            return None
        if len(counts) <= 0.8 * len(self.counts) or self.needs_rare_levels():
            return found["tokens"]
        if not self.are_identifiers:
            return None
        # In identifiers, a token is informative only if many rows have it, but not all.
        is_informative = (counts >= max(self.least, found["count"] / found["max_categories"])) & (
            counts < self.n_rare
        )
        return (
            found["tokens"][is_informative] if counts[is_informative].sum() > _SOME * found["count"] else None
        )

    def informative_stems(self) -> dict[str, int] | None:
        """The counts of the stems of identifiers, if nearly all rows have one of several common stems."""
        if self.found["override"] or not (self.are_identifiers and self.rare_share > _MOST):
            return None
        stems = as_hashed(self.found).get("stems", {})
        common = [count for count in stems.values() if count >= self.least]
        is_informative = sum(common) >= _NEARLY_DISTINCT * self.found["count"] and len(common) > 1
        return stems if is_informative and sum(common) - max(common) > _LITTLE * sum(common) else None
