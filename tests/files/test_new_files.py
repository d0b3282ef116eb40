"""A second file, given to a model that was fitted on the first."""

import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline

import fastlin
from fastlin import scan
from tests.files.support import write

TRAIN = "x,room,y\n" + "1,12,no\n2,b,yes\n3,c,no\n4,7,yes\n2,12,no\n3,7,yes\n"


def encoded():
    return make_pipeline(fastlin.TableEncoder(), fastlin.RidgeClassifier())


@pytest.mark.parametrize("rooms", [["12", "7"], [None, None]])
@pytest.mark.parametrize("make", [encoded, fastlin.NaiveBayes])
def test_a_category_stays_one(tmp_path, make, rooms):
    model = make().fit(scan(write(tmp_path, TRAIN), target="y"))
    new = pd.DataFrame({"room": rooms, "x": [2.0, 3.0]})[["x", "room"]]
    new.to_csv(tmp_path / "new.csv", index=False)
    scores = getattr(model, "predict_proba", None) or model.decision_function
    np.testing.assert_allclose(scores(scan(tmp_path / "new.csv")), scores(new))


def test_score_reports_unseen_labels(tmp_path):
    model = encoded().fit(scan(write(tmp_path, TRAIN), target="y"))
    with pytest.warns(UserWarning, match=r"never saw the label 'yes\.'.*'no', 'yes'"):
        assert model.score(scan(write(tmp_path, TRAIN.replace("yes", "yes.")), target="y")) == 0.5


@pytest.mark.parametrize("name", ["LogisticRegression", "MultinomialNB"])
def test_the_base_of_libsvm_is_kept(tmp_path, name):
    train = write(tmp_path, "0 0:1 1:3\n1 2:3\n0 1:2\n1 2:2\n", "train.svm")
    fastlin.save(getattr(fastlin, name)().fit(scan(train)), tmp_path / "m.fastlin")
    model = fastlin.load(tmp_path / "m.fastlin")
    test = write(tmp_path, "0 1:3\n1 2:3\n", "test.svm")
    np.testing.assert_allclose(model.predict_proba(scan(test)), model.predict_proba([[0, 3, 0], [0, 0, 3]]))
    with pytest.raises(ValueError, match="there is an index 0"):
        model.fit(scan(test)).predict(scan(train))
    assert not hasattr(model.fit(np.eye(2), [0, 1]), "zero_based_")


@pytest.mark.parametrize("first", ["t.csv", "t.parquet", "text.parquet"])
def test_zoned_times_mean_the_same_in_each_format(tmp_path, first):
    times = pd.date_range("2024-03-29", periods=30, freq="5h", tz="Europe/Berlin")
    table = pd.DataFrame({"at": times, "y": times.hour > 11})
    table.to_csv(tmp_path / "t.csv", index=False)
    table.to_parquet(tmp_path / "t.parquet")
    table.astype({"at": str}).to_parquet(tmp_path / "text.parquet")
    model = encoded().fit(scan(tmp_path / first, target="y", types={"at": "date"}))
    for name in ("t.csv", "t.parquet"):
        scores = model.decision_function(scan(tmp_path / name, target="y"))
        np.testing.assert_allclose(scores, model.decision_function(table))
