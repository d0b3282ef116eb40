"""Each property of the classifiers, for each row of the table that has it."""

import copy
import pickle
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import strategies as st
from sklearn.base import clone

import fastlin
from tests.properties import model_answers, plans
from tests.properties.data import FORMS, SPARSE_FORMS, cuts, generators, spellings, trainings
from tests.properties.model_answers import all_rows
from tests.properties.rules import Property as P
from tests.properties.rules import for_each
from tests.properties.table import MODELS

# The table stops these two after a fixed number of steps.
pytestmark = pytest.mark.filterwarnings(
    "ignore:EMClassifier had not settled after max_iter=2 ", r"ignore:.*Raise max_iter \(now 4\)"
)


def fit(case, data, form=np.array):
    return clone(case.subject).fit(form(data.X), data.labels, sample_weight=data.weight)


def measure(case, model, data, form=np.array):
    return case.measure(model, form(all_rows(data)), data.names, data)


def result(case, data, form=np.array):
    return measure(case, fit(case, data, form), data, form)


def storage(case, draw):
    """Sparse rows take other kernels, so every property is tried on them too."""
    names = ["dense", "untidy csr", "fortran"] if case.applies(P.SPARSE) else ["dense", "fortran"]
    return FORMS[draw(st.sampled_from(names))]


@for_each(MODELS, P.REFERENCE, cost=2)
def test_the_fast_path_equals_the_reference(case, draw, check):
    recipe = case.recipe
    if case.reference is model_answers.gradient_descent:  # The textbook's has no weights.
        recipe = recipe._replace(weights=("none",))
    if getattr(case.subject, "l1_ratio", 0) >= 0.5 or getattr(case.subject, "penalty", "") == "l1":
        recipe = recipe._replace(wide=False)  # Its proximal steps would take minutes.
    for data in trainings(draw, recipe):
        check(result(case, data, storage(case, draw)), case.reference(case.subject, data))


@for_each(MODELS, P.SPARSE)
def test_dense_equals_sparse(case, draw, check):
    for data in trainings(draw, case.recipe):
        form = SPARSE_FORMS[draw(st.sampled_from(list(SPARSE_FORMS)))]
        check(result(case, data, form), result(case, data))


@pytest.mark.slow
@for_each(MODELS, P.FLOAT32, examples=2)
def test_float32_is_close_to_float64(case, draw, check):
    for data in trainings(draw, case.recipe):
        single, form = data.mapped(np.float32), storage(case, draw)
        check(result(case, single, form), result(case, single.mapped(np.float64), form))


def check_repetition(case, draw, check, data, counts):
    form, weighted = storage(case, draw), replace(data, weight=counts.astype(float))
    repeated = fit(case, replace(data, weight=None).take(np.arange(len(counts)).repeat(counts)), form)
    check(measure(case, repeated, weighted), result(case, weighted, form))


@pytest.mark.slow
@for_each(MODELS, P.REPETITION)
def test_a_weight_equals_repetition(case, draw, check):
    for data in trainings(draw, case.recipe):
        least = data.is_vital | ("zeros" not in case.recipe.weights)
        check_repetition(case, draw, check, data, draw(generators).integers(least, 4))


def with_weightless_rows(draw, data, code=None):
    """Far-off rows of weight 0 among the others, and often first, where a pass looks for its origin."""
    rng, n = draw(generators), len(data.y)
    places = np.sort(rng.integers(n + 1, size=draw(st.integers(1, 12))) * draw(st.sampled_from([0, 1])))
    is_added = np.insert(np.zeros(n, bool), places, True)
    more = replace(data, weight=data.w).take(
        np.insert(np.arange(n), places, rng.integers(n, size=len(places)))
    )
    more.weight[is_added] = 0
    more.X[is_added] += draw(st.sampled_from([1e6, 7, 0, 1e12]).filter(lambda v: v < 10 or data.X.min() < 0))
    if code is not None:
        more.y[is_added], more.is_unlabelled[is_added] = code, False
    return more


@pytest.mark.slow
@for_each(MODELS, P.ABSENCE)
def test_rows_of_weight_zero_change_nothing(case, draw, check):
    for data in trainings(draw, case.recipe):
        form = storage(case, draw)
        more, fewer = with_weightless_rows(draw, data), data.take(data.w > 0)
        check(*(measure(case, fit(case, rows, form), data) for rows in (more, fewer)))


@for_each(MODELS, P.ABSENT_CLASS, examples=2)
def test_a_class_of_weight_zero_changes_nothing_for_the_others(case, draw, check):
    for data in trainings(draw, case.recipe):
        K, form = len(data.names), storage(case, draw)
        is_special = isinstance(case.subject, fastlin.LogisticRegression | fastlin.FisherDiscriminant)
        if K == 2 and (is_special or getattr(case.subject, "positive", False)):
            continue  # Their form for two classes has another penalty, scale or constraint.
        names = np.array(draw(st.permutations(range(K + 1))))
        more, data = replace(with_weightless_rows(draw, data, K), names=names), replace(data, names=names[:K])
        check(measure(case, fit(case, more, form), data), result(case, data, form))


@pytest.mark.slow
@for_each(MODELS, P.ORDER, examples=2)
def test_row_order_changes_nothing(case, draw, check):
    for data in trainings(draw, case.recipe):
        form, shuffled = storage(case, draw), data.take(draw(generators).permutation(len(data.y)))
        check(measure(case, fit(case, shuffled, form), data), result(case, data, form))


@pytest.mark.slow
@for_each(MODELS, P.SPELLING, examples=2)
def test_label_spelling_changes_nothing(case, draw, check):
    for data in trainings(draw, case.recipe):
        spelled = replace(data, names=spellings(draw, len(data.names)))
        models = fit(case, spelled), fit(case, data)
        check(measure(case, models[0], spelled), measure(case, models[1], data))
        assert models[0].classes_.tolist() == sorted(spelled.names.tolist())
        own = model_answers.scores if hasattr(models[0], "decision_function") else model_answers.posterior
        found = (case.measure if case.measure is model_answers.votes else own)(
            models[0], data.X, spelled.names, spelled
        )
        is_clear = np.diff(np.sort(found))[:, -1] > 1e-6
        assert (
            models[0].predict(data.X)[is_clear].tolist() == spelled.names[found.argmax(1)][is_clear].tolist()
        )


@pytest.mark.slow
@for_each(MODELS, P.BLOCKS, examples=2, cost=2)
def test_the_split_into_blocks_changes_nothing(case, draw, check):
    for data in trainings(draw, case.recipe):
        form = storage(case, draw)
        with plans.fine_model_plan(len(data.y), threads=2) as reached:
            model = fit(case, data, form)
            assert reached.blocks > 1
            assert reached.tasks > 1 or is_sequential(case)
            split = measure(case, model, data, form)
        check(split, result(case, data, form))


def is_sequential(case):
    return isinstance(case.subject, fastlin.Perceptron | fastlin.SGDClassifier)


@pytest.mark.slow
@for_each(MODELS, P.THREADS, examples=2, cost=3)
def test_the_thread_count_changes_no_bit(case, draw, check):
    for data in trainings(draw, case.recipe):
        form, found = storage(case, draw), []
        for threads in (1, draw(st.sampled_from([3, 2, 7]))):
            with plans.fine_model_plan(len(data.y), threads) as reached:
                found.append(result(case, data, form))
        assert reached.tasks > 1
        check(*found)


@pytest.mark.slow
@for_each(MODELS, P.DATASET, examples=2, cost=2)
def test_a_dataset_equals_its_rows_in_memory(case, draw, check):
    for data in trainings(draw, case.recipe):
        form, parts = storage(case, draw), map(data.take, cuts(draw, len(data.y), draw(st.integers(2, 4))))
        batches = [(form(part.X), part.labels, part.weight) for part in parts]
        model = clone(case.subject).fit(fastlin.Dataset.from_batches(batches.copy))
        check(measure(case, model, data), result(case, data, form))


def add_batch(model, part, form):
    return model.partial_fit(form(part.X), part.labels, classes=part.names, sample_weight=part.weight)


def weighty_parts(draw, data, n_parts):
    """A call in which no row has weight is refused, so each part is cut just before a row that has some."""
    (starts,) = np.nonzero(data.w > 0)
    runs = cuts(draw, len(starts), min(n_parts, len(starts)))
    return [
        data.take(rows) for rows in np.split(np.arange(len(data.y)), [starts[run[0]] for run in runs[1:]])
    ]


@for_each(MODELS, P.BATCHES)
def test_batches_equal_one_fit(case, draw, check):
    if is_sequential(case):
        case = replace(case, subject=clone(case.subject).set_params(max_iter=1))
    for data in trainings(draw, case.recipe):
        model, form = clone(case.subject), storage(case, draw)
        for part in weighty_parts(draw, data, draw(st.integers(2, 5))):
            add_batch(model, part, form)
        check(measure(case, model, data), result(case, data, form))


@for_each(MODELS, P.MERGE)
def test_merge_is_associative_and_equals_one_fit(case, draw, check):
    for data in trainings(draw, case.recipe):
        form = storage(case, draw)
        if np.count_nonzero(data.w) < 3:
            data = replace(data, weight=None)
        parts = draw(st.permutations(weighty_parts(draw, data, 3)))
        # A part that knows only its own classes, where the model can be made from so few.
        if not isinstance(case.subject, DISCRIMINANTS):
            a, b, c = (fit(case, part, form) for part in parts)
        else:
            a, b, c = (add_batch(clone(case.subject), part, form) for part in parts)
        left = measure(case, copy.deepcopy(a).merge(b).merge(c), data)
        check(left, measure(case, a.merge(b.merge(c)), data))
        check(left, result(case, data, form))


DISCRIMINANTS = (
    fastlin.LinearDiscriminantAnalysis,
    fastlin.QuadraticDiscriminantAnalysis,
    fastlin.FisherDiscriminant,
)


def reloaded(model):
    with tempfile.TemporaryDirectory() as folder:
        fastlin.save(model, Path(folder, "model"))
        return fastlin.load(Path(folder, "model"))


@for_each(MODELS, P.SAVING, examples=2, cost=2)
def test_saving_and_loading_changes_no_bit(case, draw, check):
    for data in trainings(draw, case.recipe):
        data, form = replace(data, names=spellings(draw, len(data.names))), storage(case, draw)
        model = fit(case, data, form)
        copies = reloaded(model), pickle.loads(pickle.dumps(model))
        for other in copies:
            check(measure(case, other, data, form), measure(case, model, data, form))
            np.testing.assert_array_equal(other.predict(data.X), model.predict(data.X), strict=True)
        if case.applies(P.BATCHES):
            expected = measure(case, add_batch(model, data, form), data)
            for other in copies:
                check(measure(case, add_batch(other, data, form), data), expected)


@for_each(MODELS, P.UNITS, examples=8)
def test_units_and_offsets_change_no_prediction(case, draw, check):
    for data in trainings(draw, case.recipe):
        rng, d, form = draw(generators), data.X.shape[1], storage(case, draw)
        unit = rng.choice([-1, 1], d) * 10 ** (rng.uniform(-1, 1, d) * draw(st.sampled_from([8, 0, 2, 30])))
        offset = rng.uniform(-1, 1, d) * draw(st.sampled_from([1e4, 0, 10]))
        actual, expected = result(case, data.mapped(lambda X: (X + offset) * unit), form), result(case, data)  # noqa: B023
        if case.measure is model_answers.joint:  # A density has units, which are the same for every class.
            best = expected.argmax(axis=1)[:, None]
            actual -= np.take_along_axis(actual - expected, best, axis=1)
        check(actual, expected)
