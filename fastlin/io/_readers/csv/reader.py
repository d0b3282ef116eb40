"""Delimited text files as a `Dataset`: one type for each column, and one dialect for each file."""

import json
import re
from collections import deque
from collections.abc import Callable, Collection, Container, Iterator, Mapping
from contextlib import closing
from copy import copy
from dataclasses import asdict
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from fastlin._data.schema import MARK, TEXT_MARKERS
from fastlin._data.streams.dataset import Batch
from fastlin._runtime.cached import cached_property
from fastlin.io._readers.cells import CURRENCIES, NUMBER_MARKERS
from fastlin.io._readers.csv.chunks import ColumnFormat, read_columns
from fastlin.io._readers.csv.conventions import settle_conventions
from fastlin.io._readers.csv.later_file import with_dialect
from fastlin.io._readers.csv.margins import as_kept
from fastlin.io._readers.csv.records import data_chunks
from fastlin.io._readers.csv.sample import Sample, nameless_leftovers
from fastlin.io._readers.csv.text_file import SETTINGS, TextFile
from fastlin.io._readers.for_model import FittedColumns, TrainingFormat
from fastlin.io._readers.roles import LocatedBatch, RoleOptions, Roles, labels_of

CHUNK_BYTES = 8 << 20


class CsvReader:
    """With ``fitted``, the files are read as a model's training file was. The user's options win."""

    def __init__(
        self,
        paths: list[str],
        request: RoleOptions,
        options: Mapping[str, Any],
        make_file: Callable[..., TextFile] = TextFile,
        fitted: FittedColumns | None = None,
    ) -> None:
        fitted = fitted or FittedColumns()
        self._files = [
            with_dialect(_text_file(path, options, make_file), request.names(), fitted) for path in paths
        ]
        for file in self._files:
            _refuse_second_header(file, request.target)
            file.keeps_empty_rows = request.target is None
        first, missing = self._files[0], options["missing"]
        self._missing = missing = fitted.file.given.get("missing") if missing is None else missing
        leftovers = _leftovers(self._files, request)
        # A delimiter at the end of each line makes no column: -1 is the one before it.
        names = list(first.names)
        while leftovers[first.path].get(names[-1]) == "empty" and len(names) > 1:
            names.pop()
        roles = request.resolve(names, first.path, leftovers[first.path])
        # Cells do not always show their type: a category may hold only digits here.
        fits_types = {name: kind for name in roles.features if (kind := fitted.types.get(name))}
        self.roles = roles = roles._replace(types=fits_types | roles.types)
        needed = set(roles.needed)
        for file in self._files[1:]:
            present = [name for name in file.names if name in needed or name not in leftovers[file.path]]
            request.check_agreement(roles, first.path, file.path, present)
        samples = [Sample(file, roles, missing, len(paths)) for file in self._files]
        samples = [sample for sample in samples if sample.profiles]
        if not samples:
            raise ValueError(
                f"{first.path} has a header and no rows. If it has no header, pass header=False."
            )
        # The error for an ambiguous file is raised only on reading, since a fitted model may yet resolve it.
        self._ambiguity = settle_conventions(samples, fitted)
        columns = {name: _agree(name, samples, roles, missing) for name in roles.needed}
        columns = {name: _with_unit(name, column, samples, fitted) for name, column in columns.items()}
        for name in fitted.levels.keys() & columns.keys():
            columns[name] = _keeping(columns[name], fitted.levels[name], missing)
        self._notations = {name: _settled(_notation(name, columns[name], samples)) for name in roles.features}
        self._columns = {sample.file.path: _for_file(columns, sample) for sample in samples}
        if request.columns is None:
            # A column that is left out for being empty is still read, so that a later value in it is an
            # error.
            for path, own in self._columns.items():
                empty = [name for name, why in leftovers[path].items() if why == "empty" and name not in own]
                own |= dict.fromkeys(empty, ColumnFormat("empty", ()))
        seen = (sample.markers_in(name, columns[name].markers) for sample in samples for name in columns)
        self.detected: dict[str, Any] = {
            "format": "csv",
            "columns": names,
            **self._settings(),
            "missing": sorted(set().union(*seen) if missing is None else missing),
            "types": {name: _PUBLIC.get(column.kind, column.kind) for name, column in columns.items()},
        }

    def reads_as(self, fitted: FittedColumns) -> bool:
        """Whether knowing the fit would change nothing."""
        types = self.detected["types"]
        if any(types.get(name) != kind for name, kind in fitted.known_types.items()):
            return False
        if any(level in levels for levels in fitted.levels.values() for level in ("", *TEXT_MARKERS)):
            return False
        if fitted.file == TrainingFormat():
            return True
        has_notations = all(self._notations.get(name) == own for name, own in fitted.notations.items())
        return has_notations and not self._ambiguity and fitted.file == self._remembered

    @cached_property
    def _remembered(self) -> TrainingFormat:
        file = next(file for file in self._files if file.path in self._columns)
        names = file.given - {"header"} if not file.needs_header_option else file.given
        given = {name: getattr(file, name) for name in sorted(names)}
        # NumPy's integers are no JSON.
        given |= {name: int(given[name]) for name in ("skip_lines", "skip_footer") if name in given}
        given |= {} if self._missing is None else {"missing": self._missing}
        if given.get("skip_footer") and file.lines_below is None:
            deque(data_chunks(file, CHUNK_BYTES), maxlen=0)
        lines = {"skip_lines": file.lines_above, "skip_footer": file.lines_below or []}
        skipped = {name: list(map(as_kept, own)) for name, own in lines.items() if given.get(name)}
        return TrainingFormat(
            file.header,
            file.delimiter,
            file.quote,
            file.encoding,
            len(file.names),
            len(self.roles.features),
            given,
            skipped,
        )

    def _schema(self, arrays: Mapping[str, Any]) -> Any:
        """The features' types, marked with how they were read. A model keeps the marks."""
        fields = [
            pa.field(name, arrays[name].type, metadata={MARK: json.dumps(own)} if own else None)
            for name, own in self._notations.items()
        ]
        return pa.schema(fields, {MARK: json.dumps(_settled(asdict(self._remembered)))})

    def _settings(self) -> dict[str, Any]:
        """One value for each setting, or a value for each path where the files differ."""
        settings = {}
        for name, usual in SETTINGS.items():
            values = {file.path: getattr(file, name) for file in self._files}
            values = {path: usual if value is None else value for path, value in values.items()}
            settings[name] = values if len(set(values.values())) > 1 else values[self._files[0].path]
        return settings

    def read(self, keeps_empty_rows: bool = False) -> Iterator[LocatedBatch]:
        """Without a target, rows that have no values are always kept."""
        if self._ambiguity:
            raise ValueError(self._ambiguity)
        (features, target, weight, _), schema = self.roles, None
        for file in (file for file in self._files if file.path in self._columns):
            if keeps_empty_rows:
                file = copy(file)
                file.keeps_empty_rows = True
            columns, before = self._columns[file.path], (file.encoding, file.skip_footer or 0)
            is_text = target is not None and columns[target].kind == "text"
            advice = ", or missing=[] if a marker such as NA is a class" if is_text else ""
            with closing(data_chunks(file, CHUNK_BYTES)) as chunks:
                for chunk in chunks:
                    if before != (now := (file.encoding, file.skip_footer or 0)):
                        before = now
                        self.detected.update(self._settings())
                    arrays = read_columns(file, chunk, columns)
                    y, is_unlabeled = (None, None) if target is None else labels_of(arrays[target])
                    weights = None if weight is None else arrays[weight].to_numpy(False, True)
                    schema = schema or self._schema(arrays)
                    batch = Batch(pa.table([arrays[name] for name in features], schema=schema), y, weights)
                    yield LocatedBatch(
                        batch, partial(self._locate, file, chunk.lines), is_unlabeled, advice, file.path
                    )

    def _locate(self, file: TextFile, lines: np.ndarray, row: int, role: str) -> str:
        return file.place(lines[row], file.names.index(getattr(self.roles, role)))


_PUBLIC = {"integer": "number", "boolean": "number"}


def _text_file(path: str, options: Mapping[str, Any], make_file: Callable[..., TextFile]) -> TextFile:
    given = {name: options[name].get(path) for name in SETTINGS}
    if given["decimal"] is None and given["thousands"] in (".", ","):
        given["decimal"] = ",.".replace(given["thousands"], "")
    return make_file(path, **given, given=frozenset(name for name in given if given[name] is not None))


def _refuse_second_header(file: TextFile, target: Any) -> None:
    """One foreign word may be a rare level, but as a label it would become a class."""
    if (second := file.second_header) is None:
        return
    places = [(file.names[i], i, i - len(file.names)) for i in second.foreign if i < len(file.names)]
    if second.is_sure or any(target in keys for keys in places):
        line = second.line
        raise ValueError(
            f"{file.place(line)} looks like a second row of names or units. Remove it, or pass "
            f"skip_lines={line - 1} to take the names from it. If it is data, pass header=True."
        )


def _leftovers(files: list[TextFile], request: RoleOptions) -> dict[str, dict[str, str]]:
    """For each path, the columns that are left out. One that holds data in any file is kept in all."""
    found = {file.path: nameless_leftovers(file, len(files)) for file in files}
    kept = {name for file in files for name in file.names if name not in found[file.path]}
    kept |= {str(key) for key in request.mentioned()}
    return {path: {name: why for name, why in own.items() if name not in kept} for path, own in found.items()}


def _agree(name: str, samples: list[Sample], roles: Roles, missing: Collection[str] | None) -> ColumnFormat:
    kinds = {sample.profiles[name].kind: sample.file.path for sample in reversed(samples)}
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
        profiles = [sample.profiles[name] for sample in samples if sample.profiles[name].kind == "number"]
        kind = "integer" if all(found.is_whole for found in profiles) else kind
    usual = TEXT_MARKERS if kind == "text" else NUMBER_MARKERS
    zones = {zone for sample in samples for zone in sample.profiles[name].zones}
    return ColumnFormat(kind, usual if missing is None else missing, zones=zones)


def _keeping(column: ColumnFormat, levels: Container[str], missing: Collection[str] | None) -> ColumnFormat:
    """A usual marker such as "NA" or "?" is no gap where the fit had it as a level."""
    if column.kind != "text":
        return column
    markers = [marker for marker in column.markers if missing is not None or marker not in levels]
    return column._replace(markers=markers, keeps_empty="" in levels)


def _with_unit(name: str, column: ColumnFormat, samples: list[Sample], fitted: FittedColumns) -> ColumnFormat:
    """That of the fit, or else of the first file, so that reading refuses any other."""
    fits_unit = fitted.notations.get(name, {}).get("unit")
    units = [] if fits_unit is None else [(fits_unit, "the fit")]
    units += [
        (found.unit, sample.file.path) for sample in samples if (found := sample.profiles[name]).has_values
    ]
    if not units:
        return column
    # A spreadsheet's format adds a currency's sign to a number, and leaves the number as it is.
    unit, source = units[0] if units[0][0] else next((own for own in units if own[0] in CURRENCIES), units[0])
    return column._replace(unit=unit, unit_source=source if len(units) > 1 else column.unit_source)


def _settled(marks: Mapping[str, Any]) -> dict[str, Any]:
    """The marks that are known. Later rows of a fit may supply the others."""
    return {key: value for key, value in marks.items() if value is not None}


def _notation(name: str, column: ColumnFormat, samples: list[Sample]) -> dict[str, Any]:
    """The column's notation, as far as the files agree on it."""

    def shared(values: set[Any]) -> Any:
        values -= {None}
        return values.pop() if len(values) == 1 else None

    if column.kind == "date":
        return {"day_first": shared({sample.file.day_first for sample in samples})}
    if column.kind != "number":
        return {}
    decimals = {sample.file.decimal or (sample.profiles[name].ambiguous and ".") for sample in samples}
    thousands = shared({sample.file.thousands for sample in samples})
    return {"decimal": shared(decimals), "thousands": thousands, "unit": column.unit}


def _for_file(columns: Mapping[str, ColumnFormat], sample: Sample) -> dict[str, ColumnFormat]:
    # Arrow would read a padded -999 as a number, not as a marker.
    has_numeric_marker = any(re.search(r"\d$", marker) for marker in next(iter(columns.values())).markers)
    own = {}
    for name, found in sample.profiles.items():
        is_grouped = bool(found.separators - {sample.file.decimal or "."})
        is_plain = found.is_plain and not is_grouped and columns[name].kind in ("number", "integer")
        is_plain = is_plain and not has_numeric_marker and columns[name].unit != "%"
        own[name] = columns[name]._replace(is_plain=is_plain)
    return own
