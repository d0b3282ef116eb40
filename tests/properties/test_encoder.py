"""Each property of ``TableEncoder`` that the table lists."""

import copy
import pickle

import numpy as np
import pandas as pd
import scipy.sparse as sp
from hypothesis import strategies as st
from sklearn.base import clone

import fastlin
from tests.properties import plans
from tests.properties.data import cuts, generators, seeds
from tests.properties.rules import Property as P
from tests.properties.rules import for_each
from tests.properties.table import ENCODERS
from tests.properties.test_models import reloaded

NUMBERS = ["number", "constant"]
WORDS = np.array(["a", "b", "B", "", "é", "10", "two words"], object)


def table(n_rows, gaps, is_sorted, seed):
    """If sorted, the first batches see nothing but gaps in some columns."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "number": np.round(8 * rng.standard_normal(n_rows)) / 8,
            "constant": 0.1,
            "level": rng.choice(WORDS, n_rows, p=rng.dirichlet(np.ones(len(WORDS)))),
            "flag": pd.array(rng.random(n_rows) < 0.5, "boolean"),
            "text": [" ".join(rng.choice(WORDS[:3], 8)) + f" w{rng.integers(9)}" for _ in range(n_rows)],
            "date": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(10_000, size=n_rows), "h"),
        }
    )
    frame = frame.mask((rng.random(frame.shape) < gaps) & (np.arange(n_rows) > 1)[:, None])
    return frame.sort_values(["level", "number"], na_position="first") if is_sorted else frame


def tables(draw):
    description = {
        "n_rows": st.integers(8, 40),
        "gaps": st.sampled_from([0.3, 0, 0.9]),
        "is_sorted": st.booleans(),
    }
    return table(**draw(st.fixed_dictionaries(description | {"seed": seeds})))


def encoded(encoder, frame):
    out = encoder.transform(frame)
    columns = (out.toarray() if sp.issparse(out) else out).T
    return dict(zip(encoder.get_feature_names_out(), columns, strict=True))


def result(case, frame, **options):
    return encoded(clone(case.subject).set_params(**options).fit(frame), frame)


def check_columns(check, actual, expected):
    assert list(actual) == list(expected)
    check(tuple(actual.values()), tuple(expected.values()))


def parts_of(draw, frame, n_parts):
    return [frame.iloc[rows] for rows in cuts(draw, len(frame), n_parts)]


@for_each(ENCODERS, P.REFERENCE, examples=6)
def test_numbers_are_standardised_and_levels_one_hot(case, draw, check):
    frame = tables(draw)[["number", "constant", "level"]]
    x, expected = frame["number"], {"constant": np.zeros(len(frame))}
    expected["number"] = ((x - x.mean()) / (x.std(ddof=0) or 1)).fillna(0)
    expected |= {f"level={level}": frame["level"] == level for level in frame["level"].dropna()}
    expected |= {f"{name}:missing": column.isna() for name, column in frame.items() if column.isna().any()}
    check_columns(check, dict(sorted(result(case, frame).items())), dict(sorted(expected.items())))


@for_each(ENCODERS, P.SPARSE)
def test_dense_equals_sparse(case, draw, check):
    frame = tables(draw)
    check_columns(check, result(case, frame, sparse=True), result(case, frame, sparse=False))


@for_each(ENCODERS, P.FLOAT32)
def test_float32_is_close_to_float64(case, draw, check):
    single = tables(draw)[NUMBERS].astype(np.float32)
    check_columns(check, result(case, single), result(case, single.astype(np.float64)))


@for_each(ENCODERS, P.ORDER)
def test_row_order_changes_nothing(case, draw, check):
    frame = tables(draw)
    encoder = clone(case.subject).fit(frame.iloc[draw(generators).permutation(len(frame))])
    check_columns(check, encoded(encoder, frame), result(case, frame))


def finely(case, frame, threads):
    with plans.fine_model_plan(len(frame), threads) as reached:
        found = result(case, frame)
    assert reached.tasks > 1 or threads == 1
    return found


@for_each(ENCODERS, P.BLOCKS)
def test_the_split_into_blocks_changes_nothing(case, draw, check):
    frame = tables(draw)
    check_columns(check, finely(case, frame, 2), result(case, frame))


@for_each(ENCODERS, P.THREADS)
def test_the_thread_count_changes_no_bit(case, draw, check):
    frame = tables(draw)
    check_columns(check, finely(case, frame, 3), finely(case, frame, 1))


@for_each(ENCODERS, P.DATASET)
def test_a_dataset_equals_its_rows_in_memory(case, draw, check):
    frame = tables(draw)
    encoder = clone(case.subject).fit(fastlin.Dataset.from_batches(parts_of(draw, frame, 4).copy))
    check_columns(check, encoded(encoder, frame), result(case, frame))


@for_each(ENCODERS, P.BATCHES)
def test_batches_equal_one_fit(case, draw, check):
    frame, encoder = tables(draw), clone(case.subject)
    for part in parts_of(draw, frame, 4):
        encoder.partial_fit(part)
    check_columns(check, encoded(encoder, frame), result(case, frame))


@for_each(ENCODERS, P.MERGE)
def test_merge_is_associative_and_equals_one_fit(case, draw, check):
    frame = tables(draw)
    a, b, c = (clone(case.subject).fit(part) for part in parts_of(draw, frame, 3))
    left = encoded(copy.deepcopy(a).merge(b).merge(c), frame)
    check_columns(check, left, encoded(a.merge(b.merge(c)), frame))
    check_columns(check, left, result(case, frame))


@for_each(ENCODERS, P.SAVING)
def test_saving_and_loading_changes_no_bit(case, draw, check):
    frame = tables(draw)
    first, second = parts_of(draw, frame, 2)
    encoder = clone(case.subject).fit(first)
    copies = reloaded(encoder), pickle.loads(pickle.dumps(encoder))
    before, after = encoded(encoder, frame), encoded(encoder.partial_fit(second), frame)
    for other in copies:
        check_columns(check, encoded(other, frame), before)
        check_columns(check, encoded(other.partial_fit(second), frame), after)


@for_each(ENCODERS, P.UNITS)
def test_units_and_offsets_change_nothing(case, draw, check):
    frame, rng = tables(draw)[NUMBERS], draw(generators)
    moved = (frame + rng.uniform(-1e4, 1e4, 2)) * 10 ** rng.uniform(-30, 30, 2)
    check_columns(check, result(case, moved), result(case, frame))
