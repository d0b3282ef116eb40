# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True, initializedcheck=False
# cython: freethreading_compatible=True
"""Word and character n-grams: counting them, merging the counts, and TF-IDF rows.

A text is first rewritten as its tokens, in UTF-8 with a space between them, so each n-gram is a run of bytes.
Its key is a hash of those bytes, with their number in the low byte. Keys are spread evenly, so a hash table
that is indexed by their high bits also sorts them. The keys are part of the stored format.
"""

from cpython.mem cimport PyMem_Free, PyMem_Malloc
from cpython.unicode cimport PyUnicode_DATA, PyUnicode_KIND
from libc.math cimport log, sqrt
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from unicodedata import normalize

import numpy as np

include "characters.pxi"
include "memory.pxi"

cdef extern from *:
    bint PyUnicode_IS_ASCII(object text)

ctypedef fused unit_t:
    uint8_t
    uint16_t
    uint32_t

cdef enum:
    SPACE = 32
    LONGEST = 250  # bytes in an n-gram; longer ones are left out
    LENGTH_BITS = 0xFF
    CHARACTER_BIT = 0x100
    PADDING = 16  # bytes that a hash may load beyond its n-gram
    AHEAD = 16  # items between a prefetch and its use
    ROLE_SHIFT = 24
    FOLDS_TO_MANY = 1 << 23
    CODE_BITS = (1 << 21) - 1
    N_LOGS = 256

LONGEST_NGRAM, LENGTH_MASK, CHARACTER_FLAG = LONGEST, LENGTH_BITS, CHARACTER_BIT

# No key equals it, since none is that long.
cdef uint64_t EMPTY = 0xFFFFFFFFFFFFFFFFULL
# For each character, its role and its case-folded form. Filled on demand, as all of Unicode would take long.
# Threads that race to fill an entry write the same value, in one store.
cdef uint32_t[0x110000] folded
# For each byte: the lower case of an ASCII letter or digit, a space for an ASCII gap, and otherwise 0.
cdef uint8_t[256] plain
cdef uint64_t[17] low_bytes
cdef uint64_t[17] high_bytes
cdef double[N_LOGS] one_plus_log


cdef int learn(uint32_t c) except -1:
    lower = chr(c).casefold()
    if len(lower) > 1:
        folded[c] = GAP << ROLE_SHIFT | FOLDS_TO_MANY
    else:
        folded[c] = role_of(ord(lower)) << ROLE_SHIFT | ord(lower)
    return 0


cdef int fill_tables() except -1:
    cdef int i, role
    for i in range(128):
        learn(i)
        role = folded[i] >> ROLE_SHIFT
        plain[i] = folded[i] & CODE_BITS if role == LETTER else SPACE if role == GAP else 0
    for i in range(17):
        low_bytes[i] = EMPTY if i >= 8 else (1ULL << 8 * i) - 1
        high_bytes[i] = low_bytes[i - 8] if i > 8 else 0
    for i in range(1, N_LOGS):
        one_plus_log[i] = 1 + log(i)
    return 0


fill_tables()


cdef str prepared(str text):
    """The text in NFKC, with every character in ``folded``, and none that folds to several."""
    cdef Py_UCS4 c
    cdef uint32_t flags = 0
    if PyUnicode_IS_ASCII(text):
        return text
    text = normalize("NFKC", text)
    for c in text:
        if not folded[<uint32_t>c]:
            learn(<uint32_t>c)
        flags |= folded[<uint32_t>c]
    if flags & FOLDS_TO_MANY:
        text = text.casefold()
        for c in text:
            if not folded[<uint32_t>c]:
                learn(<uint32_t>c)
    return text


cdef inline Py_ssize_t put_utf8(uint8_t* out, Py_ssize_t n, uint32_t c) noexcept nogil:
    if c < 0x80:
        out[n] = c
        return n + 1
    cdef int k, more = 1 + (c >= 0x800) + (c >= 0x10000)
    out[n] = (0xFF80 >> more | c >> 6 * more) & 0xFF
    for k in range(more):
        out[n + more - k] = 0x80 | c >> 6 * k & 0x3F
    return n + more + 1


cdef struct Text:
    const void* units
    int unit_size
    Py_ssize_t length
    Py_ssize_t first_end  # its place among the ends of the tokens


cdef Py_ssize_t write_tokens(
    const unit_t* units, Py_ssize_t length, uint8_t* out, Py_ssize_t n, uint32_t* ends
) noexcept nogil:
    """Write the tokens after the space at ``out[n]``, and a space after them; return how many there are.

    ``ends`` gets n, and then where each token ends. In a script without spaces, neighbours stay together.
    """
    cdef Py_ssize_t i, k = 1
    cdef uint32_t c, role, byte, is_letter, in_word = 0
    cdef Py_ssize_t last_unspaced = -2
    ends[0] = n
    n += 1
    for i in range(length):
        c = units[i]
        byte = plain[c] if c < 256 else 0
        if byte:  # No branch depends on where words end, which a processor cannot predict.
            is_letter = byte != SPACE
            out[n], ends[k] = byte, n
            k += in_word & ~is_letter
            n += in_word | is_letter
            in_word = is_letter
            continue
        role, c = folded[c] >> ROLE_SHIFT, folded[c] & CODE_BITS
        if role == LETTER:
            n, in_word = put_utf8(out, n, c), 1
            continue
        if in_word:
            out[n], ends[k] = SPACE, n
            n, k, in_word = n + 1, k + 1, 0
        if role == GAP:
            continue
        if role == UNSPACED:
            n -= last_unspaced == i - 1
            last_unspaced = i
        n = put_utf8(out, n, c)
        out[n], ends[k] = SPACE, n
        n, k = n + 1, k + 1
    if in_word:
        out[n], ends[k] = SPACE, n
        k += 1
    return k - 1


cdef inline uint64_t mixed(uint64_t h) noexcept nogil:
    """SplitMix64's finaliser."""
    h = (h ^ h >> 30) * 0xBF58476D1CE4E5B9ULL
    h = (h ^ h >> 27) * 0x94D049BB133111EBULL
    return h ^ h >> 31


cdef inline uint64_t key_of(const uint8_t* p, Py_ssize_t length, uint64_t flag) noexcept nogil:
    cdef uint64_t tag = flag | length, h = tag << 55
    while length > 16:
        h = mixed(mixed(h ^ word_at(p)) ^ word_at(p + 8))
        p, length = p + 16, length - 16
    h = mixed(mixed(h ^ word_at(p) & low_bytes[length]) ^ word_at(p + 8) & high_bytes[length])
    return h & ~<uint64_t>(CHARACTER_BIT | LENGTH_BITS) | tag


cdef struct Entry:
    uint64_t key
    uint32_t count
    uint32_t start  # where its bytes are


cdef struct Orders:
    Py_ssize_t least, most


cdef inline Py_ssize_t n_orders(Orders orders) noexcept nogil:
    return orders.most - orders.least + 1 if orders.least else 0


cdef Py_ssize_t word_ngrams(
    const uint8_t* text, const uint32_t* ends, Py_ssize_t n_tokens, Orders orders, Entry* out
) noexcept nogil:
    cdef Py_ssize_t i, order, start, length, n = 0
    for order in range(orders.least, orders.least + n_orders(orders)):
        for i in range(n_tokens - order + 1):
            start = ends[i] + (text[ends[i]] == SPACE)
            length = ends[i + order] - start
            if length <= LONGEST:
                out[n] = Entry(key_of(text + start, length, 0), 1, start)
                n += 1
    return n


cdef Py_ssize_t character_ngrams(
    const uint8_t* text, Py_ssize_t first, Py_ssize_t last, Orders orders, Entry* out
) noexcept nogil:
    """Those between the spaces at ``first`` and ``last``. A space may be at an end, but not inside."""
    cdef Py_ssize_t start, stop, order, n = 0
    for start in range(first, last):
        if text[start] & 0xC0 == 0x80:
            continue
        stop = start
        for order in range(1, orders.most + 1):
            stop += 1
            while stop <= last and text[stop] & 0xC0 == 0x80:
                stop += 1
            if order >= orders.least and (order > 1 or text[start] != SPACE) and stop - start <= LONGEST:
                out[n] = Entry(key_of(text + start, stop - start, CHARACTER_BIT), 1, start)
                n += 1
            if order > 1 and text[stop - 1] == SPACE:
                break
    return n


# A hash table that keeps its keys in order: linear probing, with each run of full slots sorted.
cdef struct Tally:
    Entry* slots  # All are empty between uses. Beyond ``size`` there is room for every key, and one more.
    uint64_t size
    int shared_bits  # high bits that all keys have in common


cdef inline Entry* home(const Tally* tally, uint64_t key) noexcept nogil:
    return tally.slots + ((key << tally.shared_bits >> 32) * tally.size >> 32)


cdef inline Entry* add(const Tally* tally, Entry entry) noexcept nogil:
    """Return the key's slot. It keeps the ``start`` that came first."""
    cdef Entry* slot = home(tally, entry.key)
    while slot.key < entry.key:
        slot += 1
    if slot.key == entry.key:
        slot.count += entry.count
        return slot
    cdef Entry* later = slot
    while later.key != EMPTY:
        later[0], entry = entry, later[0]
        later += 1
    later[0] = entry
    return slot


cdef inline Py_ssize_t drain(const Tally* tally, Entry* out) noexcept nogil:
    """Move the entries to ``out``, which may be the table itself, or else has room for one more."""
    cdef Py_ssize_t i = 0, n = 0
    cdef Entry entry
    while i < <Py_ssize_t>tally.size or tally.slots[i].key != EMPTY:
        entry = tally.slots[i]
        tally.slots[i].key = EMPTY
        out[n] = entry
        n += entry.key != EMPTY
        i += 1
    return n


cdef class Buffer:
    """Memory from NumPy, which asks for huge pages and so spares most page faults."""

    cdef object array
    cdef void* data


cdef Buffer allocate(Py_ssize_t n_bytes):
    cdef Buffer buffer = Buffer.__new__(Buffer)
    buffer.array = np.empty(n_bytes + 1, np.uint8)
    cdef uint8_t[::1] view = buffer.array
    buffer.data = &view[0]
    return buffer


cdef class Counts:
    """The distinct n-grams of each of some texts, with their counts, in the order of their keys.

    ``words`` and ``characters`` are the least and greatest n, or (0, 0) for none.
    """

    cdef Buffer text, entries, bounds
    cdef Py_ssize_t n_bytes
    cdef readonly Py_ssize_t n_texts, n_entries

    def __cinit__(self, list texts not None, words, characters):
        cdef Orders of_words = Orders(words[0], words[1])
        cdef Orders of_characters = Orders(characters[0], characters[1])
        if not (0 <= of_words.least <= of_words.most and 0 <= of_characters.least <= of_characters.most):
            raise ValueError("The orders of the n-grams are out of range.")
        self.n_texts = len(texts)
        cdef Text* found = <Text*>PyMem_Malloc((self.n_texts + 1) * sizeof(Text))
        if found == NULL:
            raise MemoryError
        try:
            ends = self.tokenise([prepared(<str?>text) for text in texts], found)
            self.count(found, <uint32_t*>ends.data, of_words, of_characters)
        finally:
            PyMem_Free(found)

    cdef Buffer tokenise(self, list texts, Text* found):
        cdef Py_ssize_t i, n_characters = 0, room = 1 + PADDING, n = 0, k = 0
        for i in range(self.n_texts):
            text = texts[i]
            found[i] = Text(PyUnicode_DATA(text), PyUnicode_KIND(text), len(<str?>text), 0)
            n_characters += found[i].length
            room += found[i].length * (2 if PyUnicode_IS_ASCII(text) else 5)
        if room >= 1LL << 32:
            raise ValueError(f"A text of {n_characters:,} characters is too long. Cut it into several rows.")
        self.text = allocate(room)
        cdef Buffer all_ends = allocate((n_characters + self.n_texts + 1) * sizeof(uint32_t))
        cdef uint8_t* out = <uint8_t*>self.text.data
        cdef uint32_t* ends = <uint32_t*>all_ends.data
        with nogil:
            out[0] = SPACE
            for i in range(self.n_texts):
                found[i].first_end = k
                if found[i].unit_size == 1:
                    k += write_tokens(<const uint8_t*>found[i].units, found[i].length, out, n, ends + k)
                elif found[i].unit_size == 2:
                    k += write_tokens(<const uint16_t*>found[i].units, found[i].length, out, n, ends + k)
                else:
                    k += write_tokens(<const uint32_t*>found[i].units, found[i].length, out, n, ends + k)
                n = ends[k]  # The space after one text is the space before the next.
            found[self.n_texts].first_end = k
            memset(out + n + 1, 0, PADDING)
        self.n_bytes = n + 1
        return all_ends

    cdef int count(self, const Text* found, const uint32_t* ends, Orders words, Orders characters) except -1:
        cdef Py_ssize_t i, j, first, last, n, most = 0, total = 0
        for i in range(self.n_texts):
            first, last = found[i].first_end, found[i + 1].first_end
            n = (last - first) * n_orders(words) + (ends[last] - ends[first]) * n_orders(characters)
            most, total = max(most, n), total + n
        if total >= 1LL << 31:
            raise ValueError(f"A text of {self.n_bytes:,} bytes is too long. Cut it into several rows.")
        self.entries = allocate((total + 1) * sizeof(Entry))
        self.bounds = allocate((self.n_texts + 1) * sizeof(int64_t))
        cdef Buffer slots = allocate((3 * most + 1) * sizeof(Entry))
        cdef Tally tally = Tally(<Entry*>slots.data, 0, 0)
        cdef const uint8_t* text = <uint8_t*>self.text.data
        cdef int64_t* bounds = <int64_t*>self.bounds.data
        cdef Entry* out
        with nogil:
            memset(tally.slots, 0xFF, (3 * most + 1) * sizeof(Entry))
            bounds[0] = 0
            for i in range(self.n_texts):
                first, last = found[i].first_end, found[i + 1].first_end
                out = <Entry*>self.entries.data + bounds[i]
                n = word_ngrams(text, ends + first, last - first, words, out)
                if characters.least:
                    n += character_ngrams(text, ends[first], ends[last], characters, out + n)
                tally.size = 2 * n
                for j in range(n):
                    add(&tally, out[j])
                bounds[i + 1] = bounds[i] + drain(&tally, out)
        self.n_entries = bounds[self.n_texts]
        return 0

    def terms(self):
        """The keys and the spellings of all entries, text after text."""
        cdef const Entry* entries = <Entry*>self.entries.data
        cdef const char* text = <char*>self.text.data
        cdef Entry entry
        return [
            (entry.key, text[entry.start : entry.start + (entry.key & LENGTH_BITS)].decode("utf-8"))
            for entry in entries[: self.n_entries]
        ]

    def frequencies(self, const int64_t[::1] repeats not None):
        """A run for `merge`: in how many rows each n-gram is, if text i fills ``repeats[i]`` rows."""
        if repeats.shape[0] != self.n_texts:
            raise ValueError("Each text needs one count.")
        cdef Py_ssize_t i, j, n = self.n_entries
        cdef Buffer slots = allocate((2 * n + n // 4 + 1) * sizeof(Entry))
        cdef Tally tally = Tally(<Entry*>slots.data, n + n // 4, 0)
        cdef const Entry* entries = <Entry*>self.entries.data
        cdef const int64_t* bounds = <int64_t*>self.bounds.data
        cdef Py_ssize_t cleared = tally.size + 1
        with nogil:
            memset(tally.slots, 0xFF, cleared * sizeof(Entry))
            for i in range(self.n_texts):
                for j in range(bounds[i], bounds[i + 1]):
                    prefetch(home(&tally, entries[min(j + AHEAD, n - 1)].key))
                    add(&tally, Entry(entries[j].key, repeats[i], entries[j].start))
                    if tally.slots[cleared - 1].key != EMPTY:  # The room beyond is seldom needed.
                        tally.slots[cleared].key = EMPTY
                        cleared += 1
            n = drain(&tally, tally.slots)
        keys, counts, starts = np.empty(n, np.uint64), np.empty(n, np.int64), np.empty(n, np.int64)
        cdef uint64_t[::1] key = keys
        cdef int64_t[::1] count = counts, start = starts
        with nogil:
            for i in range(n):
                key[i], count[i], start[i] = tally.slots[i].key, tally.slots[i].count, tally.slots[i].start
        return keys, counts, starts, self.text.array[: self.n_bytes]


cdef struct Term:
    uint64_t key
    int64_t count
    const uint8_t* spelling


cdef inline uint64_t high_bits(int n_bits) noexcept nogil:
    return EMPTY << (64 - n_bits) if n_bits else 0


cdef inline bint is_shorter(uint64_t a, uint64_t b) noexcept nogil:
    return a & LENGTH_BITS < b & LENGTH_BITS or (a & LENGTH_BITS == b & LENGTH_BITS and a < b)


def merge(list runs not None, int shared_bits, int key_bits):
    """The sorted keys, the summed counts and the joined spellings of some ``(keys, counts, starts, bytes)``.

    All keys begin with the same ``shared_bits``. Those that agree in their first ``key_bits`` become one,
    which is the shortest of them.
    """
    cdef const uint64_t[::1] keys
    cdef const int64_t[::1] counts, starts
    cdef const uint8_t[::1] text
    cdef Py_ssize_t i, length, n = 0, n_bytes = 0, total = sum([len(run[0]) for run in runs])
    if not (0 <= shared_bits <= min(key_bits, 32) and key_bits <= 64 and total < 1LL << 30):
        raise ValueError("Cannot merge these n-grams at once.")
    cdef Buffer slots = allocate((3 * total + 1) * sizeof(Entry)), all_terms = allocate(total * sizeof(Term))
    cdef Tally tally = Tally(<Entry*>slots.data, 2 * total, shared_bits)
    cdef Term* terms = <Term*>all_terms.data
    cdef Term* term
    cdef uint64_t mask = high_bits(key_bits)
    cdef bint is_sound = True
    memset(tally.slots, 0xFF, (3 * total + 1) * sizeof(Entry))
    for keys, counts, starts, text in runs:
        is_sound &= keys.shape[0] == counts.shape[0] == starts.shape[0]
        with nogil:
            for i in range(keys.shape[0]):
                length = keys[i] & LENGTH_BITS
                if not (is_sound and length <= LONGEST and 0 <= starts[i] <= text.shape[0] - length):
                    is_sound = False
                    break
                terms[n] = Term(keys[i], 0, &text[starts[i]])
                term = terms + add(&tally, Entry(keys[i] & mask, 0, n)).start
                n += term == terms + n
                term.count += counts[i]
                if term.key != keys[i] and is_shorter(keys[i], term.key):
                    term.key, term.spelling = keys[i], &text[starts[i]]
    if not is_sound:
        raise ValueError("The n-grams do not match their spellings.")
    for i in range(n):
        n_bytes += terms[i].key & LENGTH_BITS
    merged = np.empty(n, np.uint64), np.empty(n, np.int64), np.empty(n_bytes, np.uint8)
    cdef uint64_t[::1] out_keys = merged[0]
    cdef int64_t[::1] out_counts = merged[1]
    cdef uint8_t[::1] out_text = merged[2]
    with nogil:
        drain(&tally, tally.slots)
        n_bytes = 0
        for i in range(n):
            prefetch(terms[tally.slots[min(i + AHEAD, n - 1)].start].spelling)
            term = terms + tally.slots[i].start
            out_keys[i], out_counts[i] = term.key, term.count
            memcpy(&out_text[n_bytes], term.spelling, term.key & LENGTH_BITS)
            n_bytes += term.key & LENGTH_BITS
    return merged


def frequent(const uint64_t[::1] keys, const int64_t[::1] counts, const uint8_t[::1] text, int64_t least):
    """The keys, counts and joined spellings of the n-grams with a count of ``least`` or more."""
    cdef Py_ssize_t i, length, n = 0, n_bytes = 0, start = 0
    if keys.shape[0] == counts.shape[0]:
        for i in range(keys.shape[0]):
            length = keys[i] & LENGTH_BITS
            n += counts[i] >= least
            n_bytes += (counts[i] >= least) * length
            start += length
    if keys.shape[0] != counts.shape[0] or start != text.shape[0]:
        raise ValueError("The n-grams do not match their spellings.")
    kept = np.empty(n, np.uint64), np.empty(n, np.int64), np.empty(n_bytes, np.uint8)
    cdef uint64_t[::1] out_keys = kept[0]
    cdef int64_t[::1] out_counts = kept[1]
    cdef uint8_t[::1] out_text = kept[2]
    with nogil:
        n = n_bytes = start = 0
        for i in range(keys.shape[0]):
            length = keys[i] & LENGTH_BITS
            if counts[i] >= least:
                out_keys[n], out_counts[n] = keys[i], counts[i]
                memcpy(&out_text[n_bytes], &text[start], length)
                n, n_bytes = n + 1, n_bytes + length
            start += length
    return kept


cdef struct Known:
    uint64_t key
    double idf


cdef class Weigher:
    """TF-IDF rows of unit length. Column j has the keys whose first ``key_bits`` match ``keys[j]``."""

    cdef Buffer known, directory
    cdef uint64_t mask
    cdef int shift
    cdef bint is_sublinear

    def __cinit__(self, const uint64_t[::1] keys, const double[::1] idf, int key_bits, bint is_sublinear):
        cdef Py_ssize_t i, n = keys.shape[0]
        if not (idf.shape[0] == n < 1LL << 30 and 0 <= key_bits <= 64):
            raise ValueError("The n-grams do not match their weights.")
        self.mask, self.is_sublinear = high_bits(key_bits), is_sublinear
        self.shift = 63 - int(n).bit_length()
        cdef Py_ssize_t size = 1LL << (64 - self.shift)
        self.known, self.directory = allocate((n + 1) * sizeof(Known)), allocate((size + 1) * sizeof(int32_t))
        cdef Known* known = <Known*>self.known.data
        # For each value of the high bits, the first column whose key is not below it.
        cdef int32_t* directory = <int32_t*>self.directory.data
        with nogil:
            memset(directory, 0, (size + 1) * sizeof(int32_t))
            for i in range(n):
                known[i] = Known(keys[i] & self.mask, idf[i])
                directory[(known[i].key >> self.shift) + 1] += 1
            known[n] = Known(EMPTY, 0)
            for i in range(size):
                directory[i + 1] += directory[i]

    cdef void look_up(
        self, const Entry* entries, Py_ssize_t n, int32_t* columns, double* values
    ) noexcept nogil:
        """Each entry's column and its value before scaling, which is 0 for an unknown n-gram."""
        cdef const Known* known = <Known*>self.known.data
        cdef const int32_t* directory = <int32_t*>self.directory.data
        cdef Py_ssize_t i, j
        cdef uint64_t key
        cdef uint32_t count
        cdef double frequency
        # A loop of its own lets the cache misses overlap.
        for i in range(n):
            columns[i] = directory[(entries[i].key & self.mask) >> self.shift]
            prefetch(known + columns[i])
        for i in range(n):
            key, count, j = entries[i].key & self.mask, entries[i].count, columns[i]
            j += known[j].key < key
            while known[j].key < key:
                j += 1
            frequency = count
            if self.is_sublinear:
                frequency = one_plus_log[count] if count < N_LOGS else 1 + log(count)
            columns[i], values[i] = j, frequency * known[j].idf * <int>(known[j].key == key)

    def parts(self, Counts counts not None):
        """The column and the value before scaling of each of ``counts.terms()``; an unknown one has 0."""
        columns, values = np.empty(counts.n_entries, np.int32), np.empty(counts.n_entries)
        cdef int32_t[::1] column = columns
        cdef double[::1] value = values
        self.look_up(<Entry*>counts.entries.data, counts.n_entries, &column[0], &value[0])
        return columns, values

    def fill(
        self, Counts counts not None, Py_ssize_t start, int64_t[::1] stops,
        int32_t[::1] columns, double[::1] values,
    ):
        """Write the texts' rows one after another from ``start``, and where each stops; return the last."""
        cdef Py_ssize_t i, n, room = min(columns.shape[0], values.shape[0]) - start
        if stops.shape[0] != counts.n_texts or start < 0 or room < counts.n_entries:
            raise ValueError("There is no room for the rows.")
        cdef const int64_t* bounds = <int64_t*>counts.bounds.data
        with nogil:
            for i in range(counts.n_texts):
                n = bounds[i + 1] - bounds[i]
                self.look_up(<Entry*>counts.entries.data + bounds[i], n, &columns[start], &values[start])
                start += unit_row(&columns[start], &values[start], n, self.mask != EMPTY)
                stops[i] = start
        return start


cdef inline Py_ssize_t unit_row(int32_t* columns, double* values, Py_ssize_t n, bint pools) noexcept nogil:
    """Drop the zeros, sum the values that share a column, and scale to length 1; return how many are left."""
    cdef Py_ssize_t i, kept = 0
    cdef double value, squares = 0
    for i in range(n):
        value = values[i]
        if pools and kept and columns[kept - 1] == columns[i]:
            values[kept - 1] += value
        else:
            columns[kept], values[kept] = columns[i], value
            kept += value != 0
    for i in range(kept):
        squares += values[i] * values[i]
    value = 1 / sqrt(squares) if kept else 0
    for i in range(kept):
        values[i] *= value
    return kept
