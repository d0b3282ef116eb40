"""Files as they were when they were scanned. What was learnt of them then holds only while they stay so."""

import os
import zlib
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, TypeVar

T = TypeVar("T")

_END_BYTES = 16 << 10


class Stamp(NamedTuple):
    size: int
    modified: int
    # Of both ends, since a clock can be too coarse to show a rewrite.
    checksum: int


def stamp(path: str) -> Stamp:
    with open(path, "rb", buffering=0) as file:
        status, head = os.fstat(file.fileno()), file.read(_END_BYTES)
        file.seek(max(status.st_size - _END_BYTES, len(head)))
        return Stamp(status.st_size, status.st_mtime_ns, zlib.crc32(head + file.read(_END_BYTES)))


class Snapshot:
    """Take it before anything is read from the files."""

    def __init__(self, paths: Iterable[str]) -> None:
        self._stamps: dict[str, Stamp] = {}
        self.add(paths)

    def add(self, paths: Iterable[str]) -> None:
        self._stamps |= {path: stamp(path) for path in paths}

    def check(self) -> None:
        for path, then in self._stamps.items():
            try:
                if stamp(path) == then:
                    continue
                how = "has changed"
            except FileNotFoundError:
                how = "was moved or deleted"
            raise ValueError(
                f"{path} {how} since it was scanned. Scan the files again when nothing is writing to them."
            ) from None

    def guard(self, read: Callable[[], Iterable[T]]) -> Callable[[], Iterator[T]]:
        """``read``, which fails if a file changes before or during a pass."""

        def guarded() -> Iterator[T]:
            self.check()
            try:
                for number, batch in enumerate(read(), 1):
                    # The more files, the rarer the check, so that it costs the same for each batch.
                    if number % (len(self._stamps) // 4 + 1) == 0:
                        self.check()
                    yield batch
            except Exception:
                self.check()  # A change is the real cause of whatever else went wrong.
                raise
            self.check()

        return guarded
