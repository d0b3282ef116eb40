"""The schema of TableEncoder. Its compiled code trusts that a plan gives no place beyond its own width."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from fastlin._data.schema import BOOLEAN, DATETIME, DURATION, MIXED, NUMBER, STRING, TIME, ZONED
from fastlin._ext.ngrams import LONGEST_NGRAM
from fastlin._store.schema import Fields, ModelSchema, array_of, require, require_distinct
from fastlin._tables.bases import BASES
from fastlin._tables.clock import CYCLES, DATE_PARTS
from fastlin._tables.factors import PARTS, size
from fastlin._tables.ids import MOST_BUCKETS, id_hash_range
from fastlin._tables.ngrams import EXACT, MOST_NGRAMS, MOST_ORDER, lengths
from fastlin._tables.readings import READINGS
from fastlin._tables.styles import STYLES
from fastlin._types import Array
from fastlin.estimators.tables.parameters import KINDS

_MOST_POINTS = 1 << 12
# Each takes memory in a transform, but no room in a file.
_MOST_UNNAMED_DROPS = 1 << 22
_CLOCKS = (DATETIME, ZONED, TIME)
_TYPES = (None, NUMBER, BOOLEAN, STRING, MIXED, DURATION, *_CLOCKS)


class EncoderSchema(ModelSchema):
    def check(self, fields: Fields) -> None:
        d = fields.count_columns()
        require(fields.get("n_samples_seen_", int) >= 1, "n_samples_seen_ is below 1")
        fields.get("sparse_", bool)
        _choice(fields, "dtype_", ("float32", "float64"))
        kinds, plans, statistics = (fields.get(name, dict) for name in ("kinds_", "plans_", "statistics_"))
        require(
            plans and list(kinds) == list(plans) == list(statistics), "kinds_ and plans_ differ in columns"
        )
        if "feature_names_in_" in fields:
            names = list(fields.get("feature_names_in_"))
            require_distinct("feature_names_in_", names)
            is_known = plans.keys() <= set(names)
        else:
            require(
                d - len(plans) <= _MOST_UNNAMED_DROPS, "n_features_in_ is far above the columns in plans_"
            )
            is_known = all(isinstance(name, str) and name[:1] == "x" and int(name[1:]) < d for name in plans)
        require(is_known, "plans_ has a column that the table lacked")
        for name in plans:
            for owner, check, entry in (("plans_", _plan, plans), ("statistics_", _statistic, statistics)):
                try:
                    _whole(entry[name], check)
                except ValueError as error:
                    raise ValueError(f"in {owner}[{name!r}], {error}") from None
            method = plans[name]["method"]
            has_labels = ("ngrams" if method == "ngrams" else "words") in statistics[name]
            require(has_labels or method in ("ignore", "scale"), f"statistics_[{name!r}] lacks its labels")
        if "crosses_" in fields:
            crosses, counted = fields.get("crosses_", dict), fields.get("cross_statistics_", dict)
            require(list(crosses) == list(counted), "crosses_ and cross_statistics_ differ in crosses")
            require(not crosses.keys() & plans.keys(), "a cross has the name of a column")
            for name in crosses:
                _whole(crosses[name], partial(_cross, plans))
                _whole(counted[name], partial(_cross_statistic, plans))


def _whole(entry: Any, check: Callable[[Fields], None]) -> None:
    require(isinstance(entry, dict), "it is not a dict")
    check(own := Fields(entry))
    require(not own.unread, f"{sorted(map(str, own.unread))} is unknown")


def _plan(plan: Fields) -> None:
    _choice(plan, "type", _TYPES)
    _choice(plan, "kind", KINDS)
    plan.get("flags_missing", bool)
    method = _choice(plan, "method", ("ignore", "scale", "one-hot", "hash", "tokens", "ngrams"))
    if method == "scale":
        _floats(plan, "shift", "scale", "fill")
        require(plan.get("scale") > 0, "scale is not above 0")
        plan.get("non_negative", bool)
        _choice(plan, "clock", (None, *_CLOCKS))
        require(plan.get("zone", str, type(None)) != "", "zone is empty")
        require(set(_strings(plan, "cycles")) <= set(CYCLES), "a cycle is unknown")
        if "basis" in plan:
            require(not plan.get("cycles") and "labels" not in plan, "only a number has a basis")
            _whole(plan.get("basis"), _basis)
        if "unit" in plan:
            plan.get("unit", str)
            if "decimal" in plan:
                _choice(plan, "decimal", (",",))
        if "labels" in plan:
            _whole(labels := plan.get("labels"), _plan)
            require(labels["method"] in ("one-hot", "hash"), "labels is no plan for levels")
    if method == "one-hot":
        _strings(plan, "levels")
        plan.get("reference", str, type(None))
        plan.allow("by_stem")
    if method in ("hash", "tokens"):
        _buckets(plan, "buckets")
    if method in ("one-hot", "hash"):
        plan.get("pools", bool)
    if method == "ngrams":
        _orders(plan)
        _ngrams(plan)
        plan.get("sublinear_tf", bool)
        require(1 <= plan.get("n_texts", int) < 2**63, "n_texts is out of range")


def _orders(fields: Fields) -> None:
    for name in ("word_ngrams", "char_ngrams"):
        if (orders := fields.get(name, tuple, type(None))) is not None:
            is_pair = list(map(type, orders)) == [int, int]
            require(is_pair and 1 <= orders[0] <= orders[1] <= MOST_ORDER, f"{name} is out of range")


def _ngrams(found: Fields) -> None:
    require(0 <= (bits := found.get("key_bits", int)) <= EXACT, "key_bits is out of range")
    keys = array_of(found.get("keys"), "keys", np.uint64, (None,))
    pools, sizes = keys >> np.uint64(EXACT - bits), lengths(keys)
    require((pools[1:] > pools[:-1]).all(), "keys does not rise")
    require(((sizes > 0) & (sizes <= LONGEST_NGRAM)).all(), "a key has no valid length")
    found.integers("counts", len(keys), least=1)
    array_of(found.get("spellings"), "spellings", np.uint8, (int(sizes.sum()),))


def _basis(basis: Fields) -> None:
    least = 1 if _choice(basis, "shape", BASES) in ("bins", "steps") else 2
    require(least <= len(_rising(basis, "points")) <= _MOST_POINTS, "points has too few or too many")
    _floats(basis, "fill")


def _cross(plans: dict[str, Any], cross: Fields) -> None:
    _choice(cross, "method", ("cross",))
    require(cross.get("flags_missing") is False, "a cross flags its gaps")
    _combinations(plans, cross, is_plan=True)


def _cross_statistic(plans: dict[str, Any], found: Fields) -> None:
    found.integers("counts", _combinations(plans, found, is_plan=False), least=1)


def _combinations(plans: dict[str, Any], cross: Fields, is_plan: bool) -> int:
    """How many there are."""
    factors = cross.get("factors", list)
    require(len(factors) in (2, 3), "a cross has neither two factors nor three")
    for factor in factors:
        _whole(factor, partial(_factor, plans, is_plan))
    sizes = [size(factor) for factor in factors]
    require(math.prod(n + 2 for n in sizes) < 2**63, "a cross has too many codes")
    codes = array_of(cross.get("combinations"), "combinations", np.int32, (None, len(factors)))
    # A gap is the last code of a plan, and -1 in a statistic.
    lowest = 0 if is_plan else -1
    require(((codes >= lowest) & (codes <= np.add(sizes, lowest))).all(), "combinations has an unknown code")
    return len(codes)


def _factor(plans: dict[str, Any], is_plan: bool, factor: Fields) -> None:
    require(factor.get("column", str) in plans, "a cross has a column that plans_ lacks")
    part = _choice(factor, "part", (None, *PARTS))
    if "levels" in factor:
        _strings(factor, "levels")
    elif is_plan and "edges" in factor:
        _rising(factor, "edges")
    elif is_plan or "values" in factor:
        _rising(factor, "values")
        require(not is_plan or part != "bins", "a binned factor lacks its edges")
        if part in DATE_PARTS:
            require(factor.get("zone", str, type(None)) != "", "zone is empty")
        if not is_plan:
            _shift(factor)


def _histogram(found: Fields) -> None:
    require(n := len(_rising(found, "values")), "values is empty")
    for name in ("counts", "ties"):
        found.integers(name, n, least=1)
    _shift(found)


def _shift(found: Fields) -> None:
    require(0 <= found.get("shift", int) < 64, "shift is out of range")


def _rising(fields: Fields, name: str) -> Array:
    values = array_of(fields.get(name), name, np.float64, (None,))
    require(np.isfinite(values).all() and (values[1:] > values[:-1]).all(), f"{name} does not rise")
    return values


def _statistic(found: Fields) -> None:
    _choice(found, "override", (None, *KINDS))
    _choice(found, "type", _TYPES)
    found.get("max_categories", int)
    found.get("is_float32", bool)
    _bucket_count(found)
    count = found.get("count", int)
    require(count >= 0, "count is below 0")
    if "max_ngrams" in found:
        _orders(found)
        require(1 <= found.get("max_ngrams", int) <= MOST_NGRAMS, "max_ngrams is out of range")
        if count and (
            found.get("override") == "text" or (found.get("override") is None and "words" in found)
        ):
            _whole(found.get("ngrams"), _ngrams)
            if found.get("override"):
                return
    if count and "mean" in found:
        _moments(found)
        if "histogram" in found:
            _whole(found.get("histogram"), _histogram)
    elif count and "numerals" in found and "words" not in found:
        _whole(found.get("numerals"), _numerals)
    elif count:
        _floats(found, "words")
        if "levels" in found:
            require(_counts(found, "levels"), "levels is empty")
        else:
            _hashes(found)


def _moments(found: Fields) -> None:
    _floats(found, "mean", "remainder", "std", "min", "max")
    if "clock" in found:
        _choice(found, "clock", _CLOCKS)
        _strings(found, "zones")
        found.get("has_hours", bool)


def _hashes(found: Fields) -> None:
    """What follows the tokens is absent from an encoder that began in format version 1."""
    found.integers("bucket_counts", _buckets(found, "buckets"), least=0)
    n_tokens = _buckets(found, "tokens")
    if "token_counts" in found:
        found.integers("token_counts", n_tokens, least=0)
    if "ids" in found:
        ids = found.get("ids", np.ndarray)
        require(ids.dtype.kind == "S" and ids.ndim == 1 and len(ids), "ids does not hold bytes")
        require((ids[1:] > ids[:-1]).all(), "ids does not rise")
        found.integers("id_counts", len(ids), least=1)
    elif "id_buckets" in found:
        n_used = _buckets(found, "id_buckets", id_hash_range({"n_buckets": _bucket_count(found)}))
        found.integers("id_bucket_counts", n_used, least=1)
    if "stems" in found:
        _counts(found, "stems")
    if "styles" in found:
        require(set(_strings(found, "styles")) <= set(STYLES), "a style is unknown")
    for name in READINGS:
        if name in found:
            _whole(found.get(name), _reading if name == "dates" else _numerals)


def _reading(found: Fields) -> None:
    _counts(found, "strays")
    if found.get("count", int):
        _moments(found)


def _numerals(found: Fields) -> None:
    _reading(found)
    if found.get("count"):
        found.get("is_digits", bool)
        if "unit" in found:
            found.get("unit", str)
        for name in ("shortest", "longest_padded"):
            found.get(name, int)


def _counts(found: Fields, name: str) -> dict[str, int]:
    counts = found.get(name, dict)
    is_counted = all(type(level) is str and type(n) is int and n >= 0 for level, n in counts.items())
    require(is_counted, f"{name} does not map strings to counts")
    return counts


def _choice(fields: Fields, name: str, choices: tuple[str | None, ...]) -> Any:
    value = fields.get(name, str, type(None))
    require(value in choices, f"{name} is none of {choices}")
    return value


def _floats(fields: Fields, *names: str) -> None:
    for name in names:
        require(np.isfinite(fields.get(name, float)), f"{name} is not finite")


def _strings(fields: Fields, name: str) -> list[str]:
    values = fields.get(name, list)
    require(all(isinstance(value, str) for value in values), f"{name} does not hold strings")
    require_distinct(name, values)
    return values


def _bucket_count(fields: Fields) -> int:
    count = fields.get("n_buckets")
    require(type(count) is int and 1 <= count <= MOST_BUCKETS, "n_buckets is out of range")
    return count


def _buckets(fields: Fields, name: str, hash_range: int | None = None) -> int:
    """How many there are."""
    buckets = array_of(fields.get(name), name, np.int32, (None,))
    is_inside = ((buckets >= 0) & (buckets < (hash_range or _bucket_count(fields)))).all()
    require(is_inside and (buckets[1:] > buckets[:-1]).all(), f"{name} does not rise from 0 to n_buckets")
    return len(buckets)
