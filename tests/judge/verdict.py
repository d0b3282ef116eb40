"""The list of tests that are left out, and whether a run agrees with it."""

import re
import tomllib
from collections import Counter
from pathlib import Path
from typing import NamedTuple

PASSED, FAILED, SKIPPED, NOT_OURS = "passed", "failed", "skipped by scikit-learn", "never called fastlin"
KINDS = {
    "private": "left out: private names",
    "iterates": "left out: a solver's iterates",
    "wording": "left out: wording",
    "difference": "left out: deliberate differences",
}


class Entry(NamedTuple):
    pattern: str
    kind: str
    why: str  # for a difference, the first cell of its row in docs/scikit-learn.md

    def covers(self, test):
        """A name stands for all its parameters. Only ``*`` is special, since ids are full of brackets."""
        expression = ".*".join(map(re.escape, self.pattern.split("*")))
        return re.fullmatch(expression + r"(\[.*\])?", test) is not None


def read_entries():
    modules = tomllib.loads(Path(__file__).with_name("left_out.toml").read_text(encoding="utf-8"))
    return [
        Entry(f"{module}::{name}", kind, why)
        for module, tests in modules.items()
        for name, reason in tests.items()
        for kind, why in reason.items()
    ]


def entry_for(test, entries):
    return next((entry for entry in entries if entry.covers(test)), None)


def count(outcomes, entries):
    """The number of tests under each heading of the summary."""
    counts = Counter(dict.fromkeys([PASSED, FAILED, *KINDS.values(), SKIPPED, NOT_OURS], 0))
    for test, outcome in outcomes.items():
        entry = entry_for(test, entries) if outcome == FAILED else None
        counts[KINDS[entry.kind] if entry else outcome] += 1
    return counts


def objections(outcomes, entries, whole_modules):
    """All that is wrong with a run. Absence proves something only in modules that ran whole."""
    judged = {test: outcome for test, outcome in outcomes.items() if outcome in (PASSED, FAILED)}
    found = [] if judged else ["No test called fastlin."]
    for test, outcome in judged.items():
        if (outcome == FAILED) != (entry_for(test, entries) is not None):
            found.append(f"{'New failure' if outcome == FAILED else 'Listed, but passes'}: {test}")
    for module in whole_modules:
        own = [test for test in judged if test.startswith(f"{module}::")]
        if not own:
            found.append(f"No test called fastlin in {module}")
        listed = (entry for entry in entries if entry.pattern.startswith(f"{module}::"))
        found += [f"Listed, but never ran: {e.pattern}" for e in listed if not any(map(e.covers, own))]
    return found
