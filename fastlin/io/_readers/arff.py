"""Weka's ARFF files as a `Dataset`. liac-arff reads the rows, under a header in the form that it knows."""

import csv
import json
import re
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import closing
from datetime import datetime
from itertools import chain
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from fastlin._data.schema import MARK
from fastlin._runtime.extras import import_extra
from fastlin.io._errors import mistyped
from fastlin.io._readers.cells import DATE, ZONED_DATE
from fastlin.io._readers.csv.text_file import TextFile
from fastlin.io._readers.for_model import FittedColumns
from fastlin.io._readers.limits import check_columns
from fastlin.io._readers.lines import filled_lines, in_pieces
from fastlin.io._readers.roles import RoleOptions
from fastlin.io._readers.typed_tables import FileChunk, FileColumns, TypedTableReader

_WORD = r"""(?:'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|[^\s,'"{}%]++)"""
_ATTRIBUTE = re.compile(
    rf"@attribute\s+(?P<name>{_WORD})\s*(?:(?P<number>numeric|real|integer)\s*(?:[\[(].*)?|string"
    rf"|(?P<date>date)\s*(?P<pattern>{_WORD})?|\{{(?P<levels>\s*{_WORD}(?:\s*,\s*{_WORD})*+)[\s,]*\}})\s*(?:%.*)?",
    re.IGNORECASE,
)
# The fields of Java's date patterns, as strptime writes them.
_DATE_FIELDS = {
    "yyyy": "%Y",
    "yy": "%y",
    "MMMM": "%B",
    "MMM": "%b",
    "MM": "%m",
    "M": "%m",
    "dd": "%d",
    "d": "%d",
    "HH": "%H",
    "H": "%H",
    "hh": "%I",
    "h": "%I",
    "mm": "%M",
    "ss": "%S",
    "SSS": "%f",
    "a": "%p",
    "EEEE": "%A",
    "EEE": "%a",
    "Z": "%z",
    "X": "%z",
    "XX": "%z",
    "XXX": "%z",
}


class _Attribute(NamedTuple):
    type: Any
    # As the file spells them, in quotes or not.
    levels: tuple[str, ...] = ()
    date_pattern: str | None = None


class ArffReader(TypedTableReader):
    format = "arff"

    def __init__(
        self,
        files: Mapping[str, str],
        request: RoleOptions,
        fitted: FittedColumns,
        encodings: Mapping[str, str | None],
    ) -> None:
        self._library = import_extra("arff", "files", "Reading ARFF")
        self._files = {path: TextFile(path, encodings.get(path), remembered=fitted.file) for path in files}
        self._given = next(filter(None, encodings.values()), None)
        self._attributes = {}
        for path in files:
            with closing(filled_lines(self._files[path])) as lines:
                self._attributes[path] = _read_header(path, lines)
        layouts = {
            path: FileColumns({name: attribute.type for name, attribute in attributes.items()})
            for path, attributes in self._attributes.items()
        }
        super().__init__(files, layouts, request, fitted)

    def reads_as(self, fitted: FittedColumns) -> bool:
        return fitted.file.code_page is None and super().reads_as(fitted)

    def _table(self, columns: list[Any], names: list[str]) -> Any:
        """It is marked with an encoding that the user gave, which a model keeps for later files."""
        marks = {"encoding": self._given, "given": {"encoding": self._given}}
        return pa.table(columns, names, metadata=self._given and {MARK: json.dumps(marks)})

    def _agree(self, name: str, schemas: Mapping[str, Mapping[str, Any]]) -> Any:
        """The column's type. Nominal labels such as {0, 1} are read as integers, as in any other format."""
        if name == self.roles.target and name not in self.roles.types:
            levels = [own[name].levels if name in own else () for own in self._attributes.values()]
            if all(re.fullmatch(r"('?(0|-?[1-9]\d{0,14})'?(,|$))+", ",".join(own)) for own in levels):
                return pa.int64()
        return super()._agree(name, schemas)

    def _pieces(self, path: str, names: list[str]) -> Generator[FileChunk, None, None]:
        attributes = self._attributes[path]
        with closing(self._decoded_rows(path)) as decoded:
            for rows, place in in_pieces(path, decoded, len(attributes)):
                cells = dict(zip(attributes, zip(*rows, strict=True), strict=True))
                columns = {name: pa.array(cells[name], pa.string()) for name in names}
                for name in names:
                    if (pattern := attributes[name].date_pattern) and self.roles.types.get(name) != "text":
                        columns[name] = _dates(columns[name], pattern, attributes[name].type, name, place)
                yield FileChunk(columns, len(rows), place)

    def _decoded_rows(self, path: str) -> Generator[tuple[int, int, list[str | None]], None, None]:
        """The cells of each row as text, after its line's number and length."""
        library, attributes = self._library, self._attributes[path].values()
        # The library lacks dates, and would cut the fractions off an integer attribute.
        kinds = (f"{{{','.join(own.levels)}}}" if own.levels else "string" for own in attributes)
        header = ["@relation r", *(f"@attribute a{i} {kind}" for i, kind in enumerate(kinds)), "@data"]
        pending: list[str] = []
        try:
            rows = library.load(chain(header, iter(pending.pop, None)), return_type=library.DENSE_GEN)["data"]
        except library.ArffException:
            raise ValueError(
                f"{path}: a level in the header has a stray backslash. Write it twice."
            ) from None
        with closing(filled_lines(self._files[path])) as lines:
            _read_header(path, lines)
            for number, line in lines:
                if not (line := line.strip()) or line.startswith("%"):
                    continue
                pending.append(line)
                try:
                    yield number, len(line), next(rows)
                except library.BadNominalValue:
                    raise ValueError(
                        f"{path}, line {number}: the row {line[:60]!r} has a value that its attribute does "
                        "not list. Mend the row, or add the value to the header."
                    ) from None
                except (library.ArffException, csv.Error, ValueError):
                    raise ValueError(
                        f"{path}, line {number}: the row {line[:60]!r} is not one value for each of the "
                        f"{len(attributes)} attributes. Put commas between the values and quotes around any "
                        "with a space, and take off a weight or a comment at the end."
                    ) from None


def _read_header(path: str, lines: Iterator[tuple[int, str]]) -> dict[str, _Attribute]:
    """Takes the lines up to @data."""
    attributes: dict[str, _Attribute] = {}
    for number, line in lines:
        if re.match(r"(?i)%|@relation\b", line):
            continue
        if attributes and re.fullmatch(r"(?i)@data\s*(%.*)?", line):
            return attributes
        # A long list of levels may run over several lines.
        pieces = [line]
        if re.match(rf"(?i)@attribute\s+{_WORD}\s*\{{", line):
            while "}" not in pieces[-1]:
                _, more = next(lines, (0, "@"))
                pieces.append(more)
                if more.startswith("@"):
                    break
        if not (found := _ATTRIBUTE.fullmatch(" ".join(pieces))):
            raise ValueError(
                f"{path}, line {number}: {line[:60]!r} declares no attribute that is numeric, string, date "
                "or {a, list}. Put quotes around a name with a space, and flatten a relational attribute."
            )
        if (name := _unquoted(found["name"])) in attributes:
            raise ValueError(f"{path}, line {number}: a second attribute is named {name!r}. Rename it.")
        attributes[name] = _attribute(found)
        check_columns(len(attributes), path)
    raise ValueError(f"{path} has no line @data below its attributes, so it is cut short or not ARFF.")


def _attribute(found: re.Match[str]) -> _Attribute:
    if not found["date"]:
        levels = tuple(re.findall(_WORD, found["levels"] or ""))
        return _Attribute(pa.float64() if found["number"] else pa.string(), levels)
    if not found["pattern"]:  # ISO 8601, which is read like the dates of any other format.
        return _Attribute(DATE)
    pattern = re.sub(
        r"'([^']*)'|([a-zA-Z])\2*",
        lambda field: field[1] or _DATE_FIELDS.get(field[0], field[0]),
        _unquoted(found["pattern"]).replace("%", "%%"),
    )
    return _Attribute(ZONED_DATE if "%z" in pattern else DATE, date_pattern=pattern)


def _unquoted(word: str) -> str:
    return re.sub(r"\\([\\'\"%])", r"\1", word[1:-1]) if word[0] in "'\"" else word


def _dates(cells: Any, pattern: str, type: Any, name: str, place: Callable[[int], str]) -> Any:
    levels, dates = pc.unique(cells).drop_null(), []
    for cell in levels.to_pylist():
        try:
            dates.append(datetime.strptime(cell, pattern))
        except (ValueError, re.error):
            raise mistyped(
                f"{place(pc.index(cells, cell).as_py())}, column {name!r}: {cell[:60]!r} is not a date of "
                f"the form {pattern!r}. Mend it",
                name,
            ) from None
    return pa.array(dates, type).take(pc.index_in(cells, levels))
