"""Explanations add up to the scores, are measured from the typical row, and speak the user's words."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression as TheirLogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fastlin
from fastlin import LogisticRegression, TableEncoder, explain
from fastlin._tables.phrases import bin_phrases, readable
from tests.tables import pipelines
from tests.tables.pipelines import SETTINGS, case, fitted, spelt_table
from tests.tables.support import LIBRARIES, mixed_table


def assert_adds_up(model, X, **options):
    found, scores = explain(model, X, **options), model.decision_function(X)
    np.testing.assert_allclose(found.baseline + found.contributions.sum(axis=1), scores, atol=1e-10)
    np.testing.assert_allclose(found.scores, scores, atol=1e-10)
    assert found.predictions.tolist() == model.predict(X).tolist()
    lines = pd.DataFrame(found.to_dict()).groupby(["row", "class"]).contribution.sum().unstack()
    np.testing.assert_allclose(lines.to_numpy().reshape(scores.shape) + found.baseline, scores, atol=1e-6)
    return found


def texts(found, row=0):
    table = found[row].to_dict()
    return dict(zip(table["term"], table["text"], strict=True))


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("name", SETTINGS)
def test_contributions_add_up_and_average_0_over_the_fit(name, n_classes):
    model = case(name, n_classes)
    assert_adds_up(model, pipelines.table(100, seed=1))
    found = explain(model, pipelines.table())
    for term, mean in zip(found.terms, found.contributions.mean(axis=0), strict=True):
        # A cycle is averaged over its period, which the rows fill only roughly.
        np.testing.assert_allclose(mean, 0, atol=0.2 if model[0].kinds_.get(term) == "date" else 1e-6)


@pytest.mark.parametrize("settings", [{}, {"max_categories": 20}, {"max_categories": 20, "n_buckets": 16}])
def test_spelt_and_hashed_columns(settings):
    rows = spelt_table().assign(price=[f"${k * 37.5:,.2f}" for k in range(900)])
    model = fitted(rows, **settings)
    found = assert_adds_up(model, rows)
    np.testing.assert_allclose(found.to_frame().mean()[["weight", "code", "price"]], 0, atol=1e-9)
    said = texts(explain(model, rows.iloc[40].to_dict() | {"weight": "heavy"}))
    assert said["price"] == "price = $1,500.00" + " (rare)" * ("n_buckets" in settings)
    assert said["weight"] == "weight = heavy (unseen)" or "n_buckets" in settings


def test_a_contribution_is_the_change_from_the_mean_row():
    rows = pd.DataFrame({"age": [20.0, 30, 40, 70], "job": ["cook", "cook", "cook", "pilot"]})
    model = fitted(rows)
    model[-1].coef_, model[-1].intercept_ = np.array([[rows.age.std(ddof=0) / 10, 1, 5]]), np.array([-3.0])
    found = explain(model, rows.set_axis(list("abcd")))
    assert found.baseline == pytest.approx(-3 + 2)
    np.testing.assert_allclose(found.contributions, [[-2, -1], [-1, -1], [0, -1], [3, 3]], atol=1e-12)
    assert [list(map(str, own)) for own in found[[0, 3]].reasons(1)] == [
        ["age = 20 (-2)"],
        [str(found[3].reasons()[0][0])],
    ]
    assert found[0].reasons(toward="good") == [[]]
    assert repr(found[0]).splitlines() == [
        "Row a: predicted 'bad' (98.2%); score for 'good'",
        "  Baseline: the typical row  -1.000",
        "  age = 20                   -2.000",
        "  job = cook                 -1.000",
        "  Score                      -4.000",
    ]
    assert found.to_frame().loc["d"].to_dict() == pytest.approx({"baseline": -1, "age": 3, "job": 3})
    assert found.to_frame("polars").columns == ["baseline", "age", "job"]
    against = explain(model, rows, reference=rows[3:])
    np.testing.assert_allclose(against.contributions[0], [-5, -4])
    assert against.baseline == pytest.approx(5)


def test_values_are_named_as_the_user_has_them():
    model, row = case("bins", 2), pipelines.table().iloc[50].to_dict()
    row |= {"city": "Atlantis", "age": None, "member": True, "balance": 0.0, "size": " m", "children": 0.1}
    row |= {"seen": pd.Timestamp("2021-07-04 18:30", tz="UTC"), "born": pd.Timestamp("2021-03-01")}
    said = texts(explain(model, row | {"wait": pd.Timedelta(hours=26), "grade": 2}))
    assert said["city"] == "city = Atlantis (unseen)"
    assert said["age"] == "age is missing"
    assert said["size"] == "size = ' m'"
    assert said["member"] == "member = true"
    assert said["seen"] == "seen = 2021-07-04 14:30"
    assert said["born"] == "born = 2021-03-01"
    edges = model[0].plans_["age"]["basis"]["points"].astype(int)
    for age, note in (0, f"under {edges[0]}"), (edges[0], f"from {edges[0]}, under {edges[1]}"):
        assert texts(explain(model, row | {"age": age}))["age"] == f"age = {age} (bin {note})"
    assert said["wait"].startswith("wait = 1 day, 2:00:00")
    assert said["city & age"] == "city = Atlantis & age is missing (rare or unseen together)"
    assert said["seen:hour & seen:weekday"].startswith("hour of seen = 14 & weekday of seen = Sun")
    assert said["grade & children"] == "grade = 2 & children = 0.1"
    counts = pipelines.table().user.value_counts()
    for name in ("plain", "splines"):  # Levels, and then ids.
        for user, note in (counts.index[0], ""), (counts.index[-1], " (rare)"), ("nobody", " (unseen)"):
            assert texts(explain(case(name, 2), row | {"user": user}))["user"] == f"user = {user}{note}"


def test_numbers_and_bins_are_readable():
    numbers = [0.1 + 0.2, 2024.0, 51234.57, 1234567.891234, -1 / 3, float(np.float32(0.1)), 1e-9, -0.0]
    assert list(map(readable, numbers)) == [
        "0.3",
        "2024",
        "51,234.57",
        "1,234,568",
        "-0.33333",
        "0.1",
        "1e-09",
        "0",
    ]
    assert readable(1e9 + 0.123456, spread=1.0) == "1,000,000,000.12"
    edges = np.array([0, np.nextafter(0, 1), 1 / 3, 25_000])
    assert bin_phrases("x", edges) == [
        "x < 0",
        "x = 0",
        "0 < x < 0.33333",
        "0.33333 <= x < 25,000",
        "x >= 25,000",
    ]


@pytest.mark.parametrize("library", LIBRARIES)
def test_every_kind_of_frame(library):
    model, rows = fitted(mixed_table()), mixed_table(80, seed=1)
    found, expected = assert_adds_up(model, LIBRARIES[library](rows)), explain(model, rows)
    assert found.to_dict()["text"] == expected.to_dict()["text"]


REVIEWS = [
    "a warm and funny film",
    "Not funny, a dull film",
    "funny 好看 from the start",
    "dull " + "x" * 300,
] * 3


@pytest.mark.parametrize(
    "settings",
    [{}, {"n_buckets": 4}, {"word_ngrams": 2}, {"word_ngrams": 2, "max_ngrams": 8}, {"char_ngrams": (2, 4)}],
)
def test_text_is_explained_by_its_own_words(settings):
    model = fitted(REVIEWS, kinds={0: "text"}, **settings)
    found = assert_adds_up(model, REVIEWS)
    words = {"not", "funny", "a", "dull", "film"}
    words |= {"not funny", "funny a", "a dull", "dull film"} if "word_ngrams" in settings else set()
    assert set(found[1].to_dict()["text"]) == {f'"{word}"' for word in words}
    assert found.baseline == model[-1].intercept_[0]


def test_a_word_adds_its_weight_and_competes_with_the_columns():
    rows = pd.DataFrame({"note": [*REVIEWS, None], "age": np.arange(13.0)})
    model = fitted(rows, kinds={"note": "text"})
    alone = model.decision_function({"note": "dull", "age": 6.0}) - model.decision_function(
        {"note": "", "age": 6.0}
    )
    table = assert_adds_up(model, rows)[[1, 12]].to_dict()
    lines = dict(zip(table["text"], table["contribution"], strict=True))
    assert lines['note has "dull"'] == pytest.approx(alone[0])
    assert {"note is missing", "age = 1"} < set(lines)


def test_reasons_among_many_classes():
    found = explain(case("bins", 3), pipelines.table(60, seed=1)[40:])
    for toward in (None, "good"):
        frame = found.to_frame(label=toward).drop(columns="baseline")
        for (_, row), reasons in zip(frame.iterrows(), found.reasons(2, toward=toward), strict=True):
            assert {reason.term: reason.contribution for reason in reasons} == row.nlargest(2).to_dict()
    np.testing.assert_allclose(found.to_frame().sum(axis=1), found.scores.max(axis=1))
    assert pickle.loads(pickle.dumps(found.reasons())) == found.reasons()


@pytest.mark.parametrize(
    "last",
    [
        fastlin.LinearSVC(),
        fastlin.RidgeClassifier(),
        fastlin.LinearDiscriminantAnalysis(),
        fastlin.SGDClassifier(random_state=0),
        fastlin.OneVsRestClassifier(LogisticRegression()),
        TheirLogisticRegression(),
    ],
    ids=repr,
)
def test_any_linear_model(last):
    rows = pipelines.table(200)[["age", "city", "balance"]]
    assert_adds_up(fitted(rows, 3, last), rows)


def test_table_classifier():
    rows = pipelines.table()[["age", "city", "balance"]]
    model = fastlin.TableClassifier(crosses=[("city", "age")]).fit(rows, rows.balance.abs() > 200)
    assert model.explain(rows).to_dict() == assert_adds_up(model, rows).to_dict()
    assert model.explain(rows).terms[:4] == ["age", "city", "balance", "city & age"]


def test_a_bare_model():
    X = pd.DataFrame(np.random.default_rng(0).normal(5, 1, (50, 3)), columns=["a", "b", "c"])
    model = LogisticRegression().fit(X, X.a > 5)
    np.testing.assert_allclose(assert_adds_up(model, X).contributions, X * model.coef_)
    found = assert_adds_up(model, X, reference=X)
    np.testing.assert_allclose(found.contributions, (X - X.mean()) * model.coef_)
    assert found.terms == ["a", "b", "c"]
    wide = sp.csr_array(([1.0, 2, 3], ([0, 1, 2], [5, 70, 9_000])), (3, 10_000))
    assert assert_adds_up(LogisticRegression().fit(wide, [0, 1, 2]), wide[:2]).terms == ["x5", "x70"]


def test_no_rows():
    found = explain(case("bins", 3), pipelines.table())[:0]
    assert (found.reasons(), len(found.to_frame()), repr(found)) == ([], 0, "An explanation of no rows")


def test_later_changes_reach_new_explanations_only():
    rows = pd.DataFrame({"age": [20.0, 30, 70], "job": ["cook", "cook", "pilot"]})
    model = fitted(rows)
    found = explain(model, rows)
    before = repr(found)
    model[-1].coef_ *= 2
    np.testing.assert_allclose(explain(model, rows).contributions, 2 * found.contributions)
    rows.iloc[0, 0] = 99
    assert repr(found) == before


def test_refusals():
    rows = pd.DataFrame({"age": [20.0, 30, 40, 70]})
    model, y = fitted(rows), [0, 1, 0, 1]
    with pytest.raises(NotFittedError):
        explain(make_pipeline(TableEncoder(), LogisticRegression()), rows)
    with pytest.raises(ValueError, match="linear.*got GaussianNB"):
        explain(fitted(rows, model=fastlin.GaussianNB()), rows)
    with pytest.raises(ValueError, match="begins with TableEncoder, StandardScaler"):
        explain(make_pipeline(TableEncoder(), StandardScaler(), LogisticRegression()).fit(rows, y), rows)
    with pytest.raises(ValueError, match="in memory"):
        explain(model, fastlin.Dataset.from_batches(lambda: [(rows, y)]))
    with pytest.raises(ValueError, match="no class 'fair'"):
        explain(model, rows).reasons(toward="fair")
    with pytest.raises(ValueError, match="n must be"):
        explain(model, rows).reasons(0)
    model[0].partial_fit(rows * 2)
    with pytest.raises(ValueError, match="another TableEncoder"):
        explain(model, rows)


@pytest.mark.parametrize("has_reference", [False, True])
def test_a_column_that_adds_the_same_to_every_row_is_never_a_reason(has_reference):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(size=300), "id": [rng.bytes(8).hex() for _ in range(300)]})
    table["country"] = "Chile"
    model = make_pipeline(TableEncoder(), LogisticRegression(fit_intercept=False))
    model.fit(table, table["x"] + rng.logistic(size=300) > 1)
    found = assert_adds_up(model, table, reference=table if has_reference else None)
    assert set(found.to_dict()["term"]) == {"x"}


def test_the_bins_of_a_duration_are_durations():
    table = pd.DataFrame({"wait": pd.to_timedelta(np.arange(96), "h"), "job": ["clerk", "cook"] * 48})
    encoder = TableEncoder(bases="bins", n_bins=2, crosses=[("wait:bins", "job")], n_cross_bins=2)
    model = make_pipeline(encoder, LogisticRegression()).fit(table, np.arange(96) % 40 < 9)
    assert set(explain(model, table[2:3]).to_dict()["text"]) >= {
        "wait = 2:00:00 (bin under 2 days, 0:00:00)",
        "wait < 2 days, 0:00:00 & job = clerk",
    }
