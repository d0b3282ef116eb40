"""A text file as chunks of whole records, each of which knows its line."""

import re
from collections.abc import Generator, Iterator
from contextlib import closing
from typing import NamedTuple

import numpy as np

from fastlin._runtime.warn import warn
from fastlin.io._readers.csv.encoding import Undecodable, utf8_blocks
from fastlin.io._readers.csv.margins import has_margin
from fastlin.io._readers.csv.quoting import (
    COMMENT,
    UnclosedQuote,
    byte_set,
    count_cells,
    regularise,
    split_cells,
)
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


def whole_lines(file: TextFile, size: int) -> Generator[bytes, None, None]:
    """Blocks of UTF-8 that end in a line feed, which also stands for each lone carriage return."""
    rest, line = bytearray(), 1
    try:
        with closing(utf8_blocks(file, size)) as blocks:
            for block in blocks:
                # Carriage returns at the very end may yet be followed by their line feed.
                cut = 1 + max(block.rfind(b"\n"), block.rfind(b"\r", 0, len(block.rstrip(b"\r"))))
                end = re.search(rb"[\r\n]", block) if cut else None
                check_line_bytes(len(rest) + (end.start() if end else len(block)), file.place(line))
                if cut:
                    data, rest = _line_feeds(bytes(rest) + memoryview(block)[:cut]), bytearray(block[cut:])
                    yield data
                    line += _count_lines(data)
                else:
                    rest += block
    except Undecodable:
        column = count_cells(bytes(rest), *file.marks) - 1 if file.names else None
        raise ValueError(
            f"{file.place(line, column)}: the text is not valid {file.encoding}. Mend the line, or pass "
            "the file's encoding=; 'latin-1' takes any byte."
        ) from None
    if last := bytes(rest).rstrip(b"\x1a"):  # The end mark of DOS.
        yield _line_feeds(last + b"\n")


def _count_lines(data: bytes) -> int:
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))


def _line_feeds(data: bytes) -> bytes:
    if b"\r" not in data:
        return data
    codes = np.frombuffer(data + b" ", np.uint8)
    is_paired = codes[np.flatnonzero(codes == ord("\r")) + 1] == ord("\n")
    if is_paired.all():
        return data
    # Python's csv module doubles the carriage return on Windows, unless the file is opened for it.
    return data.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")


def find_records(data: bytes, quote: bytes, first_line: int) -> Chunk:
    """The complete records of regular text."""
    codes = np.frombuffer(data, np.uint8)
    ends = np.flatnonzero(codes == ord("\n"))
    closing_lines = np.arange(len(ends))
    if quote and quote in data:
        closing_lines = np.flatnonzero(np.searchsorted(np.flatnonzero(codes == ord(quote)), ends) % 2 == 0)
    bounds = np.append(0, ends[closing_lines] + 1)
    return Chunk(data[: bounds[-1]], bounds, first_line + np.append(0, closing_lines + 1)[:-1])


def blank_records(chunk: Chunk, delimiter: bytes, quote: bytes) -> list[int]:
    """Those with nothing but blanks, delimiters and empty quotes."""
    codes, starts, lasts = np.frombuffer(chunk.data, np.uint8), chunk.bounds[:-1], chunk.bounds[1:] - 1
    is_filler = byte_set(b" \t\r\n" + COMMENT + delimiter + quote)
    suspects = np.flatnonzero(is_filler[codes[starts]])
    starts, lasts = starts[suspects], lasts[suspects]
    probes = np.clip([starts + 1, lasts - 1, lasts - 2, lasts - 3], starts, lasts)
    suspects = suspects[is_filler[codes[probes]].all(axis=0)]
    # A lone pair of quotes is how a table of one column writes a missing value.
    pattern = rb"\s*|(?=.*<D>)(?:[\s<D>]|<Q><Q>(?!<Q>))*+" if quote else rb"[\s<D>]*"
    blank = re.compile(pattern.replace(b"<D>", re.escape(delimiter)).replace(b"<Q>", re.escape(quote)))
    return [i for i in suspects.tolist() if blank.fullmatch(chunk.record(i))]


def _all_records(file: TextFile, size: int) -> Generator[Chunk, None, None]:
    """Every record below the skipped lines, except comments and the blank lines that are no rows."""
    (delimiter, quote), comment = file.marks, (file.comment or "").encode()
    rest, line = bytearray(), 1
    with closing(whole_lines(file, size)) as blocks:
        for data in blocks:
            if (skipped := (file.skip_lines or 0) + 1 - line) > 0:
                *above, data = data.split(b"\n", skipped)
                line += len(above)
            check_line_bytes(len(rest), f"{file.place(line)} (where a quote opens)")
            if rest and quote not in data.replace(2 * quote, b""):  # The cell is still open.
                rest += data
                continue
            try:
                data = regularise(bytes(rest) + data, delimiter, quote, comment)
            except UnclosedQuote as error:
                raise _unclosed(file, line, error.text_before) from None
            chunk = find_records(data, quote, line)
            rest, line = bytearray(data[len(chunk.data) :]), line + _count_lines(chunk.data)
            if len(chunk.lines):
                longest = int(np.diff(chunk.bounds).argmax())
                check_line_bytes(len(chunk.record(longest)), file.place(chunk.lines[longest]))
                _check_swallowed_rows(file, chunk, line)
                blanks = blank_records(chunk, delimiter, quote)
                yield chunk.without([i for i in blanks if not _is_empty_row(file, chunk.record(i))])
    if rest:
        raise _unclosed(file, line, bytes(rest[: rest.replace(2 * quote, b"  ").rfind(quote)]))


def _is_empty_row(file: TextFile, blank: bytes) -> bool:
    return file.keeps_empty_rows and COMMENT not in blank and (len(file.names) == 1 or file.marks[0] in blank)


def _unclosed(file: TextFile, line: int, before: bytes) -> ValueError:
    column = count_cells(before.rpartition(b"\n")[2], *file.marks) - 1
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
    longest_footer = file.skip_footer or file.remembered.given.get("skip_footer") or 0
    for chunk in chunks:
        if has_header and len(filled := _filled(file, chunk)):
            top = int(filled[0])
            is_ruled = len(chunk.lines) > top + 1 and _RULE.fullmatch(chunk.record(top + 1))
            chunk, has_header = chunk.without(list(range(top + 1 + bool(is_ruled)))), False
        if has_header:
            continue
        if held is None:
            held = chunk
        elif len(chunk.lines) <= longest_footer or len(chunk.data) < size // 16:
            held = held.followed_by(chunk)  # The footer may have begun already.
        else:
            yield held
            held = chunk
    if held is not None:
        yield _without_footer(file, held)


def _filled(file: TextFile, chunk: Chunk) -> np.ndarray:
    """The positions of the records that are not empty rows."""
    return np.delete(np.arange(len(chunk.lines)), blank_records(chunk, *file.marks))


def _without_footer(file: TextFile, last: Chunk) -> Chunk:
    """Empty rows do not count as lines of a footer, and those that set it off go with it."""
    filled = last.without(blank_records(last, *file.marks))
    if file.skip_footer is None:
        file.skip_footer = _remembered_footer(file, filled)
    if file.skip_footer is None:
        file.skip_footer = _find_footer(file, filled)
    n_rows = max(len(filled.lines) - file.skip_footer, 0)
    file.lines_below = [filled.record(i) for i in range(n_rows, len(filled.lines))]
    if not file.skip_footer:
        return last
    return last.without(np.flatnonzero(last.lines > (filled.lines[n_rows - 1] if n_rows else 0)).tolist())


def _remembered_footer(file: TextFile, last: Chunk) -> int | None:
    count = file.remembered.given.get("skip_footer")
    if count is None or (n_rows := len(last.lines) - count) <= 0:
        return None
    rows = [split_cells(last.record(i), *file.marks) for i in range(max(n_rows - 20, 0), n_rows)]
    lines = [last.record(i) for i in range(n_rows, n_rows + count)]
    return count if has_margin(file, "skip_footer", lines, rows) else None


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
    first, *others = split_cells(chunk.record(i), *file.marks)
    if _TOTAL.fullmatch(first):
        return chunk.data.count(first.encode(), 0, chunk.bounds[i]) == 0
    if not others:
        return bool(_NOTE.match(first)) or first.count(" ") > 1
    return bool(_NOTE.match(first)) and len(others) > 1 and not any(others)


def evened(file: TextFile, chunk: Chunk) -> Chunk:
    """The chunk with one cell for each column. Only empty cells at the end may be added or taken away."""
    (delimiter, quote), width, records = file.marks, len(file.names), []
    for i, line in enumerate(chunk.lines):
        record = chunk.record(i).rstrip(b"\r\n")
        count = count_cells(record, delimiter, quote)
        if not record.strip(b" \t" + delimiter):
            record = delimiter * (width - 1)
        elif count < width and file.unnamed.issuperset(range(count, width)):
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
