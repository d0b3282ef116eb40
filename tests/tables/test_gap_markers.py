"""A marker that was a gap in the fit's file is a gap wherever the same rows come from later."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn.pipeline import make_pipeline

import fastlin
from tests.exports.engines import answers

N = 1500
WORDS = np.array(["red", "green", "blue", "tall", "short", "wide", "old", "new"])
RNG = np.random.default_rng(0)
IS_GAP = np.arange(N) % 5 == 0
Y = RNG.random(N) < np.where(IS_GAP, 0.85, 0.2)
TEXTS = [" ".join(RNG.choice(WORDS, 9)) for _ in range(N)]
IDS = [f"u{k}x" for k in RNG.integers(300, size=N)]
# The values, the encoder's settings, and what the column's plan must hold for the case to mean anything.
COLUMNS = {
    "levels": (RNG.choice(WORDS, N), {"crosses": [("a", "b")]}, {"method": "one-hot"}),
    "ids": (IDS, {"max_categories": 10}, {"method": "one-hot"}),
    "hashed": (IDS, {"max_categories": 10, "n_buckets": 16}, {"method": "hash"}),
    "stems": ([f"{RNG.choice(WORDS)}{k}" for k in range(N)], {}, {"by_stem": True}),
    "amounts": ([f"{RNG.normal():.3f}" if k % 7 else "pending" for k in range(N)], {}, {"method": "scale"}),
    "tokens": (TEXTS, {}, {"method": "tokens"}),
    "ngrams": (TEXTS, {"word_ngrams": 2}, {"method": "ngrams"}),
}
markers = pytest.mark.parametrize(
    ("marker", "missing"), [("?", None), (" ?", None), ("NA", None), ("", None), ("-9", ["-9"])]
)


def fitted(folder, kind, marker, missing):
    """The model of a CSV file, that file's rows with their markers, and the same with real gaps."""
    values, settings, plan = COLUMNS[kind]
    rows = pd.DataFrame({"a": np.where(IS_GAP, marker, values), "b": np.resize(["p", "q", "q"], N)})
    rows.assign(y=Y).to_csv(folder / "rows.csv", index=False)
    file = fastlin.scan(folder / "rows.csv", target="y", missing=missing, types={"a": "text"})
    model = make_pipeline(fastlin.TableEncoder(**settings), fastlin.LogisticRegression()).fit(file)
    assert plan.items() <= model[0].plans_["a"].items()
    return model, rows, rows.mask(rows == marker)


@markers
@pytest.mark.parametrize("kind", COLUMNS)
def test_in_a_frame_and_in_one_row(tmp_path, kind, marker, missing):
    model, marked, with_gaps = fitted(tmp_path, kind, marker, missing)
    expected = model.predict_proba(with_gaps)
    assert expected[IS_GAP, 1].min() > 0.7
    np.testing.assert_array_equal(model.predict_proba(marked), expected)
    np.testing.assert_allclose(model.predict_proba(marked[IS_GAP]), expected[IS_GAP])
    np.testing.assert_allclose(model.predict_proba(marked.iloc[0].to_dict()), expected[:1])


@pytest.mark.parametrize("kind", COLUMNS)
def test_in_an_explanation(tmp_path, kind):
    model, marked, with_gaps = fitted(tmp_path, kind, "?", None)
    text = str(fastlin.explain(model, marked[:2]))
    assert "a is missing" in text
    assert text == str(fastlin.explain(model, with_gaps[:2]))


@markers
@pytest.mark.parametrize(
    ("kind", "engine"),
    [(kind, engine) for kind in ("levels", "ids", "stems", "amounts") for engine in ("sqlite", "duckdb")]
    + [("levels", "onnx"), ("ids", "onnx")],
)
def test_in_an_export(tmp_path, kind, engine, marker, missing):
    model, marked, with_gaps = fitted(tmp_path, kind, marker, missing)
    for rows in marked, with_gaps:
        np.testing.assert_allclose(answers(engine, model, rows)[1], model.predict_proba(with_gaps), atol=1e-9)


def test_in_a_saved_table_classifier(tmp_path):
    _, marked, with_gaps = fitted(tmp_path, "stems", "?", None)
    file = fastlin.scan(tmp_path / "rows.csv", target="y")
    fastlin.save(fastlin.TableClassifier().fit(file), tmp_path / "model")
    model = fastlin.load(tmp_path / "model")
    expected = model.predict_proba(with_gaps)
    assert expected[IS_GAP, 1].min() > 0.7
    np.testing.assert_array_equal(model.predict_proba(marked), expected)
    np.testing.assert_allclose(model.predict_proba(marked.iloc[0].to_dict()), expected[:1])
    np.testing.assert_allclose(answers("sqlite", model, marked)[1], expected, atol=1e-9)


@pytest.mark.parametrize("kind", ["levels", "ids"])
def test_a_marker_that_the_fit_also_had_as_a_level_stays_one(tmp_path, kind):
    model, marked, _ = fitted(tmp_path, kind, "?", None)
    encoder = model[0].partial_fit(marked)
    values = sp.csr_array(encoder.transform(marked[:1])).toarray()[0]
    row = dict(zip(encoder.get_feature_names_out(), values, strict=True))
    assert (row["a=?"], row["a:missing"]) == (1, 0)
