"""``--model auto``, and the encoder's bases, crosses and n-grams."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fastlin
from fastlin.cli._settings import parse_setting


@pytest.fixture
def loans(run):
    """The label depends on a cross, and on a curve in the age."""
    rng, n = np.random.default_rng(0), 1500
    town, job, age = rng.choice([*"ABC"], n), rng.choice([*"ABC"], n), rng.uniform(20, 70, n).round(2)
    score = 4 * (town == job) + ((age - 45) / 12) ** 2 - 3 + rng.logistic(size=n)
    loans = pd.DataFrame({"Id": range(n), "late": np.where(score > 0, "yes", "no"), "home town": town})
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(300, size=n), "D")
    loans = loans.assign(job=job, age=age, day=days, client=rng.integers(200, size=n))
    loans.to_csv("loans.csv", index=False)
    return loans


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("crosses=a b+c-d,0+day:hour+e", [("a b", "c-d"), ("0", "day:hour", "e")]),
        ("crosses=[(a, 'x+y')]", [("a", "x+y")]),
        ("forbid=3", ["3"]),
        ("forbid=a, b+c", ["a", ("b", "c")]),
        ("forbid=all", "all"),
        ("monotone=emp.rate:-1,a:b:+1", {"emp.rate": -1, "a:b": 1}),
        ("monotone=none", None),
        ("encoder.bases=ramps", "ramps"),
        ("bases=age:bins", {"age": "bins"}),
        ("n_bins=8", 8),
        ("char_ngrams=3,5", (3, 5)),
    ],
)
def test_values_need_no_brackets(text, value):
    assert parse_setting(text)[1] == value


def test_auto_is_the_table_classifier_and_reports_its_choices(run, loans):
    out = run("fit loans.csv -t late -m auto --drop day,client -o m").out
    X, saved = loans[["home town", "job", "age"]], fastlin.load("m")
    expected = fastlin.TableClassifier().fit(X, loans["late"]).predict_proba(X)
    assert_allclose(np.array(run("predict m loans.csv").rows[1:])[:, 1:].astype(float), expected, atol=1e-3)
    report = {line[:10].strip(): line[10:] for line in out.splitlines()}
    assert {"home town", "job"} in map(set, parse_setting(f"crosses={report['crosses']}")[1])
    assert parse_setting(f"bases={report['bases']}")[1] == saved.bases_ and "age" in saved.bases_
    assert report["chose"].startswith(f"C={saved.C_:.3g}; log loss {saved.holdout_loss_:.4g}")
    assert run("evaluate m loans.csv --json").json["accuracy"] == saved.score(X, loans["late"])


def test_positions_count_in_the_file_and_repeats_add_up(run, loans):
    settings = "--set crosses=2+job --set crosses=3+5:weekday --set monotone=4:1 --set forbid=all"
    run(f"fit loans.csv -t late -m auto {settings} --type client=category -o m")
    model = fastlin.load("m")
    assert model.crosses_ == [("home town", "job"), ("job", "day:weekday")]
    assert model.encoder_.kinds_["client"] == "category"
    older = pd.concat([loans[:1]] * 50).assign(age=range(20, 70), client="1")
    assert (np.diff(model.decision_function(older)) >= -1e-12).all()


@pytest.mark.parametrize(
    ("flags", "report"),
    [
        ("--set time=day --columns job,age", "the latest rows by day"),
        ("--set time=Id --drop day,client,2", "the latest rows by Id"),
        ("--set group=-1 --columns job,age", "held-out groups of client"),
    ],
)
def test_a_hold_out_column_need_not_be_a_feature(run, loans, flags, report):
    assert report in run(f"fit loans.csv -t late -m auto {flags} -o m").out
    assert list(fastlin.load("m").encoder_.kinds_) == ["job", "age"]
    loans[["age", "job"]].to_csv("new.csv", index=False)
    assert run("predict m new.csv").out == run("predict m loans.csv").out


def test_bases_and_crosses_of_the_encoder(run, loans):
    run("fit loans.csv -t late --set bases=age:ramps --set n_bins=4 --set 'crosses=home town+job' -o m")
    names = fastlin.load("m")[0].get_feature_names_out().tolist()
    assert "home town=A & job=B" in names and sum(name.startswith("age:ramp") for name in names) == 4


def test_columns_of_an_array_are_named_by_position(run):
    rng = np.random.default_rng(0)
    X = rng.integers(2, size=(200, 3)).astype(float)
    np.save("rows.npy", np.column_stack([X[:, 0] != X[:, 2], X]))
    run("fit rows.npy -t 0 --set crosses=1+3 -o m")
    assert run("evaluate m rows.npy --json").json["accuracy"] == 1


@pytest.mark.parametrize("flags", ["--set word_ngrams=2 --set C=auto", "-m auto"])
def test_raw_text_gives_words_and_pairs(run, flags):
    """The two classes have the same words, so only pairs tell them apart."""
    texts = {"good": "it was fun and not dull", "bad": "it was dull and not fun"}
    rows = [(f"{texts[label]} on day {i}", label) for i in range(60) for label in texts]
    pd.DataFrame(rows, columns=["review", "label"]).to_csv("reviews.csv", index=False)
    run(f"fit reviews.csv -t label {flags} -o m")
    Path("new.csv").write_text("review\nNot fun at all\nNot dull at all\n")
    found = [(row[0], row[3]) for row in run("predict m new.csv --reasons 1").rows[1:]]
    assert found == [("bad", '"not fun"'), ("good", '"not dull"')]


def test_ngrams_without_text_are_noted(run, table):
    assert "--type COLUMN=text" in run("fit train.csv -t label --set word_ngrams=2 -o m -q").err


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        ("--set crosses=x,town", 2, "expected crosses=a+b,a+c"),
        ("--set 'crosses=[(x, town-hall)]'", 2, "names in quotes"),
        ("--set monotone=x", 2, "expected monotone=a:1,b:-1"),
        ("--set crosses=x+twon", 1, "--set crosses names 'twon', but the features are 'x'"),
        ("--set crosses=x+label", 1, "--set crosses names 'label'"),
        ("--set crosses=x+town --drop town", 1, "--set crosses names 'town'"),
        ("--set crosses=x+town:colour", 1, "a column's parts are"),
        ("--set bases=wavy", 1, "'ramps'"),
        ("--set bases=town:bins", 1, "--type 'town'=number"),
        ("--set word_ngrams=0", 1, "word_ngrams"),
        ("--set monotone=x:1", 1, "no parameter 'monotone'"),
        ("-m auto --set monotone=x:2", 1, "1 for a rising effect"),
        ("-m auto --set monotone=town:1", 1, "Only a number"),
        ("-m auto --set time=when", 1, "--set time names 'when'"),
        ("-m auto --set group=label", 1, "--set group names 'label'"),
        ("-m auto --set time=x --set group=town", 1, "each sets the hold-out"),
        ("-m auto --set encoder.crosses=x+town", 1, "Write --set crosses"),
        ("-m auto --set C=auto", 1, "chooses C"),
    ],
)
def test_mistakes(refused, table, flags, status, message):
    assert message in refused(f"fit train.csv -t label -o m {flags}", status=status)


def test_auto_needs_a_table(refused):
    Path("rows.svm").write_text("1 1:1\n0 2:1\n")
    assert "--set C=auto" in refused("fit rows.svm -m auto -o m")
