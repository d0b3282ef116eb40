"""A workbook's sheet as delimited text, whose reader then finds the table, its header and its types."""

import csv
import gzip
import io
import os
import pickle
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from functools import lru_cache
from tempfile import TemporaryFile
from typing import Any, BinaryIO, NamedTuple, cast

import numpy as np

from fastlin.io._readers.csv.reader import CsvReader
from fastlin.io._readers.csv.text_file import TextFile
from fastlin.io._readers.for_model import FittedColumns
from fastlin.io._readers.roles import RoleOptions
from fastlin.io._readers.sheets import opened_sheet
from fastlin.io._readers.snapshot import Stamp, stamp

_DIALECT = {"encoding": "utf-8", "delimiter": ",", "quote": '"'}


class _Text(NamedTuple):
    sheet: str
    gzipped: bytes
    # The line on which each row begins, and the sheet's column, from 0, for each of the text's.
    lines: np.ndarray
    columns: list[int]


@dataclass(kw_only=True)
class SheetFile(TextFile):
    sheet: str
    text: _Text

    def open(self) -> BinaryIO:
        return cast(BinaryIO, gzip.open(io.BytesIO(self.text.gzipped)))

    def place(self, line: int, column: int | None = None) -> str:
        from openpyxl.utils import get_column_letter

        row = np.searchsorted(self.text.lines, line, "right")
        if column is None or column >= len(self.names):
            return f"{self.path}, sheet {self.sheet!r}, row {row}"
        cell = f"{get_column_letter(self.text.columns[column] + 1)}{row}"
        return f"{self.path}, sheet {self.sheet!r}, cell {cell}, column {self.names[column]!r}"


class WorkbookReader(CsvReader):
    def __init__(
        self,
        sheet: Any,
        paths: list[str],
        request: RoleOptions,
        options: Mapping[str, Any],
        fitted: FittedColumns,
    ) -> None:
        wanted = sheet if isinstance(sheet, Mapping) else dict.fromkeys(paths, sheet)
        self._wanted = {os.path.abspath(path): own for path, own in wanted.items()}
        self._fitted = fitted
        self._sheets: dict[str, str] = {}
        super().__init__(paths, request, options, self._sheet_file, fitted)
        self.detected["format"] = "xlsx"

    def _sheet_file(self, path: str, **settings: Any) -> SheetFile:
        """Stored numbers are written with the decimal mark of those that are stored as text."""
        wanted, decimal = (
            self._wanted.get(path),
            settings["decimal"] or self._fitted.convention("decimal") or ".",
        )
        settings |= _DIALECT | {"decimal": decimal}
        if wanted is not None:
            settings["given"] |= {"sheet"}
        text = _as_text(path, wanted, self._fitted.file.given.get("sheet"), decimal, stamp(path))
        self._sheets[path] = text.sheet
        return SheetFile(path, **settings, sheet=text.sheet, text=text)

    def _settings(self) -> dict[str, Any]:
        settings = {name: value for name, value in super()._settings().items() if name not in _DIALECT}
        sheets = set(self._sheets.values())
        return {"sheet": self._sheets if len(sheets) > 1 else sheets.pop(), **settings}


# The command line, and a fitted model, scan the same file more than once.
@lru_cache(maxsize=4)
def _as_text(path: str, wanted: str | int | None, preferred: str | None, decimal: str, _: Stamp) -> _Text:
    with opened_sheet(path, wanted, preferred) as (sheet, rows):
        return _written(path, sheet, ([_spelt(value, decimal) for value in row] for row in rows))


def _spelt(value: Any, decimal: str) -> str:
    if isinstance(value, timedelta):
        value = value.total_seconds()
    if isinstance(value, float):
        return repr(value).removesuffix(".0").replace(".", decimal)
    if isinstance(value, datetime) and value.time() == time():
        value = value.date()
    # A control character is stored as an escape, which the library leaves in place.
    return (
        "" if value is None else str(value).replace("_x000D_", "").replace("\r\n", "\n").replace("\r", "\n")
    )


def _written(path: str, sheet: str, rows: Iterable[list[str]]) -> _Text:
    """Without the columns that are empty throughout, and the empty rows at the end."""
    used: set[int] = set()
    heights, n_rows, packed = [], 0, io.BytesIO()
    # Only the last row tells how wide the first must be.
    with TemporaryFile() as spool:
        for row in rows:
            cells = {i: cell for i, cell in enumerate(row) if cell}
            used.update(cells)
            heights.append(1 + "".join(row).count("\n"))
            n_rows = len(heights) if cells else n_rows
            pickle.dump(cells, spool)
        if not used:
            raise ValueError(f"{path}, sheet {sheet!r} is empty.")
        spool.seek(0)
        columns = sorted(used)
        with gzip.open(packed, "wt", compresslevel=1, encoding="utf-8", errors="replace", newline="") as text:
            writer = csv.writer(text, lineterminator="\n")
            for _ in range(n_rows):
                cells = pickle.load(spool)
                # The writer would put quotes around a lone empty cell, and so make a value of it.
                writer.writerow(map(cells.get, columns) if cells or len(columns) > 1 else ())
    return _Text(sheet, packed.getvalue(), np.cumsum([1, *heights]), columns)
