"""Crosses, and the equality of a fully equipped encoder across sources."""

import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import fastlin as F
from tests.tables.support import assert_same, dense, encoded, mixed_table
from tests.tables.test_batches import batches

TABLE = mixed_table()
CROSSES = [
    ("city", "size"),
    ("income", "member"),
    ("age:bins", "seen:weekday", "size"),
    ("user", "born:month"),
]
SETTINGS = {"crosses": CROSSES, "bases": "ramps", "min_count": 2, "max_categories": 50, "drop": ["note"]}
WHOLE = F.TableEncoder(**SETTINGS).fit(TABLE)


def crossed(table, new=None, **parameters):
    return encoded(table, new, **parameters).filter(like=" & ")


def words(name, values):
    return pd.Series([f"{name}:missing" if pd.isna(value) else f"{name}={value}" for value in values])


@pytest.mark.parametrize("many", [1, 40])
@pytest.mark.parametrize("part", ["date", "month", "day", "weekday", "hour"])
def test_a_cross_is_the_dummies_of_its_common_combinations(part, many):
    table = pd.concat([TABLE[["city", "member", "seen"]]] * many, ignore_index=True)
    seen = table["seen"].dt
    parts = {"date": seen.date, "weekday": seen.day_name().str[:3]}
    values = parts[part] if part in parts else getattr(seen, part).astype("Int64")
    flags = table["member"].map({True: "true", False: "false"})
    rows = (
        words("city", table["city"]) + " & " + words(f"seen:{part}", values) + " & " + words("member", flags)
    )
    expected = pd.get_dummies(rows).loc[:, lambda dummies: dummies.sum() >= 2 * many]
    found = crossed(table, table[:600], crosses=[("city", f"seen:{part}", "member")], min_count=2 * many)
    assert sorted(found) == sorted(expected)
    assert_array_equal(found[expected.columns], expected[:600])


def test_an_unseen_or_rare_combination_has_no_column():
    table = {"origin": ["JFK", "LGA"] * 5 + ["JFK"], "hour": [17, 6] * 5 + [6]}
    new = {"origin": ["JFK", "jfk", "JFK", "LGA", "EWR", "JFK", None], "hour": [17, 17.0, 6, 17, 6, 16.5, 6]}
    found = crossed(table, new, crosses=[("origin", "hour")], min_count=2)
    assert found.to_dict("list") == {
        "origin=JFK & hour=17": [1, 1, 0, 0, 0, 0, 0],
        "origin=LGA & hour=6": [0] * 7,
    }


def test_numbers_are_codes_if_they_recur_and_are_otherwise_binned():
    table = {"flight": np.arange(2000) % 100, "amount": np.arange(2000.0), "c": ["x"] * 2000}
    assert crossed(table, crosses=[("flight", "c")]).shape[1] == 100
    halves = crossed(table, crosses=[("flight:bins", "c"), ("amount", "c")], n_cross_bins=2)
    assert list(halves) == [
        f"{bin} & c=x" for bin in ("flight<50", "flight>=50", "amount<1000", "amount>=1000")
    ]
    assert_array_equal(halves["amount>=1000 & c=x"], table["amount"] >= 1000)


def test_continuous_numbers_are_counted_in_bounded_cells_whatever_the_order():
    table = pd.DataFrame(np.random.default_rng(0).standard_normal((30_000, 3)), columns=list("abc"))
    settings = {"crosses": [("a", "b"), ("a", "b", "c")], "n_cross_bins": 4}
    whole, rows = F.TableEncoder(**settings).fit(table), table.sort_values("a")
    stepped = F.TableEncoder(**settings).fit(rows[:50]).partial_fit(rows[9000:]).partial_fit(rows[50:9000])
    np.testing.assert_equal(stepped.cross_statistics_, whole.cross_statistics_)
    assert all(len(factor["values"]) <= 512 for factor in whole.cross_statistics_["a & b"]["factors"])
    a, b = (np.digitize(table[own["column"]], own["edges"]) for own in whole.crosses_["a & b"]["factors"])
    assert_array_equal(dense(whole.transform(table))[:, 3:19], np.eye(16)[4 * a + b])
    np.testing.assert_allclose(np.bincount(a) / len(a), 0.25, atol=0.03)


def test_dates_may_be_strings():
    table = TABLE[["size", "born"]]
    spelt, cross = table.assign(born=table["born"].dt.strftime("%Y-%m-%d")), [("size", "born:weekday")]
    for fitted, new in (spelt, spelt), (table, spelt), (spelt, table):
        pd.testing.assert_frame_equal(crossed(fitted, new, crosses=cross), crossed(table, crosses=cross))


@pytest.mark.parametrize("seed", range(3))
def test_any_split_and_order_give_the_same_encoder(seed):
    tree = [F.TableEncoder(**SETTINGS).partial_fit(part) for part in batches(seed)]
    while len(tree) > 1:
        tree = [*tree[2:], tree[1].merge(tree[0])]
    assert_same(tree[0], WHOLE, TABLE)


def test_files_and_dask_give_the_same_encoder(tmp_path):
    frame = dd.from_pandas(TABLE, npartitions=7)
    assert_same(F.TableEncoder(**SETTINGS).fit(frame), WHOLE, TABLE)
    assert_array_equal(dense(WHOLE.transform(frame).compute()), dense(WHOLE.transform(TABLE)))
    for k in range(3):
        TABLE[k::3].to_parquet(tmp_path / f"{k}.parquet", index=False)
    assert_same(F.TableEncoder(**SETTINGS).fit(F.scan(tmp_path)), WHOLE, TABLE)


def test_a_stored_encoder_goes_on_learning(tmp_path):
    first = F.TableEncoder(**SETTINGS).fit(TABLE[:300])
    F.save(first, tmp_path / "m")
    for twin in F.load(tmp_path / "m"), pickle.loads(pickle.dumps(first)):
        assert_same(twin, first, TABLE)
        assert_same(twin.partial_fit(TABLE[300:]), WHOLE, TABLE)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"crosses": ("city", "size")}, "a list of tuples"),
        ({"crosses": [("city",)]}, "two or three"),
        ({"crosses": [("city", "town")]}, "crosses has the column 'town'"),
        ({"crosses": [("city", "city")]}, "has a column twice"),
        ({"crosses": [("city", "size"), ("size", "city")]}, "'size & city' twice"),
        ({"crosses": [("city", "seen")]}, "Name a part"),
        ({"crosses": [("city", "seen:decade")]}, "parts are date, month"),
        ({"crosses": [("city", "age:hour")]}, "number values, which have no hour"),
        ({"crosses": [("age", "city:hour")]}, "'city:hour', but the column holds no dates"),
        ({"crosses": [("age", "city:bins")]}, "holds levels"),
        ({"crosses": [("city", "size")], "drop": ["size"]}, "'size', which drop leaves out"),
        ({"crosses": [("city", "note")], "kinds": {"note": "text"}}, "holds text"),
        ({"crosses": [("user", "age")], "n_buckets": 8}, "'user & age' has too many combinations"),
        ({"n_cross_bins": 0}, "n_cross_bins"),
    ],
)
def test_bad_crosses_are_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        F.TableEncoder(**settings).fit(TABLE)


def test_batches_must_agree():
    with pytest.raises(ValueError, match="'city & size' was counted in only some"):
        F.TableEncoder().fit(TABLE).set_params(crosses=CROSSES[:1]).partial_fit(TABLE)
    encoder = F.TableEncoder(crosses=[("city", "seen:hour")]).fit(TABLE)
    with pytest.raises(ValueError, match="several zones"):
        encoder.partial_fit(TABLE.assign(seen=TABLE["seen"].dt.tz_convert("UTC")))


@pytest.mark.parametrize("n_values", [12, 90, 20_000])
@pytest.mark.parametrize("basis", ["bins", "steps"])
def test_a_fit_on_float32_gives_the_same_bins_to_the_decimals_of_later_rows(basis, n_values):
    rng = np.random.default_rng(0)
    rates = np.where(rng.random(30_000) < 0.2, 7, rng.integers(-3, n_values, 30_000)) / 10
    decimals = pd.DataFrame({"rate": rates, "job": rng.choice(["clerk", "cook"], len(rates))})
    table = decimals.astype({"rate": np.float32})
    settings = {"bases": basis, "n_bins": 20, "crosses": [("rate", "job")], "sparse": False}
    encoder = F.TableEncoder(**settings).fit(table)
    rows = encoder.transform(table)
    assert_array_equal(encoder.transform(decimals)[:, 1:], rows[:, 1:])
    records = [encoder.transform(record)[0] for record in decimals[:200].to_dict("records")]
    assert_array_equal(np.array(records)[:, 1:], rows[:200, 1:])
    # The fit's own rows are cut as they would be in float64.
    assert_array_equal(
        F.TableEncoder(**settings).fit_transform(table.astype({"rate": float}))[:, 1:], rows[:, 1:]
    )


def test_a_cross_of_inferred_text_is_refused_unless_the_texts_recur():
    with pytest.raises(ValueError, match="'city & note' has the column 'note', which holds text"):
        F.TableEncoder(crosses=[("city", "note")]).fit(TABLE)
    with pytest.raises(ValueError, match="holds text"):
        F.TableClassifier(crosses=[("city", "note")]).fit(TABLE, np.arange(len(TABLE)) % 2)
    table = {
        "a": ["x", "y"] * 50,
        "b": ["I do not agree with it at all"] * 50 + ["I agree with all of it"] * 50,
    }
    encoder = F.TableEncoder(crosses=[("a", "b")]).fit(table)
    assert encoder.kinds_["b"] == "text"
    assert len(encoder.crosses_["a & b"]["combinations"]) == 4


def test_batches_are_judged_once_they_have_enough_rows():
    table, encoder = mixed_table(1_200), F.TableEncoder(crosses=[("city", "note")])
    encoder.partial_fit(table[:100])
    with pytest.raises(ValueError, match="holds text"):
        encoder.partial_fit(table[100:])
    assert encoder.n_samples_seen_ == 100


def test_a_cross_without_columns_is_reported():
    with pytest.warns(UserWarning, match="'a & b' has no output columns, since none .* occurs in 2 rows"):
        F.TableEncoder(crosses=[("a", "b")]).fit({"a": list("abcdefghij") * 10, "b": np.arange(100) // 10})
