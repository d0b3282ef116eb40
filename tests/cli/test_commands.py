from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.pipeline import Pipeline, make_pipeline

import fastlin
from fastlin.cli._models import MODELS
from fastlin.io._readers.csv import reader as csv_reader


def scores(result):
    return np.array([row[1:] for row in result.rows[1:]], float)


def test_the_commands_give_what_the_api_gives(run, table, monkeypatch):
    monkeypatch.setattr(csv_reader, "CHUNK_BYTES", 2000)
    X, y = table.drop(columns="label"), table["label"]
    model = make_pipeline(fastlin.TableEncoder(), fastlin.LogisticRegression(C=0.5)).fit(X, y)
    out, err = run("fit train.csv --target label --set C=0.5 -o m.fastlin")
    assert "LogisticRegression(C=0.5)" in out and "300" in out
    assert "delimiter ','" in err and "Used as category: town." in err and "\r" not in err

    predicted = run("predict m.fastlin train.csv")
    assert predicted.rows[0] == ["prediction", "probability_no", "probability_yes"]
    p, guess = scores(predicted), [row[0] for row in predicted.rows[1:]]
    np.testing.assert_allclose(p, model.predict_proba(X), atol=1e-4)
    np.testing.assert_allclose(p, fastlin.load("m.fastlin").predict_proba(X), atol=1e-12)

    found = run("evaluate m.fastlin train.csv --json").json
    assert (found["rows"], found["labels"], found["positive_label"]) == (300, ["no", "yes"], "yes")
    assert found["confusion_matrix"] == metrics.confusion_matrix(y, guess).tolist()
    is_yes = (y == "yes").to_numpy()
    expected = {
        "accuracy": np.mean(y == guess),
        "log_loss": metrics.log_loss(y, p),
        "roc_auc": metrics.roc_auc_score(y, p[:, 1]),
        "average_precision": metrics.average_precision_score(is_yes, p[:, 1]),
        "break_even_point": is_yes[np.argsort(-p[:, 1])[: is_yes.sum()]].mean(),
    }
    assert {key: found[key] for key in expected} == pytest.approx(expected)
    assert found["per_class"]["no"]["f1"] == pytest.approx(metrics.f1_score(y, guess, pos_label="no"))
    text = run("evaluate m.fastlin train.csv").out
    assert all(f"{value:.4f}" in text for value in expected.values())
    other = run("evaluate m.fastlin train.csv --json --positive no").json
    assert other["average_precision"] == pytest.approx(metrics.average_precision_score(~is_yes, p[:, 0]))


@pytest.mark.parametrize("model", MODELS)
def test_every_model(run, table, model):
    run(f"fit train.csv -t label --model {model} -o m.fastlin")
    found = run("evaluate m.fastlin train.csv --json").json
    assert found["roc_auc"] > 0.7
    header = run("predict m.fastlin train.csv").rows[0]
    assert header[-1] == ("score_yes" if found["log_loss"] is None else "probability_yes")


def test_the_text_is_parsed_once(run, table, monkeypatch):
    read, calls = csv_reader.CsvReader.read, []
    monkeypatch.setattr(csv_reader.CsvReader, "read", lambda self: calls.append(1) or read(self))
    run("fit train.csv -t label -o m.fastlin")
    assert len(calls) == 1


FORMS = {
    "no label": lambda t: t.drop(columns="label").to_csv("new", index=False),
    "reordered, with more": lambda t: t.iloc[:, ::-1].assign(note="?").to_csv("new"),
    "empty labels": lambda t: t.assign(label=None).to_csv("new", index=False),
    "no header": lambda t: t.to_csv("new", index=False, header=False),
    "neither": lambda t: t.drop(columns="label").to_csv("new", index=False, header=False),
    "semicolons": lambda t: t.to_csv("new", index=False, sep=";", decimal=",", encoding="utf-16"),
    "Parquet": lambda t: t.to_parquet("new"),
}


@pytest.mark.parametrize("form", FORMS)
def test_new_files_in_any_form(run, table, fitted, form):
    FORMS[form](table)
    assert run("predict m.fastlin new").out == fitted


def test_a_training_file_without_a_header(run, table, fitted):
    table.to_csv("bare.csv", index=False, header=False)
    run("fit bare.csv --target -3 -o bare.fastlin")
    for form in ("no header", "neither", "no label"):
        FORMS[form](table)
        assert run("predict bare.fastlin new").out == fitted
    assert run("evaluate bare.fastlin bare.csv").out == run("evaluate m.fastlin train.csv").out


@pytest.mark.parametrize("model", ["logistic", "naive-bayes"])
def test_a_short_file_is_read_as_the_training_file_was(run, model):
    lines = [f"{'007' if i % 2 else '7'};{i % 9},5;{i % 28 + 1:02}/02/2024;{i % 2}" for i in range(60)]
    lines[0] = "7;1,234;01/02/2024;0"
    Path("train.csv").write_text("\n".join(["code;x;day;y", *lines]))
    Path("one.csv").write_text(f"code;x;day;y\n{lines[0]}")
    run(f"fit train.csv -t y -m {model} -o m.fastlin")
    alone, among = (scores(run(f"predict m.fastlin {name}"))[0] for name in ("one.csv", "train.csv"))
    np.testing.assert_allclose(alone, among)


def test_choosing_columns(run, table):
    table.to_csv("indexed.csv")
    run("fit indexed.csv -t label --drop x --type size=category -o m.fastlin")
    assert fastlin.load("m.fastlin")[0].kinds_ == {"town": "category", "size": "category"}
    run("fit train.csv -t label --columns 0,town --set encoder.min_count=7 -o m.fastlin")
    encoder = fastlin.load("m.fastlin")[0]
    assert (list(encoder.kinds_), encoder.min_count) == (["x", "town"], 7)
    rows = run("predict m.fastlin train.csv --keep size,town").rows
    assert rows[0][:3] == ["size", "town", "prediction"]
    assert [row[:2] for row in rows[1:]] == table[["size", "town"]].astype(str).to_numpy().tolist()


def test_weights_are_repeats(run, table):
    table["size"] %= 3
    table.to_csv("weighted.csv", index=False)
    table.loc[table.index.repeat(table["size"])].to_csv("repeated.csv", index=False)
    run("fit weighted.csv -t label --weight size -m naive-bayes -o a")
    run("fit repeated.csv -t label --drop size -m naive-bayes -o b")
    weighted = run("evaluate a weighted.csv --weight size --json").json
    repeated = run("evaluate b repeated.csv --json").json
    for key in ("accuracy", "log_loss", "roc_auc", "average_precision", "confusion_matrix"):
        np.testing.assert_allclose(weighted[key], repeated[key])


@pytest.mark.slow
def test_three_classes_and_a_picture(run, table):
    run("fit train.csv -t town -o m.fastlin")
    found = run("evaluate m.fastlin train.csv --json --plot three.svg").json
    expected = metrics.roc_auc_score(
        table["town"], scores(run("predict m.fastlin train.csv")), multi_class="ovr"
    )
    assert (found["roc_auc"], found["positive_label"]) == (pytest.approx(expected), None)
    assert "Oslo" in Path("three.svg").read_text()


def test_one_class_has_no_areas(run, table, fitted):
    table[table["label"] == "no"].to_csv("no.csv", index=False)
    found = run("evaluate m.fastlin no.csv --json --plot one.png").json
    assert found["roc_auc"] is None and found["log_loss"] > 0
    assert Path("one.png").read_bytes().startswith(b"\x89PNG")


def test_unseen_labels(run, refused, table, fitted):
    clean = run("evaluate m.fastlin train.csv --json").json
    table.assign(label=table["label"] + ".").to_csv("stops.csv", index=False)
    message = refused("evaluate m.fastlin stops.csv")
    assert "'yes.'" in message and "near 'yes'" in message and "--map-near" in message
    for flags in ("--map-near", "--map-label yes. yes --map-label no. no"):
        mapped = run(f"evaluate m.fastlin stops.csv --json {flags}").json
        assert mapped == clean | {"mapped_labels": {"no.": "no", "yes.": "yes"}}

    pd.concat([table, table[:20].assign(label="maybe")]).to_csv("more.csv", index=False)
    result = run("evaluate m.fastlin more.csv --json -q")
    assert "never saw the label 'maybe' (20 rows)" in result.err
    assert result.json["unseen_labels"] == {"maybe": {"rows": 20, "near_match": None}}
    assert result.json["accuracy"] == pytest.approx(clean["accuracy"] * 300 / 320)
    assert result.json["roc_auc"] == clean["roc_auc"]


def test_labels_stay_text_in_a_spreadsheet(run):
    labels = ["=1+1", "+1", "-1+2", "@SUM(A1)", "-1", "-2.5", 'a,"b"', "好"]
    pd.DataFrame({"=id": labels * 9, "y": labels * 9}).to_csv("train.csv", index=False)
    run("fit train.csv -t y -m naive-bayes -o m.fastlin")
    rows = run("predict m.fastlin train.csv --keep =id").rows
    safe = ["'=1+1", "'+1", "'-1+2", "'@SUM(A1)", "-1", "-2.5", 'a,"b"', "好"]
    assert [row[:2] for row in rows[:9]] == [["'=id", "prediction"], *([label] * 2 for label in safe)]


def test_output_files(run, fitted):
    assert run("predict m.fastlin train.csv -o scores.csv").out == ""
    run("predict m.fastlin train.csv -o scores.tsv")
    assert Path("scores.csv").read_text() == fitted == Path("scores.tsv").read_text().replace("\t", ",")


def test_libsvm_keeps_its_base_and_width(run, refused):
    Path("train.svm").write_text("0 0:1\n1 1:1\n2 2:1\n3 3:1\n" * 5)
    run("fit train.svm -o m.fastlin")
    for text in ("1 1:1\n2 2:1\n", "1:1\n2:1\n"):
        Path("test.svm").write_text(text)
        assert [row[0] for row in run("predict m.fastlin test.svm").rows[1:]] == ["1", "2"]
    Path("wide.svm").write_text("1 1:1 4:1\n")
    assert "line 1, column 7: index 4 is beyond" in (message := refused("evaluate m.fastlin wide.svm"))
    assert "pass --ignore-extra." in message
    assert run("evaluate m.fastlin wide.svm --ignore-extra --json").json["accuracy"] == 1


def test_a_rule_as_the_target(run, table):
    table.assign(size=range(300)).to_csv("train.csv", index=False)
    assert "such as --target 'size > 149.5'" in run("fit train.csv -t size -m naive-bayes -o m").err
    for rule, n_true in (("size>=100", 200), ("town != Oslo", (table["town"] != "Oslo").sum())):
        run("fit train.csv -t {} -o m", rule)
        assert rule[:4] not in fastlin.load("m")[0].kinds_
        assert run("evaluate m train.csv --json").json["per_class"]["True"]["support"] == n_true


@pytest.mark.parametrize("name", ["table", "libsvm"])
def test_stored_model_files(run, name):
    """Never rewrite these files: they stand for those that users hold."""
    stem = Path(__file__).parent / "fixtures" / f"{name}-v1"
    paths = stem.with_suffix(".fastlin"), stem.with_suffix(".txt")
    found, expected = run("predict {} {}", *paths), pd.read_csv(stem.with_suffix(".csv"))
    assert [row[0] for row in found.rows[1:]] == expected.pop("prediction").astype(str).tolist()
    np.testing.assert_allclose(scores(found), expected, atol=1e-12)
    assert run("evaluate {} {} --json", *paths).json["accuracy"] == 1


def test_npy(run, table):
    X, y = table[["x", "size"]].to_numpy(), table["label"].to_numpy() == "yes"
    np.save("X.npy", X), np.save("y.npy", y), np.save("both.npy", np.c_[X, y])
    run("fit X.npy -t y.npy -o a")
    run("fit both.npy -t -1 -o b")
    np.testing.assert_allclose(scores(run("predict a X.npy")), scores(run("predict b X.npy")))
    apart, joined = run("evaluate a X.npy -t y.npy --json").json, run("evaluate b both.npy --json").json
    assert apart["confusion_matrix"] == joined["confusion_matrix"]


@pytest.mark.parametrize("kind", ["pipeline", "frame", "array"])
def test_a_model_saved_from_python(run, refused, table, kind):
    if kind != "pipeline":
        table = table.drop(columns="town")
        table.to_csv("train.csv", index=False)
    X = table.drop(columns="label")
    X = X.to_numpy() if kind == "array" else X
    model = (
        make_pipeline(fastlin.TableEncoder(), fastlin.GaussianNB())
        if kind == "pipeline"
        else fastlin.GaussianNB()
    )
    fastlin.save(model.fit(X, table["label"]), "m.fastlin")
    assert "--target" in refused("evaluate m.fastlin train.csv") or kind == "array"
    assert run("evaluate m.fastlin train.csv -t label --json").json["accuracy"] == model.score(
        X, table["label"]
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "status", "message"),
    [
        ("fit train.csv -t label", 2, "required: -o/--output"),
        ("fit train.csv -t label -o o -m forest", 2, "invalid choice: 'forest'"),
        ("fit train.csv -t label -o o --set C", 2, "expected NAME=VALUE"),
        ("fit absent.csv -t label -o o", 1, "absent.csv"),
        ("fit train.csv -o o", 1, "--target. The columns are x, label, town, size"),
        ("fit train.csv -t lable -o m.fastlin", 1, "(named in --target). Its columns are 'x'"),
        ("fit rows.svm -m naive-bayes -o o", 1, "use bernoulli-nb"),
        ("fit train.csv -t x -o o", 1, "continuous"),
        ("fit train.csv -t 'x > 99' -o o", 1, "class"),
        ("fit train.csv -t 'town > Oslo' -o o", 1, "needs a number"),
        ("fit train.csv -t label -o o --drop twon", 1, "--drop names 'twon'"),
        ("fit train.csv -t label -o o --set c=1", 1, "no parameter 'c'"),
        ("fit train.csv -t label -o o --set C=-1", 1, "-1"),
        ("fit train.csv -t label -o o -m svm --set loss=hinge", 1, "needs all rows in memory"),
        ("fit train.csv -t label -o o --type town=number", 1, "line 2, column 'town'"),
        ("fit train.csv -t label -o ./train.csv", 1, "is also an input"),
        ("fit 't*.csv' -t label -o train.csv", 1, "is also an input"),
        ("fit . -t label -o train.csv", 1, "is also an input"),
        ("fit train.csv -t label -o absent/o", 1, "does not exist"),
        ("predict m.fastlin train.csv -o m.fastlin", 1, "is also an input"),
        ("predict m.fastlin train.csv -o scores.parquet", 1, "plain CSV"),
        ("predict m.fastlin narrow.csv", 1, "lacks the model's column 'town'"),
        ("predict m.fastlin renamed.csv", 1, "If 'TOWN' is 'town', rename it"),
        ("predict m.fastlin rows.svm", 1, "fitted on a table"),
        ("predict train.csv m.fastlin", 1, "train.csv"),
        ("predict absent.fastlin train.csv", 1, "absent.fastlin"),
        ("evaluate m.fastlin new", 1, "has no column 'label'"),
        ("evaluate m.fastlin train.csv --positive ja", 1, "classes are 'no', 'yes'"),
        ("evaluate m.fastlin train.csv --plot report.txt", 1, ".png"),
    ],
)
def test_a_mistake_is_one_line(refused, table, fitted, command, status, message):
    table.drop(columns="town").to_csv("narrow.csv", index=False)
    table.rename(columns={"town": "TOWN"}).to_csv("renamed.csv", index=False)
    FORMS["no label"](table)
    Path("rows.svm").write_text("1 1:1\n")
    assert message in refused(command, status=status)


def test_a_late_fault_leaves_the_old_output(refused, fitted, monkeypatch):
    monkeypatch.setattr(csv_reader, "CHUNK_BYTES", 2000)
    Path("broken.csv").write_text(Path("train.csv").read_text() + "oops,no,Oslo,1\n")
    Path("scores.csv").write_text("old")
    assert "line 302, column 'x'" in refused("predict m.fastlin broken.csv -o scores.csv")


def test_only_a_fit_is_advised_to_change_a_type(refused, fitted, monkeypatch):
    monkeypatch.setattr(csv_reader, "CHUNK_BYTES", 2000)
    Path("broken.csv").write_text(Path("train.csv").read_text() + "oops,no,Oslo,1\n")
    as_missing = "list it in --missing if it marks a missing value"
    assert refused("predict m.fastlin broken.csv -o o.csv").endswith(f"Mend it, or {as_missing}.\n")
    fit = refused("fit broken.csv -t label --type x=number -o o.fastlin")
    assert fit.endswith(f"Mend it, {as_missing}, or pass --type 'x'=text.\n")


def test_an_empty_last_column_without_a_header(run):
    Path("train.csv").write_text("1,a,no\n2,b,yes\n3,a,no\n4,b,yes\n")
    Path("new.csv").write_text("1,\n4,\n")
    run("fit train.csv --target -1 -o m.fastlin")
    assert [row[0] for row in run("predict m.fastlin new.csv").rows] == ["prediction", "no", "yes"]


def test_infinity_is_located(run, refused):
    Path("train.csv").write_text("x,y\n1,no\n2,yes\ninf,no\n")
    assert "train.csv, data row 3, column 'x': inf" in refused("fit train.csv -t y -o m.fastlin")
    run("fit train.csv -t y -o m.fastlin --missing inf")


def test_a_multilabel_model_is_refused(refused, table):
    labels = np.column_stack([table["x"] > 0, table["size"] > 20])
    fastlin.save(fastlin.RidgeClassifier().fit(table[["x", "size"]], labels), "m.fastlin")
    assert "multilabel" in refused("predict m.fastlin train.csv")


def test_a_saved_pipeline_may_be_nested_and_skip_steps(run, table, fitted):
    encoder, model = fastlin.load("m.fastlin")
    fastlin.save(
        Pipeline([("a", "passthrough"), ("b", make_pipeline(encoder, None)), ("c", model)]), "p.fastlin"
    )
    assert run("predict p.fastlin train.csv").out == fitted


@pytest.mark.parametrize("rule", ["label==true", "label!=False"])
@pytest.mark.parametrize("yes, no", [("TRUE", "FALSE"), (1, 0), (1.0, 0.0)])
def test_a_rule_on_a_flag_holds_however_the_flag_is_spelled(run, table, rule, yes, no):
    is_yes = table["label"] == "yes"
    table.assign(label=is_yes.map({True: "true", False: "false"})).to_csv("flags.csv", index=False)
    table.assign(label=is_yes.map({True: yes, False: no})).to_csv("other.csv", index=False)
    run(f"fit flags.csv -t {rule} -o m.fastlin")
    matrix = run("evaluate m.fastlin other.csv --json").json["confusion_matrix"]
    assert [sum(row) for row in matrix] == [(~is_yes).sum(), is_yes.sum()]


def test_a_column_of_lists(run, refused, table, fitted):
    for name, columns in ("lists", ["x", "size"]), ("longer", ["x", "size", "x"]):
        table[["town", "label"]].assign(e=table[columns].to_numpy().tolist()).to_parquet(f"{name}.parquet")
    run("fit lists.parquet -t label -o lists.fastlin")
    expected = scores(run("predict m.fastlin train.csv"))
    np.testing.assert_allclose(scores(run("predict lists.fastlin lists.parquet")), expected, atol=1e-4)
    assert "'e' holds no lists as long" in refused("predict lists.fastlin longer.parquet")


def test_a_column_that_was_empty_at_the_fit_may_hold_anything(run, table, fitted):
    table.assign(note=None).to_csv("empty.csv", index=False)
    table.assign(note=["odd", *range(299)]).to_csv("new.csv", index=False)
    run("fit empty.csv -t label -o m")
    assert run("predict m new.csv").out == run("predict m empty.csv").out


def test_bounds_and_factors_by_column(run, table):
    settings = (
        """--set 'bounds={{x: (-inf, 0.5), "town=Oslo": (0, 0)}}' --set 'penalty_factor={{town: 1e9}}'"""
    )
    run(f"fit train.csv -t label -o m.fastlin {settings}")
    encoder, model = fastlin.load("m.fastlin")
    found = dict(zip(encoder.get_feature_names_out(), model.coef_[0], strict=True))
    assert (found["x"], found["town=Oslo"]) == (0.5, 0)
    assert 0 < abs(found["town=Rome"]) < 1e-6
