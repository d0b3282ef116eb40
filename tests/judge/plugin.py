"""A pytest plugin that runs scikit-learn's tests with fastlin's names swapped in."""

import inspect
import os
import sys
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import pytest
from sklearn.utils import all_estimators

import fastlin
from tests.judge.suites import MUST_MENTION, SUITES, swapped
from tests.judge.verdict import FAILED, NOT_OURS, PASSED, SKIPPED, entry_for

_PACKAGE = str(Path(fastlin.__file__).parent) + os.sep
_CALLED = pytest.StashKey[bool]()


@contextmanager
def watching_calls():
    """Yield a list that gets the first function of fastlin to run. Only making an object does not count."""
    calls = []

    def notice(frame, event, _):
        code = frame.f_code
        if event == "call" and code.co_filename.startswith(_PACKAGE) and not code.co_name.startswith("__"):
            calls.append(code.co_qualname)
            sys.setprofile(None)

    sys.setprofile(notice)
    try:
        yield calls
    finally:
        sys.setprofile(None)


@contextmanager
def any_wording():
    """Drop ``match=``, so that the type of an error or a warning is judged and its words are not."""

    def without_match(expect):
        return lambda *arguments, match=None, **options: expect(*arguments, **options)

    with patch.multiple(pytest, raises=without_match(pytest.raises), warns=without_match(pytest.warns)):
        yield


def _module(node):
    return node.nodeid.partition("::")[0]


def _names(node):
    return SUITES.get(_module(node), {})


def _may_call(item):
    word = MUST_MENTION.get(_module(item))
    return word is None or word in item.name + inspect.getsource(item.function)


class Judge:
    """Records each test's outcome, and shows the failures that ``entries`` cover as expected."""

    def __init__(self, entries):
        self.entries = entries
        self.outcomes = {}
        # Import all of scikit-learn now, or a module loaded during a swap would keep fastlin's objects.
        all_estimators()

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(self, collector):
        with swapped(_names(collector), at_home=True), any_wording():
            return (yield)

    def pytest_collection_modifyitems(self, items):
        items[:] = filter(_may_call, items)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item):
        with swapped(_names(item)), any_wording():
            return (yield)

    @pytest.hookimpl(wrapper=True)
    def pytest_pyfunc_call(self, pyfuncitem):
        with watching_calls() as calls:
            try:
                return (yield)
            finally:
                pyfuncitem.stash[_CALLED] = bool(calls)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item):
        report = yield
        if report.failed:
            # Even with no call: the swap may be why it failed so early.
            self.outcomes[item.nodeid] = FAILED
            if entry := entry_for(item.nodeid, self.entries):
                report.outcome, report.wasxfail = "skipped", entry.why
        elif report.skipped:
            self.outcomes[item.nodeid] = SKIPPED
        elif report.when == "call":
            self.outcomes[item.nodeid] = PASSED if item.stash[_CALLED] else NOT_OURS
        return report
