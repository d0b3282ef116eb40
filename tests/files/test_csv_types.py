"""Cells as numbers, dates, text, labels and weights."""

from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import csv, parquet

import fastlin
from tests.files.support import gather, read, write

JAN_31, FEB_1 = datetime(2024, 1, 31), datetime(2024, 2, 1)
IN_UTC = [moment.replace(tzinfo=UTC) for moment in (JAN_31, FEB_1)]


def table(tmp_path, cells, delimiter=","):
    return write(tmp_path, f"i{delimiter}v\n" + "".join(f"1{delimiter}{cell}\n" for cell in cells))


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1", "+2", "-.5", "1e3", " 7 "], [1, 2, -0.5, 1000, 7]),
        (["1", "NA", "?", "", " ? ", "None", "-", "#DIV/0!"], [1] + [None] * 7),
        (["None", "Low", "NA", "?", "", "-"], ["None", "Low", None, None, None, "-"]),
        (["00501", "10001"], ["00501", "10001"]),
        (["12345678901234567891", "12345678901234567892"], ["12345678901234567891", "12345678901234567892"]),
        (["TRUE", "false", ""], [True, False, None]),
        (["−1", "(2.5)", "3-"], [-1, -2.5, -3]),
        (['"$1,200.50"', "-$3"], [1200.5, -3]),
        (["$1", "€2"], ["$1", "€2"]),
        (["50%", "2.5%"], [0.5, 0.025]),
        (["3 kg", "4.5 kg"], [3, 4.5]),
        (['"1,234"', "5"], [1234, 5]),
        (["2", "3", "5more", "5more"], ["2", "3", "5more", "5more"]),
        (["1.2.3", "10.0.0.1"], ["1.2.3", "10.0.0.1"]),
        (["192.168.100.100", "192.168.100.101"], ["192.168.100.100", "192.168.100.101"]),
        (["1.10.100", "1.11.200"], ["1.10.100", "1.11.200"]),
        (["00.00.00", "10.00.00", "08.30.00"], ["00.00.00", "10.00.00", "08.30.00"]),
        (["31.01.2024 13.05.09"], [datetime(2024, 1, 31, 13, 5, 9)]),
        (["2024-01-31", "2024-02-01 00:00:00", "NA"], [JAN_31, FEB_1, None]),
        (["2024-01-31T00:00:00Z", "2024-02-01T01:00:00+01:00"], IN_UTC),
        (["2024-01-30 19:00 -0500", "2024/2/1"], IN_UTC),
        (["31/01/2024", "01/02/2024"], [JAN_31, FEB_1]),
        (["1/31/24 12:00 AM", "2/1/24 1:05 PM"], [JAN_31, datetime(2024, 2, 1, 13, 5)]),
        (["01.02.2024"], [FEB_1]),
        (["31-Jan-24", '"February 1, 2024"'], [JAN_31, FEB_1]),
    ],
)
def test_cells(tmp_path, cells, values):
    assert read(table(tmp_path, cells))["v"] == values


def test_types_and_markers_can_be_given(tmp_path):
    assert read(table(tmp_path, ["007", "8"]), types={"v": "number"})["v"] == [7, 8]
    assert read(table(tmp_path, ["1.0", "1"]), types={-1: "text"})["v"] == ["1.0", "1"]
    assert read(table(tmp_path, ["20240131"]), types={"v": "date"})["v"] == [JAN_31]
    assert read(table(tmp_path, ["NA", "EU", ""]), missing=[])["v"] == ["NA", "EU", None]
    assert read(table(tmp_path, ["-999 ", "3"]), missing=[-999])["v"] == [None, 3]


def test_ambiguous_dates_are_refused(tmp_path):
    path = table(tmp_path, ["01/01/2024", "01/02/2024"])
    with pytest.raises(ValueError, match="line 3, column 'v': '01/02/2024' could have the day or the month"):
        read(path)
    assert read(path, day_first=True)["v"][1] == FEB_1
    assert read(path, day_first=False)["v"][1] == datetime(2024, 1, 2)


@pytest.mark.parametrize(("cell", "as_point", "as_comma"), [("1.234", 1.234, 1234), ("1,234", 1234, 1.234)])
def test_ambiguous_numbers_are_refused(tmp_path, cell, as_point, as_comma):
    path = table(tmp_path, ["5", cell], ";")
    with pytest.raises(ValueError, match=f"line 3, column 'v': the mark in '{cell}'.*decimal="):
        read(path)
    assert read(path, decimal=".")["v"] == [5, as_point]
    assert read(path, decimal=",")["v"] == [5, as_comma]


@pytest.mark.parametrize(
    ("dotted", "cells", "delimiter", "values"),
    [
        (["192.168.100.100", "192.168.100.101"], ["1.001", "1.051"], ",", [1.001, 1.051]),
        (["1.200.300", "2.100.100"], ["1.001", "1.5"], ",", [1.001, 1.5]),
        (["08.30", "17.45"], ["1,001", "1,5"], ";", [1.001, 1.5]),
        (["08.30.00", "09.15.00"], ["1,001", "1,5"], ";", [1.001, 1.5]),
    ],
)
def test_dots_that_are_no_numbers_do_not_set_the_decimal_mark(tmp_path, dotted, cells, delimiter, values):
    rows = [("a", "b", "v"), *zip(dotted, dotted, cells, strict=True)]
    path = write(tmp_path, "\n".join(map(delimiter.join, rows)))
    assert read(path) == {"a": dotted, "b": dotted, "v": values}


def test_millions_or_versions_leave_the_decimal_mark_open(tmp_path):
    assert read(write(tmp_path, "a,v\n1.200.300,1\n"))["a"] == [1_200_300]
    with pytest.raises(ValueError, match="the mark in '1.001'.*decimal="):
        read(write(tmp_path, "a,v\n1.200.300,1.001\n"))


@pytest.mark.parametrize(
    ("early", "late", "delimiter", "values"),
    [
        ("1", "2.5", ",", [1, 2.5]),
        ("1", "2,5", ";", [1, 2.5]),
        ("1,234", "2,5", "\t", [1.234, 2.5]),
        ("1.5", '"1,000.5"', ",", [1.5, 1000.5]),
        ("1", " NA ", ",", [1, None]),
        ("", "word", ",", [None, "word"]),
        ("", "2024-01-31", ",", [None, JAN_31]),
        ("None", "Low", ",", ["None", "Low"]),
        ("01/02/2024", "31/01/2024", ",", [FEB_1, JAN_31]),
    ],
)
def test_what_shows_only_far_down_is_read_right(tmp_path, small_chunks, early, late, delimiter, values):
    column = read(table(tmp_path, [early] * 600 + [late], delimiter))["v"]
    assert column == values[:1] * 600 + values[1:]


@pytest.mark.parametrize(
    ("early", "late", "cause"),
    [
        ("1", "many", "is not a number"),
        ("2024-01-31", "2024-02-30", "is not a date"),
        ("1.5", '"1,5"', "decimal="),
    ],
)
@pytest.mark.parametrize("rows", [9, 600])
def test_no_column_is_retyped_in_silence(tmp_path, small_chunks, early, late, cause, rows):
    path = table(tmp_path, [early] * rows + [late])
    with pytest.raises(ValueError, match=f"data.csv, line {rows + 2}, column 'v': .*{cause}.*'v': 'text'"):
        read(path)
    assert read(path, types={"v": "text"})["v"][-1] == late.strip('"')
    assert len(read(path, columns=["i"])["i"]) == rows + 1


def test_a_value_beyond_the_search_is_reported(tmp_path, small_chunks, monkeypatch):
    monkeypatch.setattr("fastlin.io._readers.csv.sample.REACH_BYTES", 300)
    with pytest.raises(ValueError, match="line 902, column 'v': 'word' is not a number"):
        read(table(tmp_path, [""] * 900 + ["word"]))
    path = write(tmp_path, "a,b,\n" + "1,2,\n" * 900 + "1,2,3\n")
    with pytest.raises(ValueError, match="line 902, column '2': '3' is in a column that has no name"):
        read(path)
    assert read(path, types={"2": "text"})["2"][-1] == "3"


@pytest.mark.parametrize(
    ("cells", "labels", "dtype"),
    [
        (["1", "-1", "+1", "1.0"], [1, -1, 1, 1], "int64"),
        (["0.5", "1"], [0.5, 1], "float64"),
        (["True", "FALSE"], [True, False], "bool"),
        (["None", " Mild", "-"], ["None", "Mild", "-"], "object"),
        (["01", "1"], ["01", "1"], "object"),
        (["1 star", "2 star"], ["1 star", "2 star"], "object"),
    ],
)
def test_labels_keep_their_natural_type(tmp_path, small_chunks, cells, labels, dtype):
    _, y, _ = gather(fastlin.scan(table(tmp_path, cells * 200), target="v"))
    assert y.tolist() == labels * 200 and y.dtype == dtype


def test_a_label_that_changes_type_is_refused(tmp_path, small_chunks):
    with pytest.raises(ValueError, match="line 602, column 'v': '1.5' is not a whole number"):
        read(table(tmp_path, ["1"] * 600 + ["1.5"]), target="v")


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("2,,1", "column 'y': the label is missing"),
        ("2,NA,1", "column 'y': the label is missing"),
        ("2,{},", "column 'w': the weight is missing"),
        ("2,{},-1", "column 'w': the weight is -1"),
        ("2,{},inf", "column 'w': the weight is inf"),
    ],
)
@pytest.mark.parametrize("label", [7, "a", True])
def test_rows_without_a_label_or_weight(tmp_path, small_chunks, row, message, label):
    good = f"1,{label},0.5\n"
    path = write(tmp_path, "x,y,w\n" + (good + "\n") * 200 + row.format(label) + "\n" + good)
    with pytest.raises(ValueError, match=f"line 402, {message}.*skip_unlabeled=True"):
        read(path, target="y", weight="w")
    dataset = fastlin.scan(path, target="y", weight="w", skip_unlabeled=True)
    with pytest.warns(UserWarning, match="1 of 202 rows were skipped.*line 402"):
        gather(dataset)
    X, y, weight = gather(dataset)
    assert X.to_pydict() == {"x": [1] * 201} and y.tolist() == [label] * 201 and (weight == 0.5).all()


def test_na_can_be_a_class(tmp_path):
    path = table(tmp_path, ["EU", "NA"])
    with pytest.raises(ValueError, match=r"line 3.*missing=\[\]"):
        read(path, target="v")
    assert gather(fastlin.scan(path, target="v", missing=[]))[1].tolist() == ["EU", "NA"]


def test_truth_values_give_the_same_model_from_csv_and_parquet(tmp_path):
    rng = np.random.default_rng(0)
    flag = rng.random(200) < 0.2
    rows = pa.table({"flag": pa.array(flag, mask=rng.random(200) < 0.1), "y": flag ^ (rng.random(200) < 0.2)})
    csv.write_csv(rows, tmp_path / "rows.csv")
    parquet.write_table(rows, tmp_path / "rows.parquet")
    text, binary = (fastlin.scan(tmp_path / name, target="y") for name in ("rows.csv", "rows.parquet"))
    assert gather(text)[0].equals(gather(binary)[0])
    assert fastlin.NaiveBayes().fit(text).kinds_ == {"flag": "bernoulli"}
    encoder = fastlin.TableEncoder().fit(text)
    assert encoder.plans_ == fastlin.TableEncoder().fit(binary).plans_
    for cells in (["TRUE", "false", "-"], ["1", "0", ""]):
        new = fastlin.scan(write(tmp_path, "i,flag\n" + "".join(f"1,{cell}\n" for cell in cells)))
        assert gather(encoder.transform(new))[0].tolist() == [
            [1, 0],
            [0, 0],
            [encoder.plans_["flag"]["fill"], 1],
        ]


def test_a_number_far_below_truth_values_needs_a_type(tmp_path):
    path = table(tmp_path, ["true", "false"] * 100_000 + ["0.5"])
    with pytest.raises(ValueError, match=r"line 200002.* is not true or false.*types={'v': 'number'}"):
        read(path)
    assert read(path, types={"v": "number"})["v"][-3:] == [1, 0, 0.5]
