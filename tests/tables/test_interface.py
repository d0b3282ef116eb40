"""Matching of columns, the forms of the output, and life among other estimators."""

import copy
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logit
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

from fastlin import LogisticRegression, MultinomialNB, TableEncoder
from fastlin._data.encoded import _ORIGINS
from fastlin._data.schema import schema_of
from tests.tables.support import assert_same, dense, encoded, mixed_table

TABLE = mixed_table()
FITTED = TableEncoder().fit(TABLE)
LATE = (np.random.default_rng(1).random(len(TABLE)) < np.where(TABLE["city"] == "Oslo", 0.85, 0.15)) * 1


def test_columns_are_matched_by_name():
    shuffled = TABLE[TABLE.columns[::-1]].assign(extra=[[0]] * len(TABLE), reduce=1)
    assert_array_equal(dense(FITTED.transform(shuffled)), dense(FITTED.transform(TABLE)))
    with pytest.raises(ValueError, match="lacks the columns 'age', 'note'"):
        FITTED.transform(TABLE.drop(columns=["age", "note"]))
    with pytest.raises(ValueError, match="more than one column named 'age'"):
        FITTED.transform(pd.concat([TABLE, TABLE["age"]], axis=1))


def test_dropped_columns_are_not_needed():
    encoder = TableEncoder(drop=["note", -1]).fit(TABLE)
    assert list(encoder.kinds_) == [name for name in TABLE if name not in ("note", "wait")]
    assert encoder.transform(TABLE.drop(columns=["note", "wait"])).shape[0] == len(TABLE)


def test_arrays_are_matched_by_position():
    found = encoded([[1, "a"], [3, "b"]], [[3, "a"]], kinds={0: "category"})
    assert found.to_dict("list") == {"x0=1": [0], "x0=3": [1], "x1=a": [1], "x1=b": [0]}
    with pytest.warns(UserWarning, match="does not have valid feature names"):
        assert_array_equal(encoded({"a": [1, 3]}, np.array([[3]])), [[1]])


@pytest.mark.parametrize(
    ("column", "value"),
    [("city", 3), ("city", True), ("age", "30"), ("note", 1.5), ("born", 5), ("seen", "2021-01-01")]
    + [("seen", pd.Timestamp("2021")), ("wait", 3), ("income", pd.Timestamp("2021"))],
)
def test_a_changed_type_is_an_error(column, value):
    with pytest.raises(ValueError, match=f"Column '{column}' holds .* but held"):
        FITTED.transform(TABLE.assign(**{column: value}))


@pytest.mark.parametrize(
    "setting",
    [{"kinds": {"age": "integer"}}, {"kinds": {"nope": "text"}}, {"kinds": ["text"]}, {"drop": "age"}]
    + [{"drop": [10]}, {"drop": list(TABLE)}, {"min_count": 0}, {"min_count": "few"}, {"n_buckets": 2**40}]
    + [{"max_categories": 0.5}, {"sparse": "yes"}, {"non_negative": 1}, {"drop_reference": None}],
)
def test_bad_parameters_are_named(setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        TableEncoder(**setting).fit(TABLE)


def test_storage_is_decided_at_the_fit():
    assert isinstance(TableEncoder().fit_transform(TABLE[["age", "city"]]), np.ndarray)
    matrix = FITTED.transform(TABLE)
    assert isinstance(matrix, sp.csr_array)
    assert isinstance(FITTED.transform(TABLE[:1]), sp.csr_array)
    matrix.check_format()
    assert matrix.has_canonical_format
    assert matrix.data.all()
    assert_array_equal(TableEncoder(sparse=False).fit_transform(TABLE), matrix.toarray())


@pytest.mark.parametrize("sparse", [False, True])
def test_float32_stays_where_every_column_is(sparse):
    single = pl.DataFrame({"a": [1, 3, None]}, schema={"a": pl.Float32})
    found = TableEncoder(sparse=sparse).fit_transform(single)
    assert found.dtype == np.float32
    assert_array_equal(dense(found), [[-1, 0], [1, 0], [0, 1]])
    assert TableEncoder().fit_transform(single.with_columns(b=1.0)).dtype == np.float64


def test_the_table_is_not_changed():
    table = TABLE.copy(deep=True)
    TableEncoder(non_negative=True).fit_transform(table)
    pd.testing.assert_frame_equal(table, TABLE)


def test_names_are_unique():
    assert list(encoded({"a=b": [1, 2], "a": ["b", "c"]})) == ["a=b", "a=b'", "a=c"]


@pytest.mark.filterwarnings("ignore:X .* feature names")
@pytest.mark.parametrize(
    "check",
    ["check_transformer_get_feature_names_out", "check_transformer_get_feature_names_out_pandas"]
    + ["check_set_output_transform", "check_set_output_transform_pandas", "check_set_output_transform_polars"]
    + ["check_global_output_transform_pandas", "check_get_feature_names_out_error"],
)
def test_further_checks_of_scikit_learn(check):
    getattr(estimator_checks, check)("TableEncoder", TableEncoder())


def test_frames_are_dense_and_keep_the_index():
    table = TABLE.set_axis(TABLE.index + 100)
    frame = clone(TableEncoder().set_output(transform="pandas")).fit_transform(table)
    assert frame.index.equals(table.index)
    assert_array_equal(frame, FITTED.transform(TABLE).toarray())
    with sklearn.config_context(transform_output="pandas"), pytest.raises(ValueError, match="sparse=False"):
        TableEncoder(sparse=True).fit_transform(TABLE)


def test_the_state_is_plain_and_is_all_that_transform_needs():
    def is_plain(value):
        if type(value) is dict:
            return all(type(key) is str and is_plain(item) for key, item in value.items())
        if type(value) is list:
            return all(map(is_plain, value))
        return type(value) in (np.ndarray, str, int, float, bool, type(None))

    encoder = TableEncoder(max_categories=100).fit(TABLE)
    encoder.transform(TABLE)
    assert is_plain(encoder.__getstate__())
    restored = TableEncoder(non_negative=True, n_buckets=8)
    vars(restored).update({name: copy.deepcopy(v) for name, v in vars(encoder).items() if name[-1] == "_"})
    assert_same(restored, encoder, TABLE)
    assert_same(pickle.loads(pickle.dumps(encoder)), encoder, TABLE)


def test_scan_types_follow_the_values_and_not_the_kinds():
    encoder = TableEncoder({"age": "category"}).fit(TABLE[["age", "note", "member", "seen"]])
    assert {name: field.scan_type for name, field in schema_of(encoder).fields.items()} == {
        "age": "number",
        "note": "text",
        "member": "number",
        "seen": "date",
    }


def test_search_over_a_pipeline():
    pipeline = make_pipeline(TableEncoder(non_negative=True), MultinomialNB())
    search = GridSearchCV(pipeline, {"tableencoder__drop": [["city"], ["note"]]}, cv=3, error_score="raise")
    assert search.fit(TABLE, LATE).best_params_ == {"tableencoder__drop": ["note"]}
    assert search.best_score_ > 0.75


@pytest.mark.parametrize("output", ["dense", "sparse", "pandas"])
def test_names_reach_the_summary(output):
    table = TABLE[["city"]]
    encoder = TableEncoder(drop_reference=True, min_count=20, sparse=output == "sparse")
    pipeline = make_pipeline(encoder, LogisticRegression(C=np.inf))
    pipeline.set_output(transform="pandas" if output == "pandas" else None).fit(table, LATE)
    summary = pipeline[-1].summary(pipeline[:-1].transform(table), LATE)
    terms = ["intercept", "city=Lima", "city=北京", "city:other", "city:missing"]
    assert summary.terms == terms
    assert not summary.caveats
    odds = {city: logit(LATE[table["city"] == city].mean()) for city in ("Oslo", "Lima", "北京")}
    assert_allclose(
        summary.coef[:3], [odds["Oslo"], odds["Lima"] - odds["Oslo"], odds["北京"] - odds["Oslo"]], 1e-5
    )


def test_summary_takes_names_and_points_to_drop_reference():
    encoder = TableEncoder()
    X = encoder.fit_transform(TABLE[["age", "size"]])
    model = LogisticRegression(C=np.inf).fit(X, LATE)
    with pytest.warns(UserWarning, match="'size=L'.*drop_reference=True"):
        summary = model.summary(X.copy(), LATE, names=encoder.get_feature_names_out())
    assert np.isfinite(summary.std_error[summary.terms.index("age")])
    with pytest.raises(ValueError, match="names must list one name for each of the 6"):
        model.summary(X, LATE, names=["age"])


def test_names_die_with_their_matrix():
    matrix = FITTED.transform(TABLE)
    key = id(matrix)
    assert key in _ORIGINS
    del matrix
    assert key not in _ORIGINS


def test_records_and_dicts_of_columns_are_tables():
    expected, records = dense(FITTED.transform(TABLE)), TABLE.to_dict("records")
    columns = {name: TABLE[name] for name in TABLE} | {"income": TABLE["income"].to_numpy()}
    for X in (records, {name: TABLE[name].tolist() for name in TABLE}, columns):
        assert_allclose(dense(FITTED.transform(X)), expected, 0, 1e-12)
        assert_same(TableEncoder().fit(X), FITTED, TABLE)
    for row in (0, 50, 51):
        assert_allclose(dense(FITTED.transform(records[row] | {"tags": ["a"]})), expected[[row]], 0, 1e-12)


def test_a_key_that_some_records_lack_is_a_gap():
    encoder = TableEncoder().fit([{"a": 1, "b": "x"}, {"b": "y"}, {"a": 3, "b": "x"}])
    assert_array_equal(encoder.transform([{"b": "y"}, {"a": 3, "b": "x"}]), [[0, 1, 0, 1], [1, 0, 1, 0]])
    with pytest.raises(ValueError, match="lacks the column 'a'"):
        encoder.transform({"A": 1, "b": "x"})
    with pytest.raises(ValueError, match="'a' has 2 and 'b' has 1"):
        encoder.transform({"a": [1, 2], "b": ["x"]})


def test_texts_alone_are_one_column():
    notes, named = TABLE["note"], TableEncoder().fit(TABLE[["note"]])
    expected = dense(named.transform(TABLE))
    for texts in (notes, notes.tolist(), notes.to_numpy(), pl.from_pandas(notes)):
        assert_array_equal(dense(named.transform(texts)), expected)
        assert_array_equal(dense(TableEncoder().fit_transform(texts)), expected)
    assert_array_equal(dense(named.transform([None])), expected[:1])
    for X, message in (("a text", r"as \[text\]"), (["a"], "one row is a dict"), (TABLE.iloc[50], "to_dict")):
        with pytest.raises(ValueError, match=message):
            FITTED.transform(X)


def test_dates_may_come_back_as_iso_strings():
    row = TABLE.dropna().iloc[0].to_dict()
    as_json = row | {name: row[name].isoformat() for name in ("born", "seen")}
    assert_allclose(dense(FITTED.transform(as_json)), dense(FITTED.transform(row)), 0, 1e-12)
    with pytest.raises(ValueError, match=r"'1/2/2021' in column 'born'.*not an ISO 8601"):
        FITTED.transform(row | {"born": "1/2/2021"})


def test_an_array_with_a_reduce_method_of_its_own_is_not_taken_for_parts():
    class Labelled:
        """As xarray's are."""

        def __array__(self, dtype=None, copy=None):
            return np.eye(3)

        def reduce(self, function):
            return function(np.eye(3))

    assert TableEncoder().fit(Labelled()).n_samples_seen_ == 3
