"""Folders as Spark, Polars, pandas, DuckDB and Delta Lake write them."""

import gzip
from datetime import UTC, date, datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pyarrow import csv, parquet

import fastlin
from tests.files.support import gather, read, write

ROW = {"a": [1.5], "y": [0]}


def save(folder, name, columns=ROW, **options):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    (csv.write_csv if path.suffix == ".csv" else parquet.write_table)(pa.table(columns), path, **options)
    return path


@pytest.fixture(params=["csv", "parquet"])
def part(request):
    return f"part-0.{request.param}"


@pytest.mark.parametrize(
    ("spelt", "values"),
    [
        (["0.5", "1.5"], [0.5, 1.5]),
        (["1", "1.0E7"], [1.0, 1e7]),
        (["03", "12"], [3, 12]),
        (["-1", "9007199254740993"], [-1, 9007199254740993]),
        (["02134", "10001"], ["02134", "10001"]),
        (["false", "true"], [False, True]),
        (["2024-01-31", "9999-12-31"], [date(2024, 1, 31), date(9999, 12, 31)]),
        (["2024-01-31%2010%3A30%3A00"], [datetime(2024, 1, 31, 10, 30)]),
        (["K%C3%B6ln", "a%2Fb%3Dc+d"], ["Köln", "a/b=c+d"]),
        (["2.5", "NULL", "__HIVE_DEFAULT_PARTITION__"], [2.5, None, None]),
        (["__HIVE_DEFAULT_PARTITION__"], [None]),
    ],
)
def test_partition_values_have_their_type(tmp_path, part, spelt, values):
    for i, text in enumerate(spelt):
        save(tmp_path, f"k={text}/{part}", {"i": [i], "y": [0]})
    table = read(tmp_path, target="y")
    found = [value for _, value in sorted(zip(table["i"], table["k"], strict=True))]
    assert found == values and list(map(type, found)) == list(map(type, values))


def test_partitions_take_any_role(tmp_path, part):
    for label, weight in (("no", 1), ("yes", 3)):
        save(tmp_path, f"way={label}/w={weight}/_m=0{weight}/{part}")
    X, y, weight = gather(fastlin.scan(tmp_path, target="way", weight="w", types={"_m": "text"}))
    assert X.to_pydict() == {"a": [1.5, 1.5], "y": [0, 0], "_m": ["01", "03"]}
    assert (y.tolist(), weight.tolist()) == (["no", "yes"], [1, 3])
    assert list(read(tmp_path, columns=["w", 0]).items()) == [("w", [1, 3]), ("a", [1.5, 1.5])]
    assert read(tmp_path, columns=["way"]) == {"way": ["no", "yes"]}
    save(tmp_path, f"way=__HIVE_DEFAULT_PARTITION__/w=1/_m=1/{part}")
    with pytest.raises(ValueError, match="DEFAULT_PARTITION.*column 'way': the label is missing"):
        read(tmp_path, target="way")


def test_partitions_are_found_by_any_way_of_naming_the_files(tmp_path, part):
    paths = [save(tmp_path, f"run=1/k={k}/{part}") for k in "ab"]
    for path in (tmp_path / "run=1", tmp_path / "run=1/*" / part, paths, [path.parent for path in paths]):
        assert read(path, target="y") == {"a": [1.5, 1.5], "k": ["a", "b"]}
    assert read(paths[0], target="y") == {"a": [1.5]}


def test_a_file_outside_the_partitions_is_named(tmp_path, part):
    save(tmp_path, f"k=1/{part}")
    save(tmp_path, part)
    with pytest.raises(ValueError, match=f"{tmp_path.name}.{part}.*columns="):
        fastlin.scan(tmp_path)


def test_a_partition_that_the_files_hold_too_is_read_once(tmp_path, part):
    save(tmp_path, f"k=a/{part}", {"k": ["a"], "x": [1]})
    assert read(tmp_path) == {"k": ["a"], "x": [1]}
    assert gather(fastlin.scan(tmp_path, target="k"))[1].tolist() == ["a"]


@pytest.mark.parametrize("writer", ["polars", "pandas"])
def test_partitions_of_frame_libraries(tmp_path, writer):
    rows = {"x": [1, 2], "dose": [0.5, 1.25], "day": [date(2024, 1, 31), date(2024, 2, 1)], "s": ["a/b", "é"]}
    if writer == "polars":
        pl.DataFrame(rows).write_parquet(tmp_path, partition_by=["dose", "day", "s"])
    else:
        pd.DataFrame(rows).to_parquet(tmp_path, partition_cols=["dose", "day", "s"])
    assert read(tmp_path) == rows


def test_a_model_reads_a_partitioned_folder_again(tmp_path, part):
    for k, label in (("east", 0), ("west", 1)):
        save(tmp_path, f"old/k={k}/{part}", {"room": ["7", "b"] * 5, "y": [label] * 10})
        save(tmp_path, f"new/k={k}/{part}", {"room": ["7"]})
    model = fastlin.NaiveBayes().fit(fastlin.scan(tmp_path / "old", target="y"))
    assert model.predict(fastlin.scan(tmp_path / "new")).tolist() == [0, 1]


@pytest.mark.parametrize(
    ("log", "name"),
    [("_delta_log/0.json", "Delta Lake"), ("metadata/v1.metadata.json", "Iceberg"), (".hoodie/p", "Hudi")],
)
def test_a_table_with_a_log_is_refused_however_it_is_reached(tmp_path, log, name):
    path = save(tmp_path, "lake/t/k=1/part-0.parquet")
    write(tmp_path, "{}", f"lake/t/{log}")
    (tmp_path / "link").symlink_to(path.parent)
    for way in ("lake", "lake/t", "lake/t/k=1", "lake/**/*.parquet", "lake/t/*", "link", path):
        with pytest.raises(ValueError, match=f"t is an? {name} table"):
            fastlin.scan(tmp_path / way)


@pytest.mark.parametrize("unfinished", ["_temporary/0", "k/_temporary", ".spark-staging-1"])
def test_unfinished_output_is_passed_over(tmp_path, part, unfinished):
    save(tmp_path, f"k/{part}")
    save(tmp_path, f"{unfinished}/{part}", {"a": [9], "y": [9]})
    for name in ("_SUCCESS", "_metadata", f".{part}.crc", "_committed_17"):
        write(tmp_path, "{}", f"k/{name}")
    for path in (tmp_path, tmp_path / "**" / part, tmp_path / "**", tmp_path / "*", tmp_path.rglob(part)):
        assert read(path) == ROW
    assert read(sorted((tmp_path / "k").iterdir())) == ROW
    assert read(tmp_path / unfinished / "*") == {"a": [9], "y": [9]}


@pytest.mark.parametrize("content", [b"", b"\n", b"\xef\xbb\xbf", gzip.compress(b"", mtime=0), b"a,y\n"])
def test_an_empty_part_of_text(tmp_path, content):
    write(tmp_path, content, "k=1/part-0.csv")
    save(tmp_path, "k=2/part-0.csv")
    assert read(tmp_path) == ROW | {"k": [2]}


@pytest.mark.parametrize("columns", [{}, {"a": pa.array([], pa.string())}])
def test_an_empty_part_of_parquet(tmp_path, columns):
    save(tmp_path, "0.parquet", columns)
    write(tmp_path, b"", "1.parquet")
    save(tmp_path, "2.parquet")
    assert read(tmp_path) == ROW


@pytest.mark.parametrize("name", ["b.txt", "b", "b.CSV", "b.dat.gz", "b.csv.1", "sub/000000_0"])
def test_a_part_of_any_name_is_read(tmp_path, name):
    save(tmp_path, "a.csv")
    write(tmp_path, (gzip.compress if name.endswith("gz") else bytes)(b"a,y\n2,1\n"), name)
    for note in ("README.md", "notes.txt", "load.py", "~$a.xlsx"):
        write(tmp_path, "one, two\nthree, four\n", note)
    assert read(tmp_path) == read(tmp_path / "*") == {"a": [1.5, 2], "y": [0, 1]}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("about.txt", "Made on Monday."),
        ("params.json", '{"seed": 1}\n'),
        ("a.csv.bak", "a,y\n1,1\n"),
        ("_b.csv", "a,y\n1,1\n"),
    ],
)
def test_a_doubtful_file_is_named(tmp_path, name, content):
    save(tmp_path, "a.csv")
    write(tmp_path, content, name)
    with pytest.warns(UserWarning, match=f"Not read: .*{name}"):
        assert read(tmp_path) == ROW


def test_a_pattern_reaches_an_underscore_only_by_spelling_it(tmp_path):
    for name, value in (("a.csv", 1), ("_b.csv", 2), ("_old.csv/part-0.csv", 3)):
        save(tmp_path, name, {"a": [value]})
    with pytest.warns(UserWarning, match="Not read: .*_b.csv"):
        assert read(tmp_path / "**/*.csv") == {"a": [1]}
    assert read(tmp_path / "_*.csv") == {"a": [2, 3]}


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("b.csv.zst", b"\x28\xb5\x2f\xfd", "is compressed with zstd"),
        ("b.feather", b"ARROW1", "is an Arrow or Feather file"),
        ("b.avro", b"Obj\x01", "is an Avro file"),
        ("b.txt", b"a,y\n1,1\n", "is csv"),
    ],
)
def test_a_data_file_that_cannot_join_the_others_is_refused(tmp_path, name, content, cause):
    save(tmp_path, "a.parquet")
    write(tmp_path, content, name)
    with pytest.raises(ValueError, match=f"{name} {cause}"):
        fastlin.scan(tmp_path)


def test_links_are_followed_but_count_once(tmp_path):
    save(tmp_path, "t/a.csv")
    (tmp_path / "t/more").symlink_to(save(tmp_path, "elsewhere/b.csv").parent)
    (tmp_path / "t/loop").symlink_to(tmp_path / "t")
    assert read(tmp_path / "t")["a"] == [1.5, 1.5]
    (tmp_path / "t/latest.csv").symlink_to("a.csv")
    with pytest.raises(ValueError, match="latest.csv is named twice .*a.csv"):
        fastlin.scan(tmp_path / "t")
    (tmp_path / "t/a.csv").unlink()
    with pytest.raises(FileNotFoundError, match="latest.csv is a link"):
        fastlin.scan(tmp_path / "t")


@pytest.mark.parametrize("store_schema", [False, True])
def test_far_dates_in_sparks_timestamps(tmp_path, store_schema):
    times = [datetime(9999, 12, 31), datetime(1, 1, 1)]
    save(tmp_path, "0.parquet", {"t": times}, use_deprecated_int96_timestamps=True, store_schema=store_schema)
    save(tmp_path, "1.parquet", {"t": pa.array([1001], pa.timestamp("ns"))})
    save(tmp_path, "2.parquet", {"t": [date(2024, 1, 31)]})
    assert read(tmp_path)["t"] == [*times, datetime(1970, 1, 1, microsecond=1), datetime(2024, 1, 31)]


def test_times_of_several_zones_are_the_same_moments(tmp_path):
    for i, zone in enumerate(["Asia/Tokyo", "+01:00"]):
        save(tmp_path, f"{i}.parquet", {"t": pa.array([0], pa.timestamp("ms", zone))})
    assert read(tmp_path)["t"] == [datetime(1970, 1, 1, tzinfo=UTC)] * 2
    save(tmp_path, "2.parquet", {"t": pa.array([0], pa.timestamp("ms"))})
    with pytest.raises(ValueError, match="'t' is .*2.parquet.*types="):
        fastlin.scan(tmp_path)
    assert read(tmp_path, types={"t": "date"})["t"] == [datetime(1970, 1, 1, tzinfo=UTC)] * 3


@pytest.mark.parametrize("shape", [(3, 4), (3, 2, 2)])
@pytest.mark.parametrize("writer", ["arrow", "polars"])
def test_a_tensor_is_a_column_for_each_value(tmp_path, shape, writer):
    values = np.arange(12.0).reshape(shape)
    if writer == "arrow":
        save(tmp_path, "t.parquet", {"e": pa.FixedShapeTensorArray.from_numpy_ndarray(values)})
    else:
        pl.DataFrame([pl.Series("e", values)]).write_parquet(tmp_path / "t.parquet")
    assert read(tmp_path) == {f"e[{i}]": [i, 4 + i, 8 + i] for i in range(4)}


@pytest.mark.parametrize("pattern", ["", "*/*.parquet", "k=1"])
def test_what_a_spark_stream_did_not_commit_is_not_read(tmp_path, pattern):
    for number, name in enumerate(["first", "failed", "second"]):
        save(tmp_path, f"k=1/part-{name}.parquet", {"a": [number], "y": [0]})
    (tmp_path / "_spark_metadata").mkdir()
    for batch, name in ("9.compact", "first"), ("10", "second"), (".11.tmp", "failed"):
        entry = f'{{"path":"file:///out/k=1/part-{name}.parquet","action":"add"}}'
        (tmp_path / "_spark_metadata" / batch).write_text(f"v1\n{entry}")
    with pytest.warns(UserWarning, match="Not read: .*part-failed"):
        assert read(tmp_path / pattern)["a"] == [0, 2]
    assert read(tmp_path / "k=1/part-failed.parquet")["a"] == [1]
