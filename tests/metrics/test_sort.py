"""The sort and its sweeps against the reference, on every path: one call, buckets, and split buckets."""

import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastlin
import fastlin.metrics as M
from fastlin.reference import metrics as R

BIG = np.finfo(float).max
SHAPES = {
    "probabilities": lambda z, rng: 1 / (1 + np.exp(-z)),
    "logits": lambda z, rng: z,
    "negative": lambda z, rng: -np.exp(z),
    "float32": lambda z, rng: z.astype(np.float32),
    "rounded": lambda z, rng: z.round(2),
    "few values": lambda z, rng: np.sign(z.round()),
    "constant": lambda z, rng: np.full(len(z), 0.3),
    "zeros of both signs": lambda z, rng: 0 * z,
    "mostly one value": lambda z, rng: np.where(rng.random(len(z)) < 0.9, 0.3, z),
    "adjacent floats": lambda z, rng: 1000 + z * 1e-10,
    "crowded near one": lambda z, rng: 1 / (1 + np.exp(-10 * z - 30)),
    "every magnitude": lambda z, rng: z * 10.0 ** rng.integers(-323, 300, len(z)),
    "extremes": lambda z, rng: rng.choice([-BIG, -5e-324, -0.0, 0.0, 5e-324, BIG], len(z)),
    "sorted": lambda z, rng: np.sort(z),
}


def problem(n, shape="logits", weighted=False):
    rng = np.random.default_rng(n)
    y = np.r_[0, 1, rng.random(n - 2) < 0.3].astype(np.int64)
    w = np.r_[1, 1, rng.random(n - 2) * (rng.random(n - 2) < 0.9)] if weighted else None
    return y, SHAPES[shape](rng.standard_normal(n) + y, rng), w


def assert_matches_reference(y, s, w):
    thresholds, tp, fp = R.counts_at_thresholds(y, s, w)
    _, fps, _, tps, found = M.confusion_matrix_at_thresholds(y, s, sample_weight=w)
    assert_array_equal(found, thresholds)
    assert_allclose([tps, fps], [tp, fp], rtol=0 if w is None else 1e-11)
    for name in "roc_auc_score", "average_precision_score":
        assert getattr(M, name)(y, s, sample_weight=w) == pytest.approx(getattr(R, name)(y, s, w), rel=1e-11)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("n", [700, 50_000, 300_000])
@pytest.mark.parametrize("shape", SHAPES)
def test_counts_and_areas(shape, n, weighted):
    assert_matches_reference(*problem(n, shape, weighted))


@pytest.mark.parametrize("shape", ["logits", "rounded", "few values", "float32"])
def test_every_small_size(shape):
    for n in [*range(2, 70), 32_768, 32_769, 65_536, 65_537]:
        assert_matches_reference(*problem(n, shape, weighted=n % 2))


@pytest.mark.parametrize("shape", ["logits", "rounded"])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("n", [300, 301, 600_001])
def test_curves_and_break_even(shape, weighted, n):
    y, s, w = problem(n, shape, weighted)
    for name in "precision_recall_curve", "roc_curve":
        found = getattr(M, name)(y, s, sample_weight=w, drop_intermediate=False)
        for ours, expected in zip(found, getattr(R, name)(y, s, w), strict=True):
            assert_allclose(ours, expected, rtol=1e-11)
    assert M.break_even_point(y, s, sample_weight=w) == pytest.approx(R.break_even_point(y, s, w), rel=1e-11)


def test_auc_is_the_share_of_ordered_pairs():
    y, s, w = problem(200, "few values", weighted=True)
    wins = (1 + np.sign(s[y == 1, None] - s[y == 0])) / 2
    expected = np.average(wins, weights=np.outer(w[y == 1], w[y == 0]))
    assert M.roc_auc_score(y, s, sample_weight=w) == pytest.approx(expected, rel=1e-13)


def test_break_even_inside_a_tie_is_the_expectation():
    # Three are predicted positive: the top positive, and two of four tied rows of which one is positive.
    assert M.break_even_point([1, 1, 0, 0, 0, 1], [9, 5, 5, 5, 5, 1]) == pytest.approx((1 + 2 / 4) / 3)


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_the_scale_of_the_weights_does_not_matter(scale):
    y, s, w = problem(500, weighted=True)
    for metric in M.roc_auc_score, M.average_precision_score, M.break_even_point:
        assert metric(y, s, sample_weight=w * scale) == pytest.approx(metric(y, s, sample_weight=w))
    assert M.scores_by_group(y, s, 0 * y, sample_weight=w * scale).roc_auc == pytest.approx(
        R.roc_auc_score(y, s, w)
    )


def test_integers_beyond_float64_stay_distinct():
    assert M.roc_auc_score([0, 1, 0, 1], 2**60 + np.array([0, 2, 1, 3])) == 1


@pytest.mark.parametrize("shape", ["rounded", "adjacent floats"])
def test_same_bits_on_any_number_of_threads(shape):
    y, s, w = problem(600_000, shape, weighted=True)
    cut = s > np.median(s)

    def results(threads):
        with fastlin.num_threads(threads):
            values = [
                f(y, s, sample_weight=w)
                for f in (M.roc_auc_score, M.average_precision_score, M.mean_squared_error)
            ]
            values += [M.average_precision_score(y, s), M.f1_score(y, cut, sample_weight=w)]
            return np.concatenate([values, *M.precision_recall_curve(y, s, sample_weight=w)])

    assert results(1).tobytes() == results(2).tobytes() == results(7).tobytes()


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_unweighted_auc_needs_little_more_memory_than_the_scores(dtype):
    y, s, _ = problem(4_000_000)
    s = s.astype(dtype)
    with fastlin.num_threads(2):
        M.roc_auc_score(y, s)
        tracemalloc.start()
        M.roc_auc_score(y, s)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert s.nbytes <= peak <= 1.1 * s.nbytes


def test_first_metrics_import_no_heavy_library():
    script = """
import sys, numpy as np, fastlin.metrics as M
for n in 10, 100_000:
    y = np.arange(n) % 2
    assert M.roc_auc_score(y, y * 0.5) == M.average_precision_score(y, y * 0.5) == M.f1_score(y, y) == 1
print(sorted({"numba", "sklearn", "scipy"} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"
