"""The pictures of scores and labels show the right numbers."""

import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.integrate import trapezoid
from scipy.ndimage import binary_dilation

from fastlin import metrics, plot, sigmoid
from fastlin.reference import metrics as reference


def scored(n=300):
    rng = np.random.default_rng(0)
    y = (rng.random(n) < 0.3).astype(int)
    return y, y + rng.standard_normal(n)


def named_lines(ax):
    return {line.get_label(): line for line in ax.lines if not line.get_label().startswith("_")}


def test_precision_recall_is_the_staircase_of_average_precision():
    y, score = scored()
    scores, weight = {"fine": score, "tied": score.round()}, 1.0 + np.arange(len(y)) % 3
    ax = plot.precision_recall(np.array(["no", "yes"])[y], scores, sample_weight=weight, pos_label="yes")
    dots = [line for line in ax.lines if line.get_marker() == "o"]
    for (name, s), (label, line), dot in zip(scores.items(), named_lines(ax).items(), dots, strict=True):
        area, even = reference.average_precision_score(y, s, weight), reference.break_even_point(y, s, weight)
        recall, precision = line.get_path().vertices.T
        assert trapezoid(precision, recall) == pytest.approx(area)
        assert_allclose(dot.get_xydata(), [[even, even]])
        assert label == f"{name}: AP {area:.3f}, break-even {even:.3f}"
        assert dot.get_color() == line.get_color()


def test_roc_on_given_axes(pyplot):
    y, score = scored()
    ax = pyplot.subplots()[1]
    assert plot.roc(y, score.round(1), ax=ax) is ax
    area = reference.roc_auc_score(y, score.round(1))
    false, true = named_lines(ax)[f"AUC {area:.3f}"].get_data()
    assert trapezoid(true, false) == pytest.approx(area)
    assert len(pyplot.get_fignums()) == 1


def test_thresholds_between_the_scores_too():
    y, score = scored(60)
    names = ["precision", "recall", "f1", "accuracy", "false_positive_rate", "flagged"]
    *lines, best = named_lines(plot.thresholds(y, score, metrics=names)).values()
    for cut in (-0.5, 0.3, 1.2):
        guess = (score >= cut).astype(int)
        right = [getattr(reference, f"{name}_score")(y, guess) for name in names[:4]]
        drawn = [np.interp(cut, *line.get_path().vertices.T) for line in lines]
        assert_allclose(drawn, [*right, guess[y == 0].mean(), guess.mean()])
    assert best.get_ydata()[0] == lines[2].get_ydata().max()


@pytest.mark.parametrize("strategy", ["uniform", "quantile"])
def test_calibration_has_each_bins_rate_and_limits(strategy):
    y, score = scored()
    proba = sigmoid(score).round(1)  # Ties fall on the bins' edges.
    dots, _, (bars,) = plot.calibration(y, proba, n_bins=2, strategy=strategy).containers[0]
    is_low = proba <= (0.5 if strategy == "uniform" else np.median(proba))
    for rows, dot, bar in zip((is_low, ~is_low), dots.get_xydata(), bars.get_segments(), strict=True):
        assert_allclose(dot, [proba[rows].mean(), y[rows].mean()])
        assert_allclose(bar[:, 1], metrics.wilson_interval(y[rows].sum(), rows.sum())[1:])


def test_confusion_matrix():
    true, guess = list("bbbac"), list("bbaad")
    ax = plot.confusion_matrix(true, guess)
    assert [label.get_text() for label in ax.get_xticklabels()] == list("abcd")
    assert_array_equal(ax.images[0].get_array(), [[1, 0, 0, 0], [1, 2, 0, 0], [0, 0, 0, 1], [0, 0, 0, 0]])
    ax = plot.confusion_matrix(true, guess, labels=["b", "a"], normalize="true")
    assert {t.get_position(): t.get_text() for t in ax.texts} == {
        (0, 0): "66.7%",
        (1, 0): "33.3%",
        (0, 1): "0",
        (1, 1): "100.0%",
    }
    assert [label.get_text() for label in ax.get_yticklabels()] == ["b", "a"]


def test_many_classes_get_a_colour_bar_and_fewer_ticks():
    ax = plot.confusion_matrix(np.arange(300) % 100, np.arange(300) % 100)
    assert (len(ax.texts), len(ax.figure.axes)) == (0, 2)
    assert [label.get_text() for label in ax.get_xticklabels()] == [str(k) for k in range(0, 100, 3)]


@pytest.mark.parametrize("scale", ["linear", "log"])
def test_thinning_moves_no_ink_by_more_than_a_pixel(pyplot, scale):
    y, score = scored(300_000)
    (line,) = named_lines(plot.precision_recall(y, score)).values()
    precision, recall, _ = metrics.precision_recall_curve(y, score)
    whole = np.array([recall[::-1], np.append(precision[-2], precision[-2::-1])])

    def ink(points):
        with pyplot.rc_context({"path.simplify": False, "path.snap": False}):
            ax = pyplot.figure().add_axes((0, 0, 1, 1), xscale=scale, xlim=(1e-5, 1), ylim=(0, 1.02))
            ax.plot(*points, "k", drawstyle="steps-pre", antialiased=False)
            ax.set_axis_off()
            ax.figure.canvas.draw()
        return np.array(ax.figure.canvas.buffer_rgba())[..., 0] < 128

    def stray_pixels(a, b):
        return sum(np.sum(p & ~binary_dilation(q, np.ones((3, 3)))) for p, q in ((a, b), (b, a)))

    right = ink(whole)
    assert len(line.get_xdata()) < 25_000
    assert stray_pixels(ink(line.get_data()), right) == 0
    # The comparison is keen enough to tell a plain sample of the points.
    assert stray_pixels(ink(whole[:, ::200]), right) > 0


def test_ten_million_points_keep_every_spike():
    from fastlin.plot._thinning import thin

    x, y = np.linspace(0, 1, 10_000_000), np.zeros(10_000_000)
    spikes = np.arange(12_345, len(y), 77_777)
    y[spikes], y[spikes + 1] = 1, -1
    kept_x, kept_y = thin(x, y)
    assert len(kept_x) < 25_000
    assert_array_equal([kept_x[kept_y == 1], kept_x[kept_y == -1]], [x[spikes], x[spikes + 1]])
    assert_array_equal(kept_x[[0, -1]], [0, 1])


@pytest.mark.parametrize(
    ("call", "match"),
    [
        (lambda: plot.roc([0, 1], [0.5, np.nan]), "NaN"),
        (lambda: plot.roc([0, 1], {}), "empty dict"),
        (lambda: plot.roc([0, 1], [0, 1], ax="left"), "one Matplotlib Axes"),
        (lambda: plot.precision_recall([0, 0], [0.1, 0.2]), "no positive row"),
        (lambda: plot.precision_recall([0, 1], {"a": [0, 1], "b": [0, 1, 2]}), "3"),
        (lambda: plot.thresholds([0, 1], [0, 1], metrics=["lift"]), "metrics must be"),
        (lambda: plot.calibration([0, 1], [0.5, 2]), "y_prob"),
    ],
)
def test_bad_input_leaves_no_figure(pyplot, call, match):
    with pytest.raises(ValueError, match=match):
        call()
    assert not pyplot.get_fignums()


def test_without_matplotlib_the_error_names_the_extra(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "matplotlib", None)
        with pytest.raises(ImportError, match="its .plot. extra"):
            plot.roc([0, 1], [0, 1])
