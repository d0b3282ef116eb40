"""The values in a workbook's sheet, as a spreadsheet program would show them. openpyxl reads the file."""

import re
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import islice
from typing import Any
from zipfile import ZipFile

from fastlin._runtime.extras import import_extra
from fastlin._text import some

_MERGED_COLUMN = re.compile(rb'mergeCell ref="([A-Z]+)(\d+):\1(\d+)"')


class _Refusal(ValueError):
    """A fault that is ours to report, and not the library's."""


@contextmanager
def opened_sheet(
    path: str, wanted: str | int | None, preferred: str | None
) -> Iterator[tuple[str, Iterator[list[Any]]]]:
    """The sheet's name, and its rows from the first on. ``preferred`` is wanted only if it is there."""
    library = import_extra("openpyxl", "files", "Reading a workbook")
    with ExitStack() as opened, warnings.catch_warnings():
        # They are about styles and extensions, which do not matter here.
        warnings.filterwarnings("ignore", module="openpyxl")

        def load(data_only: bool) -> Any:
            # The library would judge a path by its extension.
            file = opened.enter_context(open(path, "rb"))
            return library.load_workbook(file, read_only=True, data_only=data_only, keep_links=False)

        def rows() -> Iterator[list[Any]]:
            with _damage_reported(path):
                yield from _unmerged(sheet, _values(path, sheet, lambda: load(True)[sheet.title]))

        with _damage_reported(path):
            book = load(False)
            wanted = preferred if wanted is None and preferred in book.sheetnames else wanted
            sheet = _choose_sheet(path, book.worksheets, wanted)
        yield sheet.title, rows()


@contextmanager
def _damage_reported(path: str) -> Iterator[None]:
    try:
        yield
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
    # A script that cannot calculate saves no result or a 0, and asks the next program to do the work.
    with ZipFile(path) as archive:
        unknown = (None, 0) if b'fullCalcOnLoad="1"' in archive.read("xl/workbook.xml") else (None,)
    results, fault = None, None
    for number, row in enumerate(_rows(sheet)):
        if fault and any(cell.value is not None for cell in row):
            raise fault
        if results is None and any(cell.data_type == "f" for cell in row):
            results = islice(_rows(load_results()), number, None)
        cells = list(row)
        for i, result in enumerate(() if results is None else next(results)):
            if row[i].data_type == "f" and result.data_type == "n" and result.value in unknown:
                # Raise this only at the next row: the last row may be a total, which is not read.
                fault = fault or _Refusal(
                    f"{path}, sheet {sheet.title!r}, cell {result.coordinate}: the formula has no saved "
                    "result. Open the workbook in a spreadsheet program, and save it again."
                )
            else:
                cells[i] = result
        yield [None if cell.data_type == "e" else cell.value for cell in cells]


def _unmerged(sheet: Any, rows: Iterable[list[Any]]) -> Iterator[list[Any]]:
    """A cell that is merged down a column has its value in each of those rows."""
    merged: dict[int, list[tuple[int, int]]] = {}
    for column, first, last in _merged_ranges(sheet):
        merged.setdefault(first, []).append((column, last))
    carried: list[tuple[int, int, Any]] = []
    for number, row in enumerate(rows, 1):
        carried = [(column, last, value) for column, last, value in carried if last >= number]
        for column, _, value in carried:
            row += [None] * (column + 1 - len(row))
            row[column] = value
        carried += [
            (column, last, row[column]) for column, last in merged.get(number, ()) if column < len(row)
        ]
        yield row


def _merged_ranges(sheet: Any) -> Iterator[tuple[int, int, int]]:
    """The column, from 0, and the first and last row. openpyxl lists them only for a sheet held whole."""
    from openpyxl.utils import column_index_from_string

    with sheet._get_source() as source:
        rest = b""
        while block := source.read(1 << 20):
            tags, _, rest = (rest[-100:] + block).rpartition(b"<")
            for letters, first, last in _MERGED_COLUMN.findall(tags):
                yield column_index_from_string(letters.decode()) - 1, int(first), int(last)
