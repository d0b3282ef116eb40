"""Multilabel LIBSVM files, in ``scan`` and on the command line."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastlin
from fastlin import LinearSVC, OneVsRestClassifier

TEXT = b"5 4 3\n# a comment\n2,10 1:9\r\n 2:9\n10 3:9 # 5,6\n\n7,2 4:9\r7"
X, TAGS = 9 * np.eye(5, 4), [(2, 10), (), (10,), (7, 2), (7,)]


@pytest.fixture
def tagged(run):
    Path("tags.svm").write_bytes(TEXT)
    return OneVsRestClassifier(LinearSVC(C=9)).fit(X, TAGS)


def test_scan_gives_each_rows_tags(tagged):
    rows = fastlin.scan("tags.svm", multilabel=True)
    (batch,) = rows.batches()
    assert_array_equal(batch.X.toarray(), X)
    assert batch.y.tolist() == TAGS
    model = OneVsRestClassifier(LinearSVC(C=9)).fit(rows)
    assert (model.classes_.tolist(), model.zero_based_, model.score(rows)) == ([2, 7, 10], False, 1)
    assert_allclose(model.decision_function(rows), tagged.decision_function(X), atol=1e-6)
    with pytest.raises(ValueError, match="OneVsRestClassifier"):
        LinearSVC().fit(rows)


def test_many_blocks(run, monkeypatch):
    monkeypatch.setattr("fastlin.io._readers.libsvm_blocks.BLOCK_BYTES", 64)
    Path("a.svm").write_text("".join(f"{i},{i + 1} {i + 1}:1\n" for i in range(200)))
    batches = list(fastlin.scan("a.svm", multilabel=True).batches())
    assert len(batches) > 1
    assert [tags for batch in batches for tags in batch.y] == [(i, i + 1) for i in range(200)]


@pytest.mark.parametrize(
    ("line", "message"),
    [("1,,2 1:1", "line 2, column 1: '1,,2'"), ("1,a 1:1", "line 2.*'1,a'"), ("1,2 1:x", "line 2, column 7")],
)
def test_a_fault_has_its_place(run, line, message):
    Path("a.svm").write_text(f"1,2 1:1\n{line}\n")
    with pytest.raises(ValueError, match=message):
        list(fastlin.scan("a.svm", multilabel=True).batches())


def test_fit_predict_and_evaluate(run, refused, tagged):
    assert "2, 7, 10" in run("fit tags.svm --multilabel -m svm --set C=9 -o m.fastlin").out
    run("predict m.fastlin tags.svm -o p.csv")
    run("predict m.fastlin tags.svm -o p.csv")
    rows = run("predict m.fastlin tags.svm").rows
    assert [row[0] for row in rows] == ["prediction", "2 10", "", "10", "2 7", "7"]
    best = run("predict m.fastlin tags.svm --top 1").rows[3]
    assert (best[0], float(best[1])) == ("10", pytest.approx(tagged.decision_function(X)[2, 2], abs=1e-6))
    found = run("evaluate m.fastlin tags.svm --json").json
    assert (found["rows"], found["hamming_loss"]) == (5, 0)
    assert_allclose([found["precision_at_1"], found["precision_at_3"], found["ndcg_at_3"]], [0.8, 0.4, 0.8])
    Path("new.svm").write_text("2,99 1:9\n")
    assert "Rows with any: 1" in run("evaluate m.fastlin new.svm").err
    assert "--threshold" in refused("predict m.fastlin tags.svm --threshold 0")
    assert "from 1 to 3" in refused("predict m.fastlin tags.svm --top 4")
    Path("two.svm").write_text("1,2 1:1\n2 2:1\n")
    assert "--multilabel" in refused("fit two.svm -o other.fastlin")
