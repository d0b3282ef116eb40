"""Columns with many more values than ``max_categories``."""

from collections import Counter

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fastlin as F
from tests.tables.support import assert_same, dense

IDS = [f"id{k}" for k in (40_000 ** np.random.default_rng(0).random(100_000)).astype(int)]
COUNTS = Counter(IDS)


def test_common_ids_are_named_and_unseen_ones_are_pooled():
    encoder = F.TableEncoder().fit({"c": IDS})
    common = sorted(level for level, count in COUNTS.items() if count >= 5)
    assert len(common) > 2_000
    assert encoder.get_feature_names_out().tolist() == [*(f"c={level}" for level in common), "c:other"]
    new = encoder.transform({"c": common + [f"id{k}" for k in range(50_000, 55_000)]})
    assert_array_equal(new.indices, [*range(len(common)), *[len(common)] * 5_000])


@pytest.mark.parametrize(("n_buckets", "method"), [(2**18, "one-hot"), (2_500, "one-hot"), (1_500, "hash")])
def test_order_plays_no_part_and_memory_is_bounded(n_buckets, method):
    def fitted(*parts):
        rows = F.Dataset.from_batches(lambda: [{"c": part} for part in parts])
        return F.TableEncoder(n_buckets=n_buckets, min_count=3).fit(rows)

    whole, ordered = fitted(IDS), sorted(IDS, key=len)
    assert whole.plans_["c"]["method"] == method
    assert len(whole.statistics_["c"].get("ids", ())) <= 8 * n_buckets
    assert len(whole.get_feature_names_out()) <= n_buckets + 1
    parts = [ordered[:100], ordered[100:60_000], ordered[60_000:90_000], ordered[90_000:]]
    assert_same(fitted(*parts), whole, {"c": IDS[:200]})
    assert_same(fitted(*parts[::-1]), whole, {"c": IDS[:200]})


@pytest.mark.parametrize("n_batches", [1, 7])
def test_past_the_bound_few_unseen_ids_share_a_column_and_lone_ids_get_none(n_batches, tmp_path):
    regulars, lone = [f"r{k}" for k in range(40)], [f"é{k}" for k in range(20_000)]
    batches = np.array_split(np.array(regulars * 20 + lone), n_batches)
    rows = F.Dataset.from_batches(lambda: [{"c": batch} for batch in batches])
    F.save(F.TableEncoder({"c": "category"}, n_buckets=2_000).fit(rows), tmp_path / "m")
    encoder = F.load(tmp_path / "m")
    assert "ids" not in encoder.statistics_["c"]
    pool = len(encoder.get_feature_names_out()) - 1
    # Of 64,000 buckets, about one gets five of the lone ids by chance.
    assert 40 <= pool <= 50
    assert len(set(encoder.transform({"c": regulars}).indices) - {pool}) == 40
    assert np.mean(encoder.transform({"c": [f"new{k}" for k in range(5_000)]}).indices != pool) < 0.003


def test_any_characters_survive(tmp_path):
    odd = ["", "a", "a\0", "É 😀\ud800", "\xff"]
    cells = odd * 5 + [f"Id-{k}" for k in range(1_500)]
    F.save(F.TableEncoder({"c": "category"}, min_count=5).fit({"c": cells}), tmp_path / "m")
    encoder = F.load(tmp_path / "m")
    assert encoder.plans_["c"]["levels"] == odd
    assert_array_equal(dense(encoder.transform({"c": [*odd, "new"]})), np.eye(6))


def test_long_texts_are_not_kept():
    texts = [f"{k} and so on" for k in range(1_500)] + ["word " * 30]
    assert "ids" not in F.TableEncoder().fit(texts).statistics_["x0"]
