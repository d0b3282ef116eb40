"""A text file as chunks of whole records, each of which knows its line."""

import re
from collections.abc import Generator, Iterator
from contextlib import closing
from typing import NamedTuple

import numpy as np

from fastlin._warn import warn
from fastlin.io._readers.csv.encoding import Undecodable, utf8_blocks
from fastlin.io._readers.csv.quoting import UnclosedQuote, byte_set, count_cells, regularise, split_cells
from fastlin.io._readers.csv.text_file import TextFile
from fastlin.io._readers.limits import check_line_bytes

_LONGEST_FOOTER = 20
_TOTAL = re.compile(r"(?i)((grand )?totals?|totale|sum|summe|gesamt|итого|合计|总计|合計)\s*:?")
# What psql and sqlcmd draw below the names.
_RULE = re.compile(rb"(?=.*---)[-+|,;\s]+")
_NOTE = re.compile(r"(?i)```|[#*©]|\(\d+ rows?\b|(source|notes?|generated|exported|end of)\b|[^\d:]+: ")


class Chunk(NamedTuple):
    """Regular UTF-8 text. Record i is ``data[bounds[i]:bounds[i + 1]]``, and begins on ``lines[i]``."""

    data: bytes
    bounds: np.ndarray
    lines: np.ndarray

    def record(self, i: int) -> bytes:
        return self.data[self.bounds[i] : self.bounds[i + 1]]

    def without(self, dropped: list[int]) -> "Chunk":
        """``dropped`` ascends."""
        if not dropped:
            return self
        rows, view = np.array(dropped), memoryview(self.data)
        runs = zip([0, *self.bounds[rows + 1]], [*self.bounds[rows], self.bounds[-1]], strict=True)
        lengths = np.delete(np.diff(self.bounds), rows)
        data = b"".join(view[start:stop] for start, stop in runs)
        return Chunk(data, np.append(0, lengths.cumsum()), np.delete(self.lines, rows))

    def followed_by(self, later: "Chunk") -> "Chunk":
        bounds = np.append(self.bounds, later.bounds[1:] + len(self.data))
        return Chunk(self.data + later.data, bounds, np.append(self.lines, later.lines))


def marks(file: TextFile) -> tuple[bytes, bytes]:
    return (file.delimiter or ",").encode(), (file.quote or "").encode()


def whole_lines(file: TextFile, size: int) -> Generator[bytes, None, None]:
    """Blocks of UTF-8 that end in a line feed, which also stands for each lone carriage return."""
    rest, line = b"", 1
    try:
        with closing(utf8_blocks(file, size)) as blocks:
            for block in blocks:
                # A carriage return at the very end may be half of a pair.
                cut = 1 + max(block.rfind(b"\n"), block.rfind(b"\r", 0, -1))
                if cut:
                    data, rest = _line_feeds(rest + memoryview(block)[:cut]), block[cut:]
                    yield data
                    line += _count_lines(data)
                else:
                    check_line_bytes(len(rest) + len(block), file.place(line))
                    rest += block
    except Undecodable:
        column = count_cells(rest, *marks(file)) - 1 if file.names else None
        raise ValueError(
            f"{file.place(line, column)}: the text is not valid {file.encoding}. Mend the line, or pass "
            "the file's encoding=; 'latin-1' takes any byte."
        ) from None
    if rest := rest.rstrip(b"\x1a"):  # The end mark of DOS.
        yield _line_feeds(rest + b"\n")


def _count_lines(data: bytes) -> int:
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))


def _line_feeds(data: bytes) -> bytes:
    if b"\r" not in data:
        return data
    codes = np.frombuffer(data + b" ", np.uint8)
    is_paired = codes[np.flatnonzero(codes == ord("\r")) + 1] == ord("\n")
    return data if is_paired.all() else data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")


def find_records(data: bytes, quote: bytes, first_line: int) -> Chunk:
    """The complete records of regular text."""
    codes = np.frombuffer(data, np.uint8)
    ends = np.flatnonzero(codes == ord("\n"))
    closing_lines = np.arange(len(ends))
    if quote and quote in data:
        closing_lines = np.flatnonzero(np.searchsorted(np.flatnonzero(codes == ord(quote)), ends) % 2 == 0)
    bounds = np.append(0, ends[closing_lines] + 1)
    return Chunk(data[: bounds[-1]], bounds, first_line + np.append(0, closing_lines + 1)[:-1])


def without_blanks(chunk: Chunk, delimiter: bytes, quote: bytes) -> Chunk:
    codes, starts, lasts = np.frombuffer(chunk.data, np.uint8), chunk.bounds[:-1], chunk.bounds[1:] - 1
    is_filler = byte_set(b" \t\r\n" + delimiter + quote)
    suspects = np.flatnonzero(is_filler[codes[starts]])
    starts, lasts = starts[suspects], lasts[suspects]
    probes = np.clip([starts + 1, lasts - 1, lasts - 2, lasts - 3], starts, lasts)
    suspects = suspects[is_filler[codes[probes]].all(axis=0)]
    # A lone pair of quotes is how a table of one column writes a missing value.
    pattern = rb"\s*|(?=.*<D>)(?:[\s<D>]|<Q><Q>(?!<Q>))*+" if quote else rb"[\s<D>]*"
    blank = re.compile(pattern.replace(b"<D>", re.escape(delimiter)).replace(b"<Q>", re.escape(quote)))
    return chunk.without([i for i in suspects.tolist() if blank.fullmatch(chunk.record(i))])


def _all_records(file: TextFile, size: int) -> Generator[Chunk, None, None]:
    """Every record below the skipped lines, except blank ones and comments."""
    (delimiter, quote), comment = marks(file), (file.comment or "").encode()
    rest, line = b"", 1
    with closing(whole_lines(file, size)) as blocks:
        for data in blocks:
            if (skipped := (file.skip_lines or 0) + 1 - line) > 0:
                *above, data = data.split(b"\n", skipped)
                line += len(above)
            check_line_bytes(len(rest), f"{file.place(line)} (where a quote opens)")
            try:
                data = regularise(rest + data, delimiter, quote, comment)
            except UnclosedQuote as error:
                raise _unclosed(file, line, error.args[0]) from None
            chunk = find_records(data, quote, line)
            rest, line = data[len(chunk.data) :], line + _count_lines(chunk.data)
            if len(chunk.lines):
                longest = int(np.diff(chunk.bounds).argmax())
                check_line_bytes(len(chunk.record(longest)), file.place(chunk.lines[longest]))
                _check_swallowed_rows(file, chunk, line)
                filled = without_blanks(chunk, delimiter, quote)
                if len(filled.lines) < len(chunk.lines) and file.first_empty_row is None:
                    file.first_empty_row = _first_empty_row(file, chunk, filled)
                yield filled
    if rest:
        raise _unclosed(file, line, rest[: rest.replace(2 * quote, b"  ").rfind(quote)])


def _first_empty_row(file: TextFile, chunk: Chunk, filled: Chunk) -> int | None:
    """The first skipped line that could also be a row whose values are all missing."""
    for i in np.flatnonzero(~np.isin(chunk.lines, filled.lines)).tolist():
        if count_cells(chunk.record(i), *marks(file)) == len(file.names):
            return int(chunk.lines[i])
    return None


def _unclosed(file: TextFile, line: int, before: bytes) -> ValueError:
    column = count_cells(before.rpartition(b"\n")[2], *marks(file)) - 1
    return ValueError(
        f"{file.place(line + _count_lines(before), column)}: the cell opens a quote and does not close it. "
        "Mend the cell, or pass quote='' if the file's quotes are text."
    )


def _check_swallowed_rows(file: TextFile, chunk: Chunk, next_line: int) -> None:
    """Many writers of tabs never quote. Two stray quotes then look like one cell, made of whole rows."""
    if file.delimiter != "\t" or "quote" in file.given or len(file.names) < 2:
        return
    for i in np.flatnonzero(np.diff(chunk.lines, append=next_line) > 1).tolist():
        if all(line.count(b"\t") == len(file.names) - 1 for line in chunk.record(i).splitlines()):
            raise ValueError(
                f"{file.place(chunk.lines[i])}: a quoted cell runs over lines that look like rows. "
                f"Pass quote='' if the file's quotes are text, or quote={file.quote!r} if this is one cell."
            )


def data_chunks(file: TextFile, size: int) -> Generator[Chunk, None, None]:
    """The records between the header and the footer, in chunks of about ``size`` bytes. None is empty."""
    with closing(_all_records(file, size)) as chunks:
        yield from (chunk for chunk in _between_header_and_footer(file, chunks, size) if len(chunk.lines))


def _between_header_and_footer(file: TextFile, chunks: Iterator[Chunk], size: int) -> Iterator[Chunk]:
    held, has_header = None, file.header
    for chunk in chunks:
        if has_header and len(chunk.lines):
            is_ruled = len(chunk.lines) > 1 and _RULE.fullmatch(chunk.record(1))
            chunk, has_header = chunk.without([0, 1] if is_ruled else [0]), False
        if held is None:
            held = chunk
        elif len(chunk.lines) <= (file.skip_footer or 0) or len(chunk.data) < size // 16:
            held = held.followed_by(chunk)  # The footer may have begun already.
        else:
            yield held
            held = chunk
    if held is not None:
        if file.skip_footer is None:
            file.skip_footer = _find_footer(file, held)
        count = len(held.lines)
        yield held.without(list(range(max(count - file.skip_footer, 0), count)))


def _find_footer(file: TextFile, last: Chunk) -> int:
    count = len(last.lines)
    first = count
    while first > max(count - _LONGEST_FOOTER, 1) and _is_footer(file, last, first - 1):
        first -= 1
    if first == count or first == count - _LONGEST_FOOTER:
        return 0
    text = last.record(first).decode().strip()[:60]
    warn(
        f"{file.place(last.lines[first])}: {text!r} begins a footer, which is not read. "
        f"Pass skip_footer={count - first} to confirm this, or skip_footer=0 if it is data."
    )
    return count - first


def _is_footer(file: TextFile, chunk: Chunk, i: int) -> bool:
    if len(file.names) < 2 or len(chunk.record(i)) > 1 << 16:
        return False
    first, *others = split_cells(chunk.record(i), *marks(file))
    if _TOTAL.fullmatch(first):
        return chunk.data.count(first.encode(), 0, chunk.bounds[i]) == 0
    if not others:
        return bool(_NOTE.match(first)) or first.count(" ") > 1
    return bool(_NOTE.match(first)) and len(others) > 1 and not any(others)


def evened(file: TextFile, chunk: Chunk) -> Chunk:
    """The chunk with one cell for each column. Only empty cells at the end may be added or taken away."""
    (delimiter, quote), width, records = marks(file), len(file.names), []
    for i, line in enumerate(chunk.lines):
        record = chunk.record(i).rstrip(b"\r\n")
        count = count_cells(record, delimiter, quote)
        if count < width and file.unnamed.issuperset(range(count, width)):
            record += delimiter * (width - count)
        elif count > width and record.endswith(delimiter * (count - width)):
            record = record[: width - count]
        elif count != width:
            raise _ragged(file, line, record, count)
        records.append(record + b"\n")
    return Chunk(b"".join(records), np.cumsum([0, *map(len, records)]), chunk.lines)


def _ragged(file: TextFile, line: int, record: bytes, count: int) -> ValueError:
    width, text = len(file.names), record[:60].decode(errors="ignore")
    if text.startswith("#"):
        advice = "Pass comment='#' if it is a comment."
    elif count > width:
        advice = f"Quote any cell that holds {file.delimiter!r}, or pass delimiter= or quote=."
    else:
        advice = "Mend the row, or pass skip_lines= or skip_footer= if it is not part of the table."
    return ValueError(
        f"{file.place(line, min(count, width))}: the row has {count} cell{'s' * (count != 1)} and the table "
        f"has {width} (it begins {text!r}). {advice}"
    )
