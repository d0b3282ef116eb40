"""Data files as bytes, whatever compressed them."""

import io
import os
import re
import zlib
from contextlib import ExitStack
from typing import Any, BinaryIO

_MAGIC = {
    "gzip": rb"\x1f\x8b",
    "bz2": rb"BZh[1-9](1AY&SY|\x17rE8P\x90)",  # A text may well begin with "BZh".
    "xz": rb"\xfd7zXZ\x00",
    "zip": rb"PK(\x03\x04|\x05\x06)",
    "zstd": rb"\x28\xb5\x2f\xfd",
}


def open_bytes(path: str | os.PathLike[str]) -> BinaryIO:
    """Open a file for reading, and undo gzip, bz2, xz or a one-member zip, as its first bytes tell.

    Only a file that is not compressed can seek. Damage is a ValueError that names the file.
    """
    name = os.fspath(path)
    with ExitStack() as opened:
        file = opened.enter_context(open(name, "rb"))
        head = file.peek(10)
        kind = next((kind for kind, magic in _MAGIC.items() if re.match(magic, head)), None)
        if kind is None:
            opened.pop_all()
            return file
        stream, errors = _unpack(file, kind, name, opened)
        opened.enter_context(stream)
        return io.BufferedReader(_Unpacked(stream, errors, f"{name}: the {kind} data", opened.pop_all()))


def is_workbook(path: str) -> bool:
    with open(path, "rb") as file:
        if not re.match(_MAGIC["zip"], file.read(4)):
            return False
        import zipfile

        try:
            with zipfile.ZipFile(file) as archive:
                return "xl/workbook.xml" in archive.namelist()
        except zipfile.BadZipFile:
            return False


def _unpack(
    file: BinaryIO, kind: str, name: str, opened: ExitStack
) -> tuple[Any, tuple[type[Exception], ...]]:
    """The contents, and the errors that mean damage. Python may be built without bz2 or lzma."""
    if kind == "gzip":
        import gzip

        return gzip.open(file), (EOFError, gzip.BadGzipFile, zlib.error)
    if kind == "bz2":
        import bz2

        return bz2.open(file), (EOFError, OSError)
    if kind == "xz":
        import lzma

        return lzma.open(file), (EOFError, lzma.LZMAError)
    if kind == "zstd":
        raise ValueError(f"{name} is compressed with zstd. Unpack it, or use gzip, bz2, xz or zip.")
    import zipfile

    try:
        archive = opened.enter_context(zipfile.ZipFile(file))
        member = archive.open(_only_member(archive.namelist(), name))
    except (zipfile.BadZipFile, NotImplementedError, RuntimeError) as error:
        raise ValueError(f"{name}: the zip archive cannot be read ({error}).") from None
    return member, (EOFError, OSError, zipfile.BadZipFile, zlib.error)


def _only_member(members: list[str], name: str) -> str:
    if "[Content_Types].xml" in members or "mimetype" in members:
        raise ValueError(
            f"{name} is an office document, not text. Save its table as CSV, or as .xlsx without format=."
        )
    # macOS adds files of its own to every archive.
    files = [member for member in members if not re.search(r"/$|^__MACOSX/|(^|/)\.DS_Store$", member)]
    if len(files) != 1:
        listed = f" ({', '.join(files[:3])}{', ...' if len(files) > 3 else ''})" if files else ""
        raise ValueError(f"{name} holds {len(files)} files{listed}, not one. Unpack the one that you want.")
    return files[0]


class _Unpacked(io.RawIOBase):
    def __init__(
        self, stream: Any, errors: tuple[type[Exception], ...], what: str, opened: ExitStack
    ) -> None:
        self._stream, self._errors, self._what, self._opened = stream, errors, what, opened

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            return int(self._stream.readinto(buffer))
        except self._errors as error:
            raise ValueError(f"{self._what} is damaged or cut short ({error}).") from None

    def close(self) -> None:
        self._opened.close()
        super().close()
