"""The row for AUC as LightGBM's evaluation function, as the fields of a ``Case``.

The whole training is timed. Its training set is tiny, so that the time goes to scoring the validation rows.
"""

import numpy as np
import pytest

from benchmarks import expected
from benchmarks.entries import THREADS, Entry
from benchmarks.judges import Equal

_ROUNDS = 10
_TRAINING_ROWS = 1_000
_SETTING = {"objective": "binary", "verbosity": -1, "num_threads": THREADS}


def _with_datasets(target, y, score):
    """Starting from the workload's scores keeps them distinct, as those of a large model are."""
    lightgbm = pytest.importorskip("lightgbm")
    X, few = score[:, None], slice(_TRAINING_ROWS)
    train = lightgbm.Dataset(X[few], y[few], init_score=score[few], params=_SETTING).construct()
    return lightgbm, target, train, train.create_valid(X, y, init_score=score).construct()


def _train(prepared, y, score):
    lightgbm, metric, train, valid = prepared
    is_built_in, history = metric is lightgbm.train, {}
    booster = lightgbm.train(
        _SETTING | {"metric": "auc" if is_built_in else "None"},
        train,
        _ROUNDS,
        valid_sets=[valid],
        feval=None if is_built_in else lambda guess, data: ("auc", metric(data.get_label(), guess), True),
        callbacks=[lightgbm.record_evaluation(history)],
    )
    return booster, history["valid_0"]["auc"][-1]


def _error(answer, y, score):
    booster, reported = answer
    return reported - expected.auc(y, score + booster.predict(score[:, None], raw_score=True))


ROWS = [
    {
        "name": "lightgbm",
        "title": f"AUC as LightGBM's evaluation function, {_ROUNDS} rounds",
        "workload": "scores(1000000)",
        "judge": Equal(lambda y, score: np.float64(0), _error),
        "entries": [
            Entry(path, _train, {}, prepare=_with_datasets)
            for path in ("fastlin.metrics.roc_auc_score", "lightgbm.train", "sklearn.metrics.roc_auc_score")
        ],
        "limit": None,
    }
]
