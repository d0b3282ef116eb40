"""The pictures of models put boundaries, rows and names where they belong."""

import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastlin import (
    CategoricalNB,
    FisherDiscriminant,
    LinearDiscriminantAnalysis,
    LogisticRegression,
    OneVsRestClassifier,
    Perceptron,
    geometry,
    plot,
)
from fastlin.plot._surfaces import boundary_quads
from tests.support import FORMS, blobs, classification


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def dots(ax):
    return [c for c in ax.collections if not c.get_label().startswith("_")]


@pytest.mark.parametrize("model", [LinearDiscriminantAnalysis(), FisherDiscriminant()])
def test_one_column(model):
    X, y = blobs([40, 40], d=1)
    ax = plot.decision_regions(model.fit(X, y), X, y)
    boundary, *curves = ax.lines
    assert boundary.get_xdata()[0] == pytest.approx(-model.intercept_[0] / model.coef_[0, 0], abs=0.005)
    assert len(curves) == 2 * hasattr(model, "predict_proba")
    for k, curve in enumerate(curves):
        assert_allclose(curve.get_ydata(), model.predict_proba(curve.get_xdata()[:, None])[:, k])
    assert_array_equal(dots(ax)[1].get_offsets()[:, 0], X[y == 1, 0])


@pytest.mark.parametrize("form", ["float64", "csr", "pandas", "polars", "arrow"])
def test_two_columns_have_each_class_under_its_own_colour(form):
    X, y = classification(d=2, classes=3, density=1)
    model = LinearDiscriminantAnalysis().fit(FORMS[form](X), y)
    ax = plot.decision_regions(model, FORMS[form](X), y, resolution=200)
    is_sure = np.sort(model.predict_proba(FORMS[form](X)))[:, -2] < 0.3
    predicted = model.predict(FORMS[form](X))[is_sure]
    areas = [c for c in ax.collections if getattr(c, "filled", False)]
    for k, (area, rows) in enumerate(zip(areas, dots(ax), strict=True)):
        assert_array_equal(area.get_paths()[0].contains_points(X[is_sure]), predicted == k)
        assert_array_equal(area.get_facecolor()[0, :3], rows.get_facecolor()[0, :3])
        assert_array_equal(rows.get_offsets(), X[y == k])


def test_surfaces_lie_on_the_boundary_and_cover_it():
    nodes = np.stack(np.meshgrid(*[np.linspace(-1, 1, 24)] * 3, indexing="ij"), axis=-1)
    for level, area in [
        (lambda P: P @ [0.3, 0.4, 1] - 0.1, 4 * 1.25**0.5),
        (lambda P: (P**2).sum(-1) - 0.64, 8.04),
    ]:
        quads, sides = boundary_quads(lambda P, f=level: 1 * (f(P) > 0), nodes, 1 * (level(nodes) > 0))
        assert np.abs(level(quads)).max() < 0.01
        diagonals = np.cross(quads[:, 2] - quads[:, 0], quads[:, 3] - quads[:, 1])
        assert np.linalg.norm(diagonals, axis=1).sum() / 2 == pytest.approx(area, rel=0.02)
        assert (sides == [0, 1]).all()


def test_three_columns(pyplot):
    X, y = blobs([30, 30], d=3)
    model = LinearDiscriminantAnalysis().fit(X, y)
    ax = plot.decision_regions(model, X, y)
    ax.figure.canvas.draw()
    assert (ax.name, ax.get_zlabel(), len(ax.collections)) == ("3d", "x2", 3)
    with pytest.raises(ValueError, match="with projection='3d'"):
        plot.decision_regions(model, X, y, ax=pyplot.subplots()[1])


@pytest.mark.parametrize("d", [1, 2, 3])
def test_a_range_without_a_boundary(d):
    X, y = blobs([30, 30], d)
    model = LinearDiscriminantAnalysis().fit(X, y)
    far = np.tile(-50 * geometry.hyperplane(model).normal, (2, 1))
    ax = plot.decision_regions(model, far, [0, 0], resolution=10)
    ax.figure.canvas.draw()
    assert ax.get_xlim()[0] < far[0, 0] < ax.get_xlim()[1]


def test_ambiguous_regions_without_rows():
    X, y = blobs([30, 30, 30])
    model = OneVsRestClassifier(LinearDiscriminantAnalysis()).fit(X, y)
    ax = plot.decision_regions(model, X, ambiguous=True)
    assert legend(ax) == ["0", "1", "2", "Ambiguous"]
    grey = [c for c in ax.collections if getattr(c, "filled", False)][-1].get_paths()[0]
    assert np.mean(grey.contains_points(X) == model.ambiguous(X)) > 0.97
    assert model.ambiguous(X).mean() > 0.1


def test_many_rows_are_sampled_and_a_rare_class_is_kept():
    X, y = blobs([50_000, 20])
    common, rare = dots(plot.decision_regions(FisherDiscriminant().fit(X, y), X, y, resolution=20))
    assert 2_500 < len(common.get_offsets()) < 3_500
    assert len(rare.get_offsets()) == 20


def test_fisher_projection():
    X, y = blobs([40, 30, 20], d=4)
    model = FisherDiscriminant().fit(X, y)
    assert_allclose(
        dots(plot.fisher_projection(model, X, y))[2].get_offsets(), X[y == 2] @ model.directions_.T
    )
    ax = plot.fisher_projection(model.fit(X, y == 0), X, y == 0)
    counts, edges, _ = ax.patches[1].get_data()
    assert counts.sum() == 40
    assert_array_equal(counts, np.histogram(model.transform(X)[y == 0], edges)[0])
    assert ax.lines[0].get_xdata()[0] == model.threshold_


def test_training_progress():
    X, y = [[3, 3], [4, 3], [1, 1]], [1, 1, -1]
    models = {"a": Perceptron(shuffle=False).fit(X, y), "b": LogisticRegression().fit(X, y)}
    ax = plot.training_progress(models["a"])
    assert_array_equal(ax.lines[0].get_data(), [[1, 2, 3, 4, 5, 6], [2, 1, 1, 2, 1, 0]])
    ax = plot.training_progress(models)
    assert (legend(ax), ax.get_ylabel()) == (["a", "b"], "Loss")
    assert_array_equal(ax.lines[1].get_ydata(), models["b"].loss_curve_)


def test_names_stay_plain_text(pyplot):
    names = ["$5 to $10", r"$\bad{$", "_hidden"]
    X, codes = blobs([20, 20, 20])
    X, y = pd.DataFrame(X, columns=names[:2]), np.array(names)[codes]
    model, scores = FisherDiscriminant().fit(X, y), dict.fromkeys(names, codes / 2)
    for ax in (
        plot.decision_regions(model, X, y, resolution=10),
        plot.fisher_projection(model, X, y),
        plot.confusion_matrix(y, y),
        plot.roc(codes == 1, scores),
        plot.calibration(codes == 1, scores),
        plot.training_progress(dict.fromkeys(names, Perceptron().fit(X, y))),
    ):
        with pyplot.rc_context({"svg.fonttype": "none"}):
            ax.figure.savefig(drawing := io.StringIO(), format="svg")
        assert all(f">{name}" in drawing.getvalue().replace("> ", ">") for name in names)


@pytest.mark.parametrize(
    ("call", "match"),
    [
        (lambda m, X, y: plot.decision_regions(m, np.c_[X, X], y), "4 columns"),
        (lambda m, X, y: plot.decision_regions(m, X[:, :1], y), "expecting 2 features"),
        (lambda m, X, y: plot.decision_regions(m, X * [1, np.nan], y), "NaN in column 1"),
        (lambda m, X, y: plot.decision_regions(m, X, y + 5), "5"),
        (lambda m, X, y: plot.decision_regions(m, X, y, resolution=10**6), "resolution"),
        (lambda m, X, y: plot.decision_regions(m, X, y, ambiguous=True), "no method ambiguous"),
        (lambda m, X, y: plot.decision_regions(Perceptron(), X, y), "fitted classifier"),
        (lambda m, X, y: plot.fisher_projection(Perceptron(), X, y), "no transform"),
        (lambda m, X, y: plot.training_progress(m), "loss_curve_"),
        (lambda m, X, y: plot.training_progress(m, measure="time"), "measure"),
    ],
)
def test_bad_input_leaves_no_figure(pyplot, call, match):
    X, y = blobs([10, 10])
    with pytest.raises(ValueError, match=match):
        call(FisherDiscriminant().fit(X, y), X, y)
    assert not pyplot.get_fignums()


@pytest.mark.parametrize("d", [1, 2, 3])
def test_regions_of_a_model_that_refuses_negative_values(d):
    X = np.random.default_rng(0).integers(3, size=(60, d))
    ax = plot.decision_regions(CategoricalNB().fit(X, X[:, 0] > 0), X, X[:, 0] > 0, resolution=12)
    assert ax.get_xlim()[0] < 0
