"""Counts of the values of a column that has too many for a dict, as sorted arrays.

They are exact up to a bound. No summary of bounded size can both name the common values and ignore the order
of the rows, so past that bound their hashes are counted instead. Those have many more buckets than the output
has columns, so that an unseen id seldom falls in a bucket that has a weight.
"""

import numpy as np

from fastlin._ext.tables import hash_values
from fastlin._tables.moments import ColumnSummary
from fastlin._types import Array

DISTINCT_PER_BUCKET = 8
MOST_BUCKETS = 1 << 24
# Both bounds allow the same memory: 8 ids of 48 bytes, or 32 buckets of 12.
_BYTES_PER_ID, _HASHES_PER_BUCKET = 48, 32
# In bytes. Longer values are likely to be free text, which must not be kept, unless the user says otherwise.
_LONGEST = {None: 128, "category": 1_000}


def counted_ids(labels: list[str], counts: Array, settings: ColumnSummary) -> ColumnSummary:
    """``ids`` and ``id_counts``; past the bound, the same of ``id_buckets``; for text, nothing."""
    limit, longest = _LONGEST.get(settings["override"], -1), max(map(len, labels))
    if longest <= limit and not all(map(str.isascii, labels)):
        longest = max(len(label.encode(errors="surrogatepass")) for label in labels)
    if longest > limit:
        return {}
    if not _fits(len(labels), longest, settings):
        return _by_bucket(hash_values(labels, id_hash_range(settings)), counts)
    ids = as_ids(labels)
    order = ids.argsort(kind="stable")
    ids = ids[order]
    # A label can come twice, as from the cells "a" and b"a".
    (firsts,) = np.nonzero(np.append(True, ids[1:] != ids[:-1]))
    return {"ids": ids[firsts], "id_counts": np.add.reduceat(counts[order], firsts, dtype=np.int64)}


def as_ids(labels: list[str]) -> Array:
    if (joined := "".join(labels)).isascii() and "\0" not in joined:
        return np.array(labels, "S")
    # NumPy drops a string's trailing zeros, and UTF-8 has no other use for the byte 255.
    return np.array([label.encode(errors="surrogatepass").replace(b"\0", b"\xff") for label in labels])


def _as_labels(ids: Array) -> list[str]:
    return [packed.replace(b"\xff", b"\0").decode(errors="surrogatepass") for packed in ids.tolist()]


def merged_ids(a: ColumnSummary, b: ColumnSummary, settings: ColumnSummary) -> ColumnSummary:
    if not all("ids" in side or "id_buckets" in side for side in (a, b)):
        return {}
    if "ids" in a and "ids" in b and (exact := _merged_exactly(a, b, settings)):
        return exact
    return _by_bucket(*map(np.concatenate, zip(_hashes(a, settings), _hashes(b, settings), strict=True)))


def _merged_exactly(a: ColumnSummary, b: ColumnSummary, settings: ColumnSummary) -> ColumnSummary | None:
    """None past the bound."""
    a, b = sorted((a, b), key=lambda side: -len(side["ids"]))
    if not _fits(len(a["ids"]), longest := max(a["ids"].itemsize, b["ids"].itemsize), settings):
        return None
    ids, added = (side["ids"].astype(f"S{longest}", copy=False) for side in (a, b))
    places = ids.searchsorted(added)
    is_new = ids.take(places, mode="clip") != added
    if not _fits(len(ids) + int(is_new.sum()), longest, settings):
        return None
    counts = a["id_counts"].copy()
    counts[places[~is_new]] += b["id_counts"][~is_new]
    places = places[is_new]
    return {
        "ids": np.insert(ids, places, added[is_new]),
        "id_counts": np.insert(counts, places, b["id_counts"][is_new]),
    }


def _fits(n_ids: int, longest: int, settings: ColumnSummary) -> bool:
    most = DISTINCT_PER_BUCKET * settings["n_buckets"]
    return bool(n_ids <= most and n_ids * longest <= _BYTES_PER_ID * most)


def id_hash_range(settings: ColumnSummary) -> int:
    return int(min(_HASHES_PER_BUCKET * settings["n_buckets"], MOST_BUCKETS))


def _hashes(found: ColumnSummary, settings: ColumnSummary) -> tuple[Array, Array]:
    if "ids" in found:
        return hash_values(_as_labels(found["ids"]), id_hash_range(settings)), found["id_counts"]
    return found["id_buckets"], found["id_bucket_counts"]


def _by_bucket(buckets: Array, counts: Array) -> ColumnSummary:
    totals = np.bincount(buckets, counts)
    used = np.flatnonzero(totals > 0)
    return {"id_buckets": used.astype(np.int32), "id_bucket_counts": totals[used].astype(np.int64)}


def bucket_counts(found: ColumnSummary) -> tuple[int, Array, Array]:
    """For a column whose values are hashed: the range of the hash, the buckets in use, and their counts."""
    if "id_buckets" in found:
        return id_hash_range(found), found["id_buckets"], found["id_bucket_counts"]
    return found["n_buckets"], found["buckets"], found["bucket_counts"]


def common(counts: Array, min_count: int, most: int) -> Array:
    """Which counts reach ``min_count``. It is raised as far as is needed to leave at most ``most``."""
    if len(counts) > most:
        min_count = max(min_count, np.partition(counts, -most - 1)[-most - 1] + 1)
    return counts >= min_count


def common_ids(found: ColumnSummary, min_count: int) -> dict[str, int]:
    is_common = common(found["id_counts"], min_count, found["n_buckets"])
    return dict(zip(_as_labels(found["ids"][is_common]), found["id_counts"][is_common].tolist(), strict=True))
