"""The pictures of a penalty path hold its scores and its coefficients."""

import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastlin import LogisticRegression, RidgeClassifier, plot
from fastlin.model_selection import penalty_path
from tests.support import classification


def test_scores_are_drawn_with_the_best_marked():
    X, y = classification(200, 4)
    options = {"Cs": [1e-3, 0.1, 10, np.inf], "validation": (X[100:], y[100:]), "early_stopping": False}
    models = {"logistic": LogisticRegression(), "ridge": RidgeClassifier()}
    paths = {name: penalty_path(model, X[:100], y[:100], **options) for name, model in models.items()}
    ax = plot.penalty_path(paths)
    assert (ax.get_xscale(), ax.get_ylabel()) == ("log", "Validation accuracy")
    for (name, path), curve, mark in zip(paths.items(), ax.lines[::2], ax.lines[1::2], strict=True):
        assert_array_equal(curve.get_xydata(), np.column_stack([path.Cs, path.scores])[:3])
        assert curve.get_label().startswith(f"{name}: best {path.scores.max():.4g}")
        assert mark.get_xdata()[0] == path.Cs[path.best_index]


@pytest.mark.parametrize("classes", [2, 3])
def test_the_greatest_coefficients_are_named(classes):
    X, y = classification(200, 14, classes)
    frame = pd.DataFrame(X).add_prefix("_$")
    path = penalty_path(LogisticRegression(), frame, y, Cs=4)
    ax = plot.penalty_path(path)
    ax.figure.savefig(io.BytesIO())
    coefs = np.array([point.coef_ for point in path])
    values = coefs[:, 0] if classes == 2 else np.sqrt((coefs**2).sum(axis=1))
    order = np.argsort(-np.abs(values).max(axis=0))
    assert [text.get_text() for text in ax.get_legend().get_texts()] == [rf" _\${j}" for j in order[:10]]
    assert_allclose([line.get_ydata() for line in ax.lines[:10]], values.T[order[:10]])
    assert_allclose(np.array(ax.collections[0].get_segments())[:, :, 1], values.T[order[10:]])


def test_what_cannot_be_drawn_is_named(pyplot):
    path = penalty_path(RidgeClassifier(), *classification(), Cs=2)
    for arguments, measure, message in (
        (path, "score", "has no scores"),
        (path, "loss", "measure must be"),
        (path[0], "auto", "got RidgeClassifier"),
        ({"a": path, "b": path}, "auto", "Only scores can be compared"),
    ):
        with pytest.raises(ValueError, match=message):
            plot.penalty_path(arguments, measure=measure)
    assert not pyplot.get_fignums()
