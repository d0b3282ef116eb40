"""Progress bars, on standard error and only if that is a terminal."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from fastlin._runtime.extras import import_extra


@contextmanager
def row_counter(is_wanted: bool, label: str, total: int | None) -> Iterator[Callable[[int], object]]:
    """Yields a function to call with the number of rows in each batch."""
    if not (is_wanted and sys.stderr is not None and sys.stderr.isatty()):
        yield lambda rows: None
        return
    tqdm = import_extra("tqdm", "files", "A progress bar").tqdm
    with tqdm(desc=label, total=total, unit=" rows", unit_scale=True, leave=False, file=sys.stderr) as bar:
        yield bar.update
