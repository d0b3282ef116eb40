"""Text as TF-IDF of word and character n-grams: the statistic, its plan, and the rows.

The statistic lists every n-gram, with its spelling and the number of rows that have it. Beyond
``max_ngrams``, those whose keys begin alike are pooled. Neither depends on how the rows were cut or ordered.
"""

from collections.abc import Iterator
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np

from fastlin._data.columns.column import Column
from fastlin._ext.ngrams import CHARACTER_FLAG, LENGTH_MASK, Counts, Weigher, frequent, merge
from fastlin._runtime.threads import parallel_map
from fastlin._types import Array, Floats

NgramSummary = dict[str, Any]
# Sorted keys, their counts, and where each is spelt in the bytes that come last.
Run = tuple[Array, Array, Array, Array]
# The least and the greatest n; (0, 0) stands for no n-grams.
Orders = tuple[int, int]

NGRAM_SETTINGS = ("word_ngrams", "char_ngrams", "max_ngrams")
MOST_ORDER, MOST_NGRAMS = 16, 1 << 29
EXACT = 64  # bits of a key that tell n-grams apart, until they are pooled
# A shard's table should fit the cache, and so should that of one task of a merge.
_NGRAMS_PER_SHARD, _KEYS_PER_TASK = 1 << 19, 1 << 15
# Shards that are counted before they are merged into the total, which bounds the memory.
_SHARDS_PER_MERGE = 64
_CHARACTERS_PER_WORD = 5


class Ngram(NamedTuple):
    """An n-gram of one text, and what it adds to an output column."""

    words: str
    is_characters: bool
    column: int
    value: float


class TextRows(NamedTuple):
    """With p = ``positions[i]``, text i has the entries from ``starts[p]`` to ``starts[p + 1]``."""

    positions: Array
    starts: Array
    columns: Array
    values: Floats


def _shards(texts: list[str], words: Orders, characters: Orders) -> list[slice]:
    if len(texts) <= 1:
        return [slice(None)]
    n_words, n_characters = (most - least + 1 if least else 0 for least, most in (words, characters))
    sizes = np.fromiter(map(len, texts), np.int64, len(texts)) + 1
    shard = sizes.cumsum() * (n_words / _CHARACTERS_PER_WORD + n_characters) // _NGRAMS_PER_SHARD
    cuts = np.flatnonzero(np.diff(shard)) + 1
    return [slice(*span) for span in pairwise([0, *cuts.tolist(), len(texts)])]


class CountedColumn(NamedTuple):
    """A column and the n-grams of its labels, which a fit keeps for the transform of the same rows."""

    column: Column
    shards: list[Counts]


def _orders(settings: dict[str, Any]) -> tuple[Orders, Orders]:
    return settings["word_ngrams"] or (0, 0), settings["char_ngrams"] or (0, 0)


def count_ngrams(
    texts: list[str], repeats: Array, settings: dict[str, Any], keep: list[Counts] | None = None
) -> NgramSummary:
    """Text i fills ``repeats[i]`` rows. ``keep`` gains the texts' counts, to spare `rows` that work."""
    orders, repeats = _orders(settings), np.ascontiguousarray(repeats, np.int64)

    def count(shard: slice) -> tuple[Run, Counts | None]:
        counts = Counts(texts[shard], *orders)
        return counts.frequencies(repeats[shard]), None if keep is None else counts

    total: NgramSummary = {}
    shards = _shards(texts, *orders)
    for first in range(0, len(shards), _SHARDS_PER_MERGE):
        found = parallel_map(count, shards[first : first + _SHARDS_PER_MERGE])
        if keep is not None:
            keep += [counts for _, counts in found if counts is not None]
        runs = [run for run, _ in found] + ([_run(total)] if total else [])
        total = _merged(runs, total.get("key_bits", EXACT), settings["max_ngrams"])
    return total


def merged_ngrams(a: NgramSummary, b: NgramSummary, max_ngrams: int) -> NgramSummary:
    return _merged([_run(a), _run(b)], min(a["key_bits"], b["key_bits"]), max_ngrams)


def lengths(keys: Array) -> Array:
    return (keys & np.uint64(LENGTH_MASK)).view(np.int64)


def _run(found: NgramSummary) -> Run:
    sizes = lengths(found["keys"])
    return found["keys"], found["counts"], sizes.cumsum() - sizes, found["spellings"]


def _merged(runs: list[Run], key_bits: int, max_ngrams: int) -> NgramSummary:
    """Each task takes the keys that begin with one value of their high bits."""
    shared_bits = min((sum(len(run[0]) for run in runs) // _KEYS_PER_TASK).bit_length(), key_bits)
    firsts = np.array([task << (64 - shared_bits) for task in range(1 << shared_bits)], np.uint64)
    cuts = [[*run[0].searchsorted(firsts).tolist(), len(run[0])] for run in runs]

    def merge_range(task: int) -> tuple[Array, Array, Array]:
        spans = (slice(*cut[task : task + 2]) for cut in cuts)
        parts = [(k[s], c[s], starts[s], text) for (k, c, starts, text), s in zip(runs, spans, strict=True)]
        return merge(parts, shared_bits, key_bits)

    found = parallel_map(merge_range, range(len(firsts)))
    if sum(len(keys) for keys, _, _ in found) > max_ngrams:
        del found
        return _merged(runs, max_ngrams.bit_length() - 1, max_ngrams)
    keys, counts, spellings = map(np.concatenate, zip(*found, strict=True))
    return {"key_bits": key_bits, "keys": keys, "counts": counts, "spellings": spellings}


def ngram_plan(found: dict[str, Any], min_count: int, sublinear_tf: bool) -> dict[str, Any]:
    """From the whole statistic of a column."""
    seen = found["ngrams"]
    keys, counts, spellings = frequent(seen["keys"], seen["counts"], seen["spellings"], min_count)
    return {
        "kind": "text",
        "method": "ngrams",
        "word_ngrams": found["word_ngrams"],
        "char_ngrams": found["char_ngrams"],
        "sublinear_tf": sublinear_tf,
        "n_texts": found["count"],
        "key_bits": seen["key_bits"],
        "keys": keys,
        "counts": counts,
        "spellings": spellings,
    }


def spelt_ngrams(plan: dict[str, Any]) -> Iterator[tuple[str, bool]]:
    """Each column's n-gram, and whether it is one of characters. Of pooled n-grams it is the shortest."""
    text, bounds = plan["spellings"].tobytes(), [0, *lengths(plan["keys"]).cumsum().tolist()]
    spellings = (text[start:stop].decode(errors="replace") for start, stop in pairwise(bounds))
    return zip(spellings, (plan["keys"] & np.uint64(CHARACTER_FLAG) > 0).tolist(), strict=True)


def ngram_names(name: str, plan: dict[str, Any]) -> list[str]:
    others = "" if plan["key_bits"] == EXACT else "|..."
    return [
        f"{name}~{words.replace(' ', '_')}{others}" if is_characters else f"{name}={words}{others}"
        for words, is_characters in spelt_ngrams(plan)
    ]


class NgramCoder:
    def __init__(self, plan: dict[str, Any]) -> None:
        self._orders = _orders(plan)
        n = plan["n_texts"]
        # A pool's count is a sum over its n-grams, and so may pass the number of rows.
        idf = 1 + np.log((1 + n) / (1.0 + np.minimum(plan["counts"], n)))
        self._weigher = Weigher(plan["keys"], idf, plan["key_bits"], plan["sublinear_tf"])

    def row(self, text: str) -> tuple[Array, Floats]:
        """One text's columns, which rise, and their values."""
        counts = Counts([text], *self._orders)
        columns, values = np.empty(counts.n_entries, np.int32), np.empty(counts.n_entries)
        n = self._weigher.fill(counts, 0, np.empty(1, np.int64), columns, values)
        return columns[:n], values[:n]

    def rows(self, texts: list[str], counted: list[Counts] | None = None) -> TextRows:
        """``counted`` is what `count_ngrams` kept of these texts, and is used up."""
        if not counted:
            counted = parallel_map(
                lambda some: Counts(texts[some], *self._orders), _shards(texts, *self._orders)
            )
        # Each shard has room for all its n-grams, known or not. What it leaves is a row that no text has.
        rooms = [0, *accumulate(counts.n_entries for counts in counted)]
        firsts = [0, *accumulate(counts.n_texts + 1 for counts in counted)]
        positions, starts = np.arange(len(texts), dtype=np.int32), np.zeros(firsts[-1], np.int64)
        columns, values = np.empty(rooms[-1], np.int32), np.empty(rooms[-1])
        waiting = dict(enumerate(counted))
        counted.clear()

        def weigh(k: int) -> None:
            first, last = firsts[k], firsts[k + 1] - 1
            positions[first - k : last - k] += k
            starts[first] = rooms[k]
            self._weigher.fill(waiting.pop(k), rooms[k], starts[first + 1 : last + 1], columns, values)

        parallel_map(weigh, range(len(waiting)))
        return TextRows(positions, starts, columns, values)

    def ngrams(self, text: str, first: int = 0) -> list[Ngram]:
        """The text's n-grams that have a column, counted from ``first``. Their values add up to its row."""
        counts = Counts([text], *self._orders)
        columns, values = self._weigher.parts(counts)
        length = float(np.linalg.norm(np.bincount(np.unique(columns, return_inverse=True)[1], values)))
        return [
            Ngram(words, bool(key & CHARACTER_FLAG), first + column, value / length)
            for (key, words), column, value in zip(
                counts.terms(), columns.tolist(), values.tolist(), strict=True
            )
            if value
        ]
