"""Notes, results and output files."""

import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from fastlin.io._atomic import atomic_path

_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]")
_NEGATIVE_NUMBER = re.compile(r"-(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", re.ASCII)


def printable(text: str) -> str:
    """One line, with nothing in it that a terminal would obey."""
    return _CONTROLS.sub(lambda found: repr(found[0])[1:-1], text)


def note(text: str) -> None:
    print(printable(re.sub(r"\s*\n\s*", " ", text.strip())), file=sys.stderr)


def show(text: str) -> None:
    encoding = sys.stdout.encoding or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding))


def write_all(content: bytes, out: BinaryIO | None = None) -> None:
    """To standard output by default. A raw stream, as under python -u, may take only a part."""
    rest = memoryview(content)
    while rest:
        rest = rest[(out or sys.stdout.buffer).write(rest) :]


def counted(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'s' * (n != 1)}"


def csv_cell(text: str, delimiter: str) -> str:
    """A spreadsheet takes a leading apostrophe to mean text, and so runs no formula."""
    if text.lstrip(" ").startswith(tuple("=+-@\t\r\n")) and not _NEGATIVE_NUMBER.fullmatch(text):
        text = "'" + text
    # Some spreadsheets split at semicolons or tabs, whatever the file's delimiter.
    return '"' + text.replace('"', '""') + '"' if re.search(f'[{delimiter};\t"\r\n]', text) else text


@contextmanager
def output_file(
    path: str, inputs: Iterable[str], kind: str, is_of_kind: Callable[[str], bool]
) -> Iterator[Path]:
    """Enter this before the work, so that a path that cannot be written costs no time.

    It replaces only an earlier output of the same kind: after ``-o *.csv``, the shell has put data there.
    """
    if os.path.isfile(path):
        from fastlin.io._readers.paths import find_files

        for pattern in inputs:
            names = (
                [pattern] if os.path.exists(pattern) and not os.path.isdir(pattern) else find_files(pattern)
            )
            if any(os.path.samefile(name, path) for name in names):
                raise ValueError(f"{path} is also an input, and would be lost. Name another output file.")
        if os.path.getsize(path) and not is_of_kind(path):
            raise ValueError(
                f"{path} is no {kind}, and would be lost. Name another output file, or remove that one first."
            )
    with atomic_path(path) as temporary:
        yield temporary
