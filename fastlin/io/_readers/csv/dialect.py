"""How the cells of a text file are set apart.

Each candidate is tried on the file's first lines, and the one that makes the most of them equally wide
wins. ``csv.Sniffer`` does not serve: a title or a decimal comma misleads it.
"""

import re
from collections import Counter
from collections.abc import Collection
from contextlib import closing
from typing import NamedTuple

from fastlin.io._readers.cells import is_typed, match_date
from fastlin.io._readers.csv.header import Row, find_header, usual_width
from fastlin.io._readers.csv.quoting import cells_with_quotes, count_cells, regularise, split_cells
from fastlin.io._readers.csv.records import blank_records, find_records, whole_lines
from fastlin.io._readers.csv.text_file import TextFile
from fastlin.io._readers.limits import MAX_COLUMNS, check_columns

# Among delimiters that fit equally well the earlier wins: it is the less likely to be part of a cell.
_DELIMITERS = ("\t", ";", ",", "|")
_HEAD_BYTES = 1 << 16
_HEAD_RECORDS = 300


class _DelimiterScore(NamedTuple):
    """The share of lines that a delimiter makes equally wide, and some cells of one of them."""

    share: float
    cells: list[str]

    def has_decimal_commas(self) -> bool:
        with_commas = [cell for cell in self.cells if "," in cell]
        return bool(with_commas) and all(is_typed(cell) and cell.count(",") == 1 for cell in with_commas)

    def has_numbers(self) -> bool:
        return sum(map(is_typed, self.cells)) > 0.3 * len(self.cells) and not match_date(" ".join(self.cells))


def detect_dialect(file: TextFile, wanted: Collection[str]) -> list[list[str]]:
    """Fill in the delimiter, quote, skipped lines, header and names, and return the first rows of data.

    ``wanted`` are names that the user gave.
    """
    head, first_line = _read_head(file)
    if declared := re.match(rb'"?sep=([^\r\n"])"?[,;\t]*\r?\n', head):
        file.delimiter = file.delimiter or declared[1].decode()
        head, first_line = head[declared.end() :], first_line + 1
    file.delimiter = file.delimiter or _choose_delimiter(file, head, wanted)
    if file.quote is None:
        file.quote = _choose_quote(head, file.delimiter.encode())
    rows = _rows(file, head, file.delimiter, file.quote, first_line)
    if not rows:
        raise ValueError(f"{file.path} has no rows{' below skip_lines' if file.skip_lines else ''}.")
    for row in rows:
        check_columns(row.width, file.place(row.line))
    return find_header(file, rows, wanted, first_line)


def _read_head(file: TextFile) -> tuple[bytes, int]:
    head, to_skip, file.lines_above = b"", file.skip_lines or 0, []
    with closing(whole_lines(file, _HEAD_BYTES)) as blocks:
        for block in blocks:
            *above, block = block.split(b"\n", to_skip)
            to_skip -= len(above)
            file.lines_above += above[: _HEAD_RECORDS - len(file.lines_above)]
            head += block
            lines = len(re.findall(rb"(?m)^[^#\r\n]", head))
            if len(head) >= _HEAD_BYTES // 2 and lines >= (30 if len(head) < 1 << 20 else 3):
                break
            if len(head) > 1 << 24:
                break
    if head.count(0) > len(head) // 10 + 1:
        raise ValueError(f"{file.path} is not text. If it is, pass its encoding=.")
    return head, 1 + (file.skip_lines or 0)


def _rows(file: TextFile, head: bytes, delimiter: str, quote: str, first_line: int = 1) -> list[Row]:
    marks = delimiter.encode(), quote.encode()
    text = regularise(head, *marks, (file.comment or "").encode(), strict=False)
    chunk = find_records(text, marks[1], first_line)
    chunk = chunk.without(blank_records(chunk, *marks))
    if not len(chunk.lines) and quote:  # Reading will report the open quote.
        return _rows(file, head, delimiter, "", first_line)
    records = [chunk.record(i) for i in range(len(chunk.lines))]
    comments = next((i for i, record in enumerate(records) if not record.startswith(b"#")), 0)
    return [
        Row(int(line), record, count_cells(record, *marks))
        for line, record in zip(chunk.lines, records[: comments + _HEAD_RECORDS], strict=False)
    ]


def _choose_delimiter(file: TextFile, head: bytes, wanted: Collection[str]) -> str:
    # R's write.table, whose header is a cell short.
    if re.match(rb'"[^"\n]*"( "[^"\n]*")+\r?\n', head):
        return " "
    # A first line that is one of the user's names can only be the header of a single column.
    if head.partition(b"\n")[0].decode(errors="replace").strip() not in wanted:
        fits = {delimiter: _fit(file, head, delimiter) for delimiter in _DELIMITERS}
        # Commas that all lie within another delimiter's numbers are decimal marks.
        if any(fit.share >= 0.5 and fit.has_decimal_commas() for mark, fit in fits.items() if mark != ","):
            del fits[","]
        best = max(fits, key=lambda delimiter: fits[delimiter].share)
        # Spaces also separate words, so they are the delimiter only if they fit most lines and isolate some
        # numbers.
        if fits[best].share < 0.5:
            blanks = _fit(file, head, " ")
            if blanks.share > 0.7 and blanks.has_numbers():
                return " "
        if fits[best].share:
            return best
    # One column: any delimiter will do that splits no line.
    unused = (d for d in (",", *_DELIMITERS) if all(row.width == 1 for row in _rows(file, head, d, '"')))
    return next(unused, ",")


def _fit(file: TextFile, head: bytes, delimiter: str) -> _DelimiterScore:
    for quote in ('"', "") if file.quote is None else (file.quote,):
        rows = _rows(file, head, delimiter, quote) if delimiter.encode() in head else []
        rows = [row for row in rows if not row.text.startswith(b"#")] or rows
        width = usual_width([row.width for row in rows])
        even = [row for row in rows if row.width == width]
        if width > 1 and (quote == '"' or file.quote == quote or len(even) == len(rows)):
            cells = (
                split_cells(even[-1].text, delimiter.encode(), quote.encode())[:200]
                if width <= MAX_COLUMNS
                else []
            )
            is_padding = delimiter == "\t" and cells and all(cell.endswith((",", ";")) for cell in cells[:-1])
            return _DelimiterScore(0 if is_padding else len(even) / len(rows), cells)
    return _DelimiterScore(0, [])


def _choose_quote(head: bytes, delimiter: bytes) -> str:
    def forms(quote: bytes) -> Counter[str | None]:
        cells = cells_with_quotes(delimiter, quote).finditer(head)
        return Counter(cell.lastgroup for cell in cells if cell[0].lstrip().startswith(quote))

    lines = [line for line in head.splitlines() if line.strip()]
    if b'"' not in head:
        single = forms(b"'")
        return "'" if 2 * single["quoted"] > len(lines) and not single["literal"] else '"'
    double = forms(b'"')
    is_even_unquoted = len({line.count(delimiter) for line in lines}) == 1
    return "" if is_even_unquoted and 10 * double["literal"] > double["quoted"] else '"'
