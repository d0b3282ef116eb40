"""The compiled parser against a plain one, on random text."""

import io
import math
import random
from decimal import Decimal, localcontext

import numpy as np
import pytest

from fastlin.io import load_libsvm
from fastlin.io._readers.libsvm import scan_libsvm
from tests.libsvm import plain

SCRAPS = [bytes([byte]) for byte in b" \t\r\n\v\f::..##--++eE0019,_\0!\x80\xff\xba"]
SCRAPS += [b"qid:", b"nan", b"inf", b"Infinity", b"\xef\xbb\xbf", b"9" * 9, b"0" * 20, b"e999", b" 1:1"]


def random_text(rng):
    def number():
        x = rng.gauss(0, 1) * 10 ** rng.choice([0, 0, 3, -7, 40])
        return rng.choice(["1", "0", f"{x!r}", f"{x:.3f}", f"{x:+.18e}", f"{x:.0f}", f"{x:.25E}"])

    lines = []
    for _ in range(rng.randrange(6)):
        indices = rng.sample(range(rng.choice([12, 300, 10**8])), rng.randrange(8))
        pairs = [f"{index}:{number()}" for index in (sorted(indices) if rng.random() < 0.7 else indices)]
        fields = [number(), *[f"qid:{rng.randrange(-5, 99)}"] * (rng.random() < 0.2), *pairs]
        ending = rng.choice(["", "", " ", " # 3:4", "#"]) + rng.choice(["\n", "\r\n", "\r", "\n\n"])
        lines.append(rng.choice([" ", " ", "\t", "  "]).join(fields) + ending)
    text = bytearray("".join(lines).encode())
    for _ in range(rng.choice([0, 0, 1, 1, 2, 5])):
        at = rng.randrange(len(text) + 1)
        text[at : at + rng.choice([0, 0, 1, 1, 1000])] = rng.choice([b"", *SCRAPS])
    return bytes(text)


def check(text):
    """Whether the text is valid."""
    try:
        rows = plain.parse(text)
    except plain.BadLine as bad:
        with pytest.raises(ValueError, match=rf"line {bad}, column \d+: "):
            load_libsvm(io.BytesIO(text))
        return False
    plain.assert_same(*load_libsvm(io.BytesIO(text)), rows)
    return True


@pytest.mark.slow
def test_damaged_text(any_blocks):
    rng = random.Random(0)
    assert 0.3 < np.mean([check(random_text(rng)) for _ in range(1500)]) < 0.8


def test_a_stream_agrees_with_the_whole(any_blocks, write):
    rng = random.Random(1)
    for _ in range(200):
        path = write(random_text(rng) + b"\n1")
        try:
            X, _ = load_libsvm(path)
        except ValueError:
            with pytest.raises(ValueError, match="column"):
                list(scan_libsvm(path).batches())
        else:
            batches = [batch.X for batch in scan_libsvm(path).batches()]
            assert {batch.shape[1] for batch in batches} == {X.shape[1]}
            np.testing.assert_array_equal(np.concatenate([batch.indices for batch in batches]), X.indices)


def hard_numbers(rng, n):
    """Any double in several forms, and the ties between doubles with their nearest neighbours."""
    for _ in range(n):
        x = math.ldexp(rng.random(), rng.choice([rng.randint(-1074, 1023), rng.randint(-20, 70)]))
        yield from (repr(x), f"{x:.17g}", f"{-x:.18e}", f"{x:.15g}", f"{x:.30f}")
        yield f"{rng.randrange(10 ** rng.randint(1, 20))}e{rng.randint(-345, 287)}"
        with localcontext(prec=1200):
            tie = (Decimal(x) + Decimal(math.nextafter(x, math.inf))) / 2
            yield from (str(tie), str(tie.next_plus()), str(tie.next_minus()), f"{tie:.18e}", f"{tie:.19e}")


def test_numbers_are_correctly_rounded():
    edges = "9007199254740993 9007199254740992.5 1e23 8.5e22 5e-324 2e-324 3e-324 2.2250738585072011e-308"
    edges += " 1.7976931348623158e308 -0 -0.0e9 0e99999999999999999999 1e-99999999999999999999 .5 5. 1.e2"
    numbers = [*edges.split(), "0." + "0" * 400 + "1e401", *hard_numbers(random.Random(2), 3000)]
    X, y = load_libsvm(io.BytesIO("".join(f"{number} 1:{number}\n" for number in numbers).encode()))
    expected = np.array([float(number) for number in numbers])
    np.testing.assert_array_equal(X.data.view(np.int64), expected.view(np.int64))
    np.testing.assert_array_equal(y, expected)
