"""Progress, on standard error and only if that is a terminal."""

import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from fastlin._runtime.extras import import_extra


@contextmanager
def row_counter(is_wanted: bool, label: str, total: int | None) -> Iterator[Callable[[int], object]]:
    """Yields a function to call with the number of rows in each batch."""
    if not (is_wanted and _is_terminal()):
        yield lambda rows: None
        return
    tqdm = import_extra("tqdm", "files", "A progress bar").tqdm
    with tqdm(desc=label, total=total, unit=" rows", unit_scale=True, leave=False, file=sys.stderr) as bar:
        yield bar.update


@contextmanager
def status_line(is_wanted: bool) -> Iterator[Callable[[str], object]]:
    """Yields a function that replaces the line's text. The line is blank again at the end."""
    if not (is_wanted and _is_terminal()):
        yield lambda text: None
        return
    length = 0

    def show(text: str) -> None:
        nonlocal length
        text = text[: shutil.get_terminal_size().columns - 1]  # A line that wraps cannot be written over.
        print(f"\r{text:<{length}}", end="\r" * (not text), file=sys.stderr, flush=True)
        length = len(text)

    try:
        yield show
    finally:
        show("")


def _is_terminal() -> bool:
    return sys.stderr is not None and sys.stderr.isatty()
