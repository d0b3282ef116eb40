"""Published files, read with no options."""

import json
from collections import Counter
from contextlib import nullcontext

import pandas as pd
import pytest

import fastlin
from benchmarks.workloads import data_file
from tests.files.support import gather

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    "name",
    [
        "bank-additional.csv",
        "winequality-red.csv",
        "breast-cancer-wisconsin.data",
        "watermelon3_bom_crlf.csv",
        "watermelon3_gbk.csv",
        "spam.csv",
        "../large/adult/adult.test",
    ],
)
def test_as_saved(name):
    expected = json.loads(data_file("as_saved/expected.json").read_text(encoding="utf-8"))[name]
    code_page = {"latin-1": "cp1252", "gbk": "gb18030"}.get(expected["encoding"])  # Their supersets.
    with pytest.warns(UserWarning, match="is a guess") if code_page else nullcontext():
        dataset = fastlin.scan(data_file(f"as_saved/{name}"), target=expected["label_index"])
        X, y, _ = gather(dataset)
    assert X.shape == (expected["rows"], expected["columns"] - 1)
    assert Counter(map(str, y)) == expected["label_counts"]
    for key in ("format", "delimiter", "quote", "header", "skip_lines"):
        assert dataset.detected[key] == expected[key]
    assert dataset.detected["encoding"] == (code_page or expected["encoding"])
    assert dataset.detected["missing"] == expected["missing_markers"]
    if name != "spam.csv":  # Its three nameless columns are nearly empty.
        assert sum(column.null_count for column in X.columns) == expected["missing_cells"]


def test_textbook_tables_are_as_pandas_reads_them():
    paths = list(data_file("textbook").glob("*.csv"))
    assert paths
    for path in paths:
        # Before pandas 3.1, its own parser may miss a float's last bit.
        exactly = dict.fromkeys(pd.read_csv(path).select_dtypes("float"), float)
        expected = pd.read_csv(path, converters=exactly).to_dict("list")
        assert gather(fastlin.scan(path))[0].to_pydict() == expected


@pytest.mark.parametrize(
    ("name", "target", "counts"),
    [
        ("SMSSpamCollection", 0, {"ham": 4827, "spam": 747}),
        ("agaricus-lepiota.data", 0, {"e": 4208, "p": 3916}),
        ("adult/adult.data", -1, {"<=50K": 24720, ">50K": 7841}),
    ],
)
def test_files_without_a_header(name, target, counts):
    assert Counter(gather(fastlin.scan(data_file(f"large/{name}"), target=target))[1]) == counts


def test_flights():
    path = data_file("large/nycflights13/flights.csv.zip")
    dataset = fastlin.scan(path, target="arr_delay", skip_unlabeled=True)
    with pytest.warns(UserWarning, match="9,430 of 336,776 rows were skipped.*line 473"):
        _, y, _ = gather(dataset)
    assert Counter(y > 15) == {True: 77_630, False: 249_716}
    assert dataset.detected["types"]["time_hour"] == "date"
