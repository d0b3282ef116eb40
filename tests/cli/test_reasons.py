"""``predict --reasons``."""

from pathlib import Path

import numpy as np
import pytest

import fastlin
from fastlin.cli import _reasons, _saved


@pytest.mark.parametrize("flags", ["", "--threshold 0.1"])
def test_reasons_are_the_greatest_contributions_to_the_prediction(run, table, fitted, flags):
    encoder, model = fastlin.load("m.fastlin")
    rows, names = encoder.transform(table), encoder.get_feature_names_out()
    parts = (rows - rows.mean(axis=0)) * model.coef_[0]
    by_column = {
        c: parts[:, [name.startswith(c) for name in names]].sum(axis=1) for c in ("x", "town", "size")
    }
    header, *lines = run(f"predict m.fastlin train.csv --reasons 2 {flags}").rows
    assert header[3:] == ["reason_1", "contribution_1", "reason_2", "contribution_2"]
    assert [line[:3] for line in lines] == run(f"predict m.fastlin train.csv {flags}").rows[1:]
    for i, line in enumerate(lines):
        sign = 1 if line[0] == "yes" else -1
        ranked = sorted(((sign * own[i], column) for column, own in by_column.items()), reverse=True)
        for (size, column), text, number in zip(ranked, line[3::2], line[4::2], strict=False):
            if size > 0:
                assert text == f"{column} = {table[column][i]}"
                assert float(number) == pytest.approx(size, rel=1e-5)
            else:
                assert text == number == ""


def test_reasons_stay_with_their_rows_in_every_run(run, table, monkeypatch):
    run("fit train.csv -t town -o m")
    whole = run("predict m train.csv --reasons 2 --keep x").out
    monkeypatch.setattr(_saved, "_SCORES_AT_ONCE", 150)
    monkeypatch.setattr(_reasons, "_NUMBERS_AT_ONCE", 1)
    cut = run("predict m train.csv --reasons 2 --keep x").rows
    assert [row[:2] + row[5:] for row in cut] == [
        line.split(",")[:2] + line.split(",")[5:] for line in whole.splitlines()
    ]


def test_a_reason_stays_text_in_a_spreadsheet(run, table):
    table[["town", "label"]].rename(columns={"town": '=SUM(1;2),"a"'}).to_csv("odd.csv", index=False)
    run("fit odd.csv -t label -o m")
    run("predict m odd.csv --reasons 1 -o out.csv")
    run("predict m odd.csv --reasons 1 -o out.csv")  # It is still known for a file of predictions.
    rows = run("predict m odd.csv --reasons 1").rows[1:]
    assert {len(row) for row in rows} == {5}
    assert {row[3] for row in rows} == {f"""'=SUM(1;2),"a" = {town}""" for town in table["town"]}


@pytest.mark.parametrize("base", [0, 1])
def test_libsvm_features_have_the_numbers_of_the_file(run, base):
    Path("rows.svm").write_text(f"0 {base}:2\n1 {base + 4}:3\n" * 5)
    run("fit rows.svm -o m")
    found = np.array(run("predict m rows.svm --reasons 1").rows)[1:3, 3]
    assert found.tolist() == [f"feature {base} = 2", f"feature {base + 4} = 3"]


def test_mistakes(run, refused, fitted):
    assert "from 1 to" in refused("predict m.fastlin train.csv --reasons 0", status=2)
    run("fit train.csv -t label -m qda -o qda")
    assert "--reasons needs a classifier whose" in refused("predict qda train.csv --reasons 1 -o out.csv")
    Path("tags.svm").write_text("1,2 1:1\n2 2:1\n1 1:2\n")
    run("fit tags.svm --multilabel -o tags")
    assert "multilabel" in refused("predict tags tags.svm --reasons 1")
