"""Quotes as people and programs write them, brought to the one form that Arrow reads safely.

In regular text, every quote opens a cell, closes it or is doubled inside it (RFC 4180). A line end or a
delimiter is then inside a cell exactly if an odd number of quotes comes before it.
"""

import re
from functools import cache

import numpy as np

# Stands for a comment: blank, but unlike an empty line no row in a table of one column.
COMMENT = b"\f"


class UnclosedQuote(Exception):
    """A cell opens a quote and does not close it."""

    def __init__(self, text_before: bytes) -> None:
        super().__init__(text_before)
        self.text_before = text_before


def is_regular(data: bytes, delimiter: bytes, quote: bytes) -> bool:
    """``data`` ends in a line end. Its last quote may be open."""
    if not quote or quote not in data:
        return True
    codes = np.frombuffer(data, np.uint8)
    quotes = np.flatnonzero(codes == ord(quote))
    is_border = byte_set(b"\r\n" + delimiter + quote)
    return bool(is_border[codes[quotes[::2] - 1]].all() and is_border[codes[quotes[1::2] + 1]].all())


def byte_set(members: bytes) -> np.ndarray:
    table = np.zeros(256, bool)
    table[list(members)] = True
    return table


@cache
def cells_with_quotes(delimiter: bytes, quote: bytes, comment: bytes = b"") -> re.Pattern[bytes]:
    """Finds each cell that holds a quote, and names its form."""
    pattern = (
        rb"(?<![^<D>\n])(?:"
        rb"<PAD>(?P<quoted><Q>(?:[^<Q>]++|<Q><Q>)*+<Q>)<PAD>(?=[<D>\r\n])"
        rb"|<PAD><Q>(?P<escaped>(?:[^<Q>\\]++|\\.)*+)<Q><PAD>(?=[<D>\r\n])"
        rb"|<PAD>(?P<open><Q>(?:[^<Q>]++|<Q><Q>)*+\Z)"
        rb"|(?P<literal>[^<D>\r\n<Q>]*+<Q>[^<D>\r\n]*+))"
    )
    pattern = pattern.replace(b"<PAD>", b"" if delimiter == b" " else b" *+")
    pattern = pattern.replace(b"<D>", re.escape(delimiter)).replace(b"<Q>", re.escape(quote))
    if comment:
        pattern = rb"(?P<comment>(?<![^\n])" + re.escape(comment) + rb"[^\n]*)|" + pattern
    return re.compile(pattern, re.DOTALL)


def regularise(data: bytes, delimiter: bytes, quote: bytes, comment: bytes, strict: bool = True) -> bytes:
    """The same lines as regular text, with comments blanked. A quote still open at the end stays so."""
    if delimiter == b" ":
        data = _collapse_blanks(data, quote)
    has_comments = bool(comment) and (data.startswith(comment) or b"\n" + comment in data)
    if has_comments and not (quote and quote in data):
        return re.sub(rb"(?m)^" + re.escape(comment) + rb".*", COMMENT, data)
    if not has_comments and is_regular(data, delimiter, quote):
        return data

    def mend(cell: re.Match[bytes]) -> bytes:
        form = cell.lastgroup or ""
        text = cell[form]
        if form == "comment":
            return COMMENT
        if form in ("quoted", "open"):
            return text
        if form == "escaped":
            text = re.sub(rb"\\([\\" + re.escape(quote) + rb"])", rb"\1", text)
        elif strict and text.lstrip().startswith(quote) and text.count(quote) % 2:
            raise UnclosedQuote(data[: cell.start()])
        return quote + text.replace(quote, 2 * quote) + quote

    return cells_with_quotes(delimiter, quote, comment).sub(mend, data)


def _collapse_blanks(data: bytes, quote: bytes) -> bytes:
    """Between aligned columns, a run of blanks is one delimiter."""
    if quote and quote in data:
        quoted = rb"(<Q>[^<Q>\n]*<Q>)|[ \t]+".replace(b"<Q>", re.escape(quote))
        data = re.sub(quoted, lambda match: match[1] or b" ", data)
    elif b"  " in data or b"\t" in data:
        data = re.sub(rb"[ \t]{2,}|\t", b" ", data)
    return data.replace(b"\n ", b"\n").replace(b" \r", b"\r").replace(b" \n", b"\n").removeprefix(b" ")


def count_cells(record: bytes, delimiter: bytes, quote: bytes) -> int:
    outside = record.split(quote)[::2] if quote else [record]
    return 1 + sum(piece.count(delimiter) for piece in outside)


def split_cells(record: bytes, delimiter: bytes, quote: bytes) -> list[str]:
    """The cells of a regular record, without quotes or padding."""
    cells: list[list[bytes]] = [[]]
    pieces = record.split(quote) if quote else [record]
    for i, piece in enumerate(pieces):
        if i % 2:
            cells[-1].append(piece)
        elif not piece and 0 < i < len(pieces) - 1:
            cells[-1].append(quote)
        else:
            first, *rest = piece.split(delimiter)
            cells[-1].append(first)
            cells += [[start] for start in rest]
    return [b"".join(cell).decode(errors="replace").strip() for cell in cells]
