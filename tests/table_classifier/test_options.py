"""Monotone columns, crosses by request, hold-outs by time and group, weights, and mistakes in them."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from fastlin import TableClassifier
from tests.table_classifier.support import crossed_columns, excess_loss, labels, mixed_table, normal_table

X, Y = mixed_table()


@pytest.mark.parametrize("sign", [1, -1])
def test_a_monotone_effect_never_turns_whatever_the_other_columns(sign):
    table = normal_table(6_000, 3)
    y = labels(sign * (3 * (table.a > 0) + np.sin(4 * table.a) - 1.5) + table.a * table.b)
    grid = pd.concat(pd.DataFrame({"a": np.linspace(-5, 5, 200), "b": b, "c": 0.0}) for b in (-2.0, 0.0, 2.0))

    def rises(model):
        return sign * np.diff(model.fit(table, y).decision_function(grid).reshape(3, -1))

    assert rises(TableClassifier()).min() < -0.01
    bounded = rises(TableClassifier(monotone={"a": sign}))
    assert bounded.min() > -1e-12
    assert bounded[0].max() > 10 * np.median(bounded[0])  # The jump is still there.


def test_forced_crosses_come_first_and_are_not_found_again():
    model = TableClassifier(crosses=[("visits", "seen:weekday"), (2, 1)]).fit(X, Y)
    assert list(model.encoder_.crosses_) == ["visits & seen:weekday", "member & shop"]
    assert model.crosses_ == [("visits", "seen:weekday"), ("member", "shop")]


@pytest.mark.parametrize("forbid", ["all", ["shop"], [("member", "shop")], [(1, 2)]])
def test_a_forbidden_cross_is_not_part_of_any(forbid):
    assert not any(
        {"shop", "member"} <= own for own in crossed_columns(TableClassifier(forbid=forbid).fit(X, Y))
    )


def test_other_crosses_stay_allowed():
    model = TableClassifier(forbid=[("shop", "size"), "seen:hour"]).fit(X, Y)
    assert crossed_columns(model) == [{"shop", "member"}]


@pytest.mark.slow
@pytest.mark.parametrize(
    "form", [lambda days: days, lambda days: days.astype(str), lambda days: days.astype(int)]
)
def test_a_hold_out_by_time_learns_nothing_of_single_days(form):
    rng, n = np.random.default_rng(0), 20_000
    day, shop, a, b = (rng.integers(size, size=n) for size in (100, 5, 2, 2))
    y = labels(rng.normal(0, 1, (100, 5))[day, shop] + np.where(a == b, 0.7, -0.7))
    table = pd.DataFrame({"day": form(np.datetime64("2020-01-01") + day), "shop": shop, "a": a, "b": b})
    assert any("day" in name for cross in TableClassifier().fit(table, y).crosses_ for name in cross)
    assert TableClassifier(time="day").fit(table, y).crosses_ == [("a", "b")]


def test_a_period_that_straddles_the_cut_is_not_crossed():
    """Its first rows foretell most of the held-out ones, but nothing of the next period."""
    rng, t = np.random.default_rng(0), np.arange(40_000)
    shop = rng.integers(6, size=len(t))
    table = pd.DataFrame({"t": t, "season": (t - 31_500) // 9_000, "shop": shop}).astype({"season": str})
    y = labels(rng.normal(0, 1.5, (9, 6))[table.season.astype(int), shop])
    assert TableClassifier(time="t", drop=["t"]).fit(table, y).crosses_ == []


def test_a_trend_is_followed_only_if_it_lasts():
    table = normal_table(10_000, 1).assign(t=np.linspace(0, 1, 10_000))
    later = table.assign(t=table.t + 1)
    lasting = TableClassifier(time="t").fit(table, labels(table.a + 3 * table.t - 2))
    assert excess_loss(lasting, later, later.a + 3 * later.t - 2) < 0.01
    passing = TableClassifier(time="t").fit(
        table, labels(table.a + np.where(table.t < 0.8, 5 * table.t - 2, 0))
    )
    assert excess_loss(passing, later, later.a) < 0.01


def test_a_hold_out_by_group_learns_nothing_of_single_groups():
    def people(seed):
        rng = np.random.default_rng(seed)
        who = rng.integers(300, size=12_000)
        traits = {name: rng.integers(40, size=300)[who] for name in ("height", "age")}
        table = normal_table(len(who), 1, seed).assign(id=who, **traits)
        return table, table.a + rng.normal(0, 1.5, 300)[who]

    (table, z), new = people(0), people(1)
    model, leaky = TableClassifier(group="id").fit(table, labels(z)), TableClassifier().fit(table, labels(z))
    assert (model.crosses_, model.bases_) == ([], {})
    assert excess_loss(model, *new) < excess_loss(leaky, *new) - 0.05
    assert_allclose(model.predict_proba(table.drop(columns="id")), model.predict_proba(table))


def test_the_unit_of_the_weights_changes_nothing():
    weight = np.random.default_rng(0).integers(1, 4, len(Y))
    small, large = (TableClassifier().fit(X, Y, weight * unit) for unit in (2.0**-12, 2.0**20))
    assert small.crosses_ == large.crosses_ != []
    assert_allclose(small.predict_proba(X), large.predict_proba(X), atol=1e-3)


def test_the_search_heeds_the_weights():
    table = normal_table(8_000, 4)
    is_first = np.arange(8_000) < 4_000
    y = labels(2 * np.sign(np.where(is_first, table.a * table.b, table.c * table.d)))
    for weight, columns in (is_first, "ab"), (np.where(is_first, 1e-3, 1), "cd"):
        assert crossed_columns(TableClassifier().fit(table, y, weight)) == [set(columns)]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"monotone": ["size"]}, "'monotone' parameter of TableClassifier"),
        ({"monotone": {"size": 2}}, "1 for a rising effect"),
        ({"monotone": {"sise": 1}}, "monotone has the column 'sise'"),
        ({"monotone": {"shop": 1}}, "is read as a category"),
        ({"monotone": {"size": 1}, "drop": ["size"]}, "is left out"),
        ({"monotone": {"size": 1}, "crosses": [("size", "shop")]}, "both monotone and crosses"),
        ({"crosses": ("size", "shop")}, "'crosses' parameter of TableClassifier"),
        ({"kinds": {"size": "float"}}, "'kinds' parameter of TableClassifier"),
        ({"forbid": "shop"}, "'forbid' parameter"),
        ({"forbid": [("shop", "town")]}, "forbid has the column 'town'"),
        ({"time": "when"}, "time has the column 'when'"),
        ({"time": "shop"}, "column 'shop'.*ISO 8601"),
        ({"time": np.arange(3)}, "name or position of a column"),
        ({"time": "seen", "group": "shop"}, "None when time is given"),
        ({"group": "same"}, "only one value"),
    ],
)
def test_a_mistake_is_named_and_leaves_the_earlier_fit(settings, message):
    model = TableClassifier().fit(X[:50], Y[:50])
    before = model.predict_proba(X)
    with pytest.raises(ValueError, match=message):
        model.set_params(**settings).fit(X.assign(same=1), Y)
    assert_allclose(model.predict_proba(X), before, rtol=0)


def test_monotone_needs_two_classes():
    with pytest.raises(ValueError, match="two classes, but y has 3"):
        TableClassifier(monotone={"size": 1}).fit(X, np.arange(len(X)) % 3)
