"""The arguments of the timed calls: each workload by name, at the full or the quick size."""

import hashlib
import inspect
import pickle
from functools import cache
from importlib.metadata import version
from pathlib import Path

import numpy as np
import scipy.sparse as sp

from benchmarks import workloads

STORE = Path(__file__).parents[1] / ".benchmarks"
_CORNER = 1_000
_QUICK_ROWS = 2_000
_QUICK_COLUMNS = 3_000


@cache
def load(name, quick):
    """The tuple of arrays called ``name``. Calls share it, so none may change it."""
    return _BUILDERS[name](quick)


def register(name, build):
    """Add a workload, which ``build(quick)`` makes."""
    _BUILDERS[name] = build


def head(arrays, rows):
    """The first rows of each array."""
    return tuple(array[:rows].copy() for array in arrays)


def corner(arrays):
    """The first rows, and of a sparse matrix the first columns, which its solvers' time also grows with."""
    return tuple(a[:, :_CORNER] if sp.issparse(a) else a for a in head(arrays, _CORNER))


def stored(name, key, build):
    """``build()``, kept on disk until ``key`` changes."""
    path = STORE / "cache" / f"{name}-{hashlib.sha256(key.encode()).hexdigest()[:12]}.pickle"
    if path.exists():
        return pickle.loads(path.read_bytes())
    value = build()
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(".draft")
    draft.write_bytes(pickle.dumps(value, protocol=5))
    draft.replace(path)
    return value


def _generated(workload, **quick_shape):
    return lambda quick: workload(**quick_shape) if quick else workload()


def _real(workload, stand_in):
    """A quick run has no time to read and vectorise, so it gets generated rows of the same kind."""

    def build(quick):
        if quick:
            return stand_in()
        key = inspect.getsource(workloads) + version("scikit-learn") + version("scipy")
        return stored(workload.__name__, key, workload)

    return build


def _small_images():
    X, y = workloads.tall(_QUICK_ROWS, 30, classes=10)
    return X.astype(np.float32), y


def _pixels(quick):
    X, y = load("fashion", quick)
    return np.rint(255 * X), y


def _small_embeddings(n=500, d=24):
    return workloads.embeddings(n, d, classes=25)


def _small_texts(classes=2, columns=_QUICK_COLUMNS):
    X, _ = workloads.wide(_QUICK_ROWS, columns, per_row=20)
    rng = np.random.default_rng(1)
    scores = X @ (4 * rng.standard_normal((columns, classes))) + rng.gumbel(size=(_QUICK_ROWS, classes))
    return X, scores.argmax(axis=1)


def _small_tags():
    """The first rows have every label, since they are also fitted alone."""
    X, _ = workloads.wide(2 * _QUICK_ROWS, _QUICK_COLUMNS, per_row=40)
    X, Y = workloads.words_as_labels(X, 10)
    Y[:10] |= np.eye(10, dtype=Y.dtype)
    return X, Y


def _levels(quick):
    X, y = load("tall", quick)
    deciles = np.quantile(X[:10_000], np.arange(1, 10) / 10)
    return np.searchsorted(deciles, X), y


def _weighted_scores(quick):
    y, score = load("scores", quick)
    return y, score, np.random.default_rng(1).uniform(0.5, 2, len(y))


def _cut_scores(quick):
    y, score = load("scores", quick)
    return y, (score > 0.3).astype(np.int64)


def _probabilities(quick):
    rng = np.random.default_rng(0)
    proba = rng.dirichlet(np.ones(5), 5_000 if quick else 1_000_000)
    return (np.log(proba) + rng.gumbel(size=proba.shape)).argmax(axis=1), proba


def _grouped_scores(quick):
    y, score = workloads.scores(20_000 if quick else 5_000_000, positive_rate=0.3)
    return y, score, np.random.default_rng(1).permutation(len(y)) // 5


_BUILDERS = {
    "tall": _generated(workloads.tall, n=10_000, d=20),
    "unscaled": _generated(workloads.unscaled, n=10_000, d=20),
    "wide": _generated(workloads.wide, n=5_000, d=_QUICK_COLUMNS, per_row=20),
    "tall(200, 20)": lambda quick: workloads.tall(200, 20),
    "tall(200000, 50, classes=5)": lambda quick: workloads.tall(5_000 if quick else 200_000, classes=5),
    "tall, 10 levels a column": _levels,
    "convolutions(300, 20000)": lambda quick: workloads.convolutions(
        *((60, 200) if quick else (300, 20_000))
    ),
    "convolutions(2000, 10000)": lambda quick: workloads.convolutions(
        *((90, 300) if quick else (2000, 10_000))
    ),
    "fashion": _real(workloads.fashion, _small_images),
    "fashion, pixels from 0 to 255": _pixels,
    "banking": _real(workloads.banking, _small_embeddings),
    "few_shot": _real(workloads.few_shot, lambda: _small_embeddings(200, 128)),
    "embeddings": _generated(workloads.embeddings, n=500, d=24, classes=25),
    "imdb": _real(workloads.imdb, _small_texts),
    "imdb, 10,000 rows": lambda quick: head(load("imdb", quick), 10_000),
    "newsgroups": _real(workloads.newsgroups, lambda: _small_texts(classes=5)),
    "tags": _real(workloads.tags, _small_tags),
    "a9a": _real(workloads.a9a, lambda: _small_texts(columns=123)),
    "flights": _real(workloads.flights, lambda: _small_texts(columns=190)),
    "scores": _generated(workloads.scores, n=20_000),
    "scores, weighted": _weighted_scores,
    "scores, cut at 0.3": _cut_scores,
    "scores(1000000)": lambda quick: workloads.scores(20_000 if quick else 1_000_000),
    "scores(100000)": lambda quick: workloads.scores(5_000 if quick else 100_000),
    "scores(5000000), a million groups": _grouped_scores,
    "probabilities(1000000, 5)": _probabilities,
    "scores(1000)": lambda quick: workloads.scores(1000),
}
