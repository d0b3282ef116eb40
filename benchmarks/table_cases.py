"""The rows for ``TableClassifier``, as the fields of a ``Case``. Each entry is scored on test rows."""

from functools import cache

import numpy as np

from benchmarks import inputs, workloads
from benchmarks.encoder_cases import TEXTS, reviews
from benchmarks.entries import OURS, Entry, model

FLIGHT_CROSSES = [
    ("month", "day", "origin"),
    ("month", "day", "hour"),
    ("carrier", "flight"),
    ("carrier", "month"),
    ("origin", "hour"),
]
_MOST_BOOSTED_LEVELS = 255


def _read(name, **options):
    import pandas as pd

    return pd.read_csv(workloads.data_file(name), **options)


def _shuffled(table):
    return table.iloc[np.random.default_rng(0).permutation(len(table))]


def _adult():
    import pandas as pd

    options = {"header": None, "skipinitialspace": True, "comment": "|"}
    table = pd.concat([_read(f"large/adult/adult.{part}", **options) for part in ("data", "test")])
    return table.drop(columns=14), table[14].str.startswith(">"), 32_561


def _flights():
    """What is known before take-off, and whether the flight was over 15 minutes late."""
    table = _read("large/nycflights13/flights.csv.zip", parse_dates=["time_hour"]).dropna(subset="arr_delay")
    table, later = _shuffled(table), ["arr_delay", "arr_time", "air_time", "dep_time", "dep_delay"]
    return table.drop(columns=later), table["arr_delay"] > 15, 260_000


def _small(name, target, **options):
    def read():
        table = _shuffled(_read(name, **options))
        return table.drop(columns=target), table[target], len(table) * 7 // 10

    return read


def _stand_in():
    import pandas as pd

    rng, n = np.random.default_rng(0), 2_000
    sizes = {"month": 3, "day": 4, "hour": 5, "flight": 9, "origin": 2, "carrier": 3}
    table = pd.DataFrame({name: rng.integers(size, size=n) for name, size in sizes.items()})
    y = 4 * (table["origin"] == table["day"] % 2) + rng.logistic(size=n) > 2
    return table.astype({"origin": str, "carrier": str}), y, 1_500


_TABLES = {
    "adult": _adult,
    "flights before take-off": _flights,
    "bank marketing": _small("as_saved/bank-additional.csv", "y", sep=";"),
    "red wine quality": _small("as_saved/winequality-red.csv", "quality", sep=";"),
    "mushrooms": _small("large/agaricus-lepiota.data", 0, header=None),
}


@cache
def _parts(name, quick):
    """The training rows and the test rows. Strings are categoricals, which every entry takes."""
    table, y, n = _stand_in() if quick else _TABLES[name]()
    strings = [column for column in table if table[column].dtype.kind == "O"]
    table, y = table.astype(dict.fromkeys(strings, "category")).rename(columns=str), y.to_numpy()
    y = np.unique(y, return_inverse=True)[1]
    return (table[:n], y[:n]), (table[n:], y[n:])


def _encoded_flights(crosses):
    def build(quick):
        from fastlin import TableEncoder

        table, y = _parts("flights before take-off", quick)[0]
        return TableEncoder(crosses=crosses, sparse=True).fit_transform(table), y

    return build


for _name in _TABLES:
    inputs.register(_name, lambda quick, name=_name: _parts(name, quick)[0])
inputs.register("flights, encoded", _encoded_flights(None))
inputs.register("flights, with five crosses", _encoded_flights(FLIGHT_CROSSES))


def _for_trees(table):
    """Dates as numbers, and ids as their codes."""
    dates = {name: table[name].astype("int64") for name in table if table[name].dtype.kind == "M"}
    levels = {name: table[name].cat for name in table.select_dtypes("category")}
    ids = {name: own.codes for name, own in levels.items() if len(own.categories) > _MOST_BOOSTED_LEVELS}
    return table.assign(**dates, **ids)


def _trees(path, variant, fixed=(), **setting):
    def fit(cls, table, y, **setting):
        from sklearn.pipeline import make_pipeline
        from sklearn.preprocessing import FunctionTransformer

        return make_pipeline(FunctionTransformer(_for_trees), cls(**dict(fixed), **setting)).fit(table, y)

    return Entry(path, fit, setting | {"random_state": 0}, variant)


def _ebm(variant="EBM, 1 bag of 14", **setting):
    """Its default is the mean of 14 bags, which would take too long. One runs on one thread."""
    path = "interpret.glassbox.ExplainableBoostingClassifier"
    return _trees(path, variant, {"n_jobs": 1}, outer_bags=1, **setting)


def _text_peer(LogisticRegression, texts, y):
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.pipeline import make_pipeline

    vectorizer = TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True)
    return make_pipeline(vectorizer, LogisticRegression(C=10, solver="liblinear", dual=True)).fit(texts, y)


def _judge(**floors):
    """Only fastlin has floors, and only on the real rows."""

    def judge(case, entry, fitted, quick):
        from sklearn.metrics import log_loss, roc_auc_score

        table, y = reviews(quick, "test") if case.workload == TEXTS else _parts(case.workload, quick)[1]
        proba = fitted.predict_proba(table)
        scores = {
            "accuracy": float(np.mean(proba.argmax(axis=1) == y)),
            "log_loss": log_loss(y, proba, labels=fitted.classes_),
        }
        if proba.shape[1] == 2:
            scores["auc"] = roc_auc_score(y, proba[:, 1])
        assert scores["accuracy"] > np.bincount(y).max() / len(y)
        if entry.package == OURS and not quick:
            assert all(scores[name] >= floor for name, floor in floors.items()), scores
        return scores

    return judge


def _row(name, workload, judge, *peers, **targets):
    entries = [model("fastlin.TableClassifier"), *peers]
    title = "`TableClassifier`, search included"
    return dict(
        name=name, title=title, workload=workload, judge=judge, entries=entries, limit=None, **targets
    )


_BOOSTING = _trees("sklearn.ensemble.HistGradientBoostingClassifier", "gradient boosting")
_SHORT_EBM = _ebm(
    "EBM, 1 bag of 14, 500 rounds at rate 0.1",
    max_rounds=500,
    learning_rate=0.1,
    interactions=10,
    smoothing_rounds=0,
    interaction_smoothing_rounds=0,
)
_TFIDF = Entry("sklearn.linear_model.LogisticRegression", _text_peer, {}, "TF-IDF and logistic, C=10")

ROWS = [
    _row("auto_adult", "adult", _judge(auc=0.924), _BOOSTING, _ebm()),
    _row(
        "auto_flights", "flights before take-off", _judge(auc=0.78), _BOOSTING, _SHORT_EBM, floor=0.33, goal=1
    ),
    _row("auto_bank", "bank marketing", _judge(), _BOOSTING, _ebm()),
    _row("auto_wine", "red wine quality", _judge(), _BOOSTING, _ebm()),
    _row("auto_mushrooms", "mushrooms", _judge(), _BOOSTING, _ebm()),
    _row("auto_imdb", TEXTS, _judge(accuracy=0.9), _TFIDF),
]
