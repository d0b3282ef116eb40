"""Each file's decimal mark and order of dates: from its own cells, the other files', or else the fit's."""

from collections import Counter

from fastlin.io._readers.csv.column_types import ColumnProfile
from fastlin.io._readers.csv.sample import Sample
from fastlin.io._readers.for_model import FittedColumns


def settle_conventions(samples: list[Sample], fitted: FittedColumns) -> str | None:
    """Returns the message for a number that is left ambiguous, if there is one."""
    for setting, evidence in (("decimal", "decimals"), ("day_first", "day_firsts")):
        votes = [
            Counter(
                vote for found in sample.profiles.values() for vote in sorted(getattr(found, evidence))[::-1]
            )
            for sample in samples
        ]
        shared = set().union(*votes)
        for sample, own in zip(samples, votes, strict=True):
            if getattr(sample.file, setting) is None and (own or len(shared) == 1):
                setattr(sample.file, setting, own.most_common(1)[0][0] if own else next(iter(shared)))
    fault = None
    for sample in samples:
        file = sample.file
        if file.day_first is None:
            file.day_first = fitted.convention("day_first")
        file.decimal = file.decimal or _fits_decimal(sample, fitted)
        if file.decimal is None:
            possible = {found.ambiguous_decimal for found in sample.profiles.values()} - {None}
            fault = fault or _ambiguity(sample, "," in possible)
            file.decimal = possible.pop() if len(possible) == 1 else "." if file.delimiter == "," else None
        for name, found in sample.profiles.items():
            if found.ambiguous_decimal not in (None, file.decimal or "."):
                sample.profiles[name] = ColumnProfile("code")
        separators = {mark for found in sample.profiles.values() for mark in found.separators}
        if file.thousands is None and (separators := separators - {file.decimal or "."}):
            file.thousands = " " if min(separators).isspace() else min(separators)
    return fault


def _fits_decimal(sample: Sample, fitted: FittedColumns) -> str | None:
    """The fit's decimal mark; None if the file seems to have been saved again with commas and points."""
    file, before = sample.file, fitted.file
    is_saved_anew = file.delimiter == "," != before.delimiter and len(file.names) > 1
    has_commas = any("," in (found.ambiguous or "") for found in sample.profiles.values())
    if is_saved_anew and not has_commas and fitted.convention("thousands") != ".":
        return None
    return fitted.convention("decimal")


def _ambiguity(sample: Sample, may_group_by_points: bool) -> str | None:
    file = sample.file
    for name, found in sample.profiles.items():
        cell = found.ambiguous if found.kind == "number" else None
        if cell and (may_group_by_points or file.delimiter == ";" or (file.delimiter != "," and "," in cell)):
            return (
                f"{file.place(sample.line_of(name, cell), file.names.index(name))}: the mark in {cell!r} "
                "could set off decimals or thousands. Pass decimal='.' or decimal=','."
            )
    return None
