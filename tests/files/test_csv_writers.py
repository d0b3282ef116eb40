"""Tables as particular programs write them."""

import pytest

from fastlin import scan
from tests.files.support import gather, read, write


@pytest.mark.parametrize(
    "text",
    [
        pytest.param('"x" "y"\n"7" 1.5 "a"\n"3" 2 "b"\n', id="write.table of a subset"),
        pytest.param("# x y\n1.5 a\n2 b\n", id="savetxt"),
        pytest.param("  x  | y\n-----+---\n 1.5 | a\n   2 | b\n", id="psql"),
        pytest.param("x,y\n---,-\n1.5,a\n2,b\n", id="sqlcmd"),
    ],
)
def test_the_table_is_found(tmp_path, text):
    X, y, _ = gather(scan(write(tmp_path, text), target="y"))
    assert (X.to_pydict(), list(y)) == ({"x": [1.5, 2]}, ["a", "b"])


def test_the_index_of_joined_frames_is_no_feature(tmp_path):
    assert read(write(tmp_path, ",x\n" + "".join(f"{i % 9},5\n" for i in range(18)))) == {"x": [5] * 18}


def test_positions_as_names_above_flags(tmp_path):
    assert read(write(tmp_path, "0,1,2\n" + "0,1,1\n1,0,0\n" * 10))["2"] == [1, 0] * 10


@pytest.mark.parametrize("town", ["Oslo", "Rome"])
def test_a_first_row_with_one_value_is_no_title(tmp_path, town):
    assert read(write(tmp_path, f",{town},\n1,Bonn,2\n3,Oslo,4\n"))["1"] == [town, "Bonn", "Oslo"]


@pytest.mark.parametrize("text", ["x,z\n1,2\n,\n3,4\n", "x\n1\n\n3\n"])
def test_an_empty_row_keeps_its_place(tmp_path, text):
    assert read(write(tmp_path, text))["x"] == [1, None, 3]
