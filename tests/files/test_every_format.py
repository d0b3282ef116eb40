"""What holds for each format with named columns, in Python and on the command line."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline

import fastlin
from fastlin.cli import main
from tests.files.support import read, write


def to_arff(table, path):
    kinds = {name: "real" if table[name].dtype.kind in "if" else "string" for name in table}
    header = "".join(f"@attribute {name} {kind}\n" for name, kind in kinds.items())
    path.write_text(f"@relation r\n{header}@data\n" + table.to_csv(index=False, header=False, na_rep="?"))


WRITERS = {
    "csv": lambda table, path: table.to_csv(path, index=False),
    "parquet": lambda table, path: table.to_parquet(path),
    "xlsx": lambda table, path: table.to_excel(path, index=False),
    "jsonl": lambda table, path: table.to_json(path, orient="records", lines=True),
    "arff": to_arff,
}
TABLE = pd.DataFrame(
    {"x": np.arange(60) % 7 / 4, "room": ["12", "b", "7"] * 20, "y": ["no", "no", "yes"] * 20}
)


@pytest.fixture(params=WRITERS)
def save(request, tmp_path):
    def save(table, name):
        path = tmp_path / f"{name}.{request.param}"
        path.parent.mkdir(parents=True, exist_ok=True)
        WRITERS[request.param](table, path)
        return str(path)

    return save


def run(capsys, *words):
    capsys.readouterr()
    assert main([*map(str, words), "-q"]) == 0
    return capsys.readouterr().out


@pytest.mark.parametrize("rooms", [[12, 7], [None, None]])
def test_a_later_file_has_the_types_of_the_fit(save, rooms):
    model = make_pipeline(fastlin.TableEncoder(), fastlin.LogisticRegression())
    model.fit(fastlin.scan(save(TABLE, "train"), target="y"))
    new = pd.DataFrame({"x": [0.5, 1.5], "room": rooms})
    expected = model.predict_proba(new.assign(room=[room and str(room) for room in rooms]))
    np.testing.assert_allclose(model.predict_proba(fastlin.scan(save(new, "new"))), expected)


@pytest.mark.parametrize("level", ["NA", "?", ""])
def test_a_level_of_the_fit_is_no_marker_of_a_gap(save, tmp_path, capsys, level):
    table = TABLE.replace("b", level).replace("7", "c")
    path = save(table, "new")
    if path.endswith("arff") and level != "NA":
        pytest.skip("ARFF has its own mark for a gap.")
    models = [make_pipeline(fastlin.TableEncoder(), fastlin.LogisticRegression())]
    for model in models + [fastlin.NaiveBayes()] * bool(level):
        expected = model.fit(table[["x", "room"]], table.y).predict_proba(table[["x", "room"]])
        np.testing.assert_allclose(model.predict_proba(fastlin.scan(path, target="y")), expected)
        fastlin.save(model, tmp_path / "m")
        lines = run(capsys, "predict", tmp_path / "m", path).splitlines()[1:]
        np.testing.assert_allclose([float(line.split(",")[-1]) for line in lines], expected[:, 1])


MOMENTS = pd.Series(pd.date_range("2024-01-01", periods=60, freq="7h", tz="+09:00"))


@pytest.mark.parametrize(
    ("format", "column"),
    [
        ("parquet", pd.Categorical([3, 1, None, 2] * 15)),
        ("parquet", MOMENTS - MOMENTS[0]),
        ("parquet", MOMENTS),
        ("csv", MOMENTS),
        ("csv", MOMENTS.dt.strftime("%Y-%m-%dT%H:%M-0330")),
        ("jsonl", MOMENTS.astype(str)),
    ],
    ids=["codes", "durations", "parquet-offset", "csv-offset", "csv-short-offset", "jsonl-offset"],
)
def test_a_file_gives_the_model_of_the_table_in_memory(tmp_path, format, column):
    table = TABLE.assign(c=column)[["x", "c", "y"]]
    WRITERS[format](table, path := tmp_path / "t")
    rows, X = fastlin.scan(path, target="y"), table[["x", "c"]]
    for make in (
        lambda: make_pipeline(fastlin.TableEncoder(), fastlin.RidgeClassifier()),
        fastlin.TableClassifier,
    ):
        expected, found = make().fit(X, table.y).decision_function(X), make().fit(rows)
        np.testing.assert_allclose(found.decision_function(X), expected, atol=1e-4)
        np.testing.assert_allclose(found.decision_function(rows), expected, atol=1e-4)


def test_a_later_partition_has_the_type_of_the_fit(save, tmp_path):
    for room, rows in TABLE.groupby("room"):
        save(rows[["x", "y"]], f"old/room={room}/part")
    save(TABLE[["x"]].head(1), "new/room=12/part")
    save(TABLE[["x"]].head(1), "new/room=7/part")
    model = fastlin.NaiveBayes().fit(fastlin.scan(tmp_path / "old", target="y"))
    assert model.predict(fastlin.scan(tmp_path / "new")).tolist() == ["yes", "no"]


def test_a_partition_that_the_fit_lacked_is_left_out(save, tmp_path):
    model = fastlin.LogisticRegression().fit(TABLE[["x"]], TABLE.x > 0.6)
    save(pd.DataFrame({"x": [0.25, 1.5]}), "new/day=2024-01-31/part")
    assert model.predict(fastlin.scan(tmp_path / "new")).tolist() == [False, True]


@pytest.mark.parametrize("is_partitioned", [False, True])
def test_the_command_line(save, tmp_path, capsys, is_partitioned):
    if is_partitioned:
        for label, rows in TABLE.replace("7", "c").groupby("y"):
            save(rows[["x", "room"]], f"t/y={label}/part")
    path, model = tmp_path / "t" if is_partitioned else save(TABLE, "t"), tmp_path / "m"
    run(capsys, "fit", path, "-t", "y", "-o", model)
    report = json.loads(run(capsys, "evaluate", model, path, "--json"))
    assert (report["rows"], report["accuracy"]) == (60, 1)
    lines = run(capsys, "predict", model, path, "--keep", "y").splitlines()[1:]
    assert len(lines) == 60 and all(line.split(",")[0] == line.split(",")[1] for line in lines)


def test_the_sheet_of_the_fit_serves_where_it_is_there(tmp_path, capsys):
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        TABLE.head(6).to_excel(book, sheet_name="Old", index=False)
        TABLE.to_excel(book, sheet_name="New", index=False)
    TABLE.head(9).to_excel(tmp_path / "n.xlsx", index=False)
    run(capsys, "fit", tmp_path / "t.xlsx", "--sheet", "New", "-t", "y", "-o", tmp_path / "m")
    for name, flags, rows in (("t.xlsx", [], 60), ("t.xlsx", ["--sheet", 0], 6), ("n.xlsx", [], 9)):
        assert (
            json.loads(run(capsys, "evaluate", tmp_path / "m", tmp_path / name, "--json", *flags))["rows"]
            == rows
        )


def test_levels_of_bytes_that_are_no_text(tmp_path, capsys):
    TABLE.assign(room=[b"\xff\x00", None, b"\xfe\x01"] * 20).to_parquet(path := tmp_path / "t.parquet")
    run(capsys, "fit", path, "-t", "y", "-o", tmp_path / "m")
    assert json.loads(run(capsys, "evaluate", tmp_path / "m", path, "--json"))["accuracy"] == 1


def test_a_first_column_of_lists_can_be_dropped(tmp_path, capsys):
    TABLE.assign(tags=[["a"]] * 60)[["tags", *TABLE]].to_parquet(tmp_path / "t.parquet")
    run(capsys, "fit", tmp_path / "t.parquet", "--drop", "tags", "-t", "y", "-o", tmp_path / "m")
    assert fastlin.load(tmp_path / "m").feature_names_in_.tolist() == ["x", "room"]


@pytest.mark.parametrize(
    "text", ['{"a": 1}\n\n{"a": "%s"}\n', "@attribute a string\n@data\n%s\n"], ids=["jsonl", "arff"]
)
def test_a_line_over_the_limit(tmp_path, monkeypatch, text):
    monkeypatch.setattr("fastlin.io._readers.limits.MAX_LINE_BYTES", 1 << 20)
    with pytest.raises(ValueError, match="line 3: the row is longer than the limit"):
        read(write(tmp_path, text % ("x" * (3 << 19)), "t"))


def test_predictions_line_up_with_the_rows_though_the_scan_names_a_target(save):
    model = make_pipeline(fastlin.TableEncoder(), fastlin.LogisticRegression())
    model.fit(fastlin.scan(save(TABLE, "train"), target="y"))
    gapped = TABLE.reindex([0, -1, 1, -1, 2])
    found = model.predict_proba(fastlin.scan(save(gapped, "new"), target="y"))
    np.testing.assert_allclose(found, model.predict_proba(gapped))
