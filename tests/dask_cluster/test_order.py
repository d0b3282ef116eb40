"""After a step that reorders rows, each row meets its own label, or the call is refused."""

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline

import fastlin as fl
from fastlin._data.dask.parts import dask_parts, gathered, lazy_rows
from tests.dask_cluster.helpers import N

pytestmark = pytest.mark.slow

NUMBERS = np.random.default_rng(0).permutation(N)
TABLE = pd.DataFrame({"key": NUMBERS % 37, "other": NUMBERS // 37, "x": NUMBERS + 0.0, "y": NUMBERS})
LOOKUP = pd.DataFrame({"key": range(37), "v": 1})


def frame(partitions=4):
    return dd.from_pandas(TABLE, partitions)


SHUFFLES = {
    "shuffle": lambda: frame().shuffle("key"),
    "shuffle by tasks": lambda: frame().shuffle("key", shuffle_method="tasks"),
    "shuffle in stages": lambda: frame().shuffle("key", shuffle_method="tasks", max_branch=2),
    "merge": lambda: frame().merge(dd.from_pandas(LOOKUP, 4), on="key"),
    "broadcast merge": lambda: frame().merge(dd.from_pandas(LOOKUP, 2), on="key", broadcast=True),
    "merge into a small table": lambda: dd.from_pandas(LOOKUP, 1).merge(frame(), on="key"),
    "set_index": lambda: frame().set_index("key"),
    "sort": lambda: frame().sort_values("key"),
    "drop_duplicates": lambda: frame().drop_duplicates(["key", "other"]),
    "groupby": lambda: frame(12).groupby(["key", "other"]).max().reset_index(),
    "in one partition": lambda: frame().shuffle("key").repartition(npartitions=1),
}


def scrambled():
    return frame().map_partitions(lambda rows: rows.sample(frac=1), meta=TABLE.iloc[:0])


def lazily(rows):
    return lazy_rows(np.asarray, rows, np.empty((0, 1)))


class Matches(list):
    merge = list.extend


def assert_rows_match(X, y):
    parts = dask_parts(X, y)
    for _ in range(3):  # Later passes read what the first has kept.
        found = parts.reduce(lambda part: Matches(np.asarray(part.X)[:, 0] == np.asarray(part.y)))
        assert len(found) == N and all(found)


@pytest.mark.parametrize("step", SHUFFLES)
def test_the_columns_of_one_frame_share_its_shuffle(scheduler, step):
    rows = SHUFFLES[step]()
    assert_rows_match(lazily(lazily(rows[["x"]])), rows.y)
    X, y = gathered(X=rows.x, y=rows.y)
    np.testing.assert_array_equal(X, y)


@pytest.mark.parametrize("step", SHUFFLES)
def test_columns_that_do_not_share_the_shuffle_are_refused_until_it_is_persisted(scheduler, step):
    rows = SHUFFLES[step]()
    for X, y in (
        (rows[["x"]].values, rows.y.values),
        (rows[["x"]], NUMBERS),
        (lazily(rows[["x"]]), frame().y),
        (TABLE[["x"]], rows.y),
    ):
        with pytest.raises(ValueError, match="Dask shuffle.*persist"):
            dask_parts(X, y)
    rows = rows.persist()
    assert_rows_match(rows[["x"]].to_dask_array(lengths=True), rows.y.values)
    assert_rows_match(rows[["x"]], rows.y.compute())


def test_slices_of_one_array_share_its_shuffle(scheduler):
    array = SHUFFLES["merge"]()[["x", "y"]].to_dask_array(lengths=True)
    assert_rows_match(array[:, :1], array[:, 1])


def test_a_shuffle_that_supplies_no_rows_is_no_obstacle(threads):
    rows = frame()
    assert_rows_match(rows[["x"]] + 0 * rows.key.nunique(), NUMBERS)
    assert_rows_match(rows.merge(LOOKUP, on="key", how="left")[["x"]].values, NUMBERS)


def test_a_function_that_reorders_rows_runs_once_for_all_columns(scheduler):
    rows = scrambled()
    for X in rows[["x"]], rows[["x"]].values, lazily(rows[["x"]]), lazily(rows[["x"]].values):
        for y in rows.y, rows.y.values:
            assert_rows_match(X, y)
    array = da.from_array(TABLE[["x", "y"]].to_numpy(), (150, 2))
    array = array.map_blocks(lambda block: np.random.default_rng().permutation(block), dtype=float) + 0
    for X in array[:, :1], lazily(array[:, :1]):
        assert_rows_match(X, array[:, 1])


def test_one_index_in_two_orders_is_refused(threads):
    rows = scrambled()
    for X, y in (rows[["x"]], rows.y.compute()), (rows[["x"]].persist(), rows.y.persist()):
        with pytest.raises(ValueError, match="another order.*persist"):
            assert_rows_match(X, y)


def test_labels_that_from_pandas_did_not_sort_are_refused(threads):
    table = TABLE.sample(frac=1, random_state=0)
    with pytest.raises(ValueError, match=r"y\.sort_index"):
        dask_parts(dd.from_pandas(table[["x"]], 4), table.y)
    assert_rows_match(dd.from_pandas(table[["x"]], 4), table.y.sort_index())
    assert_rows_match(dd.from_pandas(table[["x"]], 4, sort=False), table.y)


def test_models_and_metrics_after_a_merge(threads):
    rows = SHUFFLES["merge"]()
    X, y, in_memory = rows[["x"]], rows.y >= N / 2, np.ones(N)
    model = make_pipeline(fl.TableEncoder(), fl.LogisticRegression(C=1e4)).fit(X, y)
    assert model.score(X, y) == fl.metrics.accuracy_score(y, model.predict(X)) == 1
    assert fl.metrics.roc_auc_score(y, model.decision_function(X)) == 1
    for call in (
        lambda: model.score(X, y.compute()),
        lambda: model.score(X.compute(), y),
        lambda: fl.GaussianNB().fit(X.compute(), y),
        lambda: fl.LogisticRegression().fit(X.compute(), y.values),
        lambda: fl.GaussianNB().fit(X, y, sample_weight=in_memory),
        lambda: fl.metrics.f1_score(y.values, model.predict(X)),
        lambda: fl.metrics.log_loss(y.compute(), model.predict_proba(X)),
        lambda: fl.metrics.roc_auc_score(y, model.decision_function(X).compute()),
        lambda: fl.metrics.scores_by_group(y, model.decision_function(X), in_memory),
        lambda: fl.metrics.RankingSketch().update(y.compute(), model.decision_function(X)),
    ):
        with pytest.raises(ValueError, match="persist"):
            call()
