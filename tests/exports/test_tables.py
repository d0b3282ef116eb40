"""Pipelines in SQLite, DuckDB and ONNX Runtime answer as they do in fastlin, or are refused by name."""

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError

import fastlin
from fastlin.io import to_onnx, to_sql
from tests.exports.engines import answers, query, session
from tests.tables import pipelines
from tests.tables.pipelines import SETTINGS, case, fitted, spelt_table

pytestmark = pytest.mark.filterwarnings("ignore:Nearly all values")
in_sql = pytest.mark.parametrize("engine", ["sqlite", "duckdb"])
everywhere = pytest.mark.parametrize("engine", ["sqlite", "duckdb", "onnx"])
ODD = [
    "it's",
    '"',
    "a\\",
    "\\'",
    "a\nb",
    "a\r\nb",
    "-- x",
    "/* y",
    "*/",
    "select",
    "NULL",
    "?",
    ":a",
    "$1",
    "%s",
    ";",
    "北京😀",
]


def assert_agrees(engine, model, rows, atol=1e-9, **options):
    labels, values = answers(engine, model, rows, **options)
    expected = model.predict_proba(rows) if hasattr(model, "predict_proba") else model.decision_function(rows)
    np.testing.assert_allclose(values.reshape(expected.shape), expected, rtol=0, atol=atol)
    assert labels == model.predict(rows).tolist()


def export(engine, model):
    return to_onnx(model) if engine == "onnx" else to_sql(model, "rows", dialect=engine)


@everywhere
@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("name", SETTINGS)
def test_every_plan(engine, name, n_classes):
    # The fit's own rows lie on the edges.
    assert_agrees(engine, case(name, n_classes), pd.concat([pipelines.table(), pipelines.table(200, seed=1)]))


@everywhere
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    "last",
    [
        fastlin.LinearSVC(),
        fastlin.LinearDiscriminantAnalysis(),
        fastlin.SGDClassifier(loss="log_loss", random_state=0),
        fastlin.SGDClassifier(loss="modified_huber", random_state=0),
    ],
    ids=repr,
)
def test_every_link(engine, last, n_classes):
    rows = pipelines.table(200)[["age", "city", "balance"]]
    model = fitted(rows, n_classes, last)
    assert_agrees(engine, model, pd.concat([rows, rows.assign(balance=rows.balance * 1e4)]))


@everywhere
def test_table_classifier(engine):
    rows = pipelines.table()[["age", "city", "balance"]]
    model = fastlin.TableClassifier(crosses=[("city", "age")]).fit(rows, rows.balance.abs() > 200)
    assert_agrees(engine, model, rows)


@pytest.mark.parametrize("wrapper", [fastlin.OneVsRestClassifier, fastlin.OneVsOneClassifier])
def test_multiclass_wrappers(wrapper):
    rows = pipelines.table(200)[["age", "city", "balance"]]
    model = fitted(rows, 3, wrapper(fastlin.LogisticRegression()))
    assert_agrees("onnx", model, rows)
    with pytest.raises(ValueError, match=wrapper.__name__):
        to_sql(model, "rows", dialect="sqlite")


@everywhere
def test_names_and_levels_stay_text(engine):
    rng, levels = (
        np.random.default_rng(0),
        [*ODD, "", " ", "a", "A", "a\0", "a\0b", "\0" * 900 + "\ue000", None],
    )
    rows = pd.DataFrame(
        {name: rng.choice(np.array(levels, object), 400) for name in [*ODD, "É", "é", "position"]}
    )
    model = fitted(rows, kinds=dict.fromkeys(rows, "category"), min_count=1, crosses=[ODD[:2]])
    model[-1].classes_ = np.array(["it's\n--", "no'); \\"], object)
    assert_agrees(engine, model, rows, **({"missing": "<gap>"} if engine == "onnx" else {}))


@in_sql
def test_the_tables_own_names(engine):
    rows = pd.DataFrame({"a": [1.0, 2, 4, 3], "A": ["x", "y", "x", "x"], "\0": [0.0, 1, 5, 2]})
    model = fitted(rows)
    model[-1].classes_ = np.array(["yes", "YES"])
    with pytest.raises(ValueError, match="column 'a'.*cannot tell it from 'A'"):
        to_sql(model, "rows", dialect=engine)
    with pytest.raises(ValueError, match=r"column '\\x00'.*NUL"):
        to_sql(model, "rows", dialect=engine, columns={"A": "b"})
    renamed, table = {"A": "b", "\0": "c"}, 'Fastlin_step1"; --'
    stored = rows.rename(columns=renamed).assign(key=[9, 8, 7, 6])
    for name in table, "Fastlin_step1":
        sql = to_sql(model, name, dialect=engine, columns=renamed, keep=["key"])
        result = query(engine, sql, stored, name)
        assert list(result) == ["key", "label", "probability_0", "probability_1"]
        assert result.key.tolist() == [9, 8, 7, 6]
        np.testing.assert_allclose(result.iloc[:, 2:], model.predict_proba(rows))
    with pytest.raises(Exception, match="column"):
        query(
            engine, to_sql(model, ("main", "rows"), dialect=engine, columns=renamed), stored.drop(columns="b")
        )


@pytest.mark.slow
@everywhere
def test_thousands_of_levels_and_combinations(engine):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(
        {"id": [f"u{k}" for k in rng.integers(0, 5_000, 12_000)], "x": rng.normal(size=12_000)}
    )
    model = fitted(
        rows[:9_000],
        min_count=1,
        crosses=[("id", "x")],
        bases="steps",
        n_bins=1_024,
        kinds={"id": "category"},
    )
    assert len(model[0].get_feature_names_out()) > 12_000
    assert_agrees(engine, model, rows)


@pytest.mark.slow
@everywhere
def test_many_columns_crosses_and_classes(engine):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.integers(0, 3, (300, 1_100)).astype(float)).add_prefix("x")
    model = fitted(rows, crosses=[(j, j + 1) for j in range(100)])
    model[-1].coef_ /= 10
    assert_agrees(engine, model, rows)
    rows = pipelines.table()[["age", "city"]]
    assert_agrees(engine, fitted(rows, 150, bases="splines"), rows)


@everywhere
def test_clocks_and_the_calendar(engine):
    rng = np.random.default_rng(0)
    spread = pd.to_datetime(rng.integers(-2 * 10**9, 4 * 10**9, 1_500), unit="s", utc=True)
    changes = pd.to_datetime(
        ["2021-03-28 01:00", "2021-10-31 01:00", "2000-02-29 23:00", "1968-12-31 23:00"], utc=True
    )
    moments = spread.append([changes + pd.Timedelta(microseconds=step) for step in (-100, 0, 100)])
    rows = pd.DataFrame({"at": moments.tz_convert("Europe/Oslo"), "fixed": moments.tz_convert("-03:30")})
    crosses = [("at:month", "at:day"), ("at:hour", "at:weekday"), ("at:date", "fixed:hour")]
    assert_agrees(engine, fitted(rows, crosses=crosses, min_count=1), rows)


@everywhere
def test_levels_that_are_no_strings(engine):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(
        {
            "long": 2**60 + rng.integers(0, 5, 300),
            "share": rng.choice([0.1, -2.5, 10, 9, np.nan], 300),
            "flag": rng.random(300) < 0.5,
            "day": pd.to_datetime(rng.integers(0, 5, 300) * 30, unit="h"),
        }
    )
    kinds = dict.fromkeys(rows, "category")
    assert_agrees(engine, fitted(rows, kinds=kinds, crosses=[("long", "share"), ("flag", "share")]), rows)


@in_sql
@pytest.mark.parametrize(
    "settings", [{}, {"max_categories": 20, "crosses": [("stamp:hour", "stamp:weekday")]}]
)
def test_numbers_and_dates_in_strings(engine, settings):
    model, later = fitted(spelt_table(), **settings), spelt_table(300, seed=1)
    assert {plan["kind"] for plan in model[0].plans_.values() if "labels" in plan} == {
        "number",
        "date",
        "category",
    }
    assert "by_stem" in model[0].plans_["badge"]
    later.loc[:9, "weight"] = [" 71 ", "+7e1", ".5", "70.", "", "70kg", "1e200", "nan", "0x10", "1_0"]
    stamps = [
        "2021-03-01 10:00Z",
        "2021-03-01T10:00:59.9996-0800",
        "2021-03-01T10:00+01",
        " 2021-03-01T10:00:01Z ",
    ]
    later.loc[:8, "stamp"] = [*stamps, "now", "2459000", "2021-02-30T10:00:00Z", "epoch", ""]
    assert_agrees(engine, model, pd.concat([spelt_table(), later]))


def test_onnx_takes_amounts_as_numbers():
    amounts = np.random.default_rng(0).integers(0, 10**6, 200) / 4
    amounts[::9] = np.nan
    rows = pd.DataFrame({"price": [None if np.isnan(x) else f"${x:,.2f}" for x in amounts]})
    model = fitted(rows)
    _, found = session(to_onnx(model)).run(None, {"price": amounts})
    np.testing.assert_allclose(found, model.predict_proba(rows))
    with pytest.raises(ValueError, match="column 'price'.*unit"):
        to_sql(model, "rows", dialect="duckdb")


def test_onnx_inputs():
    with pytest.raises(ValueError, match="column 'children'.*float32"):
        to_onnx(case("bins", 2), dtype=np.float32)
    model = case("steps", 2)
    types = {x.name: x.type[7:-1] for x in session(to_onnx(model, dtype=np.float32)).get_inputs()}
    assert list(types) == [name for name in pipelines.table() if name != "empty"]
    assert [types[name] for name in ("age", "city", "seen", "member")] == [
        "float",
        "string",
        "double",
        "float",
    ]
    rows = pd.DataFrame({"x": np.float32([0.1, 0.2, 0.7, np.nan] * 5)})
    single = fitted(rows, bases="bins")
    assert session(to_onnx(single)).get_inputs()[0].type == "tensor(float)"
    assert_agrees("onnx", single, rows, atol=1e-7)  # The encoder rounds its own output to float32.


@in_sql
def test_a_bare_model(engine):
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 2)), columns=["a", "b"])
    model = fastlin.LogisticRegression().fit(rows, rows.a > 0)
    assert_agrees(engine, model, rows)
    result = query(engine, to_sql(model, "rows", dialect=engine), rows.mask(rows.a > 0))
    assert list(result) == ["label", "probability_false", "probability_true"]
    assert (result.isna().to_numpy() == (rows[["a"]] > 0).to_numpy()).all()


@everywhere
@pytest.mark.parametrize(
    ("cells", "settings", "reason"),
    [
        (["a b", "b c"], {"kinds": {"odd": "text"}}, "text"),
        (["a b", "b c"], {"kinds": {"odd": "text"}, "word_ngrams": 2}, "text"),
        ([f"u{k}" for k in range(40)], {"max_categories": 5, "n_buckets": 2}, "hashed"),
        (["a", 1.0], {}, "mix"),
        (["a", "\ud800"], {}, "Unicode"),
    ],
)
def test_columns_that_are_refused(engine, cells, settings, reason):
    model = fitted(pd.DataFrame({"odd": cells * 20}, dtype=object), **settings)
    with pytest.raises(ValueError, match=f"column 'odd'.*{reason}"):
        export(engine, model)


def test_other_refusals():
    for name, reason in ("weight", "one type"), ("code", "one type"), ("badge", "digits"):
        with pytest.raises(ValueError, match=f"column '{name}'.*{reason}"):
            to_onnx(fitted(spelt_table()[[name]]))
    rows = pd.DataFrame({"a": ["", "x"] * 5})
    model = fitted(rows)
    with pytest.raises(ValueError, match="column 'a'.*missing="):
        to_onnx(model)
    with pytest.raises(ValueError, match="only before a linear model; got BernoulliNB"):
        to_onnx(fitted(rows, model=fastlin.BernoulliNB()))
    with pytest.raises(NotFittedError):
        to_sql(fastlin.TableClassifier(), "rows", dialect="sqlite")
    for options, message in [
        ({"dialect": "oracle"}, "dialect must"),
        ({"table": ""}, "table must"),
        ({"keep": ["LABEL"]}, "keep has 'LABEL'"),
        ({"columns": {"b": "c"}}, "columns has 'b'"),
    ]:
        with pytest.raises(ValueError, match=message):
            to_sql(model, **{"table": "rows", "dialect": "sqlite"} | options)
    with pytest.raises(ValueError, match="SQLite allows 2,000"):
        to_sql(fitted(np.eye(2, 2_001)), "rows", dialect="sqlite")
