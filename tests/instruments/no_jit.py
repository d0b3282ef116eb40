"""``./run test --no-jit``: the suite with the kernels as plain Python, and their line coverage.

The interpreter is some hundreds of times slower, so each test has a budget of loop steps inside the kernels,
and is skipped once it has spent that. Only the tests that pass count towards the coverage.
"""

import importlib
import os
import pkgutil
import sys
from pathlib import Path

import coverage
import pytest

ROOT = Path(__file__).parents[2]
STEPS = 20_000
# These folders test other processes, which have no budget and are not measured.
OTHER_PROCESSES = {"cli", "dask_cluster", "distribution", "embedding"}
# Code that only the compiler runs.
COMPILER_FILES = ["*/cache.py", "*/interpreter.py", "*/jit.py", "*/vectorised.py"]
COMPILER_FUNCTIONS = [r"@intrinsic", r"@overload", r"def choose\("]


class OverBudget(Exception):
    pass


class Interpreted:
    """The pytest plugin."""

    def __init__(self, measure):
        self.measure, self.steps_left = measure, STEPS
        self.number, self.passed = 0, []

    def counted_range(self, *limits):
        steps = range(*limits)
        self.steps_left -= len(steps)
        if self.steps_left < 0:
            raise OverBudget
        return steps

    def pytest_sessionstart(self):
        """After the conftest files, since they set variables that NumPy and SciPy read on import."""
        import numba
        import numpy as np

        # Not by the variable, so that a process that a test starts has compiled kernels.
        numba.config.DISABLE_JIT = True
        from fastlin import _kernels
        from fastlin._kernels import jit

        def silent(function, options):
            """NumPy's scalars warn of overflow and NaN, which machine code passes in silence."""
            return np.errstate(all="ignore")(function)

        jit._cached = silent
        for module in pkgutil.iter_modules(_kernels.__path__):
            importlib.import_module(f"{_kernels.__name__}.{module.name}").range = self.counted_range

    def pytest_ignore_collect(self, collection_path):
        return collection_path.name in OTHER_PROCESSES or None

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_setup(self):
        self.number += 1
        self.measure.switch_context(str(self.number))
        return (yield from self.within_budget())

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self):
        return (yield from self.within_budget())

    def within_budget(self):
        self.steps_left = STEPS
        try:
            return (yield)
        except (Exception, pytest.fail.Exception) as error:
            # The error may have been wrapped on its way out, or kept from a fixture's first use.
            if self.steps_left < 0 or isinstance(error, OverBudget):
                pytest.skip("too large for the interpreter")
            raise

    def pytest_runtest_logreport(self, report):
        if report.when == "call" and report.passed:
            self.passed.append(str(self.number))


def main(arguments):
    os.chdir(ROOT)
    measure = coverage.Coverage(include=["fastlin/_kernels/*"], omit=COMPILER_FILES, config_file=False)
    measure.exclude("|".join(COMPILER_FUNCTIONS))
    plugin = Interpreted(measure)
    with measure.collect():
        outcome = pytest.main(["-rfE", *arguments], plugins=[plugin])
    # The context without a name is that of the imports.
    measure.report(contexts=[f"^({'|'.join(['', *plugin.passed])})$"], show_missing=True, precision=1)
    return outcome


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
