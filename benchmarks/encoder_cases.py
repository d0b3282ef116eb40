"""The rows for ``TableEncoder``, as the fields of a ``Case``."""

import gzip
import json
from functools import cache

import numpy as np
import scipy.sparse as sp

from benchmarks import inputs, objectives, workloads
from benchmarks.entries import FITTED_ROWS, OURS, Entry
from benchmarks.judges import Equal, certified_gap

_WORKLOAD = "flights, as a table"
_LABELS = ["carrier", "tailnum", "origin", "dest"]
_AFTER_BOARDING = ["dep_time", "dep_delay", "arr_time", "arr_delay", "air_time"]
_MIN_COUNT = 5
_COMMONEST = 30


def _flights(quick):
    """Every column but the timestamp, for which the peer has no encoding."""
    import pandas as pd

    if not quick:
        return (
            pd.read_csv(workloads.data_file("large/nycflights13/flights.csv.zip")).drop(columns="time_hour"),
        )
    rng, n = np.random.default_rng(0), 2_000
    table = pd.DataFrame({name: rng.zipf(1.5, n).astype(str) for name in _LABELS})
    table = table.assign(distance=rng.integers(5_000, size=n), dep_delay=rng.exponential(size=n))
    return (table.mask(rng.random(table.shape) < 0.02),)


inputs.register(_WORKLOAD, _flights)


def _profile(matrix, table):
    """What does not depend on the order of the columns: sums along each row, and the fullest columns."""
    matrix = sp.csr_array(matrix)
    fullest = np.sort(abs(matrix).sum(axis=0))[-_COMMONEST:]
    return matrix.sum(axis=1), matrix.power(2).sum(axis=1), fullest


def _expected_profile(table):
    numbers = table.drop(columns=_LABELS)
    scaled, gaps = ((numbers - numbers.mean()) / numbers.std(ddof=0)).fillna(0), numbers.isna()
    totals = [*scaled.abs().sum(), *gaps.sum()]
    for name in _LABELS:
        counts = table[name].value_counts(dropna=False)
        totals += [*counts[counts >= _MIN_COUNT], counts[counts < _MIN_COUNT].sum()]
    ones = gaps.sum(axis=1) + len(_LABELS)
    sums = [(ones + (scaled**power).sum(axis=1)).to_numpy() for power in (1, 2)]
    return *sums, np.sort(totals)[-_COMMONEST:]


def _first_sum(table):
    return _expected_profile(table[:FITTED_ROWS])[0][:1]


def _peer(ColumnTransformer):
    from sklearn.impute import SimpleImputer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    numbers = make_pipeline(StandardScaler(), SimpleImputer(add_indicator=True))
    levels = OneHotEncoder(min_frequency=_MIN_COUNT, handle_unknown="infrequent_if_exist")
    return ColumnTransformer([("levels", levels, _LABELS)], remainder=numbers)


_MAKERS = {"fastlin.TableEncoder": lambda cls: cls(), "sklearn.compose.ColumnTransformer": _peer}


def _whole(path, make):
    return Entry(path, lambda cls, table: make(cls).fit_transform(table), {})


def _one_row(path, make):
    def fit(cls, table):
        return make(cls).fit(table[:FITTED_ROWS]), table[:1].copy()

    return Entry(path, lambda fitted, table: fitted[0].transform(fitted[1]), {}, prepare=fit)


def _scoring_peer(ColumnTransformer):
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline

    return make_pipeline(_peer(ColumnTransformer), LogisticRegression(max_iter=1_000))


def _scoring_pipeline(TableEncoder):
    from sklearn.pipeline import make_pipeline

    from fastlin import LogisticRegression

    return make_pipeline(TableEncoder(), LogisticRegression())


def _one_raw_row(path, make):
    """Each library has the row in its quickest form: a dict for fastlin, and a frame for the peer."""

    def fit(cls, table):
        rows = table[:FITTED_ROWS]
        X = rows.drop(columns=_AFTER_BOARDING, errors="ignore")
        model = make(cls).fit(X, rows.dep_delay > rows.dep_delay.median())
        row = X[:1].to_dict("records")[0] if path.startswith("fastlin.") else X[:1].copy()
        return model.predict_proba, row, model.predict_proba(X)[:1]

    return Entry(path, lambda fitted, table: (fitted[0](fitted[1]), fitted[2]), {}, prepare=fit)


def _judge_raw_row(case, entry, answer, quick):
    """The models differ, so each must give the row what it gives it in a whole table."""
    np.testing.assert_allclose(*answer, rtol=1e-9)
    return {}


TEXTS = "imdb, as training text"
_TEXT_C = 10.0


@cache
def reviews(quick, part="train"):
    if not quick:
        lines = gzip.decompress(workloads.data_file(f"large/imdb/{part}.jsonl.gz").read_bytes()).splitlines()
        # The file is sorted by label, and a peer warms up on the first rows.
        rows = [json.loads(lines[i]) for i in np.random.default_rng(0).permutation(len(lines))]
        labels = np.unique([row["label"] for row in rows], return_inverse=True)[1]
        return np.array([row["text"] for row in rows], object), labels
    rng = np.random.default_rng(part == "train")
    words = rng.zipf(1.3, (1_000, 30))
    texts = [" ".join(f"w{k}" for k in row) for row in words]
    return np.array(texts, object), (words == 9).any(axis=1).astype(np.int64)


inputs.register(TEXTS, reviews)


def _text_model(TableEncoder, texts, y):
    from sklearn.pipeline import make_pipeline

    from fastlin import LogisticRegression

    return make_pipeline(TableEncoder(word_ngrams=2), LogisticRegression(C=_TEXT_C)).fit(texts, y)


def _vectorised(TfidfVectorizer, texts, y):
    return TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True).fit_transform(texts)


def _judge_text(case, entry, answer, quick):
    """The two split words differently, so the rows differ. Ours must reach its optimum, and predict well."""
    texts, y = inputs.load(case.workload, quick)
    rows = answer[0].transform(texts) if entry.package == OURS else sp.csr_array(answer)
    np.testing.assert_allclose(rows.power(2).sum(axis=1), np.ones(len(y)))
    if entry.package != OURS:
        return {}
    gap = certified_gap(entry, answer[1], objectives.Logistic(rows, y, _TEXT_C))
    accuracy = answer.score(*reviews(quick, "test"))
    assert accuracy >= 0.9
    return {"gap": gap, "accuracy": accuracy}


ROWS = [
    {
        "name": "encoder_text",
        "title": "Raw text to a logistic model on words and pairs, against the peer's vectoriser alone",
        "workload": TEXTS,
        "judge": _judge_text,
        "entries": [
            Entry("fastlin.TableEncoder", _text_model, {}),
            Entry("sklearn.feature_extraction.text.TfidfVectorizer", _vectorised, {}),
        ],
        "floor": 6,
        "goal": 15,
        "limit": None,
    },
    {
        "name": "encoder_flights",
        "title": "`TableEncoder`, fit and transform",
        "workload": _WORKLOAD,
        "judge": Equal(_expected_profile, _profile),
        "entries": [_whole(*maker) for maker in _MAKERS.items()],
        "limit": None,
    },
    {
        "name": "encoder_one_row",
        "title": "`TableEncoder`, one row",
        "workload": _WORKLOAD,
        "judge": Equal(_first_sum, lambda row, table: sp.csr_array(row).sum(axis=1)),
        "entries": [_one_row(*maker) for maker in _MAKERS.items()],
        "limit": None,
    },
    {
        "name": "table_one_row",
        "title": "`TableClassifier`, one raw row to its probabilities",
        "workload": _WORKLOAD,
        "judge": _judge_raw_row,
        "entries": [
            _one_raw_row("fastlin.TableClassifier", lambda cls: cls()),
            _one_raw_row("sklearn.compose.ColumnTransformer", _scoring_peer),
        ],
        "limit": None,
    },
    {
        "name": "pipeline_one_row",
        "title": "A pipeline of `TableEncoder` and `LogisticRegression`, one raw row to its probabilities",
        "workload": _WORKLOAD,
        "judge": _judge_raw_row,
        "entries": [
            _one_raw_row("fastlin.TableEncoder", _scoring_pipeline),
            _one_raw_row("sklearn.compose.ColumnTransformer", _scoring_peer),
        ],
        "limit": None,
    },
]
