"""What the fit saw of a column's labels, beyond those that have an output."""

import numpy as np

from fastlin._data.columns.levels import LEAST_ROWS_TO_REPORT, MOST_LONE_SHARE, NEARLY_ALL_UNSEEN, Spellings
from fastlin._data.schema import MIXED, STRING
from fastlin._ext.tables import hash_values
from fastlin._runtime.cached import cached_property
from fastlin._tables.moments import ColumnSummary
from fastlin._tables.statistics import as_hashed
from fastlin._tables.styles import digit_width, kept_styles, padded, restyled
from fastlin._types import Array


class Vocabulary:
    def __init__(self, found: ColumnSummary, is_text: bool) -> None:
        self._found, self._is_text = found, is_text
        self._holds_strings = found["type"] in (STRING, MIXED)

    def respelt(self, labels: list[str]) -> list[str]:
        """Each label as the fit spelt it. One that the fit saw never changes."""
        found = self._found
        if not self._holds_strings:
            return labels
        if (levels := found.get("levels")) is not None:
            return [label if label in levels else self._spellings.known(label) for label in labels]
        if "styles" in found and not self._is_text:  # Tokens have no case or spaces.
            labels = restyled(labels, found["styles"])
        width = digit_width(found.get("numerals"))
        return padded(labels, width) if width else labels

    def is_trimmed(self) -> bool:
        """Whether no label of the fit has spaces round it."""
        if "levels" in self._found:
            return bool(kept_styles(list(self._found["levels"]), ["trimmed"]))
        return "trimmed" in self._found.get("styles", ())

    @cached_property
    def _spellings(self) -> Spellings:
        return Spellings(self._found["levels"])

    def is_mostly_unseen(self, labels: list[str], codes: Array, has_output: Array) -> bool:
        """Whether nearly all rows have labels that the fit did not see, although its own labels recurred."""
        if len(codes) < LEAST_ROWS_TO_REPORT or not (self._recurs and is_nearly_all(~has_output, codes, 0.5)):
            return False
        found, free = self._found, 1.0
        if self._is_text:
            is_unseen = ~has_output
        elif "levels" in found:
            is_unseen = np.array([label not in found["levels"] for label in labels])
        else:
            is_unseen = ~np.isin(hash_values(labels, found["n_buckets"]), found["buckets"])
            # An unseen label falls in a used bucket by chance.
            free -= len(found["buckets"]) / found["n_buckets"]
        return is_nearly_all(is_unseen, codes, NEARLY_ALL_UNSEEN * free)

    @cached_property
    def _recurs(self) -> bool:
        """The share of values that occur once is the chance that the next is new (Good and Turing)."""
        found, free = self._found, 1.0
        if self._is_text and "ngrams" in found:
            counts = found["ngrams"]["counts"]
        elif self._is_text:
            counts = as_hashed(found).get("token_counts", np.ones(1))
        elif "levels" in found:
            counts = np.array(list(found["levels"].values()))
        else:
            counts, free = found["bucket_counts"], 1 - len(found["buckets"]) / found["n_buckets"]
        return bool(np.count_nonzero(counts == 1) < MOST_LONE_SHARE * free * counts.sum())


def is_nearly_all(is_marked: Array, codes: Array, share: float = NEARLY_ALL_UNSEEN) -> bool:
    """Whether the marked labels have this share of the rows that have any."""
    if len(codes) < LEAST_ROWS_TO_REPORT or not is_marked.any():
        return False
    # A sample spares ordinary columns a pass over their rows.
    sample = codes[:: max(len(codes) >> 12, 1)]
    present = sample[sample >= 0]
    return len(present) >= LEAST_ROWS_TO_REPORT and bool(is_marked[present].mean() >= share)
