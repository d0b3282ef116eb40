"""An output replaces only an earlier output, and has a line for every row."""

import shutil
from pathlib import Path

import pytest


@pytest.mark.parametrize(
    ("command", "kind"),
    [
        ("fit -t label -o a.csv train.csv", "model file"),
        ("predict m.fastlin -o a.csv train.csv", "file of predictions"),
        ("predict m.fastlin train.csv -o other.fastlin", "file of predictions"),
        ("predict m.fastlin train.csv -o row.csv", "file of predictions"),
        ("evaluate m.fastlin train.csv --plot a.png", "picture"),
    ],
)
def test_a_file_of_another_kind_is_not_replaced(refused, fitted, command, kind):
    for old, new in ("train.csv", "a.csv"), ("train.csv", "a.png"), ("m.fastlin", "other.fastlin"):
        shutil.copy(old, new)
    Path("row.csv").write_text("0.5,Oslo,3\n")
    assert f"is no {kind}, and would be lost" in refused(command)


@pytest.mark.parametrize(
    "command",
    [
        "fit train.csv -t label -o out.svg",
        "predict m.fastlin train.csv --keep town -o out.svg",
        "evaluate m.fastlin train.csv --plot out.svg",
    ],
)
def test_an_empty_file_and_an_earlier_output_are_replaced(run, fitted, command):
    (out := Path("out.svg")).touch()
    run(command)
    first = out.stat()
    run(command)
    assert first.st_size and out.stat().st_ino != first.st_ino


@pytest.mark.parametrize("header", ["x,town,size\n", ""])
def test_a_row_without_values_gets_its_line(run, fitted, header):
    rows = [",,", "9,Oslo,1", '"","",""', "-9,Bonn,1", ",,"]
    Path("1.csv").write_text(header + "\n".join(rows) + "\n\n")
    Path("2.csv").write_text(header + ",,\n")
    Path("marked.csv").write_text("x,town,size\nNA,,\n9,Oslo,1\nNA,,\n-9,Bonn,1\nNA,,\nNA,,\n")
    expected = run("predict m.fastlin marked.csv").rows
    assert run("predict m.fastlin 1.csv").rows == expected[:6]
    if header:
        assert run("predict m.fastlin 1.csv 2.csv").rows == expected


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r\r\n"])
def test_a_blank_line_is_a_row_of_one_column(run, table, end):
    run("fit train.csv -t label --columns x -o m")
    Path("new.csv").write_bytes(end.join(["x", "", "9", "", "# note", "-9", ""]).encode())
    rows = run("predict m new.csv --keep x --comment '#'").rows[1:]
    assert [row[0] for row in rows] == ["", "9", "", "-9"]
