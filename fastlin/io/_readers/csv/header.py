"""Where the table of a text file begins, and what its columns are called."""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from itertools import dropwhile
from statistics import median_low
from typing import NamedTuple
from unicodedata import normalize

from fastlin.io._readers.cells import NUMBER_MARKERS, is_typed
from fastlin.io._readers.csv.quoting import split_cells
from fastlin.io._readers.csv.text_file import SecondHeader, TextFile

_USUAL_NAMES = ("text", "message", "review", "label", "class", "target")


class Row(NamedTuple):
    line: int
    text: bytes
    width: int


def find_header(file: TextFile, rows: list[Row], wanted: Collection[str], first_line: int) -> list[list[str]]:
    """Fill in the skipped lines, the header and the names, and return the cells of the rows of data."""
    table = [split_cells(row.text, *file.marks) for row in rows]
    if file.delimiter == " ":
        table = _without_sign(table, wanted)
    top = _find_top(table, wanted, file.header) if file.skip_lines is None else 0
    if file.skip_lines is None and file.header is not False:
        top = max(top, _header_below_a_gap(rows, table, wanted))
    first, *body = table[top:]
    # Concatenated files repeat their header. Ignore the repeats, or the header would look like data; reading
    # reports them.
    names = folded(first)
    others = [row for row in body if not folded(row[-1:]) <= names or folded(row) != names]
    if 10 * len(others) >= 9 * len(body):
        body = others
    is_header = _is_header(first, body, wanted)
    second = _second_header(rows[top + 1].line, body[0], body[1:]) if is_header and len(body) > 2 else None
    if file.header is None:
        file.header, file.second_header = is_header, second
    else:
        file.needs_header_option = file.header != is_header or second is not None
    # With no title or header below them, lines without values are rows.
    file.skip_lines = (rows[top].line if top or file.header else first_line) - 1
    # R quotes its row names, even those that are numbers.
    is_quoted = all(row.text.startswith(b'"') for row in rows[top:])
    _name_columns(file, first, body, is_quoted)
    return table[top + file.header :]


def folded(names: Iterable[str]) -> set[str]:
    """As two files' headers are compared. A byte order mark inside a file hides the quote after it."""
    return {name.strip('\ufeff"').casefold() for name in names}


def _without_sign(table: list[list[str]], wanted: Collection[str]) -> list[list[str]]:
    """numpy.savetxt writes "# " before the names. Only a name from the user tells that from a comment."""
    names = {name for name in wanted if not is_typed(name)}
    return [
        row[1:] if row[0] == "#" and names & {*row} and len(row) - 1 == len(table[-1]) else row
        for row in table
    ]


def usual_width(widths: list[int]) -> int:
    """The commonest; in a tie the greatest, as titles and notes are narrower than their table."""
    below_titles = list(dropwhile(lambda width: width == 1, widths))
    is_table = len(below_titles) > 1 and len(set(below_titles)) == 1 and len(widths) - len(below_titles) < 10
    counts = Counter(below_titles if is_table else widths)
    return max(counts, key=lambda width: (counts[width], width), default=1)


def _find_top(table: list[list[str]], wanted: Collection[str], header: bool | None) -> int:
    """The table's first row, below any titles, comments, export details and names of column groups."""
    rows = [row for row in table if not row[0].startswith("#")] or table
    width = usual_width([len(row) for row in rows])
    filled = median_low(sum(map(bool, row)) for row in rows if len(row) == width)
    top = 0
    while top < len(table) - 1 and _is_remark(table[top], table[top + 1 :], width, filled, wanted):
        top += 1
    if header is False:
        return top
    # A line with many cells could be data, so skip it only if a clear header follows.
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


def _header_below_a_gap(rows: list[Row], table: list[list[str]], wanted: Collection[str]) -> int:
    """Export details may be as wide as the table, but a blank line then ends them."""
    width = usual_width([row.width for row in rows[-10:]])
    for i in range(1, min(len(rows) - 1, 30)):
        has_gap = rows[i].line > rows[i - 1].line + rows[i - 1].text.count(b"\n")
        if has_gap and rows[i].width == width and table[i] != table[0]:
            is_wider = all(row.width <= 2 < width for row in rows[:i])
            # A row of words among the data is a fault to report, and no reason to skip what is above.
            is_first = all(row and not is_typed(row[0]) for row in table[:i]) and not (
                i > 2 and _tops_typed_columns(table[0], table[1:i], 0.6) and rows[0].width == width > 2
            )
            if is_first and _tops_typed_columns(table[i], table[i + 1 :], 0.6):
                return i
            if is_wider and _is_header(table[i], table[i + 1 :], wanted) and not any(map(is_typed, table[0])):
                return i
    return 0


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
    if filled <= 2 or sum(map(bool, row)) != 1 or is_typed(text := "".join(row)):
        return False
    # A data row with one value looks the same, but its value may recur below, and no header follows it.
    place = row.index(text)
    if any(other[place : place + 1] == [text] and sum(map(bool, other)) > 1 for other in below[1:]):
        return False
    return place == 0 or sum(map(bool, below[0])) == 1 or _is_header(below[0], below[1:], wanted)


def _present(cells: Collection[str]) -> list[str]:
    return [cell for cell in cells if cell and cell not in NUMBER_MARKERS]


def _columns(first: list[str], body: list[list[str]]) -> list[tuple[str, list[str]]]:
    """Each cell of the first row, with the values below it."""
    width = usual_width([len(row) for row in body])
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
    columns = _columns(first, body)
    words = [(top, values) for top, values in columns if values and not _is_typed_column(values)]
    # Beside numbers and a level that recurs below, a word is a fault in the data, which reading reports.
    is_data = any(map(is_typed, first)) and any(top in values for top, values in words)
    if _tops_typed_columns(first, body) and not is_data:
        return True
    # Columns asked for by position suggest that there is no header, and under ten rows cannot show otherwise.
    is_by_position = bool(wanted) and all(name.isdigit() and name not in first for name in wanted)
    if is_by_position and all(first) and len(body) < 10:
        return False
    if not body:
        return not any(map(is_typed, first))
    numbers = first[1:] if first[0] == "" else first
    # Ignore a named label column after the numbered ones.
    if len(numbers) > 2 and not is_typed(first[-1]) and not is_data:
        numbers = numbers[:-1]
    if numbers == [str(i) for i in range(len(numbers))]:  # What pandas writes for columns without names.
        is_stranger = any(
            top not in values and 10 * len({*values}) <= len(values) > 0 for top, values in columns
        )
        if len(numbers) > 3 or "." in "".join(body[0]) or is_stranger:
            return True
    if any(top.lower() in _USUAL_NAMES and top not in values for top, values in words):
        return True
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


def _second_header(line: int, second: list[str], body: list[list[str]]) -> SecondHeader | None:
    """The row, if it holds words that are foreign to their columns, as further names or units are."""
    # The dashes that sqlcmd draws are no words, and are skipped later.
    if not any(cell.strip("-+") for cell in _present(second)):
        return None
    columns, foreign = _columns(second, body), []
    is_numbering = _numbers_columns(columns)
    signs, has_values = 0, not is_numbering and any(map(is_typed, second))
    for place, (top, values) in enumerate(columns):
        is_word, n_levels = bool(_present([top])) and not is_typed(top), len(set(values))
        if top in values:
            return None
        if _is_typed_column(values):
            signs += 0 if has_values or is_typed(top) else 2 if is_word else len(values) == len(body)
        elif (is_word or (is_numbering and top)) and 0 < 4 * n_levels <= len(values):
            foreign += [] if has_values else [place]
            signs += 2 if 25 * n_levels <= len(values) and not has_values else 1
    # One weak sign may be a rare level, and in a lone column a stray word is likelier than a name.
    is_suspect = (signs > 1 or foreign) and len(second) > 1
    return SecondHeader(line, signs > 1, foreign) if is_suspect else None


def _numbers_columns(columns: list[tuple[str, list[str]]]) -> bool:
    """Whether a row's numbers count up, as positions and years do, above columns of no whole numbers."""
    typed = [(top, values) for top, values in columns if is_typed(top)]
    if len(typed) < 2 or not all(top.isdecimal() and len(top) < 5 for top, _ in typed):
        return False
    steps = [int(top) - int(typed[0][0]) for top, _ in typed]
    return steps == list(range(len(typed))) and not any(
        value.lstrip("-").isdecimal() for _, values in typed for value in values
    )


def _name_columns(file: TextFile, first: list[str], body: list[list[str]], is_quoted: bool) -> None:
    width = usual_width([len(row) for row in (body if file.header and body else [first, *body])])
    if not file.header:
        given = [""] * width
    else:
        given = [first[0].removeprefix("# ") if len(first) > 1 else first[0], *first[1:]]
        if len(given) == width - 1 > 1 and any(row[-1] for row in body) and _has_row_names(body, is_quoted):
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


def _has_row_names(body: list[list[str]], is_quoted: bool) -> bool:
    """R's write.table names or numbers the rows, and gives that column no cell in the header."""
    names = [row[0] for row in body]
    is_count = names == [str(i + 1) for i in range(len(body))]
    return len(body) > 1 and (is_count or (is_quoted and len(set(names)) == len(names)))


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
