"""A pandas table's way into SQLite, DuckDB and ONNX Runtime, and the predictions' way back."""

import datetime as dt
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from fastlin.io import to_onnx, to_sql


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


def _for_sqlite(cell):
    if pd.isna(cell):
        return None
    if isinstance(cell, dt.timedelta):
        return cell.total_seconds()
    return cell.isoformat() if isinstance(cell, dt.date | dt.time) else cell


def query(dialect, sql, rows, table="rows"):
    """The result of a statement, in a database that has one table."""
    if dialect == "sqlite":
        database = sqlite3.connect(":memory:")
        database.execute(f"CREATE TABLE {quoted(table)} ({', '.join(map(quoted, rows))})")
        cells = [list(map(_for_sqlite, rows[name].astype(object))) for name in rows]
        marks = ", ".join("?" * len(cells))
        database.executemany(f"INSERT INTO {quoted(table)} VALUES ({marks})", zip(*cells, strict=True))
    else:
        database = pytest.importorskip("duckdb").connect(config={"threads": 2})
        database.register("given", pa.Table.from_pandas(rows, preserve_index=False))
        database.execute(f"CREATE TABLE {quoted(table)} AS SELECT * FROM given")
    with closing(database):
        result = database.execute(sql)
        return pd.DataFrame(result.fetchall(), columns=[column[0] for column in result.description])


def _for_onnx(column, of_type, missing):
    if of_type == "tensor(string)":
        return np.array([missing if pd.isna(cell) else str(cell) for cell in column], object)
    cells = [np.nan if pd.isna(cell) else _as_number(cell) for cell in column.astype(object)]
    return np.array(cells, np.float32 if of_type == "tensor(float)" else float)


def _as_number(cell):
    if isinstance(cell, dt.time):
        cell = pd.Timedelta(cell.isoformat())
    if isinstance(cell, dt.timedelta):
        return cell.total_seconds()
    return pd.Timestamp(cell).timestamp() if isinstance(cell, dt.date | str) else float(cell)


def session(exported):
    pytest.importorskip("onnx").checker.check_model(exported, full_check=True)
    return pytest.importorskip("onnxruntime").InferenceSession(exported.SerializeToString())


def answers(engine, model, rows, **options):
    """The labels, and the probabilities or the scores."""
    if engine != "onnx":
        result = query(engine, to_sql(model, "rows", dialect=engine, **options), rows)
        return result["label"].tolist(), result.iloc[:, 1:].to_numpy(float)
    graph, missing = session(to_onnx(model, **options)), options.get("missing", "")
    labels, values = graph.run(
        None, {x.name: _for_onnx(rows[x.name], x.type, missing) for x in graph.get_inputs()}
    )
    return labels.tolist(), values
