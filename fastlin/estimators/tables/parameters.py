"""Checks of the encoder's parameters that need no data."""

import numbers
from collections.abc import Mapping
from typing import Any

from fastlin._tables.bases import BASES
from fastlin._tables.ids import MOST_BUCKETS
from fastlin._tables.moments import ColumnSummary
from fastlin._tables.ngrams import MOST_NGRAMS, MOST_ORDER
from fastlin.estimators._parameters import check_choice, check_flags, check_number, invalid

KINDS = ("number", "category", "date", "text")
DEFAULT_BINS, _MOST_BINS = 16, 1 << 10


def check_column_parameters(model: Any) -> None:
    """Those that `TableEncoder` and `TableClassifier` share."""
    kinds = {} if model.kinds is None else model.kinds
    if not (isinstance(kinds, Mapping) and all(kind in KINDS for kind in kinds.values())):
        raise invalid(model, "kinds", f"a dict from columns to any of {', '.join(map(repr, KINDS))}")
    if not (model.drop is None or (hasattr(model.drop, "__len__") and not isinstance(model.drop, str))):
        raise invalid(model, "drop", "a list of names or positions")
    if not (model.crosses is None or _are_crosses(model.crosses)):
        raise invalid(model, "crosses", "a list of tuples of two or three columns, such as [('a', 'b')]")


def _are_crosses(crosses: Any) -> bool:
    return isinstance(crosses, list | tuple) and all(
        isinstance(cross, list | tuple) and len(cross) in (2, 3) for cross in crosses
    )


def check_encoder_parameters(encoder: Any) -> None:
    check_column_parameters(encoder)
    shapes = encoder.bases.values() if isinstance(encoder.bases, Mapping) else [encoder.bases]
    if not (encoder.bases is None or all(isinstance(shape, str) and shape in BASES for shape in shapes)):
        raise invalid(
            encoder, "bases", f"one of {', '.join(map(repr, BASES))}, or a dict from columns to them"
        )
    counts = encoder.n_bins.values() if isinstance(encoder.n_bins, Mapping) else [encoder.n_bins]
    if not all(isinstance(n, numbers.Integral) and 2 <= int(n) <= _MOST_BINS for n in counts):
        raise invalid(encoder, "n_bins", f"an integer from 2 to {_MOST_BINS}, or a dict from columns to them")
    check_number(encoder, "n_cross_bins", at_least=2, at_most=_MOST_BINS, integer=True)
    if not (isinstance(encoder.min_count, str) and encoder.min_count == "auto"):
        check_number(encoder, "min_count", at_least=1, integer=True)
    check_number(encoder, "max_categories", at_least=1, integer=True)
    check_number(encoder, "n_buckets", at_least=1, at_most=MOST_BUCKETS, integer=True)
    check_number(encoder, "max_ngrams", at_least=1, at_most=MOST_NGRAMS, integer=True)
    for name in ("word_ngrams", "char_ngrams"):
        _orders(encoder, name)
    check_flags(encoder, "drop_reference", "non_negative", "sublinear_tf")
    check_choice(encoder, "sparse", "auto", True, False)


def statistic_settings(encoder: Any) -> ColumnSummary:
    """The parameters that every column's statistic depends on."""
    settings: ColumnSummary = {name: int(getattr(encoder, name)) for name in ("max_categories", "n_buckets")}
    orders = {name: _orders(encoder, name) for name in ("word_ngrams", "char_ngrams")}
    return settings | orders | {"max_ngrams": int(encoder.max_ngrams)} if any(orders.values()) else settings


def _orders(encoder: Any, name: str) -> tuple[int, int] | None:
    """The least and the greatest n of an n-gram."""
    if (given := getattr(encoder, name)) is None:
        return None
    least, most = given if isinstance(given, list | tuple) and len(given) == 2 else (1, given)
    is_whole = all(isinstance(n, numbers.Integral) and not isinstance(n, bool) for n in (least, most))
    if not (is_whole and 1 <= least <= most <= MOST_ORDER):
        raise invalid(encoder, name, f"an integer from 1 to {MOST_ORDER}, or a rising pair such as (1, 2)")
    return int(least), int(most)
