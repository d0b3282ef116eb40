"""What each kind of column becomes."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from dateutil import tz
from numpy.testing import assert_allclose, assert_array_equal

from fastlin import TableEncoder
from tests.tables.support import encoded


def test_numbers_are_standardised_filled_and_flagged():
    found = encoded({"a": [1, 3, None, 5]})
    assert list(found) == ["a", "a:missing"]
    assert_allclose(found, np.c_[np.array([-2, 0, 0, 2]) / np.sqrt(8 / 3), [0, 0, 1, 0]])


@pytest.mark.parametrize(("offset", "unit"), [(1e9, 1), (2.0**52, 1), (0, 1e-200), (0, 1e300), (-1e9, 0.125)])
def test_offset_and_unit_change_nothing(offset, unit):
    steps = np.tile(np.arange(9.0), 100)
    assert_allclose(encoded({"a": offset + unit * steps})["a"], (steps - 4) / steps.std(), atol=1e-12)


def test_a_constant_is_zero():
    assert_array_equal(encoded({"a": [0.1] * 7}, {"a": [0.1, None, 1.1]})["a"], [0, 0, 1])


@pytest.mark.parametrize("values", [[1, np.inf], [None, -np.inf], [np.inf, np.inf]])
def test_infinity_is_refused(values):
    bad = pd.DataFrame({"a": [0, 1], "rate": values})
    with pytest.raises(ValueError, match="inf in column 'rate'"):
        TableEncoder().fit(bad)
    with pytest.raises(ValueError, match="inf in column 'rate'"):
        TableEncoder().fit(bad.assign(rate=[1, 2])).transform(bad)


def test_overflow_is_refused():
    with pytest.raises(ValueError, match="range of column 'a'"):
        encoded({"a": [-1e308, 1e308]})
    with pytest.raises(ValueError, match="column 'a'.*row 1.*scaled"):
        encoded({"a": [0, 1e-300]}, {"a": [0, 1e300]})


def test_gaps_first_seen_at_transform_are_neutral():
    table = {"n": [1, 3], "c": ["x", "y"], "b": [True, False], "d": pd.to_datetime(["2020", "2022"])}
    found = encoded(table, {name: [None] for name in table}).iloc[0]
    assert found[found != 0].to_dict() == {"b": 0.5}


def test_a_column_with_no_values_is_ignored():
    assert_array_equal(encoded({"a": [None, None], "b": [0, 2]}, {"a": ["x"], "b": [2]}), [[0, 1]])


def test_rare_unseen_and_newly_missing_levels_share_a_column():
    found = encoded({"c": ["b"] * 200 + ["a"] * 5 + ["r"] * 4}, {"c": ["a", "b", "r", "new", None]})
    assert list(found) == ["c=a", "c=b", "c:other"]
    assert_array_equal(found, np.eye(3)[[0, 1, 2, 2, 2]])


def test_a_small_table_keeps_every_level():
    found = encoded({"c": ["a", "b", None]}, {"c": ["b", None, "new"]})
    assert found.to_dict("list") == {"c=a": [0, 0, 0], "c=b": [1, 0, 0], "c:missing": [0, 1, 0]}


def test_the_reference_is_the_commonest_level_and_is_not_pooled():
    found = encoded({"c": list("aabbbc")}, {"c": list("abcz")}, drop_reference=True, min_count=2)
    assert found.to_dict("list") == {"c=a": [1, 0, 0, 0], "c:other": [0, 0, 1, 1]}


def test_integers_as_categories_match_their_floats():
    found = encoded({"zip": [10, 9, 10]}, {"zip": [9.0, None, 10.0]}, kinds={"zip": "category"})
    assert found.to_dict("list") == {"zip=9": [1, 0, 0], "zip=10": [0, 0, 1]}
    assert list(encoded({"zip": pd.Categorical([10, 9])})) == ["zip=9", "zip=10"]


@pytest.mark.parametrize("frame", [pl.DataFrame, pa.table, lambda data: pd.DataFrame(data, dtype="Int64")])
def test_long_identifiers_stay_apart(frame):
    found = encoded(frame({"id": [2**60, 2**60 + 1, None]}), kinds={"id": "category"})
    assert_array_equal(found, np.eye(3))


def test_bools_are_flags_and_may_come_back_as_text():
    table, new = {"b": [True, False, False, None]}, {"b": ["TRUE", "false", None]}
    assert_allclose(encoded(table, new), [[1, 0], [0, 0], [1 / 3, 1]])
    assert_array_equal(encoded(table, new, kinds={"b": "category"}), np.eye(3)[[1, 0, 2]])
    assert_array_equal(encoded(table, {"b": [1, 0, None]}, kinds={"b": "category"}), np.eye(3)[[1, 0, 2]])
    with pytest.raises(ValueError, match="2.0 in column 'b'"):
        encoded(table, {"b": [2]}, kinds={"b": "category"})
    with pytest.raises(ValueError, match="'maybe' in column 'b'"):
        encoded(table, {"b": ["maybe"]})


def test_strings_as_numbers_and_dates():
    assert_array_equal(encoded({"a": ["1", " 3.0", ""]}, {"a": [3]}, kinds={"a": "number"}), [[1, 0]])
    days = ["2020-01-01", "2021-06-01 12:30:00", None]
    expected = encoded({"d": pd.to_datetime(days, format="ISO8601")})
    assert_array_equal(encoded({"d": days}, kinds={"d": "date"}), expected)
    for kind in ("number", "date"):
        with pytest.raises(ValueError, match=r"'soon' in column 'a' \(first at row 1"):
            encoded({"a": [None, "soon"]}, kinds={"a": kind})
    with pytest.raises(ValueError, match="'a' holds number values"):
        encoded({"a": [1]}, kinds={"a": "date"})


def test_mixed_cells_are_levels():
    found = encoded({"m": [1, "1", "x", 2.5]}, {"m": [1]})
    assert found.to_dict("list") == {"m=1": [1], "m=2.5": [0], "m=x": [0]}


@pytest.mark.parametrize("zone", [None, "UTC", "America/New_York", "Australia/Lord_Howe", "-03:30"])
def test_cycles_follow_the_local_clock(zone):
    moments = pd.date_range("1969-06-01", "2024-12-01", periods=3_000).round("s")
    moments = moments.append(pd.date_range("2021-03-13", "2021-03-16", freq="20min"))
    moments = moments.tz_localize("UTC").tz_convert(zone) if zone else moments
    found = encoded({"t": moments})
    hours = moments.hour + moments.minute / 60 + moments.second / 3600
    seconds = moments.as_unit("s").asi8
    assert_allclose(found["t"], (seconds - seconds.mean()) / seconds.std(), atol=1e-12)
    assert_allclose(found["t:day_sin"], np.sin(2 * np.pi * hours / 24), atol=1e-9)
    assert_allclose(found["t:week_cos"], np.cos(2 * np.pi * moments.day_of_week / 7), atol=1e-12)
    assert_allclose(found["t:year_sin"], np.sin(2 * np.pi * (moments.day_of_year - 0.5) / 365.25), atol=0.03)
    assert_array_equal(found["t:weekend"], moments.day_of_week >= 5)


def test_another_zone_or_unit_means_the_same_moment():
    moments = pd.date_range("2021", periods=50, freq="241h", tz="Europe/Oslo")
    new = {"t": moments.tz_convert("Asia/Tokyo").as_unit("ns")}
    assert_array_equal(encoded({"t": moments}, new), encoded({"t": moments}))


def test_only_cycles_that_the_rows_cover_are_made():
    assert list(encoded({"t": pd.date_range("2021", periods=3)})) == ["t"]
    assert list(encoded({"t": pd.date_range("2021", periods=30, tz="Asia/Tokyo")}))[-1] == "t:weekend"
    assert list(encoded({"t": pd.date_range("2021", periods=30, freq="h")})) == [
        "t",
        "t:day_sin",
        "t:day_cos",
    ]


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
@pytest.mark.parametrize("repeats", [1, 40])
def test_python_types(frame, repeats):
    cells = {
        "day": [dt.date(2020, 1, 1), dt.date(2020, 1, 3), None],
        "at": [dt.time(6), dt.time(18), None],
        "for": [dt.timedelta(1), dt.timedelta(3), None],
        "price": [Decimal("1.5"), Decimal("2.5"), None],
        "raw": [b"a", b"b", None],
    }
    found = encoded(frame({name: values * repeats for name, values in cells.items()}))[:3]
    assert_allclose(found[["day", "at", "for", "price"]].T, [[-1, 1, 0]] * 4, atol=1e-12)
    assert_allclose(found["at:day_sin"], [1, -1, 0])
    assert_array_equal(found["raw=b"], [0, 1, 0])


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_nested_columns_must_be_dropped(frame):
    table = frame({"tags": [[1], [2]], "a": [0, 2]})
    with pytest.raises(TypeError, match=r"drop=\['tags'\]"):
        encoded(table)
    assert_array_equal(encoded(table, drop=["tags"]), [[-1], [1]])


def test_non_negative_output():
    table = {"a": [-4, 0, None], "t": pd.to_datetime(["2020-01-01 03:00", "2021-03-06 17:00", None])}
    assert_allclose(encoded(table, table | {"a": [-9, 4, None]}, non_negative=True)["a"], [0, 2, 0.5])
    lifted, plain = encoded(table, non_negative=True), encoded(table)
    assert_allclose(lifted["t:day_cos"], (plain["t:day_cos"] + 1) / 2)
    assert_array_equal(lifted["t:weekend"], [0, 1, 0])
    assert lifted.min(axis=None) == 0


class Pacific(dt.tzinfo):
    def utcoffset(self, moment):
        return dt.timedelta(hours=-8)

    def dst(self, moment):
        return None


@pytest.mark.parametrize("form", [pd.Series, list, lambda times: [time.isoformat() for time in times]])
@pytest.mark.parametrize(
    "zone",
    [tz.tzoffset(None, -8 * 3600), tz.tzstr("PST8"), tz.gettz("Etc/GMT+8")]
    + [dt.timezone(dt.timedelta(hours=-8), "EST"), Pacific()],
)
def test_a_fixed_offset_is_not_taken_for_utc(zone, form):
    moments = pd.date_range("2024-01-01", periods=200, freq="7h", tz="UTC")
    local = [moment.astimezone(dt.timezone(dt.timedelta(hours=-8))) for moment in moments.to_pydatetime()]
    cells = form([moment.replace(tzinfo=zone) for moment in local])
    encoder = TableEncoder({"t": "date"})
    hours = np.array([moment.hour for moment in local])
    assert_allclose(encoder.fit_transform({"t": cells})[:, -2], np.sin(2 * np.pi * hours / 24), atol=1e-9)


def test_a_zone_whose_rules_have_no_name_is_refused_at_the_fit_alone():
    moments = pd.date_range("2024-01-01", periods=50, freq="241h", tz="America/New_York")
    unnamed = {"t": [moment.astimezone(tz.tzstr("EST5EDT")) for moment in moments.to_pydatetime()]}
    with pytest.raises(ValueError, match="'t' is in the time zone.*named zone"):
        TableEncoder().fit(unnamed)
    assert_allclose(
        TableEncoder().fit({"t": moments}).transform(unnamed), encoded({"t": moments}), atol=1e-12
    )
