"""The table is whole: it has every public estimator and metric, and each property in it has a test."""

import pytest
from sklearn.base import BaseEstimator

import fastlin
from fastlin import metrics
from tests.properties import table, test_encoder, test_metrics, test_models
from tests.properties.rules import Property as P

ESTIMATORS = table.MODELS | table.ENCODERS


def test_every_public_estimator_is_in_the_table():
    public = [getattr(fastlin, name) for name in fastlin.__all__]
    estimators = {kind for kind in public if isinstance(kind, type) and issubclass(kind, BaseEstimator)}
    assert {type(case.subject) for case in ESTIMATORS.values()} == estimators


def test_every_public_metric_is_in_the_table():
    listed = {case.subject for case in table.METRICS.values()} | set(table.RESULTS)
    assert {subject.__name__ for subject in listed} == set(metrics.__all__)


@pytest.mark.parametrize(
    ("cases", "module"),
    [(table.MODELS, test_models), (table.ENCODERS, test_encoder), (table.METRICS, test_metrics)],
)
def test_every_property_that_applies_has_a_test(cases, module):
    tested = {test.tested for name, test in vars(module).items() if name.startswith("test_")}
    assert {prop for prop in P for case in cases.values() if case.applies(prop)} == tested


def test_no_reason_denies_a_method_that_exists():
    for name, case in (ESTIMATORS | table.METRICS).items():
        for prop, method in ((P.MERGE, "merge"), (P.BATCHES, "partial_fit"), (P.BATCHES, "update")):
            if str(case.rules.get(prop)).startswith("it has no"):
                assert not hasattr(case.subject, method), name
