"""The rows for thresholds, intervals, groups, streams and inference, as the fields of a ``Case``."""

from functools import cache
from types import SimpleNamespace

import numpy as np
from scipy.special import expit, ndtri

import fastlin
from benchmarks import expected, inputs, measure
from benchmarks.entries import OURS, Entry, function
from benchmarks.judges import Equal

_Z = ndtri(0.975)
_RESAMPLES = 500
_BATCHES = 10
_MILLION = "scores(1000000)"
_GROUPS = "scores(5000000), a million groups"


# The right answers.


def _mean_auc(y, proba):
    return np.mean([expected.auc(y == k, column) for k, column in enumerate(proba.T)])


def _matrix(y, guess):
    return np.bincount(2 * y + guess).reshape(2, 2)


def _matthews(y, guess):
    return np.corrcoef(y, guess)[0, 1]


def _brier(y, proba):
    return np.mean((y - proba) ** 2)


def _best_f1(y, score):
    return _best_of_curve(expected.precision_recall_curve, y, score)


def _auc_and_error(y, score):
    """DeLong's: from the share of the other class that each row outranks. The scores are distinct."""
    positive, negative = np.sort(score[y == 1]), np.sort(score[y == 0])
    shares = [np.searchsorted(b, a) / len(b) for a, b in ((positive, negative), (negative, positive))]
    return shares[0].mean(), np.sqrt(sum(share.var(ddof=1) / len(share) for share in shares))


def _delong_limits(y, score):
    auc, error = _auc_and_error(y, score)
    return auc + np.array([-_Z, _Z]) * error


def _in_standard_errors(limits, y, score):
    auc, error = _auc_and_error(y, score)
    return (np.array(limits) - auc) / error


@np.errstate(invalid="ignore")
def _group_aucs(y, score, group):
    order = np.lexsort((score, group))
    _, first, code, size = np.unique(group[order], return_index=True, return_inverse=True, return_counts=True)
    positives = np.bincount(code, y[order])
    ranks = np.bincount(code, y[order] * (np.arange(len(y)) - first[code]))
    return (ranks - positives * (positives - 1) / 2) / (positives * (size - positives))


def _unpenalised(X, y):
    return fastlin.LogisticRegression(C=np.inf).fit(X, y)


def _standard_errors(X, y):
    """Classical and robust, at the coefficients that every entry is given."""
    A, p = np.c_[np.ones(len(X)), X], expit(_unpenalised(X, y).decision_function(X))
    inverse = np.linalg.inv(A.T * (p * (1 - p)) @ A)
    return np.sqrt([inverse.diagonal(), (inverse @ (A.T * (y - p) ** 2 @ A) @ inverse).diagonal()])


@cache
def _exact_auc(workload, quick):
    return expected.auc(*inputs.load(workload, quick))


def _holds_the_auc(case, entry, answer, quick):
    """A peer gives the exact area. The sketch's bounds must hold it, and lie within 1e-4."""
    low, high = answer if entry.package == OURS else (answer, answer)
    assert low - 1e-9 <= _exact_auc(case.workload, quick) <= high + 1e-9
    assert high - low <= 1e-4
    return {}


# The timed calls that take more than a line.


def _best_of_curve(curve, y, score):
    precision, recall, thresholds = curve(y, score)
    f1 = 2 * precision * recall / np.maximum(precision + recall, 1e-300)
    return thresholds[f1.argmax()], f1.max()


def _best_of_ranking(Ranking, y, score):
    best = Ranking(y, score).best_fbeta()
    return best.threshold, best.fbeta()


def _best_of_table(at_thresholds, y, score):
    table = at_thresholds(y, score, metrics=["fbeta"])
    row = table["value"].fill_nan(0).arg_max()
    return table["threshold"][row], table["value"][row]


def _rapidstats_bootstrap(Bootstrap, y, score):
    low, _, high = Bootstrap(_RESAMPLES, sampling_method="poisson", seed=0).roc_auc(y, score)
    return low, high


def _polars_group_aucs(DataFrame, y, score, group):
    """The rank-sum formula. It gives only the AUC, where fastlin also gives the average precision."""
    import polars as pl

    ranked = DataFrame({"y": y, "score": score, "group": group}).lazy()
    ranked = ranked.with_columns(rank=pl.col("score").rank().over("group") * pl.col("y"))
    sums = ranked.group_by("group").agg(pl.col("y", "rank").sum(), pl.len()).sort("group")
    positives, negatives = pl.col("y"), pl.col("len") - pl.col("y")
    area = (pl.col("rank") - positives * (positives + 1) / 2) / (positives * negatives)
    return sums.select(area).collect().to_series().to_numpy()


def _batches(*columns):
    return zip(*(np.array_split(column, _BATCHES) for column in columns), strict=True)


def _streamed(cls, *columns):
    stream = cls()
    for batch in _batches(*columns):
        stream.update(*batch)
    return stream


def _summed(matrix, y, guess):
    return sum(matrix(*batch) for batch in _batches(y, guess))


def _statsmodels_at_the_fit(Logit, X, y):
    fitted = _unpenalised(X, y)
    return Logit(y, np.c_[np.ones(len(X)), X], check_rank=False), np.append(fitted.intercept_, fitted.coef_)


def _statsmodels_errors(prepared, X, y):
    """What its fit does once it has converged: the Hessian, the rows' gradients and the likelihood."""
    model, coefficients = prepared
    inverse, gradients = np.linalg.inv(-model.hessian(coefficients)), model.score_obs(coefficients)
    return SimpleNamespace(
        std_error=np.sqrt(inverse.diagonal()),
        robust_std_error=np.sqrt((inverse @ (gradients.T @ gradients) @ inverse).diagonal()),
        log_likelihood=model.loglike(coefficients),
    )


def _row(name, title, workload, judge, entries, limit=measure.sort_of_scores):
    return {
        "name": name,
        "title": title,
        "workload": workload,
        "judge": judge,
        "entries": entries,
        "limit": limit,
    }


def _ours(name, *call, **setting):
    return function(f"fastlin.metrics.{name}", *call, **setting)


ROWS = [
    _row(
        "auc_multiclass",
        "`roc_auc_score`, one against the rest",
        "probabilities(1000000, 5)",
        Equal(_mean_auc),
        [
            _ours("roc_auc_score", multi_class="ovr"),
            function("sklearn.metrics.roc_auc_score", multi_class="ovr"),
            function(
                "scors.roc_auc", lambda auc, y, P: np.mean([auc(y == k, p.copy()) for k, p in enumerate(P.T)])
            ),
        ],
        None,
    ),
    _row(
        "matthews",
        "`matthews_corrcoef`",
        "scores, cut at 0.3",
        Equal(_matthews),
        [
            _ours("matthews_corrcoef"),
            function("sklearn.metrics.matthews_corrcoef"),
            function("rapidstats.metrics.confusion_matrix", lambda matrix, y, guess: matrix(y, guess).mcc),
        ],
        measure.read_of_all,
    ),
    _row(
        "brier",
        "`brier_score_loss`",
        "scores",
        Equal(_brier),
        [
            _ours("brier_score_loss"),
            function("sklearn.metrics.brier_score_loss"),
            function("rapidstats.metrics.brier_loss"),
        ],
        measure.read_of_all,
    ),
    _row(
        "best_threshold",
        "`Ranking` and its best F1",
        _MILLION,
        Equal(_best_f1),
        [
            _ours("Ranking", _best_of_ranking),
            function("sklearn.metrics.precision_recall_curve", _best_of_curve),
            function("rapidstats.metrics.confusion_matrix_at_thresholds", _best_of_table),
        ],
    ),
    # The peer keeps its ranks in float32.
    _row(
        "delong",
        "DeLong's interval",
        _MILLION,
        Equal(_delong_limits, lambda limits, *_: np.array(limits), 1e-7),
        [
            _ours("Ranking", lambda Ranking, y, score: Ranking(y, score).roc_auc_interval()[1:]),
            function("confidenceinterval.roc_auc_score", lambda interval, y, score: interval(y, score)[1]),
        ],
    ),
    # Resamples are random, so the limits must be DeLong's to within about five of their own standard errors.
    _row(
        "bootstrap",
        f"Bootstrap of AUC, {_RESAMPLES} resamples",
        "scores(100000)",
        Equal(lambda y, score: np.array([-_Z, _Z]), _in_standard_errors, 0.2),
        [
            _ours(
                "Ranking",
                lambda Ranking, y, s: Ranking(y, s).bootstrap(n_resamples=_RESAMPLES, random_state=0)[1:],
            ),
            function("rapidstats.Bootstrap", _rapidstats_bootstrap),
        ],
        None,
    ),
    _row(
        "by_group",
        "`scores_by_group`",
        _GROUPS,
        Equal(_group_aucs),
        [
            _ours("scores_by_group", lambda by_group, *columns: by_group(*columns).roc_auc),
            function("polars.DataFrame", _polars_group_aucs),
        ],
    ),
    # No peer bounds the area of a stream, so the sketch runs against an exact sort of all rows at once.
    _row(
        "sketch",
        f"`RankingSketch`, {_BATCHES} batches",
        "scores",
        _holds_the_auc,
        [
            _ours("RankingSketch", lambda cls, y, score: _streamed(cls, y, score).roc_auc_bounds()),
            function("scors.roc_auc"),
            function("rapidstats.metrics.roc_auc"),
        ],
    ),
    _row(
        "confusion_stream",
        f"`ConfusionMatrix`, {_BATCHES} batches",
        "scores, cut at 0.3",
        Equal(_matrix),
        [
            _ours("ConfusionMatrix", lambda cls, y, guess: _streamed(cls, y, guess).matrix()),
            function("sklearn.metrics.confusion_matrix", _summed),
            function("fast_stats.confusion_matrix", _summed),
        ],
        measure.read_of_all,
    ),
    _row(
        "summary",
        "Logistic `summary`, after the fit",
        "tall",
        Equal(_standard_errors, lambda found, X, y: np.array([found.std_error, found.robust_std_error])),
        [
            Entry(
                "fastlin.LogisticRegression",
                lambda fitted, X, y: fitted.summary(X, y),
                {},
                prepare=lambda cls, X, y: _unpenalised(X, y),
            ),
            Entry(
                "statsmodels.discrete.discrete_model.Logit",
                _statsmodels_errors,
                {},
                prepare=_statsmodels_at_the_fit,
            ),
        ],
        measure.read_of_x,
    ),
]
