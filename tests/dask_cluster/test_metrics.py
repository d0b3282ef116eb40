"""Every metric gives on Dask, and the streaming ones on a Dataset, what it gives in memory."""

from functools import partial

import dask.array as da
import numpy as np
import pytest
from scipy.special import expit, softmax

from benchmarks.cluster import traffic
from fastlin import Dataset, metrics
from tests.dask_cluster.helpers import HEIGHTS, N, chunked, framed, sorted_rows, weights

pytestmark = pytest.mark.slow

RNG = np.random.default_rng(0)
TWO, THREE, WEIGHT = sorted_rows(2)[1], sorted_rows(3)[1], weights()
SCORE = TWO - 0.5 + RNG.standard_normal(N)
SCORES = np.eye(3)[THREE] + RNG.standard_normal((N, 3))
PROBA, PROBAS = expit(SCORE), softmax(SCORES, axis=1)
WORDS = np.array(["ash", "elm", "oak"], dtype=object)
GUESS, GUESSES = (SCORE > 0).astype(int), SCORES.argmax(axis=1)
TAGS = RNG.random((N, 3)) < 0.6, RNG.random((N, 3)) < 0.6
# All but the last partition's scores lie in [0, 1], so it alone shows that they are cut at 0.
MOSTLY_PROBA = np.r_[PROBA[:-1], -1]
MACRO, BY_SAMPLE = {"average": "macro"}, {"average": "samples", "zero_division": 0}

CASES = [
    ("accuracy_score", (WORDS[THREE], WORDS[GUESSES]), {}),
    ("accuracy_score", TAGS, {"normalize": False}),
    ("zero_one_loss", (THREE, GUESSES), {"normalize": False}),
    ("error_rate", TAGS, {}),
    ("hamming_loss", TAGS, {}),
    ("precision_at_k_score", (TAGS[0], SCORES), {"k": 2}),
    ("ndcg_score", (TAGS[0], SCORES), {"k": 2}),
    ("label_ranking_average_precision_score", (TAGS[0], SCORES), {}),
    ("confusion_matrix", (THREE, GUESSES), {"labels": [2, 0]}),
    ("confusion_matrix", (np.arange(N) // 2, np.arange(N) // 3), {}),
    ("multilabel_confusion_matrix", (THREE, GUESSES), {}),
    ("multilabel_confusion_matrix", TAGS, {"labels": [2, 0]}),
    ("multilabel_confusion_matrix", TAGS, {"samplewise": True}),
    ("balanced_accuracy_score", (THREE, GUESSES), {}),
    ("matthews_corrcoef", (THREE, GUESSES), {}),
    ("cohen_kappa_score", (THREE, GUESSES), {"weights": "linear"}),
    ("precision_score", (TWO, GUESS), {}),
    ("recall_score", (WORDS[TWO], WORDS[GUESS]), {"pos_label": "ash"}),
    ("f1_score", TAGS, MACRO),
    ("f1_score", TAGS, BY_SAMPLE),
    ("fbeta_score", (THREE, GUESSES), {"beta": 2, **MACRO}),
    ("jaccard_score", (TWO > 0, GUESS > 0), {}),
    ("precision_recall_fscore_support", (THREE, GUESSES), {}),
    ("classification_report", (THREE, GUESSES), {"output_dict": True}),
    ("classification_report", TAGS, {"output_dict": True, "zero_division": 0}),
    ("mean_squared_error", (TWO, PROBA), {}),
    ("mean_squared_error", (SCORES, PROBAS), {"multioutput": "raw_values"}),
    ("log_loss", (TWO, PROBA), {}),
    ("log_loss", (WORDS[THREE], PROBAS), {"normalize": False}),
    ("log_loss", (TWO, PROBAS), {"labels": [0, 1, 2]}),
    ("log_loss", (np.eye(3)[THREE], PROBAS), {}),
    ("brier_score_loss", (TWO + 1, PROBA), {}),
    ("brier_score_loss", (THREE, PROBAS), {}),
    ("hinge_loss", (TWO, SCORE), {}),
    ("hinge_loss", (np.ones(N), SCORE), {}),
    ("hinge_loss", (THREE, SCORES), {}),
    ("top_k_accuracy_score", (THREE, SCORES), {}),
    ("top_k_accuracy_score", (TWO, MOSTLY_PROBA), {"k": 1}),
    ("calibration_curve", (2 * TWO - 1, PROBA), {}),
    ("calibration_curve", (TWO, PROBA), {"strategy": "quantile"}),
    ("calibration_error", (TWO + 1, PROBA), {}),
    ("calibration_error", (WORDS[THREE], PROBAS), {"kind": "maximum"}),
    ("calibration_error", (THREE, PROBAS), {"strategy": "quantile"}),
    ("gains_table", (TWO, SCORE), {}),
    ("mcnemar_test", (THREE, GUESSES, TWO), {}),
    ("roc_auc_score", (TWO, SCORE), {}),
    ("roc_auc_score", (THREE, PROBAS), {"multi_class": "ovr"}),
    ("average_precision_score", (TWO, SCORE), {}),
    ("roc_curve", (TWO, SCORE), {}),
    ("det_curve", (TWO, SCORE), {}),
    ("precision_recall_curve", (TWO, SCORE), {}),
    ("confusion_matrix_at_thresholds", (TWO, SCORE), {}),
    ("break_even_point", (TWO, SCORE), {}),
    ("delong_test", (TWO, SCORE, SCORES[:, 0]), {}),
    ("scores_by_group", (TWO, SCORE, np.arange(N) % 4), {}),
    ("auc", (np.sort(PROBA), SCORE), {}),
    ("wilson_interval", (TWO, THREE + 1), {}),
]
UNWEIGHTED = {"calibration_curve", "mcnemar_test", "auc", "wilson_interval"}
each_case = pytest.mark.parametrize(("name", "columns", "options"), CASES, ids=[case[0] for case in CASES])


def assert_same(found, expected):
    assert type(found) is type(expected)
    if isinstance(expected, dict):
        assert list(found) == list(expected)
        assert_same(tuple(found.values()), tuple(expected.values()))
    elif isinstance(expected, tuple):
        for pair in zip(found, expected, strict=True):
            assert_same(*pair)
    else:
        np.testing.assert_allclose(found, expected, rtol=1e-12, strict=True)


def test_no_metric_is_left_out():
    assert {case[0] for case in CASES} == {name for name in metrics.__all__ if name.islower()}


@each_case
def test_arrays_on_the_cluster(client, name, columns, options):
    metric = partial(getattr(metrics, name), **options)
    assert_same(metric(*map(chunked, columns)), metric(*columns))


@each_case
def test_weighted_series_beside_other_forms(threads, name, columns, options):
    metric = partial(getattr(metrics, name), **options)
    first, *others = columns
    weight = {} if name in UNWEIGHTED else {"sample_weight": WEIGHT}
    expected = metric(*columns, **weight)
    lazy_weight = {key: da.from_array(WEIGHT, chunks=250) for key in weight}
    assert_same(metric(framed(first), *map(chunked, others), **lazy_weight), expected)
    assert_same(metric(first, *map(chunked, others), **weight), expected)


def test_whole_weights_give_whole_counts(threads):
    whole = WEIGHT.round().astype(int)
    found = metrics.confusion_matrix(THREE, GUESSES, sample_weight=chunked(whole))
    assert_same(found, metrics.confusion_matrix(THREE, GUESSES, sample_weight=whole))


def test_a_ranking_gathers_its_rows(client):
    assert metrics.Ranking(framed(TWO), chunked(SCORE)).roc_auc() == metrics.roc_auc_score(TWO, SCORE)


def with_nan(values, row):
    values = values.astype(float)
    values[row] = np.nan
    return values


@pytest.mark.parametrize(
    ("metric", "y", "other", "weight"),
    [
        (metrics.accuracy_score, with_nan(TWO, 431), GUESS, None),
        (metrics.accuracy_score, TWO, GUESS, 0 * WEIGHT),
        (metrics.f1_score, THREE, GUESSES, None),
        (metrics.confusion_matrix, *TAGS, None),
        (metrics.log_loss, TWO, with_nan(PROBA, 431), None),
        (metrics.log_loss, TWO, PROBA, np.r_[WEIGHT[:-1], -1]),
        (metrics.brier_score_loss, THREE, PROBA, None),
        (metrics.roc_auc_score, TWO, with_nan(SCORE, 431), None),
    ],
)
def test_errors_are_those_in_memory(client, metric, y, other, weight):
    with pytest.raises(ValueError) as expected:
        metric(y, other, sample_weight=weight)
    with pytest.raises(ValueError) as found:
        metric(chunked(y), chunked(other), sample_weight=weight)
    assert str(found.value) == str(expected.value)


def test_errors_of_partitions(threads):
    with pytest.raises(ValueError, match="first at row 31 of part 8"):
        metrics.log_loss(framed(TWO), framed(with_nan(PROBA, 431)))
    with pytest.raises(ValueError, match="number of classes in y_true is 2"):
        metrics.log_loss(chunked(TWO), chunked(PROBAS))
    for metric in metrics.accuracy_score, metrics.log_loss, metrics.roc_auc_score:
        with pytest.raises(ValueError, match="y_true is empty"):
            metric(chunked(TWO[:0], (0, 0)), chunked(PROBA[:0], (0, 0)))


def test_a_warning_on_the_workers_reaches_the_caller_once(client):
    with pytest.warns(UserWarning, match="do not sum to one") as caught:
        metrics.log_loss(chunked(THREE), chunked(PROBAS / 2))
    assert [warning.filename for warning in caught] == [__file__]


@pytest.mark.parametrize(
    "metric", [metrics.f1_score, metrics.log_loss, metrics.RankingSketch(4096).update, metrics.roc_auc_score]
)
def test_only_exact_ranking_moves_rows(client, metric):
    scores = da.random.default_rng(0).random(800_000, chunks=100_000)
    y, output = client.persist([scores > 0.5, scores > 0.4 if metric is metrics.f1_score else scores])
    with traffic(client) as sent:
        metric(y, output)
    assert (sent["out"] + sent["back"] > y.nbytes / 4) == (metric is metrics.roc_auc_score)


def dataset(*columns):
    edges = np.cumsum(HEIGHTS)[:-1]
    return Dataset.from_batches(lambda: zip(*(np.split(column, edges) for column in columns), strict=True))


FORMS = {
    "dask": lambda y, output, weight: (framed(y), chunked(output), weight),
    "dataset": lambda y, output, weight: (dataset(output, y, weight),),
}


@pytest.mark.parametrize("form", FORMS)
def test_streams_add_parts_to_what_they_hold(client, form):
    counts = metrics.ConfusionMatrix().update([3], [3]).update(*FORMS[form](THREE, GUESSES, WEIGHT))
    expected = metrics.ConfusionMatrix().update([3], [3]).update(THREE, GUESSES, WEIGHT)
    assert_same(counts.matrix(), expected.matrix())

    sketch = metrics.RankingSketch(1024).update([1], [9]).update(*FORMS[form](TWO, SCORE, WEIGHT))
    expected = metrics.RankingSketch(1024).update([1], [9]).update(TWO, SCORE, WEIGHT)
    assert_same(sketch.roc_auc_bounds(), expected.roc_auc_bounds())


@pytest.mark.parametrize(
    ("y", "pos_label"), [(TWO, None), (TWO, 0), (WORDS[TWO], "ash"), (WORDS[TWO], "elm")]
)
def test_a_sketch_finds_the_positive_column_of_probabilities(y, pos_label):
    rows = dataset(PROBA, y).map(lambda p: np.column_stack([1 - p, p]))
    area = metrics.RankingSketch(pos_label=pos_label).update(rows).roc_auc()
    assert area == pytest.approx(metrics.roc_auc_score(TWO, PROBA), rel=1e-12)


def test_streams_refuse_a_dataset_that_they_cannot_use():
    counts = metrics.ConfusionMatrix().update([0, 1], [0, 1])
    for arguments, message in [
        ([dataset(GUESS)], "no labels"),
        ([dataset(GUESS, with_nan(TWO, 431))], "first at row 431"),
        ([dataset(GUESS, TWO), GUESS], "Pass it alone"),
        ([dataset(GUESS, TWO), None, WEIGHT], "Pass it alone"),
        ([chunked(TWO)], "y_pred is missing"),
    ]:
        with pytest.raises(ValueError, match=message):
            counts.update(*arguments)
    assert counts.update(chunked(TWO[:0], (0,)), GUESS[:0]).matrix().tolist() == [[1, 0], [0, 1]]
    with pytest.raises(ValueError, match="which of the two columns"):
        metrics.RankingSketch(pos_label=1).update(dataset(PROBAS[:, :2], np.ones(N)))
    with pytest.raises(ValueError, match="only the streaming metrics"):
        metrics.accuracy_score(dataset(GUESS, TWO), GUESS)
