# What part a character plays in a token. These rules are part of the stored format.

from libc.stdint cimport uint64_t

from unicodedata import category

cdef enum:
    UNKNOWN, GAP, LETTER, UNSPACED, SYMBOL


cdef inline bint is_unspaced(uint64_t c) noexcept:
    """Thai, Lao, Myanmar, Khmer, kana, Han and Hangul."""
    return c >= 0xE00 and (
        c <= 0xEFF or 0x1000 <= c <= 0x109F or 0x1780 <= c <= 0x17FF or 0x3040 <= c <= 0x30FF
        or 0x3400 <= c <= 0x9FFF or 0xAC00 <= c <= 0xD7AF or 0xF900 <= c <= 0xFAFF or 0x20000 <= c <= 0x3FFFF
    )


cdef int role_of(uint64_t c) except -1:
    name = category(chr(c))
    if name[0] in "LMN":
        return UNSPACED if is_unspaced(c) else LETTER
    return SYMBOL if name in ("Sc", "So") else GAP
