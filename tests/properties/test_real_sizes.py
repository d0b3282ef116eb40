"""The properties that concern size, on enough rows for the usual plan to make several shards."""

from dataclasses import replace

import numpy as np
from hypothesis import strategies as st

from tests.properties import plans, test_metrics, test_models
from tests.properties.data import generators, judgements, trainings
from tests.properties.rules import Property as P
from tests.properties.rules import assert_close, for_each
from tests.properties.table import METRICS, MODELS

pytestmark = test_models.pytestmark

# One for each statistic or solver.
TALL_MODELS = [
    "logistic",
    "logistic, no penalty",
    "logistic, L1",
    "SVM",
    "ridge",
    "LDA",
    "QDA",
    "Gaussian NB",
]
TALL_MODELS += ["Bernoulli NB", "multinomial NB", "categorical NB", "mixed NB"]
TALL_METRICS = ["Matthews", "ROC AUC", "P-R curve", "groups", "DeLong", "log loss"]


@for_each({name: MODELS[name] for name in TALL_MODELS}, P.REPETITION, examples=1, cost=10)
def test_thousands_of_repeats_equal_a_weight_on_any_threads(case, draw, check):
    """So many rows also make the smooth solvers start from a sample."""
    for data in trainings(draw, case.recipe._replace(wide=False)):
        rng, form = draw(generators), test_models.storage(case, draw)
        counts = rng.multinomial(140_000, rng.dirichlet(np.ones(len(data.y)))) + 1
        tall, found = replace(data, weight=None).take(np.arange(len(counts)).repeat(counts)), []
        data, X = replace(data, weight=counts.astype(float)), form(tall.X)
        for threads in (1, 3):
            with plans.usual_plan(threads) as reached:
                found.append(test_models.measure(case, test_models.fit(case, tall, lambda _, X=X: X), data))
        assert reached.tasks > 1
        assert_close(*found, tolerance=0)
        check(found[0], test_models.result(case, data))


@for_each({name: METRICS[name] for name in TALL_METRICS}, P.ORDER, examples=1, cost=10)
def test_long_columns_give_one_answer_in_any_order_and_on_any_threads(case, draw, check):
    # Sums of these weights are exact, however many there are.
    rows = judgements(
        draw,
        case.recipe._replace(dyadic=True),
        n_rows=st.sampled_from([2**18 + 1, 300_000]),
        levels=(None, 20),
    )
    found = []
    for threads in (1, 3):
        with plans.usual_plan(threads) as reached:
            found.append(test_metrics.result(case, rows))
    assert reached.tasks > 1
    assert_close(*found, tolerance=0)
    check(test_metrics.result(case, rows.take(slice(None, None, -1))), found[0])
