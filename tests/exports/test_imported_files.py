"""An export answers for the training file as fastlin does, after another tool has imported that file."""

import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline

import fastlin
from fastlin.io import to_sql
from tests.exports.engines import answers

duckdb = pytest.importorskip("duckdb")
N = 1200


def fitted(path, levels, separator=",", **settings):
    """The first level makes the label likely, so it scores far from an unseen one."""
    codes = np.arange(N) % len(levels)
    y = np.random.default_rng(0).random(N) < np.where(codes == 0, 0.9, 0.2)
    lines = [separator.join(["pq"[k % 7 < 3], levels[codes[k]], str(int(y[k]))]) for k in range(N)]
    path.write_text("\n".join(["b,a,y", *lines]), encoding="utf-8")
    rows = fastlin.scan(path, target="y")
    model = make_pipeline(fastlin.TableEncoder(**settings), fastlin.LogisticRegression()).fit(rows)
    return model, model.predict_proba(rows)


def in_duckdb(model, table):
    with duckdb.connect() as database:
        database.execute(f"CREATE TABLE rows AS {table[0]}", table[1:])
        (of_type,) = database.execute("SELECT typeof(a) FROM rows").fetchone()
        return of_type, np.array(database.execute(to_sql(model, "rows", dialect="duckdb")).fetchall())[:, 1:]


@pytest.mark.parametrize("engine", ["sqlite", "duckdb", "onnx"])
@pytest.mark.parametrize(
    ("levels", "settings"),
    [
        (["Private", "State gov", "?", "Self-emp"], {"crosses": [("a", "b")]}),
        ([f"u{k}x" for k in range(40)], {"max_categories": 10}),
    ],
    ids=["levels", "ids"],
)
def test_a_space_after_each_comma(tmp_path, engine, levels, settings):
    model, expected = fitted(tmp_path / "t.csv", levels, ", ", **settings)
    imported = pd.read_csv(tmp_path / "t.csv")[["b", "a"]]
    assert imported.a[0] == " " + levels[0]
    np.testing.assert_allclose(answers(engine, model, imported)[1], expected, atol=1e-9)


@pytest.mark.parametrize("engine", ["sqlite", "duckdb", "onnx"])
def test_levels_that_differ_in_their_spaces_stay_apart(tmp_path, engine):
    model, _ = fitted(tmp_path / "t.csv", ["x", "z"])
    rows = pd.DataFrame({"b": "p", "a": ["x", " x", "z"] * 100})
    model[-1].fit(model[0].partial_fit(rows).transform(rows), rows.a == " x")
    np.testing.assert_allclose(answers(engine, model, rows)[1], model.predict_proba(rows), atol=1e-9)


@pytest.mark.parametrize("levels", [["yes", "no"], ["No", "Yes", ""], ["t", "f"], ["T", "F"], ["YES", "NO"]])
def test_words_that_duckdb_reads_as_bools(tmp_path, levels):
    model, expected = fitted(tmp_path / "t.csv", levels, crosses=[("a", "b")])
    for options, wanted in ("", "BOOLEAN"), (", all_varchar = true", "VARCHAR"):
        of_type, found = in_duckdb(model, [f"FROM read_csv(?{options})", str(tmp_path / "t.csv")])
        assert of_type == wanted
        np.testing.assert_allclose(found, expected, atol=1e-9)


def test_a_bool_that_two_levels_could_have_been_is_an_error(tmp_path):
    model, expected = fitted(tmp_path / "t.csv", ["yes", "t", "no", "maybe"])
    np.testing.assert_allclose(in_duckdb(model, ["SELECT 'q' AS b, 'yes' AS a"])[1], expected[:1])
    np.testing.assert_allclose(in_duckdb(model, ["SELECT 'q' AS b, false AS a"])[1], expected[2:3])
    with pytest.raises(duckdb.Error, match="Column 'a' is BOOLEAN.*'t' and 'yes'"):
        in_duckdb(model, ["SELECT 'q' AS b, true AS a"])
