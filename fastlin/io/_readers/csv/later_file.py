"""The dialect of a file for a fitted model: the options of the fit, as far as they suit this file."""

from collections.abc import Collection, Iterator
from copy import copy
from itertools import combinations
from typing import Any

from fastlin.io._readers.cells import is_typed
from fastlin.io._readers.csv.dialect import detect_dialect
from fastlin.io._readers.csv.margins import has_margin, is_like_rows
from fastlin.io._readers.csv.text_file import TextFile
from fastlin.io._readers.for_model import FittedColumns

_Trial = tuple[TextFile, list[list[str]]]


def with_dialect(file: TextFile, wanted: Collection[str], fitted: FittedColumns) -> TextFile:
    """The file with its dialect filled in. Where nothing of the fit's suits it, all is detected."""
    before, features = fitted.file, set(fitted.types)
    file.remembered = before
    if file.comment is None:
        file.comment = before.given.get("comment")
    # Among words alone, a first row can pass for names.
    if file.header is None and before.header is False and set(fitted.known_types.values()) == {"text"}:
        file.header = False
    options = _fits_options(file, fitted)
    if features and before.header is not False:
        n_expected = min(len(features), before.n_features or len(features))
        for trial, _ in _trials(file, [*_subsets(options), {}], {*wanted, *features}):
            if trial.header and len(features.intersection(trial.names)) >= n_expected:
                return trial
    for trial, rows in _trials(file, list(_subsets(options)), wanted):
        if _suits_by_position(trial, rows, file, fitted):
            return trial
    detect_dialect(file, wanted)
    return file


def _fits_options(file: TextFile, fitted: FittedColumns) -> dict[str, Any]:
    before = fitted.file
    options = {name: before.given.get(name) for name in ("delimiter", "quote", "header", "skip_lines")}
    # A lone column has no delimiter to detect, and its commas would be taken for one.
    if len(fitted.types) == 1:
        options |= {"delimiter": before.delimiter} | ({"quote": ""} if before.quote == "" else {})
    return {
        name: value for name, value in options.items() if value is not None and getattr(file, name) is None
    }


def _subsets(options: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """The largest first, and none that is empty."""
    for size in range(len(options), 0, -1):
        yield from map(dict, combinations(options.items(), size))


def _trials(file: TextFile, choices: list[dict[str, Any]], wanted: Collection[str]) -> Iterator[_Trial]:
    for options in choices:
        trial = copy(file)
        vars(trial).update(options, given=file.given | (options.keys() & file.remembered.given.keys()))
        try:
            rows = detect_dialect(trial, wanted)
        except ValueError:  # If the fault is the file's, plain detection will report it.
            continue
        finally:
            file.encoding = trial.encoding
        yield trial, rows


def _suits_by_position(trial: TextFile, rows: list[list[str]], file: TextFile, fitted: FittedColumns) -> bool:
    before, width = fitted.file, len(trial.names)
    if not rows or (trial.header and before.header is not False):
        return False
    has_types = set(fitted.known_types.values()) <= {"text"} or any(any(map(is_typed, row)) for row in rows)
    if not (has_types and len(fitted.types) <= width <= (before.n_columns or width)):
        return False
    if not is_like_rows(rows[0], rows[1:], width):
        return False
    is_remembered = "skip_lines" in trial.given - file.given
    return not is_remembered or has_margin(trial, "skip_lines", trial.lines_above, rows)
