"""Batches and merges equal one call, and the sketch's bounds always hold."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import UndefinedMetricWarning

import fastlin.metrics as M
from fastlin.reference import metrics as R
from tests.metrics.test_sort import SHAPES, problem


@pytest.mark.parametrize("classes", [np.arange(4), np.array(list("abcd"))])
@pytest.mark.parametrize("weighted", [False, True])
def test_confusion_matrix_in_batches(classes, weighted):
    rng = np.random.default_rng(0)
    y, p = classes[np.sort(rng.integers(4, size=(2, 200)))[:, ::-1]]
    w = rng.random(200) if weighted else None
    streams = M.ConfusionMatrix(), M.ConfusionMatrix().update([], [])
    for i, rows in enumerate(np.array_split(np.arange(200), 9)):
        streams[i % 2].update(y[rows], p[rows], w[rows] if weighted else None)
    total = streams[0].merge(pickle.loads(pickle.dumps(streams[1]))).merge(M.ConfusionMatrix())
    assert_array_equal(total.classes, classes)
    assert_allclose(total.matrix(), R.confusion_matrix(y, p, w))
    assert total.accuracy() == pytest.approx(R.accuracy_score(y, p, w))
    assert_allclose(total.precision_recall_fscore_support(), R.precision_recall_fscore_support(y, p, w))
    assert weighted or total.report() == M.classification_report(y, p)


def test_a_refused_batch_changes_nothing():
    counts, sketch = M.ConfusionMatrix().update([0, 1], [0, 0]), M.RankingSketch().update([0, 1], [1, 2])
    before = pickle.dumps((counts, sketch))
    for call, message in [
        (lambda: counts.update(["a"], ["b"]), "Mix of label"),
        (lambda: counts.merge(sketch), "merges only"),
        (lambda: sketch.update([0, 1], [1, np.nan]), "NaN"),
        (lambda: sketch.update([0, 1], [2**60, 2**60 + 1]), "float64"),
        (lambda: sketch.merge(M.RankingSketch(pos_label=0)), "pos_label"),
        (M.ConfusionMatrix().matrix, "no rows"),
        (M.RankingSketch().roc_auc_bounds, "no rows"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
    assert pickle.dumps((counts, sketch)) == before


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("shape", SHAPES)
def test_bounds_hold_in_any_order_however_small_the_sketch(shape, weighted):
    y, s, w = problem(3000, shape, weighted)
    exact, found = R.roc_auc_score(y, s, w), []
    for order in np.arange(3000), np.argsort(s), np.argsort(y):
        sketches = M.RankingSketch(1024), M.RankingSketch(1024)
        for i, rows in enumerate(np.array_split(order, 7)):
            sketches[i % 2].update(y[rows], s[rows], w[rows] if weighted else None)
        found.append(sketches[0].merge(sketches[1]).roc_auc_bounds())
        assert found[-1][0] <= exact <= found[-1][1]
        assert sketches[0].nbytes <= 1024
    assert_allclose(found, [found[0]] * 3, atol=1e-12)
    assert M.RankingSketch().update(y, s, w).roc_auc_bounds() == pytest.approx((exact, exact), abs=1e-10)


def test_bounds_are_reached_when_the_order_hides_inside_the_bins():
    s = np.repeat(np.arange(1.0, 33), 2) + np.tile([0, 1e-9], 32)
    for side, y in enumerate([np.tile([1, 0], 32), np.tile([0, 1], 32)]):
        assert M.RankingSketch(1024).update(y, s).roc_auc_bounds()[side] == pytest.approx(
            R.roc_auc_score(y, s)
        )


@pytest.mark.parametrize(
    "shape",
    [
        lambda z: 1 / (1 + np.exp(2 - z)),
        lambda z: np.exp(3 * z - 30),
        lambda z: 1 - np.exp(-z - 15),
        lambda z: 4 * z,
        np.round,
    ],
    ids=["probabilities", "near zero", "near one", "logits", "ties"],
)
def test_default_sketch_is_tight(shape):
    y, z, _ = problem(1_500_000)
    s = shape(z)
    sketch = M.RankingSketch().update(y[:1_200_000], s[:1_200_000]).update(y[1_200_000:], s[1_200_000:])
    low, high = sketch.roc_auc_bounds()
    assert low <= M.roc_auc_score(y, s) <= high <= low + 1e-4
    assert sketch.roc_auc() == pytest.approx((low + high) / 2)
    assert sketch.nbytes <= 4_000_000


def test_sketch_of_one_class_is_nan_with_a_warning():
    with pytest.warns(UndefinedMetricWarning):
        assert np.isnan(M.RankingSketch().update([1, 1], [1, 2]).roc_auc_bounds()).all()
