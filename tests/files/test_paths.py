"""Globs, folders, several files, and scan's arguments."""

import pytest

import fastlin
from tests.files.support import gather, overrides, read, write


def test_globs_and_folders_are_in_natural_order(tmp_path):
    folder = tmp_path / "run [1]"
    paths = [write(folder, f"x\n{i}\n", f"part-{i}.csv") for i in (10, 2, 1)]
    write(folder, "", "_SUCCESS")
    write(folder, "Notes", "README.md")
    for path in (folder, folder / "part-*.csv", str(tmp_path / "**" / "*.csv"), folder.glob("*.csv")):
        assert read(path) == {"x": [1, 2, 10]}
    assert read(paths) == {"x": [10, 2, 1]}


def test_a_name_with_brackets_is_no_glob(tmp_path):
    write(tmp_path, "x\n1\n", "a1.csv")
    assert read(write(tmp_path, "x\n2\n", "a[1].csv")) == {"x": [2]}


def test_a_relative_path_survives_a_change_of_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(write(tmp_path, "x\n1\n").parent)
    dataset = fastlin.scan("data.csv")
    monkeypatch.chdir(tmp_path.parent)
    assert gather(dataset)[0].to_pydict() == {"x": [1]}


def test_files_may_differ_in_dialect_and_column_order(tmp_path):
    one = write(tmp_path, "x,zip,note,y\n1.5,10001,,0\n", "1.csv")
    write(tmp_path, "x,zip,note,y\n", "2.csv")
    three = write(tmp_path, "y;note;zip;x;\n1;hi;00501;2,5;\n", "3.csv")
    dataset = fastlin.scan(tmp_path, target="y")
    X, y, _ = gather(dataset)
    assert X.to_pydict() == {"x": [1.5, 2.5], "zip": ["10001", "00501"], "note": [None, "hi"]}
    assert y.tolist() == [0, 1]
    assert [dataset.detected["delimiter"][str(path)] for path in (one, three)] == [",", ";"]
    assert read(tmp_path, target="y", **overrides(dataset)) == X.to_pydict()


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ("a\n1\n", r"1.csv has the column 'b' and .*2.csv does not"),
        ("a,b,c\n1,2,3\n", r"2.csv has the column 'c' and .*1.csv does not"),
        ("a,b\n1,word\n", r"'b' is text in .*2.csv and number in .*1.csv"),
    ],
)
def test_files_that_disagree(tmp_path, second, message):
    write(tmp_path, "a,b\n1,2\n", "1.csv")
    write(tmp_path, second, "2.csv")
    with pytest.raises(ValueError, match=message):
        fastlin.scan(tmp_path)
    assert read(tmp_path, columns=["a"]) == {"a": [1, 1]}


@pytest.mark.parametrize("text", ["+1 1:0.5 3:1\n-1 2:1\n", "# note\n0\n1 qid:1 3:1 # a, b\n"])
def test_libsvm_is_recognised(tmp_path, text):
    dataset = fastlin.scan(write(tmp_path, text, "train"), n_features=4)
    assert dataset.detected["format"] == "libsvm"
    assert next(iter(dataset.batches())).X.shape == (2, 4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "Label"}, "no column 'Label'.*Did you mean 'label'"),
        ({"target": 2}, "no column 2"),
        ({"types": {"z": "text"}}, r"no column 'z' \(named in types=\)"),
        ({"types": {"x": float}}, "types must map"),
        ({"target": "label", "columns": ["x", "label"]}, "'label' is named twice"),
        ({"target": 0, "weight": 1}, "no column left"),
        ({"format": "xls"}, "format must be"),
        ({"format": "xlsx"}, "not an .xlsx workbook"),
        ({"sheet": 0}, "sheet= does not apply"),
        ({"n_features": 3}, "n_features= does not apply"),
        ({"zero_based": False}, "zero_based= does not apply"),
        ({"delimiter": "::"}, "delimiter must be one ASCII character"),
        ({"encoding": "rot13"}, "encoding must be"),
        ({"skip_lines": -1}, "skip_lines must be"),
        ({"skip_lines": 5}, "no rows below skip_lines"),
        ({"header": 0}, "header must be True or False"),
        ({"decimal": ",", "thousands": ","}, "must differ"),
        ({"format": "parquet"}, "not Parquet"),
        ({"format": "npy"}, "not a .npy file"),
    ],
)
def test_bad_arguments(tmp_path, options, message):
    with pytest.raises(ValueError, match=message):
        fastlin.scan(write(tmp_path, "x,label\n1,a\n"), **options)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"\n \n", "has no rows"),
        (b"x,y\n", "a header and no rows"),
        (b'[{"x": 1}]\n', "is one JSON document"),
        (b"\0\0\0\1\0\0\x08\0" * 50, "is not text"),
    ],
)
def test_files_that_are_no_tables(tmp_path, content, message):
    with pytest.raises(ValueError, match=f"data.csv .*{message}"):
        fastlin.scan(write(tmp_path, content))


def test_bad_paths(tmp_path):
    with pytest.raises(FileNotFoundError, match="No file matches"):
        fastlin.scan(tmp_path / "*.csv")
    with pytest.raises(FileNotFoundError, match="No data file"):
        fastlin.scan(tmp_path)
    with pytest.raises(ValueError, match="local files only"):
        fastlin.scan(tmp_path.as_uri())
    with pytest.raises(ValueError, match="named twice"):
        fastlin.scan([write(tmp_path, "x\n1\n")] * 2)
    with pytest.raises(TypeError, match="from_batches"):
        fastlin.scan([[1, 2]])
