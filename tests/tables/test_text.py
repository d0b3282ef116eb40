"""The hash, the tokens, and the choice between levels, hashed values and text."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from fastlin import TableEncoder
from tests.tables.support import encoded


def bucket(text, n_buckets=2**18):
    """As docs/reference.md defines it."""
    h = 0xCBF29CE484222325
    for byte in text.encode("utf-8", "surrogatepass"):
        h = (h ^ byte) * 0x100000001B3 % 2**64
    return (h ^ h >> 32) % n_buckets


def buckets_of(text, kind="text", **parameters):
    table = pd.DataFrame({"t": [text]}, dtype=object)
    return {int(name[2:]) for name in encoded(table, kinds={"t": kind}, **parameters)}


def test_the_hash_never_changes():
    # FNV-1a's published values for "a" and "foobar".
    assert buckets_of("a") == {(0x8601EC8C ^ 0xAF63DC4C) % 2**18}
    assert buckets_of("foobar") == {(0xF73967E8 ^ 0x85944171) % 2**18}
    assert [*buckets_of("Größe"), *buckets_of("瓜"), *buckets_of("😀")] == [11379, 67282, 66992]


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("Win, WIN £100: don't_wait", ["win", "£", "100", "don", "t", "wait"]),
        ("Straße ＡＢＣ cafe\u0301", ["strasse", "abc", "café"]),
        ("好西瓜abc。甜", ["好", "西", "瓜", "好西", "西瓜", "abc", "甜"]),
        ("हिन्दी भाषा😀", ["हिन्दी", "भाषा", "😀"]),
        ("a\x00b\ud800c", ["a", "b", "c"]),
        ("瓜" * 2_000, ["瓜", "瓜瓜"]),
        (" ?! ", []),
    ],
    ids=range(7),
)
@pytest.mark.parametrize("n_buckets", [1_000, 2**18])
def test_tokens(text, tokens, n_buckets):
    assert buckets_of(text, n_buckets=n_buckets) == {bucket(token, n_buckets) for token in tokens}


@pytest.mark.parametrize("sparse", [False, True])
def test_a_row_marks_the_known_tokens_that_it_has(sparse):
    new = {"t": ["b B new", None, "", "c a", "b B new"]}
    found = encoded({"t": ["a b", "c", None]}, new, kinds={"t": "text"}, sparse=sparse)
    columns = [*(f"t#{bucket(token)}" for token in "abc"), "t:missing"]
    assert found.shape == (5, 4)
    assert_array_equal(found[columns], [[0, 1, 0, 0], [0, 0, 0, 1], [0, 0, 0, 0], [1, 0, 1, 0], [0, 1, 0, 0]])


def test_a_vocabulary_of_long_values_is_hashed_whole_and_pooled():
    ids = [f"Id-{k}" for k in range(1_500)] + ["É 😀\ud800" + "x" * 128] * 5
    table, new = (pd.DataFrame({"c": cells}, dtype=object) for cells in (ids, [ids[-1], ids[0], "new"]))
    assert encoded(table, new).to_dict("list") == {f"c#{bucket(ids[-1])}": [1, 0, 0], "c:other": [0, 1, 1]}


def test_state_and_width_are_bounded():
    encoder = TableEncoder(n_buckets=64).fit(pd.DataFrame({"c": np.arange(20_000).astype(str)}))
    assert 32 < len(encoder.get_feature_names_out()) <= 64 + 1
    assert "levels" not in encoder.statistics_["c"]
    assert "levels" not in TableEncoder().fit(pd.DataFrame({"c": ["x" * 1_001]})).statistics_["c"]


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        ([f"see you at {k}" for k in range(50)], "text"),
        ([f"这个西瓜很甜{k}" for k in range(50)], "text"),
        (["the parcel came late and broken", "all went well and I am glad"] * 25, "text"),
        (["New York City", "Rio de Janeiro"] * 25, "category"),
        ([f"550e8400-e29b-41d4-{k}" for k in range(2_000)], "category"),
        (["青绿", "乌黑", "浅白"], "category"),
    ],
)
def test_inferred_kind(cells, kind):
    assert TableEncoder().fit(pd.DataFrame({"c": cells})).kinds_ == {"c": kind}
