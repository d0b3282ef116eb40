"""Text files of any encoding, as UTF-8."""

import codecs
import re
from collections.abc import Generator

from fastlin._runtime.extras import import_extra
from fastlin._runtime.warn import warn
from fastlin.io._readers.csv.text_file import TextFile

_UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"]
# What spreadsheets write on Windows.
_CODE_PAGES = ["cp1252", "cp1250", "cp1251", "gb18030", "cp932", "cp949", "big5"]


class Undecodable(Exception):
    """The bytes that follow those already yielded are not in the file's encoding."""


def utf8_blocks(file: TextFile, size: int) -> Generator[bytes, None, None]:
    """The file's text. An unknown encoding is settled by the first block that is not plain ASCII."""
    with file.open() as stream:
        decoder, is_first = None, True
        while True:
            block = stream.read(size)
            if file.encoding is None and not (block.isascii() and b"\0" not in block):
                block += stream.readline(1 << 16)
                file.encoding = _detect(block)
                if not file.encoding.startswith("utf"):
                    _adopt_code_page(file, block)
            text = block
            if file.encoding is not None:
                decoder = decoder or codecs.getincrementaldecoder(file.encoding)()
                state = decoder.getstate()
                try:
                    if not (file.encoding.startswith("utf-8") and state == (b"", 0) and block.isascii()):
                        text = decoder.decode(block, final=not block).encode()
                except UnicodeError:
                    decoder.setstate(state)
                    yield _readable_start(decoder, block)
                    raise Undecodable from None
            if not block:
                return
            yield text.removeprefix(codecs.BOM_UTF8) if is_first else text
            is_first = False


def _detect(block: bytes) -> str:
    found = import_extra("chardet", "files", "Detecting an encoding").detect(
        block,
        max_bytes=len(block),
        include_encodings=_UNICODE + _CODE_PAGES,
        compat_names=False,
    )
    return found["encoding"] or "utf-8"


def _adopt_code_page(file: TextFile, block: bytes) -> None:
    """Prefer the training file's code page to the guess. Warn unless the user had named it."""
    file.encoding = encoding = file.remembered.code_page or file.encoding or ""
    if file.remembered.given.get("encoding") == encoding:
        return
    line = next((line for line in block.splitlines() if not line.isascii()), b"")
    words = re.split(r"[\s,;|\"]", line.decode(encoding, "replace"))
    word = next((word for word in words if not word.isascii()), words[0])
    warn(
        f"{file.path} is not Unicode, and its encoding is a guess: as {encoding}, it has the word "
        f"{word[:40]!r}. If that is right, pass encoding={encoding!r}. If not, pass the right one."
    )


def _readable_start(decoder: codecs.IncrementalDecoder, block: bytes) -> bytes:
    decoder.errors = "replace"
    try:
        return decoder.decode(block).partition("\ufffd")[0].encode(errors="replace")
    except UnicodeError:
        return b""
