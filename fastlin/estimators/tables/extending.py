"""What a search for crosses needs of a fitted encoder: factors as codes, and more crosses without a refit."""

import copy
from collections.abc import Sequence
from dataclasses import replace

from fastlin._tables.factors import FactorPlan, planned_codes
from fastlin._tables.measuring import measure_columns
from fastlin._types import Array, Input
from fastlin.estimators.tables.columns import named_crosses, named_factor
from fastlin.estimators.tables.encoder import TableEncoder


def factor_codes(encoder: TableEncoder, X: Input, keys: Sequence[str]) -> dict[str, tuple[FactorPlan, Array]]:
    """For rows in memory, each factor's plan and codes, as in a cross of two that was fitted on them."""
    factors = {key: named_factor(key, encoder._names()[0]) for key in keys}
    columns = list(dict.fromkeys(factor.column for factor in factors.values()))
    _, observed = measure_columns(
        encoder._matched(X), columns, lambda column: encoder.statistics_[column.name], factors.values()
    )
    return {
        key: planned_codes(observed[factor], int(encoder.n_cross_bins)) for key, factor in factors.items()
    }


def with_crosses(encoder: TableEncoder, X: Input, crosses: Sequence[Sequence[str]]) -> TableEncoder:
    """A copy with further crosses, whose outputs come last. X is the fit's rows, of any source."""
    extended = copy.copy(encoder).set_params(crosses=[*(encoder.crosses or ()), *crosses])
    extended._check_parameters()
    total = encoder._statistics()
    wanted = named_crosses(extended.crosses, total.names, list(total.columns))
    needed = {factor.column for name in wanted.keys() - total.crosses.keys() for factor in wanted[name]}
    if not needed:
        return extended
    unread = [name for name in total.names if name not in needed]
    counter = copy.copy(encoder).set_params(
        drop=unread, bases=None, crosses=list(crosses), word_ngrams=None, char_ngrams=None
    )
    return extended._commit(replace(total, crosses=total.crosses | counter._measure(X).crosses))
