"""Deciding at a threshold, and the interval of the AUC."""

from pathlib import Path

import pytest

import fastlin
from fastlin import metrics


@pytest.mark.parametrize(("model", "threshold"), [("logistic", 0.1), ("ridge", -0.5)])
@pytest.mark.parametrize(("positive", "negative"), [("yes", "no"), ("no", "yes")])
def test_a_threshold_decides(run, table, model, threshold, positive, negative):
    run(f"fit train.csv -t label -m {model} -o m.fastlin")
    saved = fastlin.load("m.fastlin")
    score = saved.decision_function(table) * (1 if positive == "yes" else -1)
    score = fastlin.sigmoid(score) if model == "logistic" else score
    expected = [positive if value >= threshold else negative for value in score]
    assert expected != saved.predict(table).tolist()
    flags = f"m.fastlin train.csv --threshold {threshold} --positive {positive}"
    assert [row[0] for row in run(f"predict {flags}").rows[1:]] == expected
    results = run(f"evaluate {flags} --json").json
    assert results["threshold"] == threshold
    assert results["confusion_matrix"] == metrics.confusion_matrix(table["label"], expected).tolist()
    _, low, high = metrics.Ranking(table["label"] == positive, score).roc_auc_interval()
    assert results["roc_auc_interval"] == pytest.approx([low, high])
    assert f"{low:.4f} to {high:.4f}" in run(f"evaluate {flags}").out


def test_one_row_of_a_class_gives_no_interval(run, table, fitted):
    table.groupby("label").head(1).to_csv("two.csv", index=False)
    results = run("evaluate m.fastlin two.csv --json").json
    assert results["roc_auc"] is not None and results["roc_auc_interval"] is None


def test_a_class_that_is_never_predicted_gets_a_note(run, table):
    table.assign(label=["fraud"] * 10 + ["ok"] * 290).to_csv("rare.csv", index=False)
    run("fit rare.csv -t label -o m.fastlin")
    assert "pass --positive fraud and a low --threshold" in run("evaluate m.fastlin rare.csv").err


def test_mistakes(run, refused, table, fitted):
    assert "from 0 to 1" in refused("predict m.fastlin train.csv --threshold 5")
    assert "expected a number" in refused("evaluate m.fastlin train.csv --threshold nan", status=2)
    assert "without --threshold" in refused("predict m.fastlin train.csv --positive no")
    assert "standard input" in refused("predict m.fastlin -")
    run("fit train.csv -t town -o three.fastlin")
    assert "two classes" in refused("predict three.fastlin train.csv --threshold 0.2")


def test_bare_lines_of_text_are_told_to_say_so(run, refused, table):
    run("fit train.csv -t label --columns town -o m.fastlin")
    Path("lines.txt").write_text("Oslo, Norway\nBonn\n")
    assert "--no-header --delimiter 'tab'" in refused("predict m.fastlin lines.txt")
    assert len(run("predict m.fastlin lines.txt --no-header --delimiter tab").rows) == 3
