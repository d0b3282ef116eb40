"""How the levels of a column spell numbers, for a model that counts levels and decides afterwards."""

from typing import NamedTuple

import numpy as np

from fastlin._data.numerals import numerals, quantities, require_unit
from fastlin._data.times import cell_seconds, spelt_moment
from fastlin._types import Floats

# Marks, units and dates are believed only if they explain this share of the levels.
_NEARLY_ALL = 0.9
# The days of one season may well be meant as levels.
_MANY_DATES = 93


class Notation(NamedTuple):
    """Plain numerals, unless it has a decimal mark or is that of dates, which stand for their seconds."""

    decimal: str | None = None
    unit: str = ""
    is_date: bool = False

    def numbers(self, texts: list[str], column: object = None) -> Floats:
        """NaN for a text that is written otherwise."""
        if self.is_date:
            moments = map(spelt_moment, texts)
            return np.array([np.nan if moment is None else cell_seconds(moment) for moment in moments])
        if self.decimal is None:
            return numerals(texts)
        values, units = quantities(texts, self.decimal)
        require_unit(column, self.unit, units)
        return values


def best_notation(texts: list[str]) -> Notation:
    """The one that reads the most, and the plainest of those that tie."""
    if sum(text[:1].isalpha() and text[-1:].isalpha() for text in texts) > (1 - _NEARLY_ALL) * len(texts):
        return Notation()
    read = {Notation(): numerals(texts)}
    if len(texts) >= _MANY_DATES:
        read[Notation(is_date=True)] = Notation(is_date=True).numbers(texts)
    for decimal in ".,":
        values, units = quantities(texts, decimal)
        if len(units) == 1:
            read[Notation(decimal, units[0])] = values
    counts = {notation: np.count_nonzero(values == values) for notation, values in read.items()}
    best = max(counts, key=counts.__getitem__)
    return best if counts[best] > _NEARLY_ALL * len(texts) else Notation()
