"""Run scikit-learn's own tests on fastlin: python -m tests.judge [MODULE ...] [PYTEST OPTIONS]

A MODULE is a key of ``suites.SUITES``; by default all run. The exit status is 0 only if the tests that fail
are exactly those of ``left_out.toml``.
"""

import os
import sys
from pathlib import Path

from tests.judge import SCIKIT_LEARN


def main(arguments):
    # These decide which tests exist and run, and must be settled before SciPy and scikit-learn load.
    for name in [name for name in os.environ if name.startswith(("SKLEARN_", "SCIPY_ARRAY_API"))]:
        del os.environ[name]
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

    import pytest
    import sklearn

    from tests.judge.plugin import Judge
    from tests.judge.suites import SUITES
    from tests.judge.verdict import count, objections, read_entries

    if sklearn.__version__ != SCIKIT_LEARN:
        print(f"The list is for scikit-learn {SCIKIT_LEARN}, not {sklearn.__version__}: expect objections.")
    modules = [argument for argument in arguments if argument in SUITES] or list(SUITES)
    options = [argument for argument in arguments if argument not in SUITES]
    root, entries = Path(sklearn.__file__).parent, read_entries()
    judge = Judge(entries)
    settings = ["-c", os.devnull, f"--rootdir={root}", "-p", "no:cacheprovider", "-p", "no:xdist"]
    settings += ["-q", "--tb=short", "--disable-warnings"]
    status = pytest.main([*settings, *options, *(str(root / module) for module in modules)], plugins=[judge])

    print(f"\nThe tests of scikit-learn {sklearn.__version__}, on fastlin:")
    for heading, number in count(judge.outcomes, entries).items():
        print(f"{number:7,}  {heading}")
    found = objections(judge.outcomes, entries, [] if options else modules)
    print(*found, sep="\n")
    return int(status) or int(bool(found))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
