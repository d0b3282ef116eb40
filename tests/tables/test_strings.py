"""Columns of strings whose signal lies in a number, a date or a word, rather than in whole values."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.pipeline import make_pipeline

import fastlin as F
from tests.tables.support import assert_same, dense, encoded

VALUES = np.random.default_rng(0).integers(100, 5000, 3000).tolist()
IS_HIGH = np.array(VALUES) > 2550
START, DAY = np.datetime64("2020-01-01"), np.timedelta64(1, "D")
TRADES = ["baker", "brewer", "cook", "nurse", "judge", "notary"]
STRAYS = ["<100", "unknown", "tbd", "x"]


def trade(i, v):
    return TRADES[i % 3 + 3 * (v > 2550)]


# From the row's number and its value.
AMOUNTS = {
    "one question mark": lambda i, v: str(v / 7) if i else "?",
    "stray words": lambda i, v: str(v) if i % 25 else STRAYS[i // 25 % 4],
    "few values and a stray": lambda i, v: str(v // 50) if i % 99 else "?",
    "padded": lambda i, v: f"{v:05d}",
    "signed and padded": lambda i, v: f"{v - 2000:06d}",
    "microseconds": lambda i, v: str(17 * 10**14 + v * 10**9),
    "numbers among words": lambda i, v: v if i % 50 else "n/a",
    "money": lambda i, v: f"${v:,}.50",
    "a currency's code": lambda i, v: f"USD {v}",
    "thousands": lambda i, v: f"{v * 300:,}" if i % 99 else "?",
    "a unit": lambda i, v: f"{v}kg",
    "decimal commas": lambda i, v: f"{v / 7:.2f}".replace(".", ","),
    "euros": lambda i, v: f"{v:,}".replace(",", ".") + ",50 €" if i % 99 else "?",
    "dates": lambda i, v: str(START + DAY * v) if i % 99 else "never",
}
OTHERS = {
    "round prices among others": lambda i, v: (
        f"{v // 500 * 500 if i % 2 else v:05d}" if abs(v - 2750) > 250 else f"{v:05d}"
    ),
    "few dates": lambda i, v: str(START + DAY * (v // 50)),
    "zoned": lambda i, v: f"{START + DAY * v}T12:00:00+02:00",
    "times": lambda i, v: f"{v // 300:02}:{v // 5 % 60:02}:{v % 5:02}",
    "two words": lambda i, v: f"grade{i % 700} {trade(i, v)}",
    "joined words": lambda i, v: f"grade{i % 200}-{trade(i, v)}",
    "a word and a serial": lambda i, v: f"{trade(i, v)}_{i}",
    "a word glued to a serial": lambda i, v: f"{trade(i, v)}{i}",
    "one rare word": lambda i, v: f"w{v // 10}",
}
CELLS = AMOUNTS | OTHERS


def table(name):
    return pd.DataFrame({"c": [CELLS[name](i, v) for i, v in enumerate(VALUES)]}, dtype=object)


@pytest.mark.parametrize("name", CELLS)
def test_the_signal_reaches_rows_that_the_fit_did_not_see(name):
    X = table(name)
    model = make_pipeline(F.TableEncoder(), F.LogisticRegression()).fit(X[:1500], IS_HIGH[:1500])
    assert model.score(X[1500:], IS_HIGH[1500:]) > 0.94


@pytest.mark.parametrize("name", CELLS)
def test_any_split_gives_the_same_encoder_and_a_file_keeps_it(name, tmp_path):
    X = table(name)
    whole, stepped = F.TableEncoder().fit(X), F.TableEncoder()
    for start, stop in (1500, 3000), (0, 1), (1, 40), (40, 1500):
        F.save(stepped.partial_fit(X[start:stop]), tmp_path / "m")
        stepped = F.load(tmp_path / "m")
    assert_same(stepped, whole, X)


@pytest.mark.parametrize("name", AMOUNTS)
def test_naive_bayes_learns_amounts_however_they_are_cut(name, tmp_path):
    X, y = table(name), IS_HIGH
    F.save(F.NaiveBayes().fit(X[:5], y[:5]).partial_fit(X[5:1000], y[5:1000]), tmp_path / "m")
    model, whole = F.load(tmp_path / "m").partial_fit(X[1000:1500], y[1000:1500]), F.NaiveBayes()
    assert whole.fit(X[:1500], y[:1500]).score(X[1500:], y[1500:]) > 0.94
    assert model.kinds_ == {"c": "gaussian"}
    assert_allclose(model.predict_proba(X), whole.predict_proba(X), atol=1e-9)
    assert F.NaiveBayes(kinds="categorical").fit(X, y).kinds_ == {"c": "categorical"}


def test_strays_count_as_the_mean_and_have_levels_of_their_own():
    numbers = np.arange(300.0)
    found = encoded({"a": [*map(str, numbers), *["?"] * 5, "tbd", None]}, {"a": ["7", "?", "new", None]})
    assert list(found) == ["a", "a=?", "a:other", "a:missing"]
    assert_allclose(found, np.diag([(7 - numbers.mean()) / numbers.std(), 1, 1, 1]))


def test_the_same_column_may_come_later_without_its_strays():
    encoder = F.TableEncoder().fit({"a": ["?", *map(str, range(100))]})
    assert_array_equal(encoder.transform({"a": [3, None]}), encoder.transform({"a": ["3", None]}))


def test_chunks_that_pandas_read_as_numbers_or_as_strings_are_one_column(tmp_path):
    (path := tmp_path / "t.csv").write_text("\n".join(["a", *map(str, VALUES[:700]), "?", *map(str, VALUES)]))
    stepped, whole = F.TableEncoder(), pd.read_csv(path)
    with pd.read_csv(path, chunksize=500) as chunks:
        for chunk in chunks:
            stepped.partial_fit(chunk)
    assert_same(stepped, F.TableEncoder().fit(whole), whole)


def test_another_unit_is_refused():
    encoder = F.TableEncoder().fit(table("a unit"))
    assert_array_equal(encoder.transform({"c": ["900 kg"]}), encoder.transform({"c": [900]}))
    with pytest.raises(ValueError, match="'c' has a value in 'g'.*'kg'"):
        encoder.transform({"c": ["900g"]})


def test_iso_strings_give_the_columns_of_dates():
    days = pd.date_range("2024-01-01", periods=400, freq="31h", tz="-08:00")
    assert_allclose(encoded({"d": [day.isoformat() for day in days]}), encoded({"d": days}), atol=1e-12)


@pytest.mark.parametrize(
    ("cells", "settings"),
    [
        ([f"{k % 90:05d}" for k in range(900)] + ["unknown"], {}),
        ([str(k % 90) for k in range(900)], {}),
        ([str(START + DAY * (k % 20)) for k in range(900)], {}),
        (["?", *map(str, range(900))], {"kinds": {"c": "category"}}),
    ],
)
def test_codes_that_recur_stay_levels(cells, settings):
    assert F.TableEncoder(**settings).fit({"c": cells}).plans_["c"]["method"] == "one-hot"


def test_a_declared_category_keeps_rare_levels_unless_min_count_is_given():
    X = {"c": np.arange(900) // 3}
    assert dense(F.TableEncoder({"c": "category"}).fit_transform(X)).shape == (900, 300)
    assert dense(F.TableEncoder({"c": "category"}, min_count=5).fit_transform(X)).shape == (900, 1)


@pytest.mark.parametrize("form", ["user_{:x}", "{0:08x}-{0:06x}", "u{}"])
def test_identifiers_add_no_columns_of_noise(form):
    ids = [form.format(k * 2654435761 % 2**32) for k in range(3000)]
    assert F.TableEncoder().fit({"c": ids}).get_feature_names_out().tolist() == ["c:other"]


def test_naive_bayes_refuses_amounts_in_another_unit():
    model = F.NaiveBayes().fit(table("a unit"), IS_HIGH)
    with pytest.raises(ValueError, match="'c' has a value in 'g'.*'kg'"):
        model.predict(pd.DataFrame({"c": ["900g"]}))


def test_naive_bayes_reads_amounts_in_the_folds_of_an_estimate():
    assert F.model_selection.k_fold(F.NaiveBayes(), table("money"), IS_HIGH, cv=3).mean > 0.94
