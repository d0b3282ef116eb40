"""JSON Lines."""

import gzip
import json
from datetime import UTC, datetime

import pandas as pd
import polars as pl
import pytest

import fastlin
from tests.files.support import gather, overrides, read, write


@pytest.fixture(autouse=True)
def a_batch_for_each_line(monkeypatch):
    monkeypatch.setattr("fastlin.io._readers.lines.PIECE_BYTES", 1)


def save(folder, *records, name="data.jsonl"):
    return write(folder, "".join(json.dumps(record) + "\n" for record in records), name)


@pytest.mark.parametrize(
    "saved",
    [
        str.encode,
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: ("\n" + text.replace("\n", "\n \n").rstrip()).encode(),
        lambda text: text.encode("utf-16"),
        lambda text: gzip.compress(text.encode()),
    ],
)
def test_as_it_is_saved(tmp_path, saved):
    text = '{"x": 1.5, "s": "é\u2028\\n.", "w": 2, "y": 1}\n{"y": 0, "w": 1, "s": null, "x": NaN}\n'
    dataset = fastlin.scan(write(tmp_path, saved(text), "part-0"), target=-1, weight="w")
    X, y, weight = gather(dataset)
    assert X["s"].to_pylist() == ["é\u2028\n.", None] and str(X["x"].to_pylist()) == "[1.5, nan]"
    assert (y.dtype, y.tolist(), weight.tolist()) == ("int64", [1, 0], [2, 1])
    assert overrides(dataset)["format"] == "jsonl"


@pytest.mark.parametrize(
    ("written", "values"),
    [
        ([1, 2.5], [1.0, 2.5]),
        ([None, "a"], [None, "a"]),
        ([1, "2.5", "NA", "", True], [1.0, 2.5, None, None, 1.0]),
        ([True, None], [True, None]),
        ([1, 2**70], [1.0, 2.0**70]),
        (["007", "12"], ["007", "12"]),
        (["20240131", "1.5"], ["20240131", "1.5"]),
        ([" Ko\u0308ln ", "", "NA"], ["Köln", None, "NA"]),
        (["01/02/2024", "13/02/2024"], [datetime(2024, 2, 1), datetime(2024, 2, 13)]),
        (["cut \ud83d"], ["cut ?"]),
        (
            ["", "2024-01-31", "2024-01-31T10:30:00.000"],
            [None, datetime(2024, 1, 31), datetime(2024, 1, 31, 10, 30)],
        ),
        (["2024-01-31T10:30:00+01:00"], [datetime(2024, 1, 31, 9, 30, tzinfo=UTC)]),
    ],
)
@pytest.mark.parametrize("piece_bytes", [1, 1000])
def test_a_key_has_one_type_in_all_lines(tmp_path, monkeypatch, piece_bytes, written, values):
    monkeypatch.setattr("fastlin.io._readers.lines.PIECE_BYTES", piece_bytes)
    found = read(save(tmp_path, *({"a": value} for value in written)))["a"]
    assert found == values and list(map(type, found)) == list(map(type, values))


def test_keys_that_appear_late_or_in_another_file(tmp_path):
    save(tmp_path, {"a": 1}, {}, {"b": "x"}, name="1.jsonl")
    save(tmp_path, {"c": 2, "a": 0.5}, name="2.jsonl")
    assert read(tmp_path) == {"a": [1, None, None, 0.5], "b": [None, None, "x", None], "c": [None] * 3 + [2]}


def test_lists_and_objects_become_columns(tmp_path):
    path = save(tmp_path, {"e": None, "u": None}, {"e": [1, 2.5], "u": {"age": 3, "home": {"town": "x"}}})
    assert read(path) == {
        "e[0]": [None, 1],
        "e[1]": [None, 2.5],
        "u.age": [None, 3],
        "u.home.town": [None, "x"],
    }


def test_types(tmp_path):
    path = save(tmp_path, {"a": 1, "b": "1.5", "c": "2024-01-31"}, {"a": "x", "b": "?", "c": "soon"})
    table = read(path, types={"a": "text", "b": "number", "c": "text"})
    assert table == {"a": ["1", "x"], "b": [1.5, None], "c": ["2024-01-31", "soon"]}


def test_a_list_of_words_can_be_text(tmp_path):
    assert read(save(tmp_path, {"tags": ["é", "b"]}, {}), types={"tags": "text"}) == {
        "tags": ['["é", "b"]', None]
    }


def test_the_order_of_day_and_month_is_given_or_the_fits(tmp_path):
    path = save(tmp_path, {"t": "01/06/2024"}, {"t": "06/01/2024"}, name="new.jsonl")
    with pytest.raises(ValueError, match="line 1, column 't'.*day_first="):
        read(path)
    days = read(path, day_first=True)
    assert days == {"t": [datetime(2024, 6, 1), datetime(2024, 1, 6)]}
    train = save(tmp_path, *({"t": f"{day}/{month}/2024"} for day in range(10, 20) for month in (1, 6)))
    encoder = fastlin.TableEncoder().fit(fastlin.scan(train))
    encoded = gather(encoder.transform(fastlin.scan(path)))[0]
    assert encoded.tolist() == encoder.transform(pd.DataFrame(days)).tolist()


def test_frames_come_back(tmp_path):
    rows = {"x": [0.25, None], "s": ["a/b", "é"], "t": [datetime(2024, 1, 31, 10), None], "f": [True, False]}
    pd.DataFrame(rows).to_json(tmp_path / "a.json", orient="records", lines=True, date_format="iso")
    pl.DataFrame(rows).write_ndjson(tmp_path / "b.json")
    assert read(tmp_path / "a.json") == read(tmp_path / "b.json") == rows


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"a": 1, "y"', "line 3 is not valid JSON"),
        ("[" * 100_000, "line 3 is not valid JSON"),
        ("[1, 0]", r"line 3: '\[1, 0\]' is not an object"),
        ('{"a": 1, "a": 2}', "line 3: the key 'a' occurs twice"),
        ('{"a": "many", "y": 0}', "line 3, column 'a': 'many' is not a number.*types="),
        ('{"a": 1}', "line 3, column 'y': the label is missing"),
        ('{"e": [1, 2], "y": 0}', "line 3, column 'e': the list has 2 values"),
        ('{"e": 1, "y": 0}', "line 3, column 'e': '1' is not a list"),
        ('{"tags": ["a"], "y": 0}', "column 'tags'.*columns="),
    ],
    ids=range(9),
)
def test_faults_are_located(tmp_path, line, message):
    with pytest.raises(ValueError, match=f"data.jsonl, {message}"):
        read(write(tmp_path, f'{{"a": 1, "e": [1], "y": 0}}\n\n{line}\n', "data.jsonl"), target="y")


@pytest.mark.parametrize("options", [{"orient": "records"}, {"indent": 2}, {}, {"orient": "split"}])
def test_one_document_is_refused(tmp_path, options):
    pd.DataFrame({"a": [1, 2], "y": [0, 1]}).to_json(tmp_path / "t.json", **options)
    with pytest.raises(ValueError, match="t.json.*(JSON|columns=)"):
        fastlin.scan(tmp_path / "t.json")


def test_a_file_that_was_rewritten_is_surveyed_again(tmp_path):
    assert read(save(tmp_path, {"a": 1})) == {"a": [1]}
    assert read(save(tmp_path, {"b": 1})) == {"b": [1]}
