"""How many of the fit's rows had a level, a number or a combination, from the statistics."""

import numpy as np

from fastlin._ext.tables import hash_values
from fastlin._tables.crosses import CombinationIndex, CrossPlan
from fastlin._tables.factors import size
from fastlin._tables.ids import as_ids, bucket_counts
from fastlin._tables.moments import ColumnSummary
from fastlin._tables.plans import ColumnPlan
from fastlin._tables.readings import READINGS, readings
from fastlin._tables.statistics import as_hashed
from fastlin._types import Array, Floats


def label_counts(found: ColumnSummary, labels: list[str], are_stems: bool = False) -> Array:
    """0 for an unseen label. Where only hashes were counted, a label has the count of its bucket."""
    if are_stems or "levels" in found:
        counts = as_hashed(found)["stems"] if are_stems else found["levels"]
        return np.array([counts.get(label, 0) for label in labels], np.int64)
    if "ids" in found:
        return _counts_of(as_ids(labels), found["ids"], found["id_counts"])
    strays = {label: n for key in READINGS if key in found for label, n in found[key]["strays"].items()}
    if "buckets" not in found or strays.keys() >= set(labels):
        return label_counts({"levels": strays}, labels)
    n_buckets, buckets, counts = bucket_counts(found)
    return _counts_of(hash_values(labels, n_buckets), buckets, counts)


def _counts_of(keys: Array, known: Array, counts: Array) -> Array:
    places = known.searchsorted(keys.astype(known.dtype)).clip(max=len(known) - 1)
    return np.where(known[places] == keys, counts[places], 0)


def number_summary(plan: ColumnPlan, found: ColumnSummary) -> ColumnSummary:
    """The statistic that has the count, the mean and the range of a scaled column."""
    if "labels" not in plan:
        return found
    key = "dates" if plan["clock"] else "numerals"
    if "unit" in plan:
        key = "comma_quantities" if "decimal" in plan else "quantities"
    if "levels" in found:
        found = readings(list(found["levels"]), np.array(list(found["levels"].values())), [key])
    return dict(found[key])


def number_counts(plan: ColumnPlan, found: ColumnSummary) -> tuple[Floats, Array]:
    """The histogram; or if there is none, two values with the column's mean and deviation."""
    found = number_summary(plan, found)
    if "histogram" in found:
        return found["histogram"]["values"], found["histogram"]["counts"]
    # One of the two is the minimum: a value below it could fall where the effect is clipped.
    below, count = found["mean"] - found["min"], found["count"]
    if below <= 0 or not found["std"]:
        return np.array([found["mean"]]), np.array([count])
    ratio = (found["std"] / below) ** 2
    values = np.array([found["min"], found["mean"] + below * ratio])
    return values, count * np.array([ratio, 1]) / (1 + ratio)


def combination_counts(plan: CrossPlan, found: ColumnSummary) -> Array:
    columns = []
    for factor, counted, codes in zip(
        plan["factors"], found["factors"], found["combinations"].T, strict=True
    ):
        is_binned = "edges" in factor
        own = (
            factor["edges"].searchsorted(counted["values"], "right") if is_binned else np.arange(size(factor))
        )
        columns.append(np.append(own, size(factor))[codes])
    places = CombinationIndex(plan).places(columns)
    return np.bincount(places + 1, found["counts"], len(plan["combinations"]) + 1)[1:]
