"""The README's jobs run on small generated data, and first mistakes are told the way out."""

import gzip
import json
import os
import runpy
import shutil
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest

import fastlin

pytestmark = pytest.mark.slow

EXAMPLES = Path(__file__).parents[1] / "examples"


def run_example(path, monkeypatch, *arguments):
    monkeypatch.setattr(sys, "argv", [str(path), *map(str, arguments)])
    return runpy.run_path(str(path), run_name="__main__")


def test_rare_events(tmp_path, monkeypatch):
    rng, n = np.random.default_rng(0), 4_000
    when = pd.Timestamp("2013-01-01") + pd.to_timedelta(rng.integers(365 * 24, size=n), unit="h")
    carrier = rng.choice(["AA", "UA", "EV"], n, p=[0.45, 0.45, 0.1])
    cancelled = rng.random(n) < np.where(carrier == "EV", 0.3, 0.005)
    flights = pd.DataFrame({"month": when.month, "day": when.day, "sched_dep_time": 100 * when.hour}).assign(
        time_hour=when.strftime("%Y-%m-%dT%H:%M:%SZ"),
        dep_time=np.where(cancelled, np.nan, 100 * when.hour),
        carrier=carrier,
        origin=rng.choice(["EWR", "JFK"], n),
        dest=rng.choice(["IAH", "MIA"], n),
        distance=rng.integers(100, 3_000, n),
    )
    flights.to_csv(tmp_path / "flights.csv", index=False, na_rep="NA")
    found = run_example(EXAMPLES / "rare_events.py", monkeypatch, tmp_path / "flights.csv")
    test = found["test"]
    warned = found["model"].predict_proba(flights[test])[:, 1] >= found["threshold"]
    cost, low, high = found["intervals"]["cost per flight"]
    assert cost == pytest.approx(np.mean(warned * ~cancelled[test] + 20 * ~warned * cancelled[test]))
    assert low < cost < high < 20 * cancelled[test].mean()


def test_scorecard(tmp_path, monkeypatch):
    rng, n = np.random.default_rng(0), 3_000
    for part, stop in ("data", ""), ("test", "."):
        census = pd.DataFrame({j: rng.integers(1, 60, n) for j in (0, 2, 4, 10, 11, 12)})
        census = census.join(
            pd.DataFrame({j: rng.choice(["A", "B", "?"], n) for j in (1, 3, 5, 6, 7, 8, 9, 13)})
        )
        is_high = census[4] / 10 + 2 * (census[5] == census[6]) + rng.logistic(size=n) > 4
        census[14] = np.where(is_high, f">50K{stop}", f"<=50K{stop}")
        lines = census.sort_index(axis=1).to_csv(header=False, index=False).replace(",", ", ")
        (tmp_path / f"adult.{part}").write_text("|1x3 Cross validator\n" * len(stop) + lines)
    found = run_example(EXAMPLES / "scorecard.py", monkeypatch, tmp_path)
    assert found["model"].crosses_ == [("marital", "occupation")]
    assert fastlin.metrics.roc_auc_score(is_high, found["probability"]) > 0.8
    np.testing.assert_allclose(found["in_sql"], found["probability"])


def test_text_service(tmp_path, monkeypatch):
    rng, script, model = np.random.default_rng(0), EXAMPLES / "text_service.py", tmp_path / "reviews.fastlin"
    with gzip.open(tmp_path / "train.jsonl.gz", "wt") as file:
        for label, word in [("neg", "dull"), ("pos", "funny")] * 50:
            text = " ".join([word, *(f"w{k}" for k in rng.integers(200, size=8))])
            print(json.dumps({"text": text, "label": label}), file=file)
    run_example(script, monkeypatch, "train", tmp_path / "train.jsonl.gz", model)
    texts = ["So FUNNY!", "dull, w3"]
    served = subprocess.run(
        [sys.executable, "-W", "error", script, "serve", model],
        input="\n".join(texts),
        env=os.environ | {"PYTHONPATH": str(Path(fastlin.__file__).parents[1])},
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    )
    answers = pd.DataFrame(map(json.loads, served.stdout.splitlines()))
    assert answers["label"].tolist() == ["pos", "neg"]
    np.testing.assert_allclose(answers["probability"], fastlin.load(model).predict_proba(texts).max(axis=1))


@pytest.mark.filterwarnings("ignore:.*alpha:FutureWarning")  # scikit-learn 1.10 renames its own C.
def test_drop_in_gives_what_scikit_learn_does(tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    age, job = rng.uniform(20, 70, 400), rng.choice(["clerk", "cook", "pilot"], 400)
    income = np.where((age - 45) / 10 + (job == "pilot") + rng.logistic(size=400) > 0, ">50K", "<=50K")
    pd.DataFrame({0: age, 1: job, 2: income}).to_csv(tmp_path / "adult.data", header=False, index=False)
    script, original = EXAMPLES / "drop_in.py", tmp_path / "original.py"
    original.write_text(script.read_text(encoding="utf-8").replace("from fastlin.", "from sklearn."))
    with joblib.parallel_config("sequential"):  # Worker processes are the subject of tests/embedding.
        ours, theirs = (
            run_example(path, monkeypatch, tmp_path / "adult.data") for path in (script, original)
        )
    assert ours["LinearSVC"] is fastlin.LinearSVC is not theirs["LinearSVC"]
    assert ours["search"].best_index_ == theirs["search"].best_index_
    for name, value in ours["results"].items():
        np.testing.assert_allclose(value, theirs["results"][name], atol=1e-3)


@pytest.mark.parametrize(
    "module", ["discriminant_analysis", "linear_model", "multiclass", "naive_bayes", "svm"]
)
def test_each_model_is_under_scikit_learns_path(module):
    ours, theirs = import_module(f"fastlin.{module}"), import_module(f"sklearn.{module}")
    shared = {name: getattr(fastlin, name) for name in theirs.__all__ if name in fastlin.__all__}
    assert {name: getattr(ours, name) for name in ours.__all__} == shared


@pytest.mark.parametrize(
    ("X", "y", "advice"),
    [
        ("train.csv", "label", r"fastlin\.scan\(path"),
        (Path("train.csv"), None, r"fastlin\.scan\(path"),
        (["good", "bad"], [1, 0], "holds texts. Put fastlin.TableEncoder"),
        ([{"a": 1}, {"a": 2}], [1, 0], "holds records. Put fastlin.TableEncoder"),
        ([[1], [2]], "label", "Pass the column itself"),
    ],
)
def test_a_first_mistake_is_told_the_way_out(X, y, advice):
    with pytest.raises(ValueError, match=advice):
        fastlin.LogisticRegression().fit(X, y)


def test_save_takes_numpy_numbers_as_notes_and_knows_its_order(tmp_path):
    model, path = fastlin.GaussianNB(), tmp_path / "model.fastlin"
    fastlin.save(model, path, metadata={"rows": np.int64(3), "at": [np.float32(0.5), {"ok": np.True_}]})
    assert fastlin.io.load_metadata(path) == {"rows": 3, "at": [0.5, {"ok": True}]}
    with pytest.raises(ValueError, match="the model first and the path second"):
        fastlin.save(path, model)


def test_an_unbuilt_clone_says_so(tmp_path):
    built = shutil.ignore_patterns("*.so", "*.pyd", "__pycache__")
    shutil.copytree(Path(fastlin.__file__).parent, tmp_path / "fastlin", ignore=built)
    command = [sys.executable, "-E", "-S", "-c", "import fastlin._ext"]
    failed = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert "start Python in another folder" in failed.stderr.splitlines()[-1]
