"""The named workloads of the benchmarks.

Each function returns ``(X, y)``; ``scores`` returns ``(y_true, y_score)``.
The generated ones are seeded. The real ones read ``large/`` under ``$FASTLIN_DATA``.
"""

import gzip
import json
import os
from pathlib import Path

import numpy as np
import scipy.sparse as sp

DATA = Path(os.environ.get("FASTLIN_DATA") or Path(__file__).parents[2] / "shared" / "data")


def data_file(name):
    """The path of a public data file; skips the running test where it is absent."""
    if not (DATA / name).exists():
        import pytest

        pytest.skip(f"{name} is not under $FASTLIN_DATA; docs/reference.md says where it is published")
    return DATA / name


def tall(n=1_000_000, d=50, classes=2, seed=0):
    """Dense float64 rows; neighbouring columns correlate at 0.8."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, d))
    for j in range(1, d):
        X[:, j] = 0.8 * X[:, j - 1] + 0.6 * X[:, j]
    W = rng.standard_normal((d, classes)) * (1.5 / np.sqrt(d))
    return X, (X @ W + rng.gumbel(size=(n, classes))).argmax(axis=1)


def unscaled(n=1_000_000, d=50, seed=0):
    """``tall`` with column scales from 0.01 to 1000 and offsets up to 1000."""
    X, y = tall(n, d, seed=seed)
    rng = np.random.default_rng(seed + 1)
    return X * 10.0 ** rng.uniform(-2, 3, d) + 10.0 ** rng.uniform(-1, 3, d), y


def wide(n=500_000, d=200_000, per_row=60, seed=0):
    """CSR rows of unit length whose column frequencies follow Zipf's law."""
    from sklearn.preprocessing import normalize

    rng = np.random.default_rng(seed)
    frequency = 1 / (np.arange(d) + 10.0)
    ranks = np.searchsorted(np.cumsum(frequency / frequency.sum()), rng.random(n * per_row))
    columns = rng.permutation(d)[np.minimum(ranks, d - 1)].astype(np.int32)
    starts = np.arange(0, n * per_row + 1, per_row, dtype=np.int32)
    X = sp.csr_matrix((rng.exponential(size=n * per_row), columns, starts), shape=(n, d))
    X.sum_duplicates()
    X = normalize(X)
    z = X @ (4 * rng.standard_normal(d))
    return X, (z - np.median(z) + rng.logistic(size=n) > 0).astype(np.int64)


def convolutions(n, kernels, classes=5, length=128, seed=0):
    """Time series as ROCKET sees them: for each random kernel, the share of its outputs above a bias.

    The float32 columns are standardised, and strongly correlated.
    """
    rng, y = np.random.default_rng(seed), np.arange(n) % classes
    series = rng.standard_normal((classes, length))[y] / 4 + rng.standard_normal((n, length))
    series, columns = series.cumsum(axis=1).astype(np.float32), []
    for _ in range(kernels // 100):
        step, weights = int(rng.integers(1, 12)), rng.standard_normal((9, 100), np.float32)
        windows = np.lib.stride_tricks.sliding_window_view(series, 8 * step + 1, axis=1)[:, :, ::step]
        outputs = np.ascontiguousarray(windows) @ (weights - weights.mean(axis=0))
        columns.append((outputs > rng.uniform(-1, 1, 100).astype(np.float32)).mean(axis=1, dtype=np.float32))
    X = np.hstack(columns)
    return (X - X.mean(axis=0)) / X.std(axis=0), y


def genotypes(n=2_000, d=20_000, causes=50, seed=0):
    """Counts of 0, 1 or 2 as float64; a few columns cause the label."""
    rng = np.random.default_rng(seed)
    X = rng.binomial(2, rng.uniform(0.05, 0.5, d), (n, d)).astype(float)
    z = X[:, :causes] @ (0.6 * rng.standard_normal(causes))
    return X, (z - z.mean() + rng.logistic(size=n) > 0).astype(np.int64)


def scores(n=10_000_000, positive_rate=0.1, seed=0):
    """int64 labels and distinct float64 scores with an AUC near 0.86."""
    rng = np.random.default_rng(seed)
    y = (rng.random(n) < positive_rate).astype(np.int64)
    return y, 1 / (1 + np.exp(2 - 1.5 * y - rng.standard_normal(n)))


def fashion(part="train"):
    """Fashion-MNIST as float32 in [0, 1]: 60,000 x 784 (``t10k``: 10,000), 10 classes."""

    def read(name, header):
        raw = gzip.decompress(data_file(f"large/fashion-mnist/{part}-{name}-ubyte.gz").read_bytes())
        return np.frombuffer(raw, np.uint8, offset=header)

    X = read("images-idx3", 16).reshape(-1, 784) / np.float32(255)
    return X, read("labels-idx1", 8).astype(np.int64)


def banking(part="train"):
    """Customer queries as unit-length MiniLM embeddings: 10,003 x 384 (``test``: 3,080), 77 classes."""
    stored = np.load(data_file("large/banking77/minilm.npz"))
    rows = slice(10_003) if part == "train" else slice(10_003, None)
    return stored["X"][rows].astype(np.float32), stored["y"][rows].astype(np.int64)


def few_shot(shots=8):
    """The first ``shots`` rows of each class of ``banking``."""
    X, y = banking()
    rows = np.concatenate([np.flatnonzero(y == k)[:shots] for k in range(y.max() + 1)])
    return X[rows], y[rows]


def embeddings(n=50_000, d=768, classes=200, seed=0):
    """Unit-length float32 rows with a power-law spectrum and a common offset; classes come in alike fives."""
    rng = np.random.default_rng(seed)
    spectrum = (np.arange(d) + 3.0) ** -0.5
    centres = 0.5 * rng.standard_normal((classes // 5 + 1, d))[np.arange(classes) // 5]
    centres += 0.075 * rng.standard_normal((classes, d))
    y = rng.integers(classes, size=n)
    X = rng.standard_normal((n, d), np.float32) + centres.astype(np.float32)[y] + 0.5
    X = X @ (spectrum[:, None] * np.linalg.qr(rng.standard_normal((d, d)))[0]).astype(np.float32)
    return X / np.linalg.norm(X, axis=1, keepdims=True), y


def imdb():
    """50,000 film reviews as TF-IDF of words and word pairs, 2 classes."""
    return _tfidf(["imdb/train.jsonl.gz", "imdb/test.jsonl.gz"], ngram_range=(1, 2))


def newsgroups():
    """19,997 posts as TF-IDF of words, 20 classes."""
    return _tfidf(["newsgroups/posts.jsonl.gz"], ngram_range=(1, 1))


def tags(labels=300):
    """``newsgroups`` with some of its words taken out and made 0/1 labels, each on 0.25% to 5% of rows."""
    return words_as_labels(newsgroups()[0], labels)


def words_as_labels(X, labels):
    share = np.bincount(X.indices) / X.shape[0]
    candidates = np.flatnonzero((share > 0.0025) & (share < 0.05))
    chosen = np.random.default_rng(0).choice(candidates, labels, False)
    return X[:, np.setdiff1d(np.arange(X.shape[1]), chosen)], (X[:, chosen] > 0).toarray().astype(np.int64)


def a9a():
    """The Adult census table as 123 binary columns: 32,561 CSR rows, 2 classes."""
    from sklearn.datasets import load_svmlight_file

    X, y = load_svmlight_file(str(data_file("large/a9a/a9a")), n_features=123)
    X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)
    return X, (y > 0).astype(np.int64)


def flights():
    """Late arrivals from New York in 2013: 327,346 CSR rows, one-hot but for two raw numbers."""
    import pandas as pd
    from sklearn.preprocessing import OneHotEncoder

    table = pd.read_csv(data_file("large/nycflights13/flights.csv.zip")).dropna(subset="arr_delay")
    levels = OneHotEncoder().fit_transform(table[["month", "day", "hour", "carrier", "origin", "dest"]])
    X = sp.hstack([levels, table[["distance", "dep_delay"]].to_numpy(float)], format="csr")
    return X, (table["arr_delay"] > 15).to_numpy(np.int64)


def _tfidf(files, ngram_range):
    from sklearn.feature_extraction.text import TfidfVectorizer

    texts = [gzip.decompress(data_file(f"large/{name}").read_bytes()) for name in files]
    rows = [json.loads(line) for text in texts for line in text.splitlines()]
    rows = [rows[i] for i in np.random.default_rng(0).permutation(len(rows))]
    vectorizer = TfidfVectorizer(ngram_range=ngram_range, min_df=2, sublinear_tf=True)
    X = vectorizer.fit_transform(row["text"] for row in rows)
    X.sort_indices()
    return X, np.unique([row["label"] for row in rows], return_inverse=True)[1]
