"""``--set C=auto`` and ``--validation``."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import dump_svmlight_file

import fastlin
from fastlin.cli import _held_out, _penalty
from fastlin.io._readers.csv import reader as csv_reader

MODELS = {"logistic": fastlin.LogisticRegression, "svm": fastlin.LinearSVC, "ridge": fastlin.RidgeClassifier}


def noisy(n, seed, n_classes=2):
    """Most columns are noise, so the best penalty is neither the strongest nor the weakest."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 40)).round(3)
    y = (X[:, :n_classes] + rng.gumbel(size=(n, n_classes))).argmax(axis=1)
    return pd.DataFrame(X).add_prefix("c").assign(w=rng.integers(1, 4, n), label=np.array([*"abc"])[y])


def own_loss(name, model, X, y, weight):
    is_class = np.asarray(y)[:, None] == model.classes_
    if name == "logistic":
        return np.average(-np.log(model.predict_proba(X)[is_class]), weights=weight)
    scores = model.decision_function(X).reshape(len(y), -1)
    errors = 1 - (2 * is_class[:, -scores.shape[1] :] - 1) * scores
    return np.average(((errors if name == "ridge" else errors.clip(0)) ** 2).sum(axis=1), weights=weight)


def reported(out):
    """The score, and the number of rows that it is on."""
    score, rows = re.search(r" (\S+) on ([\d,]+) ", out).groups()
    return float(score), int(rows.replace(",", ""))


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("name", MODELS)
def test_validation_gives_the_model_of_least_loss(run, name, n_classes):
    train, other = noisy(150, 0, n_classes), noisy(400, 1, n_classes)
    train.to_csv("train.csv", index=False)
    other[other.columns[::-1]].to_parquet("other.parquet")
    out = run(
        f"fit train.csv -t label --weight w --delimiter , -m {name} --validation other.parquet -o m"
    ).out
    encoder, model = fastlin.load("m")

    def at(factor):
        penalty = {"alpha": model.alpha * factor} if name == "ridge" else {"C": model.C * factor}
        return MODELS[name](**penalty).fit(encoder.transform(train), train["label"], sample_weight=train["w"])

    assert_allclose(model.coef_, at(1).coef_, atol=1e-3)
    stronger, best, weaker = (
        own_loss(name, at(factor), encoder.transform(other), other["label"], other["w"])
        for factor in (0.3, 1, 3)
    )
    assert best < min(stronger, weaker)
    assert reported(out) == (pytest.approx(best, rel=2e-3), 400)


@pytest.mark.slow
@pytest.mark.parametrize(
    "flags", ["--set C=auto", "-m svm --set C=auto", "-m ridge --set alpha=auto", "-m ridge --set C=auto"]
)
def test_auto_ends_with_a_fit_on_all_rows_however_they_are_cut(run, monkeypatch, flags):
    train = noisy(500, 0).sort_values("label")
    train.to_csv("train.csv", index=False)
    out = run(f"fit train.csv -t label {flags} -o whole").out
    monkeypatch.setattr(csv_reader, "CHUNK_BYTES", 20_000)
    assert reported(run(f"fit train.csv -t label {flags} -o cut").out) == pytest.approx(
        reported(out), rel=1e-3
    )
    assert abs(reported(out)[1] - 100) <= 3
    (encoder, model), cut = fastlin.load("whole"), fastlin.load("cut")[1]
    direct = type(model)(**model.get_params()).fit(encoder.transform(train), train["label"])
    assert_allclose([model.coef_, cut.coef_], [direct.coef_] * 2, atol=1e-3)


def test_the_held_out_rows_are_not_fitted_on(run):
    """With labels of pure noise and more columns than rows, rows that were seen would have no loss."""
    rng = np.random.default_rng(0)
    dump_svmlight_file(rng.normal(size=(200, 300)), rng.integers(2, size=200), "rows.svm")
    assert reported(run("fit rows.svm --set C=auto -o m").out)[0] > 0.6


def test_the_hold_out_is_even_and_bounded(run, monkeypatch):
    is_held = _held_out._is_held(np.arange(21_000), 0.2)
    for period in (5, 7, 24):
        standard_error = np.sqrt(0.2 * 0.8 * period / len(is_held))  # Of a random draw.
        assert_allclose(is_held.reshape(-1, period).mean(axis=0), 0.2, atol=standard_error)
    noisy(500, 0).to_csv("train.csv", index=False)
    monkeypatch.setattr(_penalty, "_MOST_HELD_ROWS", 40)
    assert abs(reported(run("fit train.csv -t label --set C=auto -o m").out)[1] - 40) <= 3


@pytest.mark.parametrize("flags", ["--set C=auto", "--validation other.csv", "-m auto"])
def test_each_file_is_parsed_once(run, monkeypatch, flags):
    noisy(200, 0).to_csv("train.csv", index=False)
    noisy(100, 1).to_csv("other.csv", index=False)
    read, rows = csv_reader.CsvReader.read, []

    def counting(self, *arguments, **options):
        for located in read(self, *arguments, **options):
            rows.append(len(located.batch.X))
            yield located

    monkeypatch.setattr(csv_reader.CsvReader, "read", counting)
    run(f"fit train.csv -t label --columns c0,c1,c2 {flags} -o m")
    assert sum(rows) == 200 + 100 * ("other" in flags)


def test_the_loss_weighs_classes_as_the_fit_does_and_a_named_score_does_not(run):
    noisy(150, 0).to_csv("train.csv", index=False)
    (other := noisy(400, 1)).to_csv("other.csv", index=False)
    command = "fit train.csv -t label --validation other.csv --set 'class_weight={{a: 9}}' -o m"
    score = reported(run(command).out)[0]
    weight = np.where(other["label"] == "a", 9, 1)
    assert score == pytest.approx(
        own_loss("logistic", fastlin.load("m"), other, other["label"], weight), rel=1e-3
    )
    score = reported(run(f"{command} --scoring accuracy").out)[0]
    assert score == pytest.approx(np.mean(fastlin.load("m").predict(other) == other["label"]), rel=1e-3)


def test_labels_of_the_validation_file_are_mapped_or_left_out(run, refused, table):
    table.assign(label=table["label"] + ".").to_csv("stops.csv", index=False)
    assert "--map-near" in refused("fit train.csv -t label --validation stops.csv -o m")
    assert reported(run("fit train.csv -t label --validation stops.csv --map-near -o m").out)[1] == 300
    table.assign(label=["maybe"] * 7 + [*table["label"][7:]]).to_csv("odd.csv", index=False)
    out, err = run("fit train.csv -t label --validation odd.csv -o m")
    assert reported(out)[1] == 293 and "'maybe' (7 rows)" in err


def test_a_rule_and_settings_by_column_hold_along_the_path(run, table):
    table[:100].to_csv("other.csv", index=False)
    for flag in ("--validation other.csv", "--set C=auto"):
        run(f"fit train.csv -t label==yes {flag} --set 'bounds={{{{x: (0, 0.25)}}}}' -o m")
        assert fastlin.load("m")[1].coef_[0, 0] == 0.25


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--validation absent.csv", "absent.csv"),
        ("--validation ./train.csv", "both training data and --validation"),
        ("--validation narrow.csv", "narrow.csv lacks the model's column 'town'"),
        ("--validation unlabeled.csv", "unlabeled.csv has no column 'label'. It has x, town"),
        ("--validation words.csv", "words.csv, line 2, column 'x'"),
        ("--validation rows.svm", "rows.svm is a LIBSVM file"),
        ("--validation narrow.csv -o narrow.csv", "is also an input"),
        ("--validation narrow.csv --set C=1", "--set C fixes it"),
        ("--validation narrow.csv -m lda", "needs --model logistic, svm or ridge"),
        ("--validation narrow.csv -m auto", "--set time=COLUMN"),
        ("--set alpha=auto -m sgd", "needs --model logistic, svm or ridge"),
        ("--set alpha=auto", "Use --set C=auto"),
        ("--set C=auto --set penalty=None", "C has no effect"),
        ("--set C=auto --scoring best", "--scoring 'best' is unknown"),
        ("--set C=auto -m svm --scoring neg_log_loss", "needs probabilities"),
        ("--set C=auto -t town --scoring roc_auc", "Use roc_auc_ovr"),
        ("--scoring accuracy", "no effect"),
        ("--map-near", "--validation, which is not given"),
    ],
)
def test_mistakes(refused, table, fitted, flags, message):
    table.drop(columns="town").to_csv("narrow.csv", index=False)
    table.drop(columns="label").to_csv("unlabeled.csv", index=False)
    table.assign(x="tall").to_csv("words.csv", index=False)
    Path("rows.svm").write_text("1 1:1\n")
    assert message in refused(f"fit train.csv -t label -o m.fastlin {flags}")


def test_too_few_rows_to_hold_out(refused):
    Path("few.csv").write_text("x,y\n1,a\n2,b\n3,a\n4,b\n")
    assert "No class has 5 rows" in refused("fit few.csv -t y --set C=auto -o m")
