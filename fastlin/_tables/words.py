"""One text's output columns, shared out among its own words."""

from collections import defaultdict
from collections.abc import Iterator

from fastlin._ext.ngrams import Counts
from fastlin._ext.tables import hash_values, hash_words
from fastlin._tables.coders import Coder

_NO_NGRAMS = (0, 0)
# The n-gram code spells no word of over 250 bytes.
_UNSPELT = "(a very long word)"


def word_entries(coder: Coder, text: str) -> Iterator[tuple[str, int, float]]:
    """Words or runs of words, each with an output column and its share of the value there."""
    return _ngrams(coder, text) if coder.plan["method"] == "ngrams" else _tokens(coder, text)


def _terms(text: str, words: tuple[int, int], characters: tuple[int, int]) -> list[str]:
    return [spelling for _, spelling in Counts([text], words, characters).terms()]


def _tokens(coder: Coder, text: str) -> Iterator[tuple[str, int, float]]:
    # In a script without spaces, a pair of neighbours is a token too.
    tokens = [token for token in _terms(text, (1, 2), _NO_NGRAMS) if " " not in token]
    holders = defaultdict(list)
    for token, bucket in zip(tokens, hash_values(tokens, len(coder.lookup)).tolist(), strict=True):
        holders[bucket].append(token)
    for bucket in dict.fromkeys(hash_words([text], len(coder.lookup))[0].tolist()):
        if (place := int(coder.lookup[bucket])) >= 0:
            own = holders.get(bucket, [_UNSPELT])
            yield from ((token, coder.first + place, 1 / len(own)) for token in own)


def _ngrams(coder: Coder, text: str) -> Iterator[tuple[str, int, float]]:
    """A run of characters counts for the words that have it."""
    holders = defaultdict(list)
    for word in _terms(text, (1, 1), _NO_NGRAMS) if coder.plan["char_ngrams"] else ():
        for run in _terms(word, _NO_NGRAMS, coder.plan["char_ngrams"]):
            holders[run].append(word)
    for ngram in coder.text.ngrams(text, coder.first):
        own = holders.get(ngram.words, [ngram.words.strip()]) if ngram.is_characters else [ngram.words]
        yield from ((words, ngram.column, ngram.value / len(own)) for words in own)
