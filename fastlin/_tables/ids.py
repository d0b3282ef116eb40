"""Exact counts of the values of a column that has too many for a dict, as two sorted arrays.

No summary of bounded size can both find the common values and ignore the order of the rows, so past its
bound this one is given up, and the column is hashed. More rows never bring a column back within the bound.
"""

import numpy as np

from fastlin._tables.moments import ColumnSummary
from fastlin._types import Array

DISTINCT_PER_BUCKET = 8
_BYTES_PER_ID = 48
# In bytes. Longer values are likely to be free text, which must not be kept, unless the user says otherwise.
_LONGEST = {None: 128, "category": 1_000}


def counted_ids(labels: list[str], counts: Array, settings: ColumnSummary) -> ColumnSummary:
    """``ids`` and ``id_counts``, or nothing past the bound."""
    if not _fits(len(labels), max(map(len, labels)), settings):
        return {}
    ids = as_ids(labels)
    order = ids.argsort(kind="stable")
    ids = ids[order]
    (firsts,) = np.nonzero(np.append(True, ids[1:] != ids[:-1]))
    return _bounded(ids[firsts], np.add.reduceat(counts[order], firsts, dtype=np.int64), settings)


def as_ids(labels: list[str]) -> Array:
    if (joined := "".join(labels)).isascii() and "\0" not in joined:
        return np.array(labels, "S")
    # NumPy drops a string's trailing zeros, and UTF-8 has no other use for the byte 255.
    return np.array([label.encode(errors="surrogatepass").replace(b"\0", b"\xff") for label in labels])


def merged_ids(a: ColumnSummary, b: ColumnSummary, settings: ColumnSummary) -> ColumnSummary:
    if "ids" not in a or "ids" not in b:
        return {}
    a, b = sorted((a, b), key=lambda side: -len(side["ids"]))
    if not _fits(len(a["ids"]), longest := max(a["ids"].itemsize, b["ids"].itemsize), settings):
        return {}
    ids, added = (side["ids"].astype(f"S{longest}", copy=False) for side in (a, b))
    places = ids.searchsorted(added)
    is_new = ids.take(places, mode="clip") != added
    counts = a["id_counts"].copy()
    counts[places[~is_new]] += b["id_counts"][~is_new]
    places = places[is_new]
    return _bounded(
        np.insert(ids, places, added[is_new]), np.insert(counts, places, b["id_counts"][is_new]), settings
    )


def _bounded(ids: Array, counts: Array, settings: ColumnSummary) -> ColumnSummary:
    return {"ids": ids, "id_counts": counts} if _fits(len(ids), ids.itemsize, settings) else {}


def _fits(n_ids: int, longest: int, settings: ColumnSummary) -> bool:
    most = DISTINCT_PER_BUCKET * settings["n_buckets"]
    is_short = longest <= _LONGEST.get(settings["override"], -1)
    return bool(is_short and n_ids <= most and n_ids * longest <= _BYTES_PER_ID * most)


def common(counts: Array, min_count: int, most: int) -> Array:
    """Which counts reach ``min_count``. It is raised as far as is needed to leave at most ``most``."""
    if len(counts) > most:
        min_count = max(min_count, np.partition(counts, -most - 1)[-most - 1] + 1)
    return counts >= min_count


def common_ids(found: ColumnSummary, min_count: int) -> dict[str, int]:
    is_common = common(found["id_counts"], min_count, found["n_buckets"])
    labels = [
        packed.replace(b"\xff", b"\0").decode(errors="surrogatepass")
        for packed in found["ids"][is_common].tolist()
    ]
    return dict(zip(labels, found["id_counts"][is_common].tolist(), strict=True))
