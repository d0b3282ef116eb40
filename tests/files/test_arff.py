"""Weka's ARFF."""

import gzip
from datetime import UTC, datetime

import pytest

import fastlin
from tests.files.support import gather, read, write

TEXT = """% Orchards

@RELATION 'fruit trees'
@ATTRIBUTE\t'tree height'\tREAL
@attribute age integer [0, 99]  % in years
@attribute "owner's note" string
@attribute soil{ 'wet clay' , sand,
   'é, or so'}
@attribute 'class' { 'a b', 'c' }

@DATA
1.5, 2.5, 'it\\'s 5%, "good"', 'wet clay', 'a b'
% One more
?,3,?,'é, or so',c
"""


def save(folder, attributes, *rows):
    lines = ["@relation r", *(f"@attribute {attribute}" for attribute in attributes), "@data", *rows]
    return write(folder, "\n".join(lines), "data.arff")


@pytest.mark.parametrize(
    "saved",
    [
        str.encode,
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: gzip.compress(text.encode()),
    ],
)
def test_as_it_is_saved(tmp_path, saved):
    X, y, _ = gather(fastlin.scan(write(tmp_path, saved(TEXT), "trees"), target=-1))
    assert X.to_pydict() == {
        "tree height": [1.5, None],
        "age": [2.5, 3],
        "owner's note": ['it\'s 5%, "good"', None],
        "soil": ["wet clay", "é, or so"],
    }
    assert y.tolist() == ["a b", "c"]


def test_a_code_page(tmp_path):
    path = write(
        tmp_path, "@attribute town string\n@attribute y {a,b}\n@data\n" + "ň,a\nř,b\n" * 5, "t", "cp1250"
    )
    assert read(path, encoding="cp1250")["town"][:2] == ["ň", "ř"]
    model = fastlin.NaiveBayes().fit(fastlin.scan(path, target="y", encoding="cp1250"))
    with pytest.warns(UserWarning, match="is a guess"):
        later = fastlin.scan(path, target="y")
    assert model.score(later) == 1


def test_a_sparse_row_leaves_out_zeros_and_first_levels(tmp_path):
    path = save(
        tmp_path, ["a numeric", "b numeric", "y {no,yes}"], "{1 2.5, 2 yes}", "{}", "{0 ?}", "1,2,yes"
    )
    assert read(path) == {"a": [0, 0, None, 1], "b": [2.5, 0, 0, 2], "y": ["yes", "no", "no", "yes"]}


def test_levels_of_digits_are_categories_but_labels_are_numbers(tmp_path):
    path = save(tmp_path, ["a {1,2}", "b numeric", "y {-1,1}"], "2,07,-1", "1,8,1")
    X, y, _ = gather(fastlin.scan(path, target="y"))
    assert X.to_pydict() == {"a": ["2", "1"], "b": [7, 8]} and y.tolist() == [-1, 1]
    assert read(path, target="y", types={"a": "number", "b": "text"}) == {"a": [2, 1], "b": ["07", "8"]}


@pytest.mark.parametrize(
    ("pattern", "cell", "zone"),
    [
        ("", "2024-02-01T13:30:00", None),
        ('"yyyy-MM-dd HH:mm:ss"', '"2024-02-01 13:30:00"', None),
        ("'dd/MM/yy h:mm a'", "'01/02/24 1:30 PM'", None),
        ("\"MM.dd.yyyy'T'HHmmZ\"", "02.01.2024T1430+0100", UTC),
    ],
)
def test_dates_follow_their_pattern(tmp_path, pattern, cell, zone):
    path = save(tmp_path, [f"t date {pattern}"], cell, "?")
    assert read(path) == {"t": [datetime(2024, 2, 1, 13, 30, tzinfo=zone), None]}


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("x,2024,no", ", column 'a': 'x' is not a number"),
        ("1,soon,no", ", column 't': 'soon' is not a date"),
        ("1,2024,?", ", column 'y': the label is missing"),
        ("1,2024,maybe", ": .* does not list"),
        ("1,2024", ": .* each of the 3 attributes"),
        ("1,2024,no,{2}", ": .* a weight"),
        ("{3 1}", ": .* each of the 3 attributes"),
        ("1,'\\q',no", ": .* each of the 3 attributes"),
    ],
)
def test_faults_in_rows_are_located(tmp_path, row, message):
    path = save(tmp_path, ["a real", "t date yyyy", "y {no,yes}"], "1,2024,no", "", row)
    with pytest.raises(ValueError, match=f"data.arff, line 8{message}"):
        read(path, target="y")


@pytest.mark.parametrize(
    "attribute", ["bag relational", "two words real", "a string", "b {x,y", "b {}", "b {x y,z}"]
)
def test_faults_in_the_header_are_located(tmp_path, attribute):
    with pytest.raises(ValueError, match="data.arff, line 3: "):
        fastlin.scan(save(tmp_path, ["a real", attribute], "1,x"))


def test_a_header_that_is_cut_short(tmp_path):
    with pytest.raises(ValueError, match="t.arff has no line @data"):
        fastlin.scan(write(tmp_path, TEXT.partition("@DATA")[0], "t.arff"))
