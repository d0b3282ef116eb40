"""Delimited text files as a `Dataset`: one type for each column, and one dialect for each file."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import closing
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from fastlin._data.dataset import Batch
from fastlin._warn import warn
from fastlin.io._readers.cells import NUMBER_MARKERS, TEXT_MARKERS
from fastlin.io._readers.csv.chunks import Column, read_columns
from fastlin.io._readers.csv.dialect import detect_dialect
from fastlin.io._readers.csv.records import data_chunks
from fastlin.io._readers.csv.sample import Sample, nameless_leftovers
from fastlin.io._readers.csv.text_file import SETTINGS, TextFile
from fastlin.io._readers.roles import Request, Roles, Rows, labels_of

CHUNK_BYTES = 8 << 20


class CsvReader:
    _has_warned = False

    def __init__(
        self,
        paths: list[str],
        request: Request,
        options: Mapping[str, Any],
        make_file: Callable[..., TextFile] = TextFile,
    ) -> None:
        self._files = [_text_file(path, options, make_file) for path in paths]
        for file in self._files:
            detect_dialect(file, request.names())
        _warn_of_second_header(self._files)
        first, missing = self._files[0], options["missing"]
        leftovers = _leftovers(self._files, request)
        # A delimiter at the end of each line makes no column: -1 is the one before it.
        names = list(first.names)
        while leftovers[first.path].get(names[-1]) == "empty" and len(names) > 1:
            names.pop()
        self.roles = roles = request.resolve(names, first.path, leftovers[first.path])
        needed = set(roles.needed)
        for file in self._files[1:]:
            present = [name for name in file.names if name in needed or name not in leftovers[file.path]]
            request.check_agreement(roles, first.path, file.path, present)
        samples = [Sample(file, roles, missing, len(paths)) for file in self._files]
        samples = [sample for sample in samples if sample.surveys]
        if not samples:
            raise ValueError(
                f"{first.path} has a header and no rows. If it has no header, pass header=False."
            )
        _settle_conventions(samples)
        columns = {name: _agree(name, samples, roles, missing) for name in roles.needed}
        self._columns = {sample.file.path: _for_file(columns, sample) for sample in samples}
        if request.columns is None:
            # What is left out for being empty must stay so.
            for path, own in self._columns.items():
                empty = [name for name, why in leftovers[path].items() if why == "empty" and name not in own]
                own |= dict.fromkeys(empty, Column("empty", ()))
        seen = (sample.markers_in(name, columns[name].markers) for sample in samples for name in columns)
        self.detected: dict[str, Any] = {
            "format": "csv",
            "columns": names,
            **self._settings(),
            "missing": sorted(set().union(*seen) if missing is None else missing),
            "types": {name: _PUBLIC.get(column.kind, column.kind) for name, column in columns.items()},
        }

    def _settings(self) -> dict[str, Any]:
        """One value for each setting, or a value for each path where the files differ."""
        settings = {}
        for name, usual in SETTINGS.items():
            values = {file.path: getattr(file, name) for file in self._files}
            values = {path: usual if value is None else value for path, value in values.items()}
            settings[name] = values if len(set(values.values())) > 1 else values[self._files[0].path]
        return settings

    def read(self) -> Iterator[Rows]:
        features, target, weight, _ = self.roles
        for file in (file for file in self._files if file.path in self._columns):
            columns, before = self._columns[file.path], (file.encoding, file.skip_footer or 0)
            is_text = target is not None and columns[target].kind == "text"
            advice = ", or missing=[] if a marker such as NA is a class" if is_text else ""
            with closing(data_chunks(file, CHUNK_BYTES)) as chunks:
                for chunk in chunks:
                    if before != (now := (file.encoding, file.skip_footer or 0)):
                        before = now
                        self.detected.update(self._settings())
                    if target is None:
                        self._warn_of_empty_rows(file, chunk.lines[-1])
                    arrays = read_columns(file, chunk, columns)
                    y, is_unlabeled = (None, None) if target is None else labels_of(arrays[target])
                    weights = None if weight is None else arrays[weight].to_numpy(False, True)
                    batch = Batch(pa.table({name: arrays[name] for name in features}), y, weights)
                    yield Rows(
                        batch, partial(self._locate, file, chunk.lines), is_unlabeled, advice, file.path
                    )

    def _warn_of_empty_rows(self, file: TextFile, last_line: int) -> None:
        """Without labels the rows are there to be predicted, and the predictions are matched by counting."""
        if not self._has_warned and (file.first_empty_row or last_line) < last_line:
            self._has_warned = True
            warn(
                f"{file.place(file.first_empty_row or 0)}: the row is empty. Such rows are skipped, so those "
                "below move up. To keep one, write NA in a cell."
            )

    def _locate(self, file: TextFile, lines: np.ndarray, row: int, role: str) -> str:
        return file.place(lines[row], file.names.index(getattr(self.roles, role)))


_PUBLIC = {"integer": "number", "boolean": "number"}


def _text_file(path: str, options: Mapping[str, Any], make_file: Callable[..., TextFile]) -> TextFile:
    given = {name: options[name].get(path) for name in SETTINGS}
    if given["decimal"] is None and given["thousands"] in (".", ","):
        given["decimal"] = ",.".replace(given["thousands"], "")
    return make_file(path, **given, given=frozenset(name for name in given if given[name] is not None))


def _warn_of_second_header(files: list[TextFile]) -> None:
    if file := next((file for file in files if file.second_header), None):
        line = file.second_header or 0
        warn(
            f"{file.place(line)} looks like a second row of names or units, but is read as data. Remove it, "
            f"or pass skip_lines={line - 1} to take the names from it. If it is data, pass header=True."
        )


def _leftovers(files: list[TextFile], request: Request) -> dict[str, dict[str, str]]:
    """For each path, the columns that are left out. One that holds data in any file is kept in all."""
    found = {file.path: nameless_leftovers(file, len(files)) for file in files}
    kept = {name for file in files for name in file.names if name not in found[file.path]}
    kept |= {str(key) for key in request.mentioned()}
    return {path: {name: why for name, why in own.items() if name not in kept} for path, own in found.items()}


def _settle_conventions(samples: list[Sample]) -> None:
    """Each file's decimal mark and order of dates: from its own cells, or else from the other files'."""
    for setting, evidence in (("decimal", "decimals"), ("day_first", "day_firsts")):
        votes = [
            Counter(
                vote for found in sample.surveys.values() for vote in sorted(getattr(found, evidence))[::-1]
            )
            for sample in samples
        ]
        shared = set().union(*votes)
        for sample, own in zip(samples, votes, strict=True):
            if getattr(sample.file, setting) is None and (own or len(shared) == 1):
                setattr(sample.file, setting, own.most_common(1)[0][0] if own else next(iter(shared)))
    for sample in samples:
        file = sample.file
        if file.decimal is None:
            _check_unambiguous(sample)
            file.decimal = "." if file.delimiter == "," else None
        separators = {mark for found in sample.surveys.values() for mark in found.separators}
        if file.thousands is None and (separators := separators - {file.decimal or "."}):
            file.thousands = " " if min(separators).isspace() else min(separators)


def _check_unambiguous(sample: Sample) -> None:
    file = sample.file
    for name, found in sample.surveys.items():
        cell = found.ambiguous if found.kind == "number" else None
        if cell and (file.delimiter == ";" or (file.delimiter != "," and "," in cell)):
            raise ValueError(
                f"{file.place(sample.line_of(name, cell), file.names.index(name))}: the mark in {cell!r} "
                "could set off decimals or thousands. Pass decimal='.' or decimal=','."
            )


def _agree(name: str, samples: list[Sample], roles: Roles, missing: Collection[str] | None) -> Column:
    kinds = {sample.surveys[name].kind: sample.file.path for sample in reversed(samples)}
    kinds.pop("empty", None)
    if "code" in kinds or (not kinds and any(sample.has_words(name) for sample in samples)):
        kinds = {"text": ""}
    if len({_PUBLIC.get(kind, kind) for kind in kinds}) > 1:
        listed = " and ".join(f"{kind} in {path}" for kind, path in kinds.items())
        raise ValueError(f"Column {name!r} is {listed}. Pass types={{{name!r}: 'text'}} to read it as text.")
    kind = "boolean" if set(kinds) == {"boolean"} else next(iter(kinds.keys() - {"boolean"}), "number")
    if name != roles.target:
        # Truth values stay bools, as from Parquet or pandas, unless numbers were asked for.
        if name == roles.weight or name in roles.types:
            kind = _PUBLIC.get(kind, kind)
    elif kind == "number":
        surveys = [sample.surveys[name] for sample in samples if sample.surveys[name].kind == "number"]
        kind = "integer" if all(found.is_whole for found in surveys) else kind
    usual = TEXT_MARKERS if kind == "text" else NUMBER_MARKERS
    is_zoned = any(sample.surveys[name].is_zoned for sample in samples)
    return Column(kind, usual if missing is None else missing, is_zoned=is_zoned)


def _for_file(columns: Mapping[str, Column], sample: Sample) -> dict[str, Column]:
    # Arrow would read a padded -999 as a number, not as a marker.
    has_numeric_marker = any(re.search(r"\d$", marker) for marker in next(iter(columns.values())).markers)
    own = {}
    for name, found in sample.surveys.items():
        is_grouped = bool(found.separators - {sample.file.decimal or "."})
        is_plain = found.is_plain and not is_grouped and columns[name].kind in ("number", "integer")
        own[name] = columns[name]._replace(unit=found.unit, is_plain=is_plain and not has_numeric_marker)
    return own
