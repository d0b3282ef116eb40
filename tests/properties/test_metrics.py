"""Each property of the metrics, for each row of the table that has it."""

import copy
import pickle
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import strategies as st

import fastlin
from fastlin import metrics, reference
from tests.properties import plans
from tests.properties.data import SPARSE_FORMS, cuts, generators, judgements, spellings
from tests.properties.metric_answers import call
from tests.properties.rules import Property as P
from tests.properties.rules import for_each
from tests.properties.table import METRICS, SUMS


def result(case, rows):
    return case.measure(case.subject, rows)


@for_each(METRICS, P.REFERENCE, examples=6)
def test_the_fast_path_equals_the_reference(case, draw, check):
    rows = judgements(draw, case.recipe)
    if not case.applies(P.REPETITION):  # Then weights have no definition to compare with.
        rows = replace(rows, weight=None)
    check(result(case, rows), case.reference(rows))


@for_each(METRICS, P.SPARSE, examples=6)
def test_dense_equals_sparse(case, draw, check):
    rows = judgements(draw, case.recipe)
    true, predicted = (SPARSE_FORMS[draw(st.sampled_from(list(SPARSE_FORMS)))](v) for v in (rows.y, rows.out))
    check(result(case, replace(rows, y=true, out=predicted)), result(case, rows))


def rescored(rows, change):
    return replace(rows, out=change(rows.out), rival=change(rows.rival))


@for_each(METRICS, P.FLOAT32)
def test_float32_is_close_to_float64(case, draw, check):
    rows = judgements(draw, case.recipe)
    if case.recipe.kind == "probabilities":  # Rows that sum to 1 in either precision.
        rows = rescored(rows, lambda p: np.round(p * 2**20) / 2**20)
        if rows.out.ndim == 2:
            rows.out[:, 0] += 1 - rows.out.sum(axis=1)
    single = rescored(rows, np.float32)
    check(result(case, single), result(case, rescored(single, np.float64)))


@for_each(METRICS, P.REPETITION)
def test_a_weight_equals_repetition(case, draw, check):
    rows = replace(judgements(draw, case.recipe), weight=None)
    counts = draw(generators).integers(rows.is_vital, 4)
    check(
        result(case, replace(rows, weight=counts)),
        result(case, rows.take(np.arange(len(counts)).repeat(counts))),
    )


def with_weightless_rows(draw, rows):
    """The rows, among copies that have weight 0 and another model's output; and which are the copies."""
    rng, n = draw(generators), len(rows.y)
    order = rng.permutation(n + draw(st.integers(1, 20)))
    more, is_added = replace(rows, weight=rows.w).take(order % n), order >= n
    more.weight[is_added], more.out[is_added] = 0, more.rival[is_added]
    return more, is_added


@for_each(METRICS, P.ABSENCE)
def test_rows_of_weight_zero_change_nothing(case, draw, check):
    more, is_added = with_weightless_rows(draw, judgements(draw, case.recipe))
    if case.recipe.kind == "scores":
        more.out[is_added] *= draw(st.sampled_from([1e300, 1, 1e-300]))
    check(result(case, more), result(case, more.take(more.w > 0)))


# Balanced accuracy gives this warning for any class without weight.
@pytest.mark.filterwarnings("ignore:y_pred contains classes not in y_true")
@for_each(METRICS, P.ABSENT_CLASS)
def test_a_class_of_weight_zero_changes_nothing_for_the_others(case, draw, check):
    rows = judgements(draw, case.recipe)
    more, is_added = with_weightless_rows(draw, rows)
    more.y[is_added] = len(rows.names)
    names = np.array(draw(st.permutations(range(len(rows.names) + 1))))
    more, rows = replace(more, names=names[:-1], spare=names[-1]), replace(rows, names=names[:-1])
    check(result(case, more), result(case, rows))


@for_each(METRICS, P.ORDER)
def test_row_order_changes_nothing(case, draw, check):
    rows = judgements(draw, case.recipe)
    check(result(case, rows.take(draw(generators).permutation(len(rows.y)))), result(case, rows))


@for_each(METRICS, P.SPELLING, examples=6)
def test_label_spelling_changes_nothing(case, draw, check):
    rows = judgements(draw, case.recipe)
    names = spellings(draw, len(rows.names), case.recipe.in_order)
    check(result(case, replace(rows, names=names)), result(case, rows))


def finely(case, rows, shard_rows, threads):
    with plans.fine_metric_plan(shard_rows, threads) as reached:
        found = result(case, rows)
    assert reached.tasks > 1 or threads == 1
    return found


@for_each(METRICS, P.BLOCKS)
def test_the_split_into_shards_changes_nothing(case, draw, check):
    rows = judgements(draw, case.recipe)
    check(finely(case, rows, draw(st.integers(2, 5)), threads=2), result(case, rows))


@for_each(METRICS, P.THREADS)
def test_the_thread_count_changes_no_bit(case, draw, check):
    rows, shard_rows = judgements(draw, case.recipe), draw(st.integers(2, 5))
    check(finely(case, rows, shard_rows, draw(st.sampled_from([3, 2, 7]))), finely(case, rows, shard_rows, 1))


def parts_of(draw, rows, n_parts):
    return [rows.take(part) for part in cuts(draw, len(rows.y), n_parts)]


@for_each(METRICS, P.DATASET, examples=10)
def test_a_dataset_equals_its_rows_in_memory(case, draw, check):
    rows = judgements(draw, case.recipe)
    batches = [(part.out, part.y, part.weight) for part in parts_of(draw, rows, draw(st.integers(2, 6)))]
    total = case.measure.empty(case.subject, rows).update(fastlin.Dataset.from_batches(batches.copy))
    check(case.measure.read(total, rows), result(case, rows))


@for_each(METRICS, P.BATCHES, examples=10)
def test_batches_equal_one_update(case, draw, check):
    rows = judgements(draw, case.recipe)
    total = case.measure.empty(case.subject, rows)
    for part in parts_of(draw, rows, draw(st.integers(2, 6))):
        call()(total.update, part)
    check(case.measure.read(total, rows), result(case, rows))


@for_each(METRICS, P.MERGE, examples=10)
def test_merge_is_associative_and_equals_one_update(case, draw, check):
    rows = judgements(draw, case.recipe)
    a, b, c = (
        case.measure.build(case.subject, part) for part in draw(st.permutations(parts_of(draw, rows, 3)))
    )
    left = case.measure.read(copy.deepcopy(a).merge(b).merge(c), rows)
    check(left, case.measure.read(a.merge(b.merge(c)), rows))
    check(left, result(case, rows))


@for_each(METRICS, P.SAVING, examples=6)
def test_saving_and_loading_changes_no_bit(case, draw, check):
    rows = judgements(draw, case.recipe)
    rows = replace(rows, names=spellings(draw, len(rows.names)))
    built = case.measure.build(case.subject, rows)
    check(case.measure.read(pickle.loads(pickle.dumps(built)), rows), case.measure.read(built, rows))


# Each takes the scores' ranks, which are centred on 0 and less than 250 in size.
RISING = {
    "neighbouring floats": lambda rank: 1.5 + rank * 2.0**-52,
    "subnormal": lambda rank: rank * 5e-324,
    "every magnitude": lambda rank: np.sign(rank) * 16.0 ** np.abs(rank),
    "negative": lambda rank: -(2.0**-rank),
    "neighbouring float32": lambda rank: (-1.5 + rank * 2.0**-23).astype(np.float32),
    "int16": lambda rank: (100 * rank).astype(np.int16),
    "uint64": lambda rank: (rank + 2**40).astype(np.uint64),
}


@for_each(METRICS, P.RISING, examples=8)
def test_a_rising_transform_changes_no_ranking_metric(case, draw, check):
    rows, rise = judgements(draw, case.recipe), RISING[draw(st.sampled_from(list(RISING)))]

    def transform(scores):
        levels, ranks = np.unique(scores, return_inverse=True)
        return rise(ranks.reshape(scores.shape) - len(levels) // 2)

    risen = rescored(rows, transform)
    check(finely(case, risen, 4, 1) if draw(st.booleans()) else result(case, risen), result(case, rows))


@for_each({"binned": METRICS["RankingSketch, binned"]}, P.BATCHES, examples=10)
def test_a_sketch_bounds_the_exact_area(case, draw, check):
    rows, sketch = judgements(draw, case.recipe), metrics.RankingSketch(1024)
    for part in parts_of(draw, rows, 3):
        call()(sketch.update, part)
    low, high = sketch.roc_auc_bounds()
    assert low - SUMS <= reference.metrics.roc_auc_score(rows.y, rows.out, rows.w) <= high + SUMS
