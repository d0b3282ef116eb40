"""From files as they were published to an evaluation."""

import json
from pathlib import Path

import pytest

from benchmarks.workloads import data_file

pytestmark = pytest.mark.slow


def supports(found):
    return {label: row["support"] for label, row in found["per_class"].items()}


def split(name):
    """Every fifth line is held out, as it stands."""
    lines = data_file(name).read_bytes().splitlines(keepends=True)
    Path("test").write_bytes(b"".join(lines[::5]))
    Path("train").write_bytes(b"".join(line for i, line in enumerate(lines) if i % 5))
    return lines[::5]


def test_adult(run, refused):
    test = data_file("large/adult/adult.test")
    assert "no header" in run("fit {} --target -1 -o m", data_file("large/adult/adult.data")).err
    assert "'>50K.' (3,846 rows; near '>50K')" in refused("evaluate m {}", test)
    found = run("evaluate m {} --map-near --json --plot report.png", test).json
    assert supports(found) == {"<=50K": 12_435, ">50K": 3_846}
    assert found["accuracy"] > 0.85 and found["roc_auc"] > 0.9


def test_flights(run, refused):
    path = data_file("large/nycflights13/flights.csv.zip")
    fit = "fit {} --target 'arr_delay > 15' --drop arr_time,air_time,dep_time,dep_delay,tailnum -m ridge -o m"
    assert "the label is missing. Pass --skip-unlabeled" in refused(fit, path)
    assert "9,430 of 336,776 rows were skipped" in run(f"{fit} --skip-unlabeled", path).err
    result = run("evaluate m {} --json", path)
    assert "9,430 of 336,776 rows were skipped" in result.err
    assert supports(result.json) == {"False": 249_716, "True": 77_630}
    # Nothing that is left tells of the flight's own delay.
    assert 0.65 < result.json["roc_auc"] < 0.75


@pytest.mark.parametrize(
    ("name", "model", "delimiter", "accuracy"),
    [
        ("agaricus-lepiota.data", "logistic", b",", 0.995),
        ("agaricus-lepiota.data", "naive-bayes", b",", 0.93),
        ("SMSSpamCollection", "logistic", b"\t", 0.96),
        ("SMSSpamCollection", "multinomial-nb", b"\t", 0.95),
    ],
)
def test_mushrooms_and_sms(run, name, model, delimiter, accuracy):
    held_out = split(f"large/{name}")
    run(f"fit train --target 0 --model {model} -o m")
    found = run("evaluate m test --json").json
    assert found["rows"] == len(held_out) and found["accuracy"] > accuracy
    Path("unlabeled").write_bytes(b"".join(line.partition(delimiter)[2] for line in held_out))
    assert run("predict m unlabeled").out == run("predict m test").out


def test_a9a(run):
    run("fit {} -o m", data_file("large/a9a/a9a"))
    found = run("evaluate m {} --json", data_file("large/a9a/a9a.t")).json
    assert supports(found) == {"-1": 12_435, "1": 3_846}
    assert found["accuracy"] == pytest.approx(0.85, abs=0.002)


@pytest.mark.parametrize(
    "name",
    ["bank-additional.csv", "winequality-red.csv", "breast-cancer-wisconsin.data", "watermelon3_gbk.csv"],
)
def test_files_as_saved(run, name):
    facts = json.loads(data_file("as_saved/expected.json").read_bytes())[name]
    path = data_file(f"as_saved/{name}")
    run(f"fit {{}} --target {facts['label_name'] or facts['label_index']} -m lda -o m", path)
    assert supports(run("evaluate m {} --json", path).json) == facts["label_counts"]
