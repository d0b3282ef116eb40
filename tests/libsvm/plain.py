"""The grammar, in plain Python."""

import math
import re

import numpy as np

NUMBER = re.compile(rb"[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan|inf|infinity)", re.IGNORECASE)


class BadLine(Exception):
    pass


def parse(text):
    """A (label, qid, {index: value}) for each row; BadLine holds the number of the first broken line."""
    rows = []
    for number, line in enumerate(text.splitlines(), 1):
        fields = line.removeprefix(b"\xef\xbb\xbf").partition(b"#")[0].split()
        try:
            rows += [_row(*fields)] if fields else []
        except ValueError:
            raise BadLine(number) from None
    return rows


def _row(label, *fields):
    query = None
    if fields and re.fullmatch(rb"qid:-?\d{1,19}", fields[0]):
        query, fields = int(fields[0][4:]), fields[1:]
        _require(abs(query) < 2**63)
    pairs = [field.partition(b":")[::2] for field in fields]
    _require(all(re.fullmatch(rb"\d{1,19}", index) and int(index) <= 100_000_000 for index, _ in pairs))
    entries = {int(index): _number(value) for index, value in pairs}
    _require(len(entries) == len(pairs))
    return _number(label), query, entries


def _number(text):
    _require(NUMBER.fullmatch(text) and (b"i" in text.lower() or not math.isinf(float(text))))
    return float(text)


def _require(condition):
    if not condition:
        raise ValueError


def assert_same(X, y, rows):
    used = [index for *_, entries in rows for index in entries]
    base = 0 if 0 in used else 1
    assert X.shape == (len(rows), max(used, default=base) + 1 - base)
    pairs = [pair for *_, entries in rows for pair in sorted(entries.items())]
    assert np.diff(X.indptr).tolist() == [len(entries) for *_, entries in rows]
    assert X.indices.tolist() == [index - base for index, _ in pairs]
    assert [value.hex() for value in X.data.tolist()] == [value.hex() for _, value in pairs]
    np.testing.assert_array_equal(y, [label for label, *_ in rows])
