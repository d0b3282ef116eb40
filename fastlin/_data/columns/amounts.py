"""How the levels of a column spell numbers, for a model that counts levels and decides afterwards."""

from typing import NamedTuple

import numpy as np

from fastlin._data.columns.numerals import numerals, quantities, require_unit
from fastlin._data.columns.times import cell_seconds, spelt_moment
from fastlin._types import Floats

# A decimal mark, a unit or a date format is adopted only if it parses this share of the levels.
_NEARLY_ALL = 0.9
# Up to about three months of distinct dates may well be categories, so they stay levels.
_MANY_DATES = 93


class Notation(NamedTuple):
    """How texts spell numbers. By default they are plain numerals; dates are converted to seconds."""

    decimal: str | None = None
    unit: str = ""
    is_date: bool = False

    def numbers(self, texts: list[str], column: object = None) -> Floats:
        """The number that each text spells; NaN if it is not in this notation."""
        if self.is_date:
            moments = map(spelt_moment, texts)
            return np.array([np.nan if moment is None else cell_seconds(moment) for moment in moments])
        if self.decimal is None:
            return numerals(texts)
        values, units = quantities(texts, self.decimal)
        require_unit(column, self.unit, units)
        return values


def best_notation(texts: list[str]) -> Notation:
    """The notation that parses the most texts. A tie goes to the simplest."""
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
