"""LIBSVM text, parsed a block of lines at a time, and the messages for its faults."""

import codecs
import re
import sys
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlin._ext import libsvm
from fastlin._runtime.threads import parallel_map
from fastlin.io._readers.limits import MAX_LINE_BYTES

BLOCK_BYTES = 8 << 20
_CHUNK_BYTES = 256 << 10
_BREAK = re.compile(rb"\n|\r(?!\n)")
_FIELD = re.compile(rb"[^\s#]*")
_LINE = re.compile(rb"(?:\xef\xbb\xbf)?[ \t\v\f]*([^\s#]*)[^\r\n]*(?:\r\n?|\n)")
_TAGS = re.compile(rb"[-+]?\d{1,18}(,[-+]?\d{1,18})*")
# The numbers of rows, columns and labels, with which the public data sets of many labels begin.
_SIZES = re.compile(rb"\d+ \d+ \d+ *(?=[\r\n])")
_NUMBER = r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?"


class Rules(NamedTuple):
    """What a line may hold. The indices are as the file writes them."""

    least_index: int
    greatest_index: int
    too_great: str  # What to say of an index beyond that.
    largest_value: float = sys.float_info.max
    needs_label: bool = True
    multilabel: bool = False


class ParseReport(NamedTuple):
    lines: int
    rows: int
    entries: int
    has_zero: bool
    top_index: int
    top_offset: int
    fault: str | None
    fault_offset: int
    repeated_index: int


class ParsedRows(NamedTuple):
    labels: NDArray[np.float64]
    queries: NDArray[np.int64]
    lengths: NDArray[np.int32]
    indices: NDArray[np.int32]
    values: NDArray[np.float64]


class ParsedBlock(NamedTuple):
    """``top_index`` is the greatest index, or -1, and ``top_place`` says where it stands."""

    rows: ParsedRows
    has_zero: bool
    top_index: int
    top_place: str
    tags: NDArray[Any] | None = None  # of a multilabel file: a tuple for each row


def read_blocks(file: BinaryIO, name: str, rules: Rules, indices_only: bool = False) -> Iterator[ParsedBlock]:
    """With ``indices_only``, values are skipped and the blocks have no rows."""
    line = 1
    for text, stop in _whole_lines(file):
        if stop is None:
            raise ValueError(
                f"{name}, line {line}: the line is longer than the limit of {MAX_LINE_BYTES >> 20} MiB. "
                "Is this a LIBSVM file?"
            )
        tags = _take_tags(text, stop, name, line) if rules.multilabel else None
        block, n_lines = _parse(text, stop, name, line, rules, indices_only)
        line += n_lines
        yield block if indices_only else block._replace(tags=tags)


def _take_tags(text: bytearray, stop: int, name: str, first_line: int) -> NDArray[Any]:
    """Each row's tags. Zeros take their place in ``text``, which the parser then reads as one label."""
    if first_line == 1 and (sizes := _SIZES.match(text)):
        text[: sizes.end()] = b" " * sizes.end()
    rows: list[tuple[int, ...]] = []
    for line, found in enumerate(list(_LINE.finditer(text, 0, stop)), first_line):
        field = found[1]
        if _TAGS.fullmatch(field):
            rows.append(tuple(map(int, field.split(b","))))
            text[found.start(1) : found.end(1)] = b"0" * len(field)
        elif b":" in field and b"," not in field.partition(b":")[0]:
            rows.append(())
        elif field:
            raise ValueError(
                f"{name}, line {line}, column {found.start(1) - found.start() + 1}: "
                f"{field[:40].decode(errors='replace')!r} is not a list of tags. Write integers with commas "
                "and no spaces between them."
            )
    return np.fromiter(rows, object, len(rows))


def _whole_lines(file: BinaryIO) -> Iterator[tuple[bytearray, int | None]]:
    """One reused buffer and the end of its last line, or None if that line is too long."""
    text = bytearray(_read_fully(file, 1 << 16))
    if text[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):  # As PowerShell writes it.
        file = _Utf16(file, text)  # type: ignore[assignment]
        text = bytearray()
    filled, spare = len(text), libsvm.SPARE_BYTES + 1
    size = max(filled, min(BLOCK_BYTES, 1 << 18))
    while True:
        text.extend(bytes(max(0, size + spare - len(text))))
        with memoryview(text) as view:
            while filled < size and (n := _read_into(file, view[filled:size])):
                filled += n
        if filled < size:
            if filled:
                text[filled] = ord("\n")
                yield text, filled + 1
            return
        if size < BLOCK_BYTES:  # A small file should not pay for a large buffer.
            size = min(4 * size, BLOCK_BYTES)
            continue
        # A final CR may be half of a CRLF.
        stop = (
            max(
                text.rfind(b"\n", 0, filled),
                text.rfind(b"\r", max(0, text.rfind(b"\n", 0, filled)), filled - 1),
            )
            + 1
        )
        if stop:
            yield text, stop
            text[: filled - stop] = text[stop:filled]
            filled -= stop
        elif size > MAX_LINE_BYTES:
            yield text, None
        else:
            size = min(2 * size, MAX_LINE_BYTES + 2)


def _read_fully(file: BinaryIO, size: int) -> bytes:
    head = b""
    while len(head) < 2 and (more := file.read(min(size, BLOCK_BYTES))):
        if isinstance(more, str):
            raise ValueError("The file is open as text. Open it with mode 'rb', or pass its path.")
        head += more
    return head


def _read_into(file: Any, view: memoryview) -> int:
    if hasattr(file, "readinto"):
        return int(file.readinto(view))
    data = file.read(len(view))
    view[: len(data)] = data
    return len(data)


class _Utf16:
    """Reads as ASCII. Other characters, which only a comment may hold, become '?'."""

    def __init__(self, file: BinaryIO, head: bytearray) -> None:
        self._file, self._decode = file, codecs.getincrementaldecoder("utf-16")("replace").decode
        self._ready = self._decode(bytes(head))

    def read(self, size: int) -> bytes:
        while not self._ready:
            data = self._file.read(1 << 16)
            self._ready = self._decode(data, not data)
            if not data:
                break
        text, self._ready = self._ready[:size], self._ready[size:]
        return text.encode("ascii", "replace")


def _parse(
    text: bytearray, stop: int, name: str, first_line: int, rules: Rules, indices_only: bool
) -> tuple[ParsedBlock, int]:
    cuts = [0]
    while cuts[-1] < stop:
        found = _BREAK.search(text, min(cuts[-1] + _CHUNK_BYTES, stop - 1), stop)
        cuts.append(found.end() if found else stop)
    chunks = list(pairwise(cuts))
    room = [(0, 0)] * len(chunks) if indices_only else parallel_map(lambda c: libsvm.count(text, *c), chunks)
    row_at, entry_at = np.cumsum([(0, 0), *room], axis=0).T.tolist()
    rows = empty_rows(row_at[-1], entry_at[-1])
    limits = (rules.least_index, rules.greatest_index, rules.largest_value, rules.needs_label)

    def parse_chunk(k: int) -> ParseReport:
        by_row, by_entry = slice(*row_at[k : k + 2]), slice(*entry_at[k : k + 2])
        out: list[Any] = [*(array[by_row] for array in rows[:3]), *(array[by_entry] for array in rows[3:])]
        return ParseReport(*libsvm.parse(text, cuts[k], cuts[k + 1], *limits, *([] if indices_only else out)))

    def place(k: int, offset: int) -> str:
        before = bytes(text[cuts[k] : offset])
        line = first_line + sum(tally.lines for tally in tallies[:k])
        line += before.count(b"\n") + before.count(b"\r") - before.count(b"\r\n")
        before = before[max(before.rfind(b"\n"), before.rfind(b"\r")) + 1 :]
        return f"{name}, line {line}, column {len(before.removeprefix(codecs.BOM_UTF8)) + 1}"

    tallies = parallel_map(parse_chunk, range(len(chunks)))
    for k, tally in enumerate(tallies):
        if tally.fault:
            offset, cause = _explain(text, tally, rules)
            raise ValueError(f"{place(k, offset)}: {cause}")
    if not indices_only:
        rows = ParsedRows(
            *(_close_gaps(array, row_at, [tally.rows for tally in tallies]) for array in rows[:3]),
            *(_close_gaps(array, entry_at, [tally.entries for tally in tallies]) for array in rows[3:]),
        )
    top = max(range(len(chunks)), key=lambda k: tallies[k].top_index)
    has_zero = any(tally.has_zero for tally in tallies)
    block = ParsedBlock(rows, has_zero, tallies[top].top_index, place(top, tallies[top].top_offset))
    return block, sum(tally.lines for tally in tallies)


def empty_rows(n_rows: int, n_entries: int) -> ParsedRows:
    return ParsedRows(
        np.empty(n_rows),
        np.empty(n_rows, np.int64),
        np.empty(n_rows, np.int32),
        np.empty(n_entries, np.int32),
        np.empty(n_entries),
    )


def _close_gaps(array: NDArray[Any], starts: list[int], sizes: list[int]) -> NDArray[Any]:
    """Comments, blank lines and query ids leave some of a chunk's room unused."""
    end = 0
    for start, size in zip(starts, sizes, strict=False):
        if start != end:
            array[end : end + size] = array[start : start + size]
        end += size
    return array[:end]


def _explain(text: bytearray, tally: ParseReport, rules: Rules) -> tuple[int, str]:
    """The fault's offset and its cause."""
    offset = tally.fault_offset
    if tally.fault == "repeat":
        uses = re.compile(rb"(?<![\d.:])0*%d:" % tally.repeated_index).finditer(text, offset)
        next(uses)
        return next(
            uses
        ).start(), f"index {tally.repeated_index} is in this row twice. Keep one, or their sum."
    field = _FIELD.findall(text[offset : offset + 400])[0].decode(errors="replace")
    shown = repr(field if len(field) <= 40 else f"{field[:37]}...")
    if tally.fault == "index":
        index = field.partition(":")[0]
        if index.strip("0") or not rules.least_index:
            return offset, f"index {index[:40]} {rules.too_great}"
        return (
            offset,
            "there is an index 0, but indices were to start at 1. If they start at 0, pass zero_based=True.",
        )
    if tally.fault == "query":
        return offset, f"{shown} is not a query id. Write qid: and a 64-bit integer."
    if tally.fault == "pair":
        if field.startswith("qid:"):
            return offset, f"{shown} must come directly after the label."
        return offset, f"{shown} is not index:value, with a whole index of 0 or more and no space inside."
    if re.fullmatch(_NUMBER, field, re.ASCII):
        return offset, f"the {tally.fault} {shown} is too large for a floating-point number of this size."
    if tally.fault == "value":
        hint = " Use a decimal point, and spaces between pairs." if "," in field else ""
        return offset, f"the value {shown} is not a number.{hint}" if field else "the value is missing."
    if re.match(r"(\d+|qid):", field):
        return offset, f"the row begins with {shown}, and has no label."
    hint = "Several labels in a row need scan, with multilabel=True." if "," in field else ""
    return offset, f"the label {shown} is not a number. {hint or 'Begin a title or a comment with #.'}"
