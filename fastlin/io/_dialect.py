"""Where the table of a text file begins, and how its cells are set apart.

Each candidate is tried on the file's first lines, and the one that makes the most of them equally wide
wins. ``csv.Sniffer`` does not serve: a title or a decimal comma misleads it.
"""

import re
from collections import Counter
from collections.abc import Collection
from contextlib import closing
from statistics import median_low
from typing import NamedTuple
from unicodedata import normalize

from fastlin.io._cells import NUMBER_MARKERS, is_typed, match_date
from fastlin.io._limits import check_columns
from fastlin.io._quoting import cells_with_quotes, count_cells, regularise, split_cells
from fastlin.io._records import find_records, marks, whole_lines, without_blanks
from fastlin.io._text_file import TextFile

# Among delimiters that fit equally well the earlier wins: it is the less likely to be part of a cell.
_DELIMITERS = ("\t", ";", ",", "|")
_HEAD_BYTES = 1 << 16
_HEAD_RECORDS = 300


class _Row(NamedTuple):
    line: int
    text: bytes
    width: int


def detect_dialect(file: TextFile, wanted: Collection[str]) -> None:
    """Fill in the delimiter, quote, skipped lines, header and names. ``wanted`` are names the user gave."""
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
    table = [split_cells(row.text, *marks(file)) for row in rows]
    top = _find_top(table, wanted, file.header) if file.skip_lines is None else 0
    file.skip_lines = rows[top].line - 1
    first, *body = table[top:]
    if file.header is None:
        file.header = _is_header(first, body, wanted)
    _name_columns(file, first, body)


def _read_head(file: TextFile) -> tuple[bytes, int]:
    head, to_skip = b"", file.skip_lines or 0
    with closing(whole_lines(file, _HEAD_BYTES)) as blocks:
        for block in blocks:
            *above, block = block.split(b"\n", to_skip)
            to_skip -= len(above)
            head += block
            lines = len(re.findall(rb"(?m)^[^#\r\n]", head))
            if len(head) >= _HEAD_BYTES // 2 and lines >= (30 if len(head) < 1 << 20 else 3):
                break
            if len(head) > 1 << 24:
                break
    if head.count(0) > len(head) // 10 + 1:
        raise ValueError(f"{file.path} is not text. If it is, pass its encoding=.")
    return head, 1 + (file.skip_lines or 0)


def _rows(file: TextFile, head: bytes, delimiter: str, quote: str, first_line: int = 1) -> list[_Row]:
    marks = delimiter.encode(), quote.encode()
    text = regularise(head, *marks, (file.comment or "").encode(), strict=False)
    chunk = without_blanks(find_records(text, marks[1], first_line), *marks)
    if not len(chunk.lines) and quote:  # Reading will report the open quote.
        return _rows(file, head, delimiter, "", first_line)
    records = [chunk.record(i) for i in range(len(chunk.lines))]
    comments = next((i for i, record in enumerate(records) if not record.startswith(b"#")), 0)
    return [
        _Row(int(line), record, count_cells(record, *marks))
        for line, record in zip(chunk.lines, records[: comments + _HEAD_RECORDS], strict=False)
    ]


def _usual_width(widths: list[int]) -> int:
    """The commonest; in a tie the greatest, as titles and notes are narrower than their table."""
    counts = Counter(widths)
    return max(counts, key=lambda width: (counts[width], width), default=1)


def _choose_delimiter(file: TextFile, head: bytes, wanted: Collection[str]) -> str:
    # A first line that is one of the user's names can only be the header of a single column.
    if head.partition(b"\n")[0].decode(errors="replace").strip() not in wanted:
        fits = {delimiter: _fit(file, head, delimiter) for delimiter in _DELIMITERS}
        best = max(fits, key=fits.__getitem__)
        # Blanks also part words, so they must fit nearly all lines and set some numbers apart.
        if fits[best] < 0.5 and _fit(file, head, " ") > 1:
            return " "
        if fits[best]:
            return best
    # One column: any delimiter will do that splits no line.
    unused = (d for d in (",", *_DELIMITERS) if all(row.width == 1 for row in _rows(file, head, d, '"')))
    return next(unused, ",")


def _fit(file: TextFile, head: bytes, delimiter: str) -> float:
    """The share of lines that have the usual width, and a little more for each cell that is a number."""
    for quote in ('"', "") if file.quote is None else (file.quote,):
        rows = _rows(file, head, delimiter, quote) if delimiter.encode() in head else []
        rows = [row for row in rows if not row.text.startswith(b"#")] or rows
        width = _usual_width([row.width for row in rows])
        even = [row for row in rows if row.width == width]
        if width > 1 and (quote == '"' or file.quote == quote or len(even) == len(rows)):
            middle = even[len(even) // 2].text[:2000]
            cells = split_cells(middle, delimiter.encode(), quote.encode())
            if delimiter == " " and match_date(" ".join(cells)):
                return 0
            typed = sum(map(is_typed, cells)) / len(cells)
            return len(even) / len(rows) + (0.1 * typed if delimiter != " " else 0.3 * (typed > 0.3))
    return 0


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


def _find_top(table: list[list[str]], wanted: Collection[str], header: bool | None) -> int:
    """The table's first row, below any titles, comments, export details and names of column groups."""
    rows = [row for row in table if not row[0].startswith("#")] or table
    width = _usual_width([len(row) for row in rows])
    filled = median_low(sum(map(bool, row)) for row in rows if len(row) == width)
    top = 0
    while top < len(table) - 1 and _is_remark(table[top], table[top + 1 :], width, filled, wanted):
        top += 1
    if header is False:
        return top
    # Anything wider than a remark could be data, and is skipped only for a header that is sure.
    for below in range(top + 1, min(top + 30, len(table) - 1)):
        above, row = table[below - 1], table[below]
        if len(above) == width and all(above):
            break
        if len(row) == width and all(row[1:-1]) and sum(map(bool, row)) > sum(map(bool, above)):
            is_sure = _tops_typed_columns(row, table[below + 1 :], 0.6) or bool(
                wanted and {*wanted} <= {*row}
            )
            if is_sure and not (len(above) >= width - 1 and all(above[1:-1]) and width > 3):
                return below
    return top


def _is_remark(
    row: list[str], below: list[list[str]], width: int, filled: int, wanted: Collection[str]
) -> bool:
    if row[0].startswith("#"):
        # A header may itself begin with the sign, as numpy.savetxt writes it, and so may data.
        if len(row) != width:
            return True
        if below[0][0].startswith("#"):
            return not below[-1][0].startswith("#")
        return _tops_typed_columns(below[0], below[1:]) or bool({*wanted} & {*below[0]})
    if len(row) == 1:
        return width > 1 and not is_typed(row[0]) and row[0] not in wanted
    # A spreadsheet pads a title to the table's width.
    return filled > 2 and sum(map(bool, row)) == 1 and not is_typed("".join(row))


def _present(cells: Collection[str]) -> list[str]:
    return [cell for cell in cells if cell and cell not in NUMBER_MARKERS]


def _columns(first: list[str], body: list[list[str]]) -> list[tuple[str, list[str]]]:
    """Each cell of the first row, with the values below it."""
    width = _usual_width([len(row) for row in body])
    rows = [row for row in body if len(row) == width][: max(5, 20_000 // width)]
    return list(zip(first, map(_present, zip(*rows, strict=True)), strict=False))


def _is_typed_column(values: list[str]) -> bool:
    return 3 * sum(map(is_typed, values[:20])) >= 2 * len(values[:20]) > 0


def _tops_typed_columns(first: list[str], body: list[list[str]], share: float = 0) -> bool:
    """Whether words stand above more than this share of the columns of numbers or dates."""
    tops = [top for top, values in _columns(first, body) if _is_typed_column(values)]
    return sum(not is_typed(top) for top in _present(tops)) > share * len(tops)


def _is_header(first: list[str], body: list[list[str]], wanted: Collection[str]) -> bool:
    if any(name in first and not is_typed(name) for name in wanted):
        return True
    if not body:
        return not any(map(is_typed, first))
    if _tops_typed_columns(first, body):
        return True
    columns = _columns(first, body)
    numbers = first[1:] if first[0] == "" else first
    if numbers == [str(i) for i in range(len(numbers))] and (len(numbers) > 3 or "." in "".join(body[0])):
        return True  # What pandas writes for columns that have no names.
    words = [(top, values) for top, values in columns if values and not _is_typed_column(values)]
    # Data recurs in a column of few levels, and a name seldom does.
    recurring = sum(top in values or top in NUMBER_MARKERS for top, values in words)
    if recurring and 2 * recurring >= sum(2 * len(set(values)) <= len(values) for _, values in words):
        return False
    typed = [top for top, values in columns if _is_typed_column(values)]
    if not typed:
        return True
    # Years or wavelengths as names: they ascend, beside words that are none of their column's few levels.
    if not words or len(typed) < 3 or not all(re.fullmatch(r"[0-9]+(\.[0-9]+)?", top) for top in typed):
        return False
    steps = [float(top) for top in typed]
    return steps == sorted(set(steps)) and all(5 * len(set(values)) <= len(values) for _, values in words)


def _name_columns(file: TextFile, first: list[str], body: list[list[str]]) -> None:
    width = _usual_width([len(row) for row in (body if file.header and body else [first, *body])])
    if not file.header:
        given = [""] * width
    else:
        given = [first[0].removeprefix("# ") if len(first) > 1 else first[0], *first[1:]]
        if len(given) == width - 1 > 1 and all(row[-1] for row in body) and _has_row_names(body):
            given.insert(0, "")
        # A delimiter may end the header alone, or the rows alone.
        while len(given) > width and not given[-1]:
            given.pop()
        if not any(any(row[len(given) :]) for row in body):
            given += [""] * (width - len(given))
    file.unnamed = {i for i, name in enumerate(given) if not name and file.header}
    # A name from the file goes before a position that is spelled the same.
    order = sorted(range(len(given)), key=file.unnamed.__contains__)
    names = dict(zip(order, _unique([normalize("NFC", given[i]) or str(i) for i in order]), strict=True))
    file.names = [names[i] for i in range(len(given))]


def _has_row_names(body: list[list[str]]) -> bool:
    """R's write.table numbers the rows, and gives that column no cell in the header."""
    return len(body) > 1 and [row[0] for row in body] == [str(i + 1) for i in range(len(body))]


def _unique(names: list[str]) -> list[str]:
    """A repeated "a" becomes "a.1", "a.2" and so on."""
    taken, repeats, unique = set(names), Counter[str](), []
    for name in names:
        candidate = name
        while repeats[name] and candidate in taken:
            candidate = f"{name}.{repeats[name]}"
            repeats[name] += candidate in taken
        repeats[name] += 1
        taken.add(candidate)
        unique.append(candidate)
    return unique
