"""The numbered lines of a text file, for the formats that have a row to a line."""

from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from functools import partial
from typing import TypeVar

from fastlin.io._readers.csv.records import whole_lines
from fastlin.io._readers.csv.text_file import TextFile
from fastlin.io._readers.limits import check_line_bytes

T = TypeVar("T")

# The text that becomes one batch. As Python objects, it takes ten times as much.
PIECE_BYTES = 2 << 20
_BLOCK_BYTES = 1 << 20


def filled_lines(file: TextFile) -> Generator[tuple[int, str], None, None]:
    """Each line that is not blank, trimmed, with its number as an editor counts it."""
    first = 1
    with closing(whole_lines(file, _BLOCK_BYTES)) as blocks:
        for block in blocks:
            lines = block.split(b"\n")[:-1]
            check_line_bytes(len(lines[0]), file.place(first))  # Only the first can span blocks.
            for number, line in enumerate(lines, first):
                if text := line.strip():
                    yield number, text.decode()
            first += len(lines)


def in_pieces(
    path: str, rows: Iterable[tuple[int, int, T]], width: int
) -> Iterator[tuple[list[T], Callable[[int], str]]]:
    """Runs of rows, and what names the place of each. A row comes after its line's number and length."""
    piece, numbers, size = [], [], 0
    for number, length, row in rows:
        piece.append(row)
        numbers.append(number)
        size += max(length, width)  # A sparse row is short, but has a value in every column.
        if size >= PIECE_BYTES:
            yield piece, partial(_place, path, numbers)
            piece, numbers, size = [], [], 0
    if piece:
        yield piece, partial(_place, path, numbers)


def _place(path: str, numbers: list[int], row: int) -> str:
    return f"{path}, line {numbers[row]}"
