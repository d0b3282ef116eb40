"""Excel's .xlsx."""

import re
import zipfile
from datetime import date, datetime

import openpyxl
import pandas as pd
import pytest

import fastlin
from tests.files.support import gather, overrides, read

ROWS = [["x", "town", "y"], [1.234, "Köln", 0], [2, 'a, "b"\nc', 1], [1e-7, None, 0]]
COLUMNS = {"x": [1.234, 2, 1e-7], "town": ["Köln", 'a, "b"\nc', None]}


def save(folder, rows=None, hidden=(), **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, own in (sheets or {"Data": rows}).items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name in hidden else "visible"
        for row in own:
            sheet.append(row)
    book.save(folder / "t.xlsx")
    return folder / "t.xlsx"


def edit_sheet(path, pattern, replacement):
    """For what other programs write and openpyxl does not."""
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    name = "xl/worksheets/sheet1.xml"
    members[name], count = re.subn(pattern, replacement, members[name])
    assert count
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)


@pytest.mark.parametrize(
    "rows",
    [
        ROWS,
        [["Sales, 2024"], ["Exported on", date(2024, 1, 31)], [], *ROWS],
        [[], [], *([None, None, *row] for row in ROWS)],
        [["Sales"], *([None, *row] for row in ROWS)],
        [*ROWS[:2], [], [None, ""], *ROWS[2:], [], [None] * 9 + [""]],
    ],
)
def test_the_table_is_found(tmp_path, rows):
    dataset = fastlin.scan(save(tmp_path, rows), target=-1)
    X, y, _ = gather(dataset)
    assert X.to_pydict() == COLUMNS and y.tolist() == [0, 1, 0]
    assert (dataset.detected["format"], dataset.detected["sheet"]) == ("xlsx", "Data")
    assert read(tmp_path, target="y", **overrides(dataset)) == COLUMNS


def test_a_frame_comes_back_without_its_index(tmp_path):
    rows = {"n": [1.5, None], "f": [True, False], "t": [datetime(2024, 2, 1), datetime(2024, 2, 1, 13, 30)]}
    pd.DataFrame(rows).to_excel(tmp_path / "t.xlsx")
    assert read((tmp_path / "t.xlsx").rename(tmp_path / "download")) == rows


def test_errors_are_missing_and_text_may_be_numbers(tmp_path):
    rows = [["a", "zip"], [1.5, "02134"], ["#DIV/0!", 10001], [" 2.5", "#N/A"], ["1,234.5", 7]]
    assert read(save(tmp_path, rows)) == {"a": [1.5, None, 2.5, 1234.5], "zip": ["02134", "10001", None, "7"]}


def test_a_decimal_comma_in_text_does_not_change_stored_numbers(tmp_path):
    path = save(tmp_path, [["a", "b"], [1.234, "1,5"], [2.345, "2,25"]])
    with pytest.raises(ValueError, match="cell B2.*decimal="):
        read(path)
    assert read(path, decimal=",") == {"a": [1.234, 2.345], "b": [1.5, 2.25]}


def test_the_only_sheet_with_a_table_is_read(tmp_path):
    path = save(tmp_path, Empty=[], Notes=[["Made up"], ["by us"]], Data=ROWS, Old=ROWS[:3], hidden=["Old"])
    assert read(path, target="y") == COLUMNS


def test_several_tables_need_a_choice(tmp_path):
    path = save(tmp_path, Old=ROWS[:3], New=ROWS)
    with pytest.raises(ValueError, match="'Old', 'New'. Pass sheet="):
        fastlin.scan(path)
    with pytest.raises(ValueError, match="no sheet 'new'.*'Old', 'New'"):
        fastlin.scan(path, sheet="new")
    assert all(read(path, target="y", sheet=sheet) == COLUMNS for sheet in ("New", 1, -1, "1"))


def test_a_formula_is_its_saved_result(tmp_path):
    path = save(tmp_path, [["a", "b"], [1, 7], [2, "=A3*2"], [3, 8]])
    with pytest.raises(ValueError, match="cell B3: the formula has no saved result"):
        fastlin.scan(path)
    edit_sheet(path, rb"<v ?/>|<v></v>", b"<v>0</v>")  # As XlsxWriter does.
    with pytest.raises(ValueError, match="cell B3: the formula has no saved result"):
        fastlin.scan(path)
    edit_sheet(path, rb"<v>0</v>", b"<v>4</v>")
    assert read(path) == {"a": [1, 2, 3], "b": [7, 4, 8]}


def test_a_merged_cell_stands_in_all_its_rows(tmp_path):
    rows = {"town": ["a", "a", "a", "b"], "day": [1, 2, 3, 1], "x": [1.5, 2, 3, 4]}
    pd.DataFrame(rows).set_index(["town", "day"]).to_excel(tmp_path / "t.xlsx")
    assert read(tmp_path) == rows


def test_a_row_of_totals(tmp_path):
    path = save(tmp_path, [["name", "n"], ["a", 1], ["b", 2], ["Total", "=SUM(B2:B3)"]])
    with pytest.warns(UserWarning, match="row 4: .* begins a footer"):
        assert read(path)["n"] == [1, 2]


def test_a_false_size_loses_no_rows(tmp_path):
    edit_sheet(path := save(tmp_path, ROWS), rb'<dimension ref="[^"]*"', b'<dimension ref="A1"')
    assert read(path, target="y") == COLUMNS


def test_faults_name_the_cell(tmp_path):
    path = save(tmp_path, [[], *([None, *row] for row in [*ROWS, [4, "x", None]])])
    with pytest.raises(ValueError, match="t.xlsx, sheet 'Data', cell D6, column 'y': the label is missing"):
        read(path, target="y")


def test_workbooks_that_hold_no_table(tmp_path):
    with pytest.raises(ValueError, match="t.xlsx, sheet 'Data' is empty"):
        fastlin.scan(save(tmp_path, []))
    edit_sheet(path := save(tmp_path, ROWS), rb"</sheetData>", b"")
    with pytest.raises(ValueError, match="t.xlsx is damaged"):
        fastlin.scan(path)
