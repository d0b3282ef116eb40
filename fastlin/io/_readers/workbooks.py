"""A workbook's sheet as delimited text, whose reader then finds the table, its header and its types."""

import csv
import gzip
import io
import os
import pickle
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from functools import lru_cache
from itertools import islice
from tempfile import TemporaryFile
from typing import Any, BinaryIO, NamedTuple, cast

import numpy as np

from fastlin._extras import import_extra
from fastlin._text import some
from fastlin.io._readers.csv.reader import CsvReader
from fastlin.io._readers.csv.text_file import TextFile
from fastlin.io._readers.roles import Request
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
    def __init__(self, sheet: Any, paths: list[str], request: Request, options: Mapping[str, Any]) -> None:
        wanted = sheet if isinstance(sheet, Mapping) else dict.fromkeys(paths, sheet)
        self._wanted = {os.path.abspath(path): own for path, own in wanted.items()}
        self._sheets: dict[str, str] = {}
        super().__init__(paths, request, options, self._sheet_file)
        self.detected["format"] = "xlsx"

    def _sheet_file(self, path: str, **settings: Any) -> SheetFile:
        """Stored numbers are written with the decimal mark of those that are stored as text."""
        settings |= _DIALECT | {"decimal": settings["decimal"] or "."}
        text = _as_text(path, self._wanted.get(path), settings["decimal"], stamp(path))
        self._sheets[path] = text.sheet
        return SheetFile(path, **settings, sheet=text.sheet, text=text)

    def _settings(self) -> dict[str, Any]:
        settings = {name: value for name, value in super()._settings().items() if name not in _DIALECT}
        sheets = set(self._sheets.values())
        return {"sheet": self._sheets if len(sheets) > 1 else sheets.pop(), **settings}


class _Refusal(ValueError):
    """A fault that is ours to report, and not the library's."""


# The command line, and a fitted model, scan the same file more than once.
@lru_cache(maxsize=4)
def _as_text(path: str, wanted: str | int | None, decimal: str, _: Stamp) -> _Text:
    library = import_extra("openpyxl", "files", "Reading a workbook")
    with ExitStack() as opened, warnings.catch_warnings():
        # They are about styles and extensions, which do not matter here.
        warnings.filterwarnings("ignore", module="openpyxl")

        def load(data_only: bool) -> Any:
            # The library would judge a path by its extension.
            file = opened.enter_context(open(path, "rb"))
            return library.load_workbook(file, read_only=True, data_only=data_only, keep_links=False)

        try:
            sheet = _choose_sheet(path, load(False).worksheets, wanted)
            rows = _values(path, sheet, lambda: load(True)[sheet.title])
            return _written(path, sheet.title, ([_spelt(value, decimal) for value in row] for row in rows))
        except (_Refusal, MemoryError):
            raise
        except Exception as error:  # The library passes on whatever its zip and XML parsers raise.
            raise ValueError(f"{path} is damaged, cut short or not an .xlsx workbook ({error}).") from None


def _rows(sheet: Any) -> Iterator[Any]:
    sheet.reset_dimensions()  # Some programs record too small a size, and the rest would be lost.
    return sheet.iter_rows()


def _choose_sheet(path: str, sheets: list[Any], wanted: str | int | None) -> Any:
    """Unless one is named, the only visible sheet that holds a table."""
    names = [sheet.title for sheet in sheets]
    if wanted in names:
        return sheets[names.index(wanted)]
    if wanted is not None:
        if str(wanted) in map(str, range(-len(sheets), len(sheets))):
            return sheets[int(wanted)]
        raise _Refusal(f"{path} has no sheet {wanted!r}. Its sheets are {some(map(repr, names), 25)}.")
    visible = [sheet for sheet in sheets if sheet.sheet_state == "visible"]
    ranks = [_rank(sheet) for sheet in visible]
    best = [sheet for sheet, rank in zip(visible, ranks, strict=True) if rank == max(ranks)]
    if len(best) != 1 and max(ranks, default=1) > 0:
        listed = some((repr(sheet.title) for sheet in best or sheets), 25)
        raise _Refusal(
            f"{path} has several sheets that could hold the table: {listed}. Pass sheet= to name one."
        )
    return best[0]


def _rank(sheet: Any) -> int:
    """0 for an empty sheet, 2 for one with several rows of several cells, and 1 for a list or notes."""
    counts = (sum(cell.value is not None for cell in row) for row in _rows(sheet))
    filled = list(islice(filter(None, counts), 100))
    return bool(filled) + (sum(count > 1 for count in filled) > 1)


def _values(path: str, sheet: Any, load_results: Callable[[], Any]) -> Iterator[list[Any]]:
    """Each row, with the saved result of each formula. Only a second reading of the sheet gives those."""
    results, fault = None, None
    for number, row in enumerate(_rows(sheet)):
        values = [cell.value for cell in row]
        if fault and any(value is not None for value in values):
            raise fault
        if results is None and any(cell.data_type == "f" for cell in row):
            results = islice(_rows(load_results()), number, None)
        for i, result in enumerate(() if results is None else next(results)):
            if row[i].data_type == "f" and result.value is None and result.data_type == "n":
                # In the last row it may be a total, which is not read.
                fault = fault or _Refusal(
                    f"{path}, sheet {sheet.title!r}, cell {result.coordinate}: the formula has no saved "
                    "result. Open the workbook in a spreadsheet program, and save it again."
                )
            else:
                values[i] = result.value
        yield values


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
            raise _Refusal(f"{path}, sheet {sheet!r} is empty.")
        spool.seek(0)
        columns = sorted(used)
        with gzip.open(packed, "wt", compresslevel=1, encoding="utf-8", errors="replace", newline="") as text:
            writer = csv.writer(text, lineterminator="\n")
            for _ in range(n_rows):
                cells = pickle.load(spool)
                # The writer would put quotes around a lone empty cell, and so make a value of it.
                writer.writerow(map(cells.get, columns) if cells or len(columns) > 1 else ())
    return _Text(sheet, packed.getvalue(), np.cumsum([1, *heights]), columns)
