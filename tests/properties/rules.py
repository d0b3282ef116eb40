"""The properties, the shape of a row of the table, and how a test is driven by it."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum
from typing import Any

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st


class Property(Enum):
    REFERENCE = "the fast path equals the reference"
    SPARSE = "dense equals sparse"
    FLOAT32 = "float32 is close to float64"
    REPETITION = "a weight equals repetition"
    ABSENCE = "rows of weight 0 change nothing"
    ABSENT_CLASS = "a class of weight 0 changes nothing for the others"
    ORDER = "row order changes nothing"
    SPELLING = "label spelling changes nothing"
    BLOCKS = "the split into shards and blocks changes nothing"
    DATASET = "a dataset equals its rows in memory"
    BATCHES = "partial_fit or update by batches equals one call"
    THREADS = "the thread count changes no bit"
    MERGE = "merge is associative, and equals one call"
    SAVING = "saving and loading changes no bit"
    UNITS = "a column's unit and offset change no prediction"
    RISING = "a rising transform of the scores changes nothing"


@dataclass
class Case:
    """A row of the table. Every property applies at ``tolerance``, unless ``rules`` says otherwise.

    There, a number is the property's own tolerance, and a string is the reason why it does not apply.
    """

    subject: Any  # an unfitted estimator, or a metric
    measure: Callable  # gives the numbers that are compared
    reference: Callable | None  # gives the same numbers without the compiled code
    recipe: Any  # the data that suits it
    tolerance: float
    rules: dict[Property, float | str] = field(default_factory=dict)

    def applies(self, prop):
        return not isinstance(self.rules.get(prop), str)

    def tolerance_of(self, prop):
        return 0.0 if prop in (Property.THREADS, Property.SAVING) else self.rules.get(prop, self.tolerance)


def for_each(cases, prop, examples=3, cost=1):
    """Run ``test(case, draw, check)`` on the cases that have the property.

    ``check(actual, expected)`` compares at the table's tolerance. A long run divides its count by ``cost``.
    """
    asked = int(os.environ.get("FASTLIN_EXAMPLES", 0))
    profile = settings(
        max_examples=max(asked // cost, examples),
        derandomize=not asked,
        database=None,
        deadline=None,
        suppress_health_check=[HealthCheck.too_slow],
        report_multiple_bugs=False,
        print_blob=bool(asked),
    )

    def decorate(test):
        @pytest.mark.parametrize("name", [name for name, case in cases.items() if case.applies(prop)])
        @profile
        @given(source=st.data())
        def run(name, source):
            tolerance = cases[name].tolerance_of(prop)
            test(cases[name], source.draw, lambda actual, expected: assert_close(actual, expected, tolerance))

        run.tested = prop
        return run

    return decorate


class Objective(float):
    """A value whose error counts against itself, however small that is."""


def assert_close(actual, expected, tolerance):
    """Errors count against 1 plus the size of the expected number; NaN and infinity must match."""
    if isinstance(expected, Objective):
        np.testing.assert_allclose(actual, expected, rtol=tolerance)
        return
    if isinstance(expected, tuple):
        for ours, theirs in zip(actual, expected, strict=True):
            assert_close(ours, theirs, tolerance)
        return
    actual, expected = (np.atleast_1d(np.asarray(values, float)) for values in (actual, expected))
    assert actual.shape == expected.shape
    size = 1 + np.abs(np.where(np.isfinite(expected), expected, 0))
    if tolerance:
        actual, expected = actual / size, expected / size
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance)
