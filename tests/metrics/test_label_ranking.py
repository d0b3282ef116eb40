import numpy as np
import pytest
import scipy.sparse as sp

from fastlin import metrics
from fastlin.reference import metrics as defined

RANKED = ["precision_at_k_score", "ndcg_score", "label_ranking_average_precision_score"]


def test_a_row_worked_by_hand():
    true, scores = [[1, 0, 1, 0]], [[9, 5, 5, 1]]
    assert metrics.precision_at_k_score(true, scores, k=2) == (1 + 1 / 2) / 2
    assert metrics.label_ranking_average_precision_score(true, scores) == pytest.approx((1 + 2 / 3) / 2)
    second = 1 / np.log2(3)
    assert metrics.ndcg_score(true, scores) == pytest.approx((1 + (second + 1 / 2) / 2) / (1 + second))
    assert metrics.ndcg_score(true, scores, ignore_ties=True) == 1
    assert metrics.hamming_loss(true, [[1, 1, 1, 0]]) == 1 / 4


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array, sp.coo_matrix])
@pytest.mark.parametrize("name", [*RANKED, "hamming_loss"])
def test_the_definitions_with_ties_and_empty_rows(name, form, monkeypatch):
    monkeypatch.setattr("fastlin.metrics._shards.SHARD_ROWS", 200)
    rng = np.random.default_rng(0)
    true = (rng.random((40, 7)) < 0.2) * (rng.integers(1, 4, (40, 7)) if name == "ndcg_score" else 1)
    output, weight = rng.integers(2 if name == "hamming_loss" else 5, size=(40, 7)), rng.random(40)
    options = {"k": 3} if name in RANKED[:2] else {}
    found = getattr(metrics, name)(form(true), output, sample_weight=weight, **options)
    assert found == pytest.approx(getattr(defined, name)(true, output, weight, **options), rel=1e-13)


@pytest.mark.parametrize("name", RANKED)
def test_bad_input_is_named(name):
    for true, scores, message in [
        ([[1, 0]], [[1, 2, 3]], "shape"),
        ([1, 0], [1, 2], "two or more labels"),
        ([[1, 0]], [[1, np.nan]], "y_score"),
        ([[1, -1]], [[1, 2]], "y_true"),
    ]:
        with pytest.raises(ValueError, match=message):
            getattr(metrics, name)(true, scores)


def test_k_is_within_the_labels():
    assert metrics.precision_at_k_score([[1], [0]], [[5], [5]]) == 1 / 2
    with pytest.raises(ValueError, match="only 2 labels"):
        metrics.precision_at_k_score([[1, 0]], [[1, 2]], k=3)
