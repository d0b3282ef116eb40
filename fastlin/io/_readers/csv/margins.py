"""Whether a later file has the lines above or below its table that a fit was told to skip."""

from collections.abc import Sequence

from fastlin.io._readers.cells import NUMBER_MARKERS, is_typed
from fastlin.io._readers.csv.quoting import split_cells
from fastlin.io._readers.csv.text_file import TextFile

_KEPT_CHARACTERS = 1000


def as_kept(line: bytes) -> str:
    return line.decode(errors="replace").strip()[:_KEPT_CHARACTERS]


def is_like_rows(cells: Sequence[str], rows: Sequence[Sequence[str]], width: int) -> bool:
    """Whether the cells fill the table's width, with no word in a column of numbers or dates."""
    columns = zip(cells, *(row for row in rows[:20] if len(row) == width), strict=False)
    present = ([cell for cell in column if cell and cell not in NUMBER_MARKERS] for column in columns)
    return len(cells) == width and not any(
        len(values) > 1 and values[0] == cell and not is_typed(cell) and all(map(is_typed, values[1:]))
        for cell, values in zip(cells, present, strict=True)
    )


def has_margin(file: TextFile, option: str, lines: list[bytes], rows: Sequence[Sequence[str]]) -> bool:
    """``lines`` are those that the fit's ``option`` would skip in this file, and ``rows`` some others."""
    delimiter, quote = file.marks

    def holds_a_row(texts: list[str]) -> bool:
        texts = [" ".join(text.split()) if delimiter == b" " else text for text in texts if text]
        cells = (split_cells(text.encode(), delimiter, quote) for text in texts)
        return any(is_like_rows(row, rows, len(file.names)) for row in cells)

    now, then = list(map(as_kept, lines)), file.remembered.skipped.get(option, [])
    if now == then or not holds_a_row(now):
        return True
    if holds_a_row(then):
        raise ValueError(
            f"The fit was told to skip {len(now)} line{'s' * (len(now) != 1)} that looked like data, and "
            f"{file.path} does not show whether it has any. Pass {option}={len(now)} or {option}=0."
        )
    return False
