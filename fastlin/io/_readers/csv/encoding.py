"""Text files of any encoding, as UTF-8."""

import codecs
import re
from collections.abc import Generator

from fastlin._extras import import_extra
from fastlin.io._readers.csv.text_file import TextFile

_MARKS = (
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF32_LE, "utf-32"),  # Before UTF-16, whose mark it begins with.
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
# What spreadsheets write on Windows. Among equally good readings, the earlier wins.
_CODE_PAGES = ["cp1252", "gbk", "cp932", "cp949", "big5", "gb18030", "cp1251"]
_EQUALLY_GOOD = 0.05


class Undecodable(Exception):
    """The bytes that follow those already yielded are not in the file's encoding."""


def utf8_blocks(file: TextFile, size: int) -> Generator[bytes, None, None]:
    """The file's text. An unknown encoding is settled by the first block that is not plain ASCII."""
    with file.open() as stream:
        decoder, is_first = None, True
        while True:
            block = stream.read(size)
            if file.encoding is None and is_first:
                file.encoding = _marked_encoding(block)
            if file.encoding is None and not block.isascii():
                block += stream.readline(1 << 16)
                file.encoding = _guess_encoding(block)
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


def _readable_start(decoder: codecs.IncrementalDecoder, block: bytes) -> bytes:
    decoder.errors = "replace"
    try:
        return decoder.decode(block).partition("\ufffd")[0].encode(errors="replace")
    except UnicodeError:
        return b""


def _marked_encoding(head: bytes) -> str | None:
    for mark, encoding in _MARKS:
        if head.startswith(mark):
            return encoding
    # In UTF-16, every delimiter, digit and line end has a zero byte on the same side.
    even, odd = head[:4096:2].count(0), head[1:4096:2].count(0)
    if max(even, odd) > max(4 * min(even, odd), len(head[:4096]) // 16):
        return "utf-16-le" if odd > even else "utf-16-be"
    return None


def _guess_encoding(block: bytes) -> str:
    evidence = b"\n".join([line for line in block.splitlines() if not line.isascii()][:1000])
    as_utf8 = evidence.decode(errors="replace")
    faults = as_utf8.count("\ufffd") - evidence.count("\ufffd".encode())
    # Other encodings seldom pass for UTF-8, so a few faults are damage, which reading will report.
    if 2 * faults <= len(as_utf8) - len(as_utf8.encode("ascii", "ignore")):
        return "utf-8"
    western = "latin-1" if re.search(rb"[\x81\x8d\x8f\x90\x9d]", block) else "cp1252"
    # A few accents are too little for the library, which would take them for Chinese or Cyrillic.
    words = [word for word in re.findall(rb"[A-Za-z\x80-\xff]+", evidence) if not word.isascii()]
    accented = sum(len(word) == 1 or 2 * len(word.decode("ascii", "ignore")) > len(word) for word in words)
    if 2 * accented > len(words):
        return western
    library = import_extra("charset_normalizer", "files", "Detecting an encoding")
    matches = list(library.from_bytes(evidence, cp_isolation=_CODE_PAGES, preemptive_behaviour=False))
    least = min((match.chaos for match in matches), default=0)
    good = {
        name
        for match in matches
        if match.chaos <= least + _EQUALLY_GOOD
        for name in match.could_be_from_charset
    }
    return next((name for name in _CODE_PAGES if name in good), western)
