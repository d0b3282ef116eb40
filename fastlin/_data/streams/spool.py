"""A list of objects in a temporary file."""

import errno
import io
import pickle
import shutil
import sys
import tempfile
import threading
from typing import Any

import numpy as np

# Other programs need the disk too.
_SPARED_BYTES = 1 << 28


class Packed:
    """An object as a short pickle and its arrays' own memory, or copies of what could still change."""

    def __init__(self, value: object, copies: bool = False) -> None:
        head, buffers = io.BytesIO(), list[pickle.PickleBuffer]()
        _Pickler(head, 5, buffer_callback=buffers.append).dump(value)
        views = (buffer.raw() for buffer in buffers)
        self.pieces = [head.getbuffer(), *(bytes(v) if copies and not v.readonly else v for v in views)]
        self.size = sum(map(len, self.pieces))


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: object) -> Any:
        arrow = sys.modules.get("pyarrow")
        if arrow is None or type(value) is not arrow.Table:
            return NotImplemented
        # Arrow would pickle the whole of each buffer that a slice points into.
        sink = arrow.BufferOutputStream()
        with arrow.ipc.new_stream(sink, value.schema) as writer:  # type: ignore[attr-defined]
            writer.write_table(value)
        return _arrow_table, (pickle.PickleBuffer(memoryview(sink.getvalue()).toreadonly()),)


def _arrow_table(buffer: Any) -> Any:
    arrow = sys.modules["pyarrow"]
    return arrow.ipc.open_stream(arrow.py_buffer(buffer)).read_all()


class Spool:
    """The file has no name, so no other process can alter it, and it goes however this one ends."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile(prefix="fastlin-")  # noqa: SIM115
        self._places: list[tuple[int, list[int]]] = []
        self._end, self._lock = 0, threading.Lock()

    def __len__(self) -> int:
        return len(self._places)

    def append(self, packed: Packed) -> None:
        if shutil.disk_usage(tempfile.gettempdir()).free < packed.size + _SPARED_BYTES:
            raise OSError(errno.ENOSPC, "The disk is nearly full", tempfile.gettempdir())
        with self._lock:
            self._file.seek(self._end)
            self._file.writelines(packed.pieces)
            self._file.flush()
            self._places.append((self._end, [len(piece) for piece in packed.pieces]))
            self._end += packed.size

    def __getitem__(self, position: int) -> Any:
        start, sizes = self._places[position]
        head, *buffers = pieces = [np.empty(size, np.uint8).data for size in sizes]
        with self._lock:
            self._file.seek(start)
            for piece in pieces:
                self._file.readinto(piece)
        return pickle.loads(head, buffers=buffers)

    def close(self) -> None:
        with self._lock:
            self._file.raw.close()  # What a full disk left in the buffer must not be written again.
