"""Agreement with the reference on public data, thinned where the reference would be slow."""

import gzip
import json
from functools import cache

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from sklearn.feature_extraction.text import CountVectorizer

from benchmarks import workloads
from tests.naive_bayes.cases import REFERENCES, every_model

pytestmark = pytest.mark.slow


def _words(name, step):
    lines = gzip.decompress(workloads.data_file(f"large/{name}").read_bytes()).splitlines()[::step]
    rows = [json.loads(line) for line in lines]
    X = CountVectorizer(max_features=1000, dtype=np.float64).fit_transform(row["text"] for row in rows)
    return X, np.unique([row["label"] for row in rows], return_inverse=True)[1]


def _fashion():
    X, y = workloads.fashion("t10k")
    return np.round(X[:1500] * 15), y[:1500]


LOADERS = {
    "fashion": _fashion,
    "imdb": lambda: _words("imdb/train.jsonl.gz", 25),
    "newsgroups": lambda: _words("newsgroups/posts.jsonl.gz", 20),
    "a9a": workloads.a9a,
}


@cache
def _data(name):
    X, y = LOADERS[name]()
    return X, y, (X.toarray() if sp.issparse(X) else X).astype(np.float64)


@every_model
@pytest.mark.parametrize("name", LOADERS)
def test_joint_probabilities_are_those_of_the_reference(Model, name):
    X, y, dense = _data(name)
    held_out = np.arange(len(y)) % 10 == 0
    joint = Model().fit(X[~held_out], y[~held_out]).predict_joint_log_proba(X[held_out])
    expected = REFERENCES[Model](dense[~held_out], y[~held_out], dense[held_out])
    assert_allclose(joint, expected, rtol=1e-9, atol=1e-8)
