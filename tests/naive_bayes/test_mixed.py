"""NaiveBayes over mixed tables."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

from fastlin import NaiveBayes
from fastlin.reference import mixed_nb
from tests.support import classification

COLOURS = ["blue", "green", "red"]
KINDS = ["gaussian", "categorical", "bernoulli", "gaussian"]


def mixed(n=200, gaps=0.15):
    """The table as numbers with NaN, the same as columns of cells with None, its labels and weights."""
    X, y = classification(n, 4, classes=3, density=1)
    rng = np.random.default_rng(1)
    X[:, 1], X[:, 2], X[:, 3] = np.digitize(X[:, 1], [-0.5, 0.5]), X[:, 2] > 0, np.round(10 * X[:, 3])
    X[rng.random(X.shape) < gaps] = np.nan
    spell = {"size": float, "colour": lambda code: COLOURS[int(code)], "ripe": bool, "age": int}
    cells = {
        name: [None if np.isnan(x) else cell(x) for x in column]
        for (name, cell), column in zip(spell.items(), X.T, strict=True)
    }
    return X, cells, y, rng.uniform(0.1, 3, n)


def _arrow_dictionary(cells):
    table = pa.table(cells | {"colour": pa.array(cells["colour"]).dictionary_encode()})
    return pa.concat_tables([table[:50], table[50:]])


TABLES = {
    "pandas": pd.DataFrame,
    "pandas-object": lambda cells: pd.DataFrame(cells, dtype=object),
    "pandas-nullable": lambda cells: pd.DataFrame(cells).convert_dtypes(),
    "pandas-arrow": lambda cells: _arrow_dictionary(cells).to_pandas(types_mapper=pd.ArrowDtype),
    "pandas-category": lambda cells: pd.DataFrame(cells).astype(
        {"colour": pd.CategoricalDtype([*COLOURS, "x"])}
    ),
    "polars": pl.DataFrame,
    "polars-categorical": lambda cells: pl.DataFrame(cells, schema_overrides={"colour": pl.Categorical}),
    "polars-enum": lambda cells: pl.DataFrame(cells, schema_overrides={"colour": pl.Enum([*COLOURS, "x"])}),
    "arrow": pa.table,
    "arrow-dictionary": _arrow_dictionary,
    "objects": lambda cells: np.array(list(cells.values()), dtype=object).T,
    "list": lambda cells: list(zip(*cells.values(), strict=True)),
}


@pytest.mark.parametrize("form", TABLES)
@pytest.mark.parametrize("gaps", [0, 0.15])
def test_every_form_of_table_gives_the_reference(form, gaps):
    X, cells, y, weight = mixed(gaps=gaps)
    table = TABLES[form](cells)
    model = NaiveBayes(alpha=0.5).fit(table, y, weight)
    assert list(model.kinds_.values()) == KINDS
    assert_allclose(model.predict_joint_log_proba(table), mixed_nb(X, y, X, [1, 2], weight, 0.5), rtol=1e-11)


@pytest.mark.parametrize("kinds", [{1: "categorical", 2: "bernoulli"}, KINDS, None, "categorical"])
def test_kinds_override_the_dtypes_over_many_blocks(kinds):
    X, _, y, weight = mixed(70_000)
    X[:40_000, [0, 3]] = np.nan_to_num(X[:40_000, [0, 3]])
    categorical = [] if kinds is None else [0, 1, 2, 3] if kinds == "categorical" else [1, 2]
    joint = NaiveBayes(kinds=kinds).fit(X, y, weight).predict_joint_log_proba(X)
    assert_allclose(joint[::20], mixed_nb(X, y, X[::20], categorical, weight), rtol=1e-10)


def test_each_column_is_smoothed_on_its_own_scale():
    X, _, y, _ = mixed()
    rescaled = X * [1e-9, 1, 1e12, 1]
    assert_allclose(
        NaiveBayes().fit(rescaled, y).predict_proba(rescaled), NaiveBayes().fit(X, y).predict_proba(X)
    )


@pytest.mark.parametrize("alpha", [0, 1])
def test_evidence_adds_up_and_is_zero_for_gaps_and_unseen_levels(alpha):
    X, cells, y, _ = mixed()
    cells["colour"][0], X[0, 1] = "pink", 3
    model = NaiveBayes(alpha=alpha).fit(pd.DataFrame(cells), y)
    cells["colour"][1], X[1, 1] = "mauve", np.nan
    evidence = model.evidence(pd.DataFrame(cells))
    assert_array_equal((evidence == 0).all(axis=2), np.isnan(X))
    assert np.isinf(evidence).sum() == (2 if alpha == 0 else 0)
    joint = model.predict_joint_log_proba(pd.DataFrame(cells))
    assert_allclose(evidence.sum(axis=1) + model.class_log_prior_, joint)


@pytest.mark.parametrize("form", ["pandas", "polars", "arrow", "list"])
def test_batches_and_merges_equal_one_fit_though_levels_and_kinds_come_late(form):
    X, cells, y, weight = mixed()
    options = {"ddof": 1, "smooth_prior": True, "class_weight": "balanced"}
    table, order = TABLES[form](cells), np.argsort(np.nan_to_num(-X[:, 1], nan=-9), kind="stable")
    streamed, merged = NaiveBayes(**options), None
    for rows in np.split(order, [1, 10, 60, 130]):
        batch = TABLES[form]({name: [column[i] for i in rows] for name, column in cells.items()})
        streamed.partial_fit(batch, y[rows], [0, 1, 2], weight[rows]).predict(table)
        part = NaiveBayes(**options).fit(batch, y[rows], weight[rows])
        merged = part if merged is None else merged.merge(part)
    whole = NaiveBayes(**options).fit(table, y, weight)
    for model in (streamed, merged):
        assert model.kinds_ == whole.kinds_
        assert list(map(list, model.tables_.values())) == list(map(list, whole.tables_.values()))
        assert_allclose(model.predict_joint_log_proba(table), whole.predict_joint_log_proba(table))


def test_constant_and_empty_columns_are_no_evidence():
    model = NaiveBayes(kinds={3: "categorical", 4: "gaussian"}).fit(
        [[5.0, None, "a", None, None]] * 4, [0, 1, 1, 1]
    )
    assert_allclose(model.predict_proba([[7.0, "new", "a", "b", 2.0]]), [[0.25, 0.75]])


def test_a_class_that_lacks_a_column_takes_its_overall_moments():
    model = NaiveBayes(ddof=1, var_smoothing=0).fit([[0.0], [4], [5], [None]], ["a", "a", "b", "c"])
    assert_allclose(model.tables_[0]["mean"], [2, 5, 3])
    assert_allclose(model.tables_[0]["std"] ** 2, [8, 14 / 3, 14 / 3])


def test_samples_follow_the_tables():
    _, cells, y, _ = mixed()
    model = NaiveBayes().fit(TABLES["list"](cells), y)
    again = NaiveBayes().fit(*model.sample(20_000, random_state=0))
    assert again.kinds_ == model.kinds_
    for j, table in model.tables_.items():
        for key, values in table.items():
            assert_allclose(again.tables_[j][key], values, atol=0.05 * np.max(table.get("std", 0.5)))


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"size": [1.0, np.inf]}, r"infinity in column 'size' \(first at row 1\)"),
        ({"size": [1.0, "big"]}, r"'big' in column 'size' \(first at row 1\)"),
        ({"ripe": [0, 2]}, r"2 in column 'ripe' \(first at row 1\)"),
        ({"colour": [["red"], ["red"]]}, "unhashable .* in column 'colour'"),
        ({"age": pd.to_datetime(["2020-01-01", "2021-01-01"], utc=True)}, "datetime.* in column 'age'"),
        ({"height": [1, 2]}, "unseen at fit time"),
    ],
)
def test_bad_cells_are_located_and_change_nothing(change, complaint):
    good = {"size": [1.0, 2.0], "colour": ["red", "blue"], "ripe": [True, False], "age": [3, 4]}
    model, bad = NaiveBayes().fit(pd.DataFrame(good), [0, 1]), pd.DataFrame(good | change)
    before = pickle.dumps(model)
    for call in (model.predict, model.evidence, lambda X: model.partial_fit(X, [0, 1])):
        with pytest.raises(ValueError, match=complaint):
            call(bad)
    assert pickle.dumps(model) == before


@pytest.mark.parametrize(
    ("options", "X", "complaint"),
    [
        ({"kinds": "poisson"}, [[1], [2]], "'kinds'"),
        ({"kinds": KINDS}, [[1], [2]], "'kinds'"),
        ({"kinds": {"hue": "categorical"}}, [[1], [2]], "names the column 'hue'"),
        ({"smooth_prior": True, "class_prior": [0.5, 0.5]}, [[1], [2]], "'smooth_prior'"),
        ({}, [[1, "a"], [2]], "different lengths"),
        ({}, sp.eye_array(2), "sparse"),
        ({}, pd.DataFrame(np.eye(2), columns=["a", "a"]), "more than one column named 'a'"),
    ],
)
def test_bad_parameters_and_tables_are_refused(options, X, complaint):
    with pytest.raises(ValueError, match=complaint):
        NaiveBayes(**options).fit(X, [0, 1])


def test_models_with_different_kinds_do_not_merge():
    with pytest.raises(ValueError, match="Column 0 is gaussian in one model and categorical"):
        NaiveBayes().fit([[1], [2]], [0, 1]).merge(NaiveBayes().fit([["a"], ["b"]], [0, 1]))


@pytest.mark.parametrize("frame", [lambda c: pd.DataFrame(c, dtype="Int64"), pl.DataFrame, pa.table])
def test_long_identifiers_with_gaps_keep_their_own_levels(frame):
    X = frame({"id": [2**60, 2**60 + 1, None]})
    model = NaiveBayes(kinds="categorical").fit(X, [0, 1, 1])
    assert list(model.tables_["id"]) == [2**60, 2**60 + 1]
    assert NaiveBayes().fit(X, [0, 1, 1]).kinds_ == {"id": "gaussian"}


def test_priors_given_as_counts_still_make_a_distribution():
    model = NaiveBayes(class_prior=[1, 3]).fit([["a"], ["b"]], [0, 1])
    assert np.exp(model.score_samples([["a"], ["b"]])).sum() == pytest.approx(1)


CELLS = {
    "integers": pd.Categorical([5, 6]),
    "strings": ["5", "6"],
    "floats": [5.0, 6.0],
    "flags": [False, True],
    "dates": np.array(["2020-01-01", "2020-01-02"], "M8[D]").tolist(),
}


@pytest.mark.parametrize(
    ("then", "now"),
    [(a, b) for a in CELLS for b in CELLS if a != b and {a, b} != {"integers", "floats"}],
)
def test_a_column_whose_type_changed_is_refused(then, now):
    first, later = (pd.DataFrame({"code": CELLS[name]}) for name in (then, now))
    model = NaiveBayes().fit(first, [0, 1])
    for call in (model.predict, lambda X: model.partial_fit(X, [0, 1])):
        with pytest.raises(ValueError, match="'code'"):
            call(later)
    with pytest.raises(ValueError, match="'code'"):
        model.merge(NaiveBayes().fit(later, [0, 1]))
