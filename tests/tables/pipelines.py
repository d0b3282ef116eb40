"""Pipelines with every kind of plan, for explanations, plots and exports."""

import warnings
from functools import cache

import numpy as np
import pandas as pd
from sklearn.pipeline import make_pipeline

from fastlin import LogisticRegression, TableEncoder
from tests.tables.support import mixed_table

CROSSES = [
    ("city", "age"),
    ("size", "member", "balance"),
    ("seen:hour", "seen:weekday"),
    ("born:month", "size"),
    ("born:day", "member"),
    ("born:date", "empty"),
    ("grade", "children"),
]
SETTINGS = {
    "plain": {},
    "bins": {"bases": "bins", "crosses": CROSSES, "min_count": 2},
    "steps": {"bases": "steps", "drop_reference": True},
    "ramps": {"bases": "ramps", "non_negative": True},
    "splines": {"bases": "splines", "max_categories": 20},
    "lifted bins": {"bases": "bins", "non_negative": True, "n_bins": 100},
}


def table(n=600, seed=0):
    """It has no free text. Another seed gives unseen levels, and values beyond the range."""
    rng, rows = np.random.default_rng(seed + 10), mixed_table(n, seed).drop(columns="note")
    added = pd.DataFrame(
        {
            "balance": np.where(rng.random(n) < 0.4, 0, rng.normal(0, 500 * (1 + seed), n)),
            "children": rng.integers(0, 4 + seed, n) / 10,
            "grade": pd.Categorical(rng.integers(1, 5 + seed, n)),
            "opens": [moment.time() for moment in pd.to_datetime(rng.integers(0, 86_400_000, n), unit="ms")],
            "since": (np.datetime64("1965-01-01") + rng.integers(0, 9_000, n)).astype(str),
            "empty": np.nan,
        }
    )
    return pd.concat([rows, added.mask(rng.random(added.shape) < 0.05)], axis=1)


def fitted(rows, n_classes=2, model=None, **settings):
    """With random weights, so that every output column matters."""
    rng = np.random.default_rng(1)
    y = np.array(["bad", "good", *(f"c{k:03}" for k in range(n_classes - 2))])[
        np.arange(len(rows)) % n_classes
    ]
    pipeline = make_pipeline(TableEncoder(**settings), model or LogisticRegression(max_iter=1))
    with warnings.catch_warnings(action="ignore"):
        pipeline.fit(rows, y)
    if model is None:
        pipeline[-1].coef_ = rng.normal(0, 0.3, pipeline[-1].coef_.shape)
    return pipeline


@cache
def case(name, n_classes):
    return fitted(table(), n_classes, **SETTINGS[name])


def spelt_table(n=900, seed=0):
    """Numbers and dates in strings, with stray words, and ids that tell by their stems."""
    rng = np.random.default_rng(seed)
    moments = np.datetime64("2020-01-01T00:00:00") + rng.integers(0, 10**8, n)
    rows = pd.DataFrame(
        {
            "weight": rng.normal(70, 9, n).round(3).astype(str),
            "stamp": [f"{moment}.25+05:30" for moment in moments],
            "code": np.where(rng.random(n) < 0.5, rng.integers(0, 12, n), rng.integers(0, 10**5, n)).astype(
                str
            ),
            "badge": [f"{name}{k + seed * n}" for k, name in enumerate(rng.choice(["baker", "cook"], n))],
        },
        dtype=object,
    )
    rows.loc[::20, ["weight", "stamp"]] = "?"
    rows.loc[7, ["weight", "stamp"]] = "n/a" if seed else "none"
    return rows.mask(rng.random(rows.shape) < 0.03)
