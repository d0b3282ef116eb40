"""Levels that were respelt or never seen, and an encoder that has moved on from its model."""

import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.pipeline import make_pipeline

import fastlin as F
from tests.storage.cases import FIXTURES, LATER, NEW, inputs
from tests.tables.support import dense, encoded

Y = np.arange(600) % 2
READERS = {
    "one-hot": lambda: make_pipeline(F.TableEncoder(), F.LogisticRegression()),
    "ids": lambda: make_pipeline(F.TableEncoder(max_categories=1), F.LogisticRegression()),
    "mixed": F.NaiveBayes,
}


def column(levels, n=600):
    return pd.DataFrame({"c": [levels[i % len(levels)] for i in range(n)]})


@pytest.mark.parametrize("name", READERS)
@pytest.mark.parametrize(
    ("then", "now"),
    [
        (["no", "yes"], ["No", "YES"]),
        (["Oslo", "New York"], [" oslo", "NEW YORK\xa0"]),
        (["FALSE", "TRUE"], ["false", "True"]),
        (["02134", "07030"], ["2134", "7030.0"]),
        (["02134", "none"], [2134, "None"]),
        ([7, "none"], ["7.0", "none"]),
        (["1", "20"], ["1.0", "2.00E+01"]),
    ],
)
def test_levels_that_a_spreadsheet_respelt_are_recognised(name, then, now):
    model = READERS[name]().fit(column(then), Y)
    assert_array_equal(model.predict_proba(column(now)), model.predict_proba(column(then)))


def test_a_code_that_was_declared_text_is_recognised():
    encoder = F.TableEncoder({"c": "text"}).fit(column(["02134", "07030"]))
    assert_array_equal(encoder.transform({"c": ["2134"]}), encoder.transform({"c": ["02134"]}))


def test_a_known_or_ambiguous_spelling_is_left_alone():
    fitted = {"c": ["ab", "AB", "1.1", "1.10", "yes"] * 100 + ["YES"]}
    found = encoded(fitted, {"c": ["Ab", "1.100", "YES", "AB ", "1.10"]})
    assert found.idxmax(axis=1).tolist() == ["c:other", "c:other", "c:other", "c=AB", "c=1.10"]
    hashed = F.TableEncoder(max_categories=1).fit(column(["ab", "AB", "7", "007"]))
    assert_array_equal(dense(hashed.transform(column(["ab", "AB", "7", "007"], 4))).sum(axis=0), [1] * 4)


@pytest.mark.parametrize("name", READERS)
def test_a_column_of_unseen_values_is_reported(name):
    model = READERS[name]().fit(column(["no", "yes"]), Y)
    with pytest.warns(UserWarning, match="Nearly all values in column 'c' are unseen"):
        model.predict(column(["non", "oui"], 20))
    model.predict(column(["non"], 1))
    model.predict(column(["no", "oui"]))


@pytest.mark.parametrize(
    ("then", "now"),
    [([str(k) for k in range(600)], ["1,5", "2,5"]), (["a b c d e f g", "h i j k l m n"], ["o p", "q"])],
)
def test_amounts_and_texts_that_are_all_unknown_are_reported(then, now):
    with pytest.warns(UserWarning, match="column 'c' are unseen"):
        encoded(column(then), column(now))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", READERS)
def test_new_identifiers_and_known_rare_levels_are_no_alarm(name):
    model = READERS[name]().fit(column([f"u{k}" for k in range(600)]), Y)
    assert len(model.predict(column([f"u{k}" for k in range(600, 1200)]))) == 600
    rare = [f"r{k}" for k in range(10)]
    model = READERS[name]().fit(column(["a"] * 290 + rare), Y)
    assert len(model.predict(column(rare))) == 600


SITES = pd.DataFrame({"site": ["m"] * 200 + ["z"] * 200 + ["a"], "x": np.arange(401.0) % 7})
IS_M = (SITES["site"] == "m").to_numpy()
MORE = {
    "a level": pd.DataFrame({"site": ["a"] * 49, "x": np.arange(49.0) % 7}),
    "a scale": SITES.assign(x=50.0),
}
LEARNING = {
    "partial_fit": lambda encoder, rows: encoder.partial_fit(rows),
    "merge": lambda encoder, rows: encoder.merge(F.TableEncoder(**encoder.get_params()).fit(rows)),
    "fit": lambda encoder, rows: encoder.fit(pd.concat([SITES, rows])),
}


@pytest.mark.parametrize("more", MORE)
@pytest.mark.parametrize("how", LEARNING)
@pytest.mark.parametrize(
    ("model", "output"),
    [(F.LogisticRegression(), form) for form in ("dense", "sparse", "pandas", "polars")]
    + [(F.NaiveBayes(), "dense"), (F.OneVsRestClassifier(F.GaussianNB()), "dense")],
)
def test_an_encoder_that_learnt_more_does_not_feed_its_old_model(model, output, how, more):
    encoder = F.TableEncoder(sparse=output == "sparse")
    encoder.set_output(transform=output if output in ("pandas", "polars") else None)
    pipeline = pickle.loads(pickle.dumps(make_pipeline(encoder, model).fit(SITES, IS_M)))
    LEARNING[how](pipeline[0], MORE[more])
    with pytest.raises(ValueError, match="Call fit on the model again"):
        pipeline.predict(SITES)
    assert pipeline.fit(SITES, IS_M).score(SITES, IS_M) == 1


@pytest.mark.parametrize("make", [F.LogisticRegression, F.GaussianNB])
@pytest.mark.parametrize("form", ["dataset", "cached", "dask", "slice"])
def test_the_same_for_rows_that_come_in_parts(form, make):
    encoder, rows = F.TableEncoder().fit(SITES), F.Dataset.from_batches(lambda: [(SITES, IS_M)])
    if form == "cached":
        with rows.map(encoder).cached() as cached:
            list(cached.batches())
            model = make().fit(cached)
    elif form == "dask":
        rows = dd.from_pandas(SITES.assign(y=IS_M), npartitions=2)
        model = make().fit(encoder.transform(rows), rows["y"])
    elif form == "slice":
        model, rows = make().fit(encoder.transform(SITES)[1:], IS_M[1:]), SITES
    else:
        model = make().fit(encoder.transform(rows))
    assert_array_equal(model.predict(encoder.transform(rows)), IS_M)
    with pytest.raises(ValueError, match="Call fit on the model again"):
        model.predict(encoder.partial_fit(MORE["a level"]).transform(rows))


def test_an_encoder_that_is_made_again_from_the_same_rows_still_fits_its_model():
    pipeline = make_pipeline(F.TableEncoder(), F.LogisticRegression()).fit(SITES, IS_M)
    again = F.TableEncoder().fit(SITES[300:]).merge(F.TableEncoder().fit(SITES[:300]))
    assert_allclose(pipeline[1].predict_proba(again.transform(SITES)), pipeline.predict_proba(SITES))


def test_a_pipeline_of_the_first_format_is_guarded_too():
    pipeline = F.load(FIXTURES / "v1" / "pipeline.fastlin")
    pipeline[0].partial_fit(inputs("table", LATER)[0])
    with pytest.raises(ValueError, match="Call fit on the model again"):
        pipeline.predict(inputs("table", NEW)[0])


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("later", [{"a": 1e39}, {"a": [None, -1e39]}, {"a": np.float32([0, 3e38])}])
def test_a_value_that_float32_output_cannot_hold_is_refused(later, sparse):
    encoder = F.TableEncoder(sparse=sparse).fit({"a": np.float32([0, 1])})
    with pytest.raises(
        ValueError, match=r"e\+3[89] in column 'a'.* once it is scaled, in the output's float32"
    ):
        encoder.transform(later)
    assert dense(encoder.transform({"a": [1e38]}))[0, 0] == np.float32(2e38)


def test_bools_are_taken_where_the_fit_had_them_as_strings():
    strings, bools = {"a": ["True", None, "False"]}, {"a": [True, None, False]}
    encoder = F.TableEncoder().fit(strings)
    assert encoder.transform(bools).tolist() == [[0, 1, 0], [0, 0, 1], [1, 0, 0]]
    with pytest.raises(ValueError, match="holds boolean values, but held string"):
        F.TableEncoder().fit({"a": ["yes", "no"]}).transform(bools)
