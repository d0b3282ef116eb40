"""``fastlin export``."""

import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from numpy.testing import assert_allclose

SQL = "--dialect sqlite --table loans"


def probabilities(result):
    return np.array(result.rows[1:])[:, 1:].astype(float)


@pytest.mark.parametrize("flags", ["--set bases=ramps --set crosses=town+size", "-m auto"])
def test_both_exports_predict_as_the_model_does(run, table, flags):
    run(f"fit train.csv -t label {flags} -o m")
    expected = probabilities(run("predict m train.csv"))

    options = f"{SQL} --schema main --keep size,x --rename town 'the \"town\"'"
    run(f"export m {options} -o m.sql")
    assert run(f"export m {options}").out == Path("m.sql").read_text()
    with closing(sqlite3.connect(":memory:")) as database:
        table.rename(columns={"town": 'the "town"'}).to_sql("loans", database)
        found = pd.read_sql(Path("m.sql").read_text(), database)
    assert found[["size", "x"]].equals(table[["size", "x"]])
    assert_allclose(found[["probability_no", "probability_yes"]], expected, atol=1e-9)

    run("export m -o m.onnx")
    inputs = {
        name: table[name].to_numpy(object if name == "town" else float) for name in ("x", "town", "size")
    }
    assert_allclose(
        onnxruntime.InferenceSession("m.onnx").run(["probabilities"], inputs)[0], expected, atol=1e-9
    )


def test_an_export_replaces_only_an_export(run, refused, fitted):
    for command in f"export m.fastlin {SQL} -o m.sql", "export m.fastlin --format onnx -o graph":
        run(command)
        run(command)
    Path("own.sql").write_text("SELECT 1")
    assert "would be lost" in refused(f"export m.fastlin {SQL} -o own.sql")
    assert "would be lost" in refused(f"export m.fastlin {SQL} --format sql -o graph")
    assert "would be lost" in refused("export m.fastlin --format onnx -o train.csv")
    assert "is also an input" in refused("export m.fastlin --format onnx -o m.fastlin")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("m.fastlin -o m.txt", "shows no format"),
        ("m.fastlin -o m.sql --format onnx", "would mislead"),
        ("m.fastlin --format onnx", "name a file with -o"),
        ("m.fastlin -o m.sql --table t", "needs --dialect"),
        ("m.fastlin -o m.onnx --keep x", "--keep applies only to SQL"),
        (f"m.fastlin {SQL} --dtype float32", "--dtype applies only to ONNX"),
        (f"m.fastlin {SQL} --rename twon t", "--rename has 'twon'"),
        (f"m.fastlin {SQL} --keep label", "--keep has 'label'"),
        ("m.fastlin -o absent/m.onnx", "does not exist"),
        ("train.csv -o m.onnx", "train.csv"),
    ],
)
def test_mistakes(refused, fitted, command, message):
    assert message in refused(f"export {command}")


def test_text_is_refused_by_name(run, refused, table):
    run("fit train.csv -t label --type town=text -o m")
    for flags in f"{SQL} -o m.sql", "-o m.onnx":
        message = refused(f"export m {flags}")
        assert "column 'town'" in message and "--drop 'town'" in message
