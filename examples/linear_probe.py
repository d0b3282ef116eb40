"""A linear probe: softmax regression on frozen embeddings, with C chosen on validation rows.

    python examples/linear_probe.py [embeddings.npz]

The file holds the arrays X, with a row for each example, and y. Without one, the embeddings are generated.
"""

import sys
import time

import numpy as np

from fastlin import LogisticRegression, metrics
from fastlin.model_selection import penalty_path

rng = np.random.default_rng(0)
if len(sys.argv) > 1:
    with np.load(sys.argv[1]) as stored:
        X, y = stored["X"], stored["y"]
else:
    y = rng.integers(20, size=2_500)
    X = (0.4 * rng.standard_normal((20, 64))[y] + rng.standard_normal((len(y), 64))).astype(np.float32)

# Within each class, every fifth row chooses C and the next tests the choice.
order = rng.permutation(len(y))
order = order[np.argsort(y[order], kind="stable")]
turn = np.arange(len(y)) % 5
train, tune, test = order[turn < 3], order[turn == 3], order[turn == 4]

# The range of C comes from the data, so the embeddings need no normalising for its sake.
start = time.perf_counter()
path = penalty_path(LogisticRegression(), X[train], y[train], Cs=16, validation=(X[tune], y[tune]))
seconds = time.perf_counter() - start
print(f"{len(path)} fits on {len(train):,} rows of {len(path.best.classes_)} classes took {seconds:.1f} s.")
for C, score in zip(path.Cs, path.scores, strict=True):
    print(f"C={C:<9.3g} accuracy {score:.3f}{'  best' * (float(C) == path.best.C)}")
if path.stopped_early:
    print("The score had turned down, so weaker penalties were left out.")

right = int(np.sum(path.best.predict(X[test]) == y[test]))
accuracy, low, high = metrics.wilson_interval(right, len(test))
print(f"Test accuracy {accuracy:.3f} (95%: {low:.3f} to {high:.3f})")
