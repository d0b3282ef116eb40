import csv
import io
import json
import shlex
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

from fastlin.cli import main


class Result(NamedTuple):
    out: str
    err: str

    @property
    def rows(self):
        return list(csv.reader(io.StringIO(self.out, newline="")))

    @property
    def json(self):
        return json.loads(self.out, parse_constant=pytest.fail)


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Runs a command in a scratch folder. Paths fill the ``{}`` in it."""
    monkeypatch.chdir(tmp_path)

    def run(command, *paths, status=0):
        returned = main(shlex.split(command.format(*(shlex.quote(str(path)) for path in paths))))
        result = Result(*capsys.readouterr())
        assert returned == status, result.err
        return result

    return run


@pytest.fixture
def refused(run):
    """Runs a mistaken command, which must print one line and change no file; returns the line."""

    def refused(command, *paths, status=1):
        before = {path: path.read_bytes() for path in Path().iterdir()}
        out, err = run(f"{command} -q", *paths, status=status)
        assert (out, err.count("\n"), err[:16]) == ("", 1, "fastlin: error: ")
        assert {path: path.read_bytes() for path in Path().iterdir()} == before
        return err

    return refused


@pytest.fixture
def table(run):
    """Saved as train.csv."""
    rng = np.random.default_rng(0)
    x, town = rng.normal(size=300).round(4), rng.choice(["Oslo", "Bonn", "Rome"], 300)
    label = np.where(2 * x + 3 * (town == "Oslo") - 1 + rng.logistic(size=300) > 0, "yes", "no")
    table = pd.DataFrame({"x": x, "label": label, "town": town, "size": rng.integers(50, size=300)})
    table.to_csv("train.csv", index=False)
    return table


@pytest.fixture
def fitted(run, table):
    """Leaves the model in m.fastlin, and returns its predictions for train.csv."""
    run("fit train.csv --target label -o m.fastlin")
    return run("predict m.fastlin train.csv").out
