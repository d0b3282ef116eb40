"""The search finds what the labels were made from, and nothing else."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax

from fastlin import TableClassifier, metrics
from fastlin._kernels.cells import cross_gains
from tests.table_classifier.support import crossed_columns, excess_loss, labels, normal_table, plain

NEW = normal_table(5_000, seed=1)


def fitted(truth, n, **settings):
    X = normal_table(n)
    return TableClassifier(**settings).fit(X, labels(truth(X)))


@pytest.mark.parametrize("n", [30, 300, 5_000])
def test_on_a_linear_truth_it_is_the_plain_pipeline(n):
    X = normal_table(n)
    y = labels(X.a - X.b + X.c / 2)
    model = TableClassifier().fit(X, y)
    assert (model.bases_, model.crosses_, model.C_) == ({}, [], 1)
    assert_allclose(model.predict_proba(NEW), plain().fit(X, y).predict_proba(NEW))
    assert (model.holdout_loss_ is None) == (n < 64)


def test_noise_seldom_gets_a_basis_or_a_cross():
    """Each table has some 400 candidates."""
    tables = [(normal_table(1_000, 12, seed), labels(np.zeros(1_000), seed)) for seed in range(12)]
    models = [TableClassifier().fit(X, y) for X, y in tables]
    assert sum(len(model.bases_) + len(model.crosses_) for model in models) <= 1


@pytest.mark.parametrize("columns", ["be", "acf"])
def test_columns_that_matter_only_together_are_crossed(columns):
    def truth(X):
        return 2 * np.sign(X[list(columns)].prod(axis=1))

    model = fitted(truth, 10_000)
    assert crossed_columns(model)[0] == set(columns)
    # Without the cross it would be 0.33.
    assert excess_loss(model, NEW, truth(NEW)) < 0.06


def test_a_table_too_wide_for_all_pairs_crosses_the_columns_that_matter(monkeypatch):
    monkeypatch.setattr("fastlin._search.crosses._BUDGET", 1e5)  # Seven candidates.
    X = normal_table(3_000, 12)
    model = TableClassifier().fit(X, labels(X.k + X.i + 2 * np.sign(X.k * X.i)))
    assert crossed_columns(model)[0] == {"i", "k"}


def test_only_the_numbers_whose_effects_bend_get_a_basis():
    def truth(X):
        return np.sin(3 * X.a) + 2 * (X.b > 0.5) + X.c - 1

    model = fitted(truth, 10_000)
    assert set(model.bases_) == {"a", "b"}
    assert excess_loss(model, NEW, truth(NEW)) < 0.015


def test_a_rare_class_is_learnt_and_calibrated():
    def truth(X):
        return X.a**2 / 2 + X.b - 6

    model, X = fitted(truth, 30_000), normal_table(100_000, seed=2)
    assert "a" in model.bases_
    assert (
        metrics.calibration_error(labels(truth(X), 2), model.predict_proba(X)[:, 1], strategy="quantile")
        < 0.002
    )


def test_an_id_gets_the_penalty_of_its_true_variance():
    rng, n = np.random.default_rng(0), 40_000
    weak, strong = rng.integers(2_000, size=(2, n))
    z = rng.normal(0, 0.2, 2_000)[weak] + rng.normal(0, 1.5, 2_000)[strong]
    X = pd.DataFrame({"weak": weak, "strong": strong})
    model = TableClassifier(kinds=dict.fromkeys(X, "category")).fit(X, labels(z))
    variances = model.C_ / model.model_.penalty_factor[[0, -2]]
    assert (abs(np.log(variances / [0.2**2, 1.5**2])) < np.log(4)).all()


def test_several_classes_and_one_that_has_a_single_row():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(3, size=(6_000, 4)), columns=list("abcd")).astype(str)
    scores = 2.0 * ((X.a.astype(int) + X.c.astype(int)).to_numpy()[:, None] % 3 == np.arange(3))
    y = (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)
    y[7] = 3
    model = TableClassifier().fit(X, y)
    assert crossed_columns(model) == [{"a", "c"}]
    assert_allclose(model.predict_proba(X)[:, :3], softmax(scores, axis=1), atol=0.05)


def test_text_gets_pairs_of_words_and_spares_the_relevant_ones():
    rng, n = np.random.default_rng(0), 2_000
    is_good, is_denied = rng.random((2, n)) < 0.5
    verdicts = np.char.add(np.where(is_denied, "not ", "so "), np.where(is_good, "good", "bad"))
    texts = [" ".join([*(f"w{k}" for k in rng.integers(3_000, size=40)), verdict]) for verdict in verdicts]
    model = TableClassifier().fit(texts, is_good != is_denied)
    assert model.predict(["not good", "not bad", "so good", "so bad"]).tolist() == [False, True, True, False]
    factors = dict(zip(model.encoder_.get_feature_names_out(), model.model_.penalty_factor, strict=True))
    assert factors["x0=not bad"] < factors["x0=bad"] / 10


def test_short_texts_bear_misspelling():
    texts = [
        f"{verb} my {thing} please" for verb in ("cancel", "renew") for thing in ("card", "plan", "order")
    ]
    model = TableClassifier().fit(texts, [text.split()[0] for text in texts])
    assert model.predict(["cancell it", "renewing it"]).tolist() == ["cancel", "renew"]


@pytest.mark.parametrize("n_levels", [3, 9])
def test_the_gain_of_a_cross_is_that_of_its_definition(n_levels):
    """With 9 levels there are more combinations than rows, which are then hashed."""
    rng, n, strengths = np.random.default_rng(0), 400, np.array([0.5, 4.0])
    codes, is_held = rng.integers(n_levels, size=(3, n), dtype=np.int32), rng.random(n) < 0.4
    slopes = np.hstack([rng.standard_normal((n, 2)), rng.random((n, 2))]).astype(np.float32)
    gains, cross = np.zeros((1, 2)), np.array([[0, 1, 2]])
    cross_gains(
        codes, np.full(3, n_levels), cross, is_held[None].astype(np.uint8), slopes[None], strengths, gains
    )
    is_alike = (codes[:, is_held, None] == codes[:, None, ~is_held]).all(axis=0)
    residual, curvature = np.hsplit(is_alike @ slopes[~is_held], 2)
    steps = residual / (curvature + strengths[:, None, None])
    expected = (steps * slopes[is_held, :2] - steps**2 * slopes[is_held, 2:] / 2).sum(axis=(1, 2))
    assert_allclose(gains[0], expected, rtol=1e-4)
