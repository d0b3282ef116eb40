"""No column's signal is thrown away, and none gives the label away."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fastlin

LABELS = np.repeat([0, 1], 100)
AMOUNTS = np.random.default_rng(0).integers(100, 5000, 1000).tolist()


def sorted_table(name, values):
    return pd.DataFrame({name: values, "size": 3 * LABELS + np.sin(np.arange(200)), "y": LABELS})


def features(run, arguments):
    run(f"fit {arguments} -o m")
    return list(fastlin.load("m")[0].kinds_)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        *((name, range(1, 201)) for name in ("Id", "rownames", "PassengerId", "Sr. No.", "#", "X", "编号")),
        *((name, range(1, 201)) for name in ("n", "i", "rn", "Order", "V1", "_c0", "column00")),
        ("Unnamed: 0", range(200)),
        ("customer_id", range(7001, 7201)),
        ("index", np.random.default_rng(0).permutation(900)[:200]),
        ("id", [f"{i:04}" for i in range(200)]),
    ],
)
def test_a_row_counter_is_no_feature(run, name, values):
    sorted_table(name, values).to_csv("t.csv", index=False)
    assert f"Left out {name!r}" in run("fit t.csv -t y -o m").err
    assert list(fastlin.load("m")[0].kinds_) == ["size"]


def test_a_row_counter_in_other_layouts(run):
    table = sorted_table("Id", range(1, 201))
    table.to_parquet("t.parquet")
    table.to_csv("bare.csv", index=False, header=False)
    for part in range(10):
        table[20 * part :][:20].assign(Id=range(20)).to_csv(f"part{part}.csv", index=False)
    assert features(run, "t.parquet -t y") == features(run, "'part*.csv' -t y") == ["size"]
    assert features(run, "bare.csv -t -1") == ["1"]
    assert run("evaluate m bare.csv --json").json["accuracy"] == 1
    for flag in "--columns Id,size", "--type Id=number":
        assert features(run, f"t.parquet -t y {flag}") == ["Id", "size"]


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("day", range(1, 201)),
        ("week_no", range(1, 201)),
        ("n", np.random.default_rng(0).permutation(900)[:200]),
        ("index", np.arange(200) + 0.5),
        ("store_id", np.arange(200) % 7),
        ("line", np.arange(200) % 10),
    ],
)
def test_a_real_feature_stays(run, name, values):
    sorted_table(name, values).to_csv("t.csv", index=False)
    assert ("counts up with the rows" in run("fit t.csv -t y -o m").err) == isinstance(values, range)
    assert list(fastlin.load("m")[0].kinds_) == [name, "size"]


def write_amounts(cell):
    rows = (f"{cell(i, value)};{int(value > 2550)}" for i, value in enumerate(AMOUNTS))
    Path("t.csv").write_text("\n".join(["amount;y", *rows]))


def stray(i):
    return None if i % 25 else ["<100", "unknown", "tbd", "x"][i // 25 % 4]


@pytest.mark.parametrize(
    "cell",
    [
        lambda i, value: stray(i) or value,
        lambda i, value: f"{value:05d}",
        lambda i, value: 17 * 10**14 + value * 10**9,
        lambda i, value: f"{value}kg",
    ],
    ids=["stray words", "padded with zeros", "microseconds", "a unit without a blank"],
)
def test_amounts_are_learnt_from(run, cell):
    write_amounts(cell)
    run("fit t.csv -t y -o m")
    assert run("evaluate m t.csv --json").json["accuracy"] > 0.9


@pytest.mark.parametrize(
    "cell",
    [
        lambda i, value: stray(i) or f"{value},5",
        lambda i, value: stray(i) or f"${value}",
        lambda i, value: f"{value} g" if i % 3 else f"{value / 1000:.2f} kg",
    ],
    ids=["decimal commas", "currency", "two units"],
)
def test_amounts_that_no_model_could_read_are_refused(refused, cell):
    write_amounts(cell)
    assert "line 2, column 'amount'" in refused("fit t.csv -t y -o m")


def test_a_column_declared_text_is_free_text(run):
    rows = (
        f"{colour} {thing},{int(colour == 'red')}" for colour in ("red", "blue") for thing in ("car", "hat")
    )
    Path("t.csv").write_text("\n".join(["title,y", *list(rows) * 30]))
    Path("new.csv").write_text("title,y\nred bus,1\nblue bus,0\n")
    run("fit t.csv -t y --type title=text -o m")
    assert fastlin.load("m")[0].kinds_ == {"title": "text"}
    assert run("evaluate m new.csv --json").json["accuracy"] == 1


@pytest.mark.parametrize("target", ["y", "-1"])
def test_a_second_header_that_only_its_label_shows_is_no_class(run, refused, target):
    rows = (f"note {i},{'ab'[i % 2]}" for i in range(20))
    Path("t.csv").write_text("\n".join(["text,y", ",Response", *rows]))
    assert "line 2 looks like a second row" in refused(f"fit t.csv -t {target} -o m")
    run(f"fit t.csv -t {target} -o m --header")
    assert run("evaluate m t.csv --json").json["rows"] == 21
