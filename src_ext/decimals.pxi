# Decimal text to the nearest double, whatever the locale. The text must end with a line break, and
# 8 more bytes must be readable, since digits are read a word at a time.

from libc.math cimport INFINITY, NAN
from libc.stdint cimport int64_t, uint8_t, uint64_t
from libc.string cimport memcpy

include "memory.pxi"

cdef extern from *:
    """
    #if defined(__SIZEOF_INT128__)
    #define leading_zeros(x) __builtin_clzll(x)
    #define trailing_zeros(x) __builtin_ctzll(x)
    #define high_product(a, b) ((uint64_t)(((unsigned __int128)(a) * (b)) >> 64))
    #else
    static int leading_zeros(uint64_t x) { int n = 0; for (; !(x >> 63); x <<= 1) n++; return n; }
    static int trailing_zeros(uint64_t x) { int n = 0; for (; !(x & 1); x >>= 1) n++; return n; }
    static uint64_t high_product(uint64_t a, uint64_t b) {
        uint64_t a0 = (uint32_t)a, a1 = a >> 32, b0 = (uint32_t)b, b1 = b >> 32;
        uint64_t middle = a1 * b0 + (a0 * b0 >> 32);
        return a1 * b1 + (middle >> 32) + ((a0 * b1 + (uint32_t)middle) >> 32);
    }
    #endif
    #define each_byte(x) (0x0101010101010101ULL * (x))
    """
    int leading_zeros(uint64_t) nogil
    int trailing_zeros(uint64_t) nogil
    uint64_t high_product(uint64_t, uint64_t) nogil
    uint64_t each_byte(uint64_t) nogil

ctypedef const uint8_t* Text

cdef enum:
    LEAST_POWER = -342
    GREATEST_POWER = 308
    WORD_DIGITS = 19  # Any number of so many digits fits 64 bits.

cdef uint64_t[8] WHOLE_POWERS = [1, 10, 100, 1000, 10000, 100000, 1000000, 10000000]
cdef double[23] EXACT_POWERS
# The leading 128 bits of each power of ten, rounded down.
cdef uint64_t[GREATEST_POWER - LEAST_POWER + 1][2] LEADING_BITS


cdef fill_powers():
    cdef object ten = 10, one = 1, n
    for n in range(23):
        EXACT_POWERS[n] = ten**n
    for n in range(LEAST_POWER, GREATEST_POWER + 1):
        bits = ten**n << 128 if n >= 0 else (one << 1280) // ten**-n
        bits >>= bits.bit_length() - 128
        LEADING_BITS[n - LEAST_POWER][0], LEADING_BITS[n - LEAST_POWER][1] = divmod(bits, one << 64)


fill_powers()


cdef inline bint is_digit(uint8_t byte) noexcept nogil:
    return <uint8_t>(byte - c'0') < 10


cdef inline uint64_t eight_digits(uint64_t digits) noexcept nogil:
    """Join neighbours into pairs, fours and eight."""
    digits = (digits * 10 + (digits >> 8)) & 0x00FF00FF00FF00FFULL
    digits = (digits * 100 + (digits >> 16)) & 0x0000FFFF0000FFFFULL
    return (digits * 10000 + (digits >> 32)) & 0xFFFFFFFFULL


cdef inline Text read_digits(Text p, uint64_t* number) noexcept nogil:
    """Append any digits at p to the number, modulo 2^64; return their end."""
    cdef uint64_t digits, others
    cdef int n
    while True:
        digits = word_at(p) ^ each_byte(c'0')
        others = (digits | (digits + each_byte(0x76))) & each_byte(0x80)
        if others:
            n = trailing_zeros(others) >> 3
            # Two shifts, since one of 64 bits is undefined.
            number[0] = number[0] * WHOLE_POWERS[n] + eight_digits(digits << 8 << (56 - 8 * n))
            return p + n
        number[0] = number[0] * 100000000 + eight_digits(digits)
        p += 8


cdef inline double scaled(uint64_t digits, int64_t power) noexcept nogil:
    """The double nearest to digits * 10^power, by Eisel and Lemire's method.

    It is -1 where 128 bits cannot tell a tie from its neighbours, and outside the normal doubles.
    """
    if digits == 0:
        return 0
    if not LEAST_POWER <= power <= GREATEST_POWER:
        return -1
    cdef int zeros = leading_zeros(digits)
    cdef const uint64_t* factor = LEADING_BITS[power - LEAST_POWER]
    digits <<= zeros
    cdef uint64_t carried = high_product(digits, factor[1])
    cdef uint64_t low = digits * factor[0] + carried
    cdef uint64_t high = high_product(digits, factor[0]) + (low < carried)
    # The true product is less than 2 above (high, low). Its leading 53 bits are the significand.
    cdef int spare = 10 + <int>(high >> 63)
    cdef uint64_t half = 1ULL << (spare - 1)
    cdef uint64_t rest = high & (2 * half - 1)
    if (low == 0 and rest == half) or (low + 1 == 0 and rest == half - 1):
        return -1
    # 217706 / 2^16 is log2(10).
    cdef int64_t exponent = (217706 * power >> 16) + 1076 + spare - zeros
    if not 0 < exponent < 2046:
        return -1
    # The significand's leading 1, and any carry from rounding, add to the exponent.
    cdef uint64_t bits = (<uint64_t>(exponent - 1) << 52) + (high >> spare) + (rest >= half)
    cdef double value
    memcpy(&value, &bits, 8)
    return value


cdef double scaled_long(Text p, Text end, int64_t power) noexcept nogil:
    """Like ``scaled``, for any number of digits with a point among them."""
    cdef uint64_t digits = 0
    cdef bint was_cut = False
    while p < end:
        if p[0] != c'.':
            if digits < 1000000000000000000ULL:
                digits = digits * 10 + (p[0] - c'0')
            else:
                was_cut |= p[0] != c'0'
                power += 1
        p += 1
    cdef double value = scaled(digits, power)
    return -1 if was_cut and scaled(digits + 1, power) != value else value


cdef double read_by_python(Text p, Text end) noexcept with gil:
    """Exact for any text and, unlike strtod, deaf to the locale."""
    try:
        return float((<const char*>p)[:end - p])
    except (MemoryError, ValueError):
        return INFINITY


cdef Text read_word(Text p, double* value) noexcept nogil:
    cdef uint64_t lower = word_at(p) | each_byte(0x20)
    if lower & 0xFFFFFF == 0x6E616E:  # nan
        value[0] = NAN
        return p + 3
    if lower & 0xFFFFFF == 0x666E69:  # inf or infinity
        value[0] = INFINITY
        return p + (8 if lower == 0x7974696E69666E69ULL else 3)
    return NULL


cdef inline Text read_number(Text p, double largest, double* value) noexcept nogil:
    """Read the number at p; return its end, or NULL if there is none or its size exceeds ``largest``."""
    cdef double size = 0, sign = 1 - 2 * (p[0] == c'-')
    cdef uint64_t digits = 0
    cdef int64_t power = 0, exponent = 0, exponent_sign
    cdef Text start = p + ((p[0] == c'-') | (p[0] == c'+'))
    cdef Text point = start
    while is_digit(point[0]):
        digits = digits * 10 + (point[0] - c'0')
        point += 1
    cdef Text end = point
    if point[0] == c'.':
        end = read_digits(point + 1, &digits)
        power = point + 1 - end
    cdef Py_ssize_t n_digits = point - start - power
    if n_digits == 0:
        p = read_word(start, &size)
        value[0] = sign * size
        return p
    p = end
    if p[0] | 0x20 == c'e':
        exponent_sign = 1 - 2 * (p[1] == c'-')
        p += 1 + ((p[1] == c'-') | (p[1] == c'+'))
        if not is_digit(p[0]):
            return NULL
        while is_digit(p[0]):
            exponent = min(exponent * 10 + (p[0] - c'0'), 1000000000000LL)
            p += 1
        power += exponent_sign * exponent
    if n_digits <= 15 and -22 <= power <= 0:
        size = <int64_t>digits / EXACT_POWERS[-power]  # Both are exact, so the quotient is rounded once.
    else:
        size = scaled(digits, power) if n_digits <= WORD_DIGITS else scaled_long(start, end, power)
        if size < 0:
            size = read_by_python(start, p)
    value[0] = sign * size
    return p if size <= largest else NULL
