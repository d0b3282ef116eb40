"""What the pictures of effects and reasons show is what the model computes."""

import numpy as np
import pandas as pd
import pytest

import fastlin
from fastlin import explain, plot
from tests.tables import pipelines
from tests.tables.pipelines import SETTINGS, case, fitted, spelt_table


def bars(ax):
    names = [tick.get_text() for tick in ax.get_yticklabels()]
    return dict(zip(names, [bar.get_width() for bar in ax.patches], strict=True))


def contributions(model, term, label=None, **cells):
    """Of rows that differ only in these columns."""
    rows = pipelines.table().iloc[[50] * len(next(iter(cells.values())))].assign(**cells)
    return explain(model, rows).to_frame(label=label)[term].to_numpy()


@pytest.mark.parametrize("name", SETTINGS)
def test_a_number_is_a_curve_in_its_own_units(name):
    model = case(name, 2)
    curve, gap = plot.effect(model, "balance").lines[:2]
    x, y = curve.get_data()
    assert (x[0], x[-1]) == (pipelines.table().balance.min(), pipelines.table().balance.max())
    expected = contributions(model, "balance", balance=[*x, np.nan])
    np.testing.assert_allclose([*y, gap.get_ydata()[0]], expected, atol=1e-9)


def test_a_date_has_its_slow_effect_within_a_band():
    model = case("plain", 2)
    ax = plot.effect(model, "born")
    x, y = ax.lines[0].get_data()
    week = contributions(model, "born", born=x[500] + np.arange(-3, 4).astype("m8[D]"))
    (band,) = ax.collections[0].get_paths()
    ends = band.vertices[band.vertices[:, 0] == ax.convert_xunits(x[500]), 1]
    np.testing.assert_allclose([ends.min(), ends.max()], [week.min(), week.max()], atol=0.05)
    assert ends.min() < y[500] < ends.max()


def test_levels_and_flags_are_bars():
    model = case("steps", 4)
    shown = bars(plot.effect(model, "size", label="good"))
    expected = contributions(model, "size", "good", size=["S", "M", "L", None])
    assert shown == pytest.approx(dict(zip(["S", "M", "L", "missing"], expected, strict=True)))
    shown = bars(plot.effect(model, "member", label="bad"))
    assert shown["true"] == pytest.approx(contributions(model, "member", "bad", member=[True])[0])
    assert {text.get_text() for text in plot.effect(model, "size").get_legend().texts} == set(model.classes_)


def test_a_cross_is_a_grid():
    model = case("bins", 2)
    ax = plot.effect(model, "born:month & size")
    grid = ax.images[0].get_array()
    row = [tick.get_text() for tick in ax.get_yticklabels()].index("M")
    months = pd.date_range("2021-01-01", periods=12, freq="MS")
    np.testing.assert_allclose(
        grid[row, :12], contributions(model, "born:month & size", born=months, size="M")
    )


def test_words_are_bars():
    texts = ["$cheap$ pills", "see you soon"] * 5
    hashed, counted = fitted(texts, kinds={0: "text"}), fitted(texts, word_ngrams=2)
    table = explain(hashed, texts[:2]).to_dict()
    expected = {
        text.replace("$", r"\$"): value
        for text, value in zip(table["text"], table["contribution"], strict=True)
    }
    assert bars(plot.effect(hashed, "x0", texts)) == pytest.approx(expected)
    weights = dict(zip(counted[0].get_feature_names_out(), counted[-1].coef_[0], strict=True))
    assert bars(plot.effect(counted, "x0"))["see you"] == weights["x0=see you"]
    for draw in (lambda: plot.effect(hashed, "x0"), lambda: plot.effects(hashed)):
        with pytest.raises(ValueError, match="hashed.*as X"):
            draw()


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Glyph")
def test_every_term_is_drawn_and_the_greatest_first():
    for model in case("bins", 3), fitted(spelt_table()):
        drawn = plot.effects(model, n=100)
        drawn[0].figure.draw_without_rendering()
        assert {ax.get_title() for ax in drawn} == set(model[0]._encoding().terms) - {"empty"}
    rows = pipelines.table()[["age", "city", "balance", "size"]]
    model = fitted(rows, bases="steps")
    deviations = explain(model, rows).to_frame().std()
    assert [ax.get_title() for ax in plot.effects(model, n=3)] == deviations.nlargest(3).index.tolist()


def test_reasons_lead_from_the_baseline_to_the_score():
    found = explain(case("bins", 3), pipelines.table())[60]
    ax = plot.reasons(found, n=4, label="good")
    ends = [(bar.get_x(), bar.get_x() + bar.get_width()) for bar in ax.patches]
    k = found.classes.tolist().index("good")
    assert len(ends) == 5
    np.testing.assert_allclose(np.ravel(ends)[1:-1:2], np.ravel(ends)[2::2])
    np.testing.assert_allclose([ends[0][0], ends[-1][1]], [found.baseline[k], found.scores[0, k]])
    assert ax.get_xlabel() == "Score for good"


def test_refusals(pyplot):
    model = case("plain", 2)
    for draw, message in [
        (lambda: plot.effect(model, "height"), "no term 'height'.*'age'"),
        (lambda: plot.effect(model, "empty"), "no value"),
        (lambda: plot.effect(model, "age", label="fair"), "no class 'fair'"),
        (lambda: plot.effects(model, n=0), "n must"),
        (lambda: plot.effects(fastlin.LogisticRegression().fit([[0], [1]], [0, 1])), "TableEncoder"),
        (lambda: plot.reasons(explain(model, pipelines.table())), "600 rows"),
        (lambda: plot.reasons(model), "result of fastlin.explain"),
    ]:
        with pytest.raises(ValueError, match=message):
            draw()
    assert not pyplot.get_fignums()
