"""TF-IDF of word and character n-grams, against a derivation in plain Python."""

import math
import pickle
import re
import unicodedata
from collections import Counter

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastlin
from fastlin import Dataset, TableEncoder
from fastlin._tables import ngrams
from tests.storage.cases import assert_same
from tests.tables.support import dense, encoded, mixed_table

UNSPACED = "[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003ffff]"
ODD = [
    "Win, WIN £100: don't_wait $$5",
    "Straße ＡＢＣ cafe\u0301 CAFÉ ΟΔΟΣ İ ﬁn",
    "好西瓜abc。甜 甜好西 \U00020001瓜",
    "हिन्दी भाषा😀😀",
    "a\x00b\ud800c",
    "ha " * 700,
    f"{'x' * 250} {'y' * 251} z {'é' * 126}",
    " ?! ",
    "",
]


def corpus(n, seed=0):
    rng = np.random.default_rng(seed)
    texts = [" ".join(f"W{k:x}" for k in rng.zipf(1.4, rng.integers(1, 25))) for _ in range(n)]
    return [*texts, *ODD, *texts[:5], *ODD[:3]]


def rewritten(text):
    """The tokens, with one space between them unless a script without spaces had none."""
    out = " "
    for c in unicodedata.normalize("NFKC", text).casefold():
        name = unicodedata.category(c)
        out += c if name[0] in "LMN" else f" {c} " if name in ("Sc", "So") else " "
    out = re.sub(f"({UNSPACED}+)", r" \1 ", out)
    return re.sub(" +", " ", out + " ")


def terms(text, words, characters):
    """The count of each n-gram, by the name that its column would have."""
    text, found = rewritten(text), []
    spans = [match.span() for match in re.finditer(f"{UNSPACED}|[^ ]+", text)]
    for n in range(words[0], words[1] + 1) if words else ():
        found += [("=", text[a[0] : b[1]]) for a, b in zip(spans, spans[n - 1 :], strict=False)]
    for n in range(characters[0], characters[1] + 1) if characters else ():
        windows = (text[i : i + n] for i in range(len(text) - n + 1))
        found += [("~", run.replace(" ", "_")) for run in windows if run != " " and " " not in run[1:-1]]
    return Counter(f"t{mark}{run}" for mark, run in found if len(run.encode()) <= 250)


def derived(texts, new, words, characters, min_count, is_sublinear):
    rows_with = Counter(term for text in texts for term in terms(text, words, characters))
    idf = {term: 1 + math.log((1 + len(texts)) / (1 + n)) for term, n in rows_with.items() if n >= min_count}
    rows = []
    for text in new:
        counts = {term: n for term, n in terms(text, words, characters).items() if term in idf}
        row = {term: idf[term] * (1 + math.log(n) if is_sublinear else n) for term, n in counts.items()}
        rows.append({term: value / math.hypot(*row.values()) for term, value in row.items()})
    return pd.DataFrame(rows, columns=list(idf)).astype(float).fillna(0)


def table(texts):
    return pd.DataFrame({"t": texts}, dtype=object)


@pytest.fixture
def small_shards(monkeypatch):
    monkeypatch.setattr(ngrams, "_NGRAMS_PER_SHARD", 100)
    monkeypatch.setattr(ngrams, "_KEYS_PER_TASK", 50)
    monkeypatch.setattr(ngrams, "_SHARDS_PER_MERGE", 7)


@pytest.mark.usefixtures("small_shards")
@pytest.mark.parametrize(
    ("words", "characters", "min_count", "is_sublinear"),
    [((1, 2), None, 1, True), ((2, 4), None, 2, False), (None, (1, 4), 1, False), ((1, 1), (3, 5), 3, True)],
)
def test_values_and_names(words, characters, min_count, is_sublinear):
    texts, new = corpus(150), corpus(30, seed=1)
    encoder = TableEncoder(
        {"t": "text"},
        word_ngrams=words,
        char_ngrams=characters,
        min_count=min_count,
        sublinear_tf=is_sublinear,
    )
    for found, given in (encoder.fit_transform(table(texts)), texts), (encoder.transform(table(new)), new):
        expected, names = (
            derived(texts, given, words, characters, min_count, is_sublinear),
            encoder.get_feature_names_out(),
        )
        assert sorted(names) == sorted(expected)
        assert_allclose(dense(found), expected[names], rtol=1e-13)
        assert not encoder.sparse_ or (found.has_canonical_format and found.data.all())


def test_a_row_worked_by_hand():
    found = encoded(
        {"t": ["Not good", "good, good", None]},
        {"t": ["not good good new", None]},
        kinds={"t": "text"},
        word_ngrams=2,
    )
    rare = 1 + math.log(3 / 2)
    row = pd.Series({"t=not": rare, "t=good": 1 + math.log(2), "t=not good": rare, "t=good good": rare})
    assert_allclose(found[row.index], [row / np.linalg.norm(row), [0] * 4])
    assert found["t:missing"].tolist() == [0, 1]
    assert found.shape == (2, 5)


def test_the_keys_never_change():
    def key(spelling, flag):
        data = spelling.encode()
        tag = flag | len(data)
        h, data = tag << 55, data + bytes(-len(data) % 16)
        for start in range(0, len(data), 8):
            h ^= int.from_bytes(data[start : start + 8], "little")
            h = (h ^ h >> 30) * 0xBF58476D1CE4E5B9 % 2**64
            h = (h ^ h >> 27) * 0x94D049BB133111EB % 2**64
            h ^= h >> 31
        return h >> 9 << 9 | tag

    text = " ".join("abcdefgé"[k % 8] * k for k in range(1, 40))
    plan = TableEncoder(word_ngrams=2, char_ngrams=(2, 3)).fit([text]).plans_["x0"]
    assert plan["keys"].tolist() == sorted(
        key(words, 256 * flag) for words, flag in ngrams.spelt_ngrams(plan)
    )


@pytest.mark.slow
@pytest.mark.usefixtures("small_shards")
@pytest.mark.parametrize("kinds", [None, {"t": "text"}])
@pytest.mark.parametrize("max_ngrams", [1, 300, 1_500, 10**6])
def test_any_cut_order_or_thread_count_gives_the_same_bits(kinds, max_ngrams, tmp_path):
    rows = pd.DataFrame({"t": [text for text in corpus(300) if "\ud800" not in text] + [None]})

    def new():
        return TableEncoder(kinds, word_ngrams=2, char_ngrams=(3, 3), max_ngrams=max_ngrams)

    with fastlin.num_threads(1):
        expected = dense((whole := new()).fit_transform(rows))
    assert len(whole.statistics_["t"]["ngrams"]["keys"]) <= max_ngrams
    parts = [rows[start : start + 20] for start in range(0, len(rows), 20)][::-1]
    tree = [new().fit(part) for part in parts]
    while len(tree) > 1:
        tree = [*tree[2:], tree[1].merge(tree[0])]
    rows.to_parquet(tmp_path / "rows.parquet")
    sources = (
        rows,
        Dataset.from_batches(lambda: parts),
        fastlin.scan(tmp_path / "rows.parquet"),
        dd.from_pandas(rows, 5),
    )
    with fastlin.num_threads(3):
        for encoder in tree[0], *(new().fit(source) for source in sources):
            assert_same(encoder.plans_, whole.plans_)
            assert_array_equal(dense(encoder.transform(rows)), expected)


def test_pooled_ngrams_share_a_column_under_the_name_of_the_shortest():
    texts = corpus(100)
    exact = TableEncoder(word_ngrams=2, min_count=1).fit(texts)
    pooled = TableEncoder(word_ngrams=2, min_count=1, max_ngrams=100).fit(texts)
    plan, members = exact.plans_["x0"], {}
    for key, count, name in zip(
        plan["keys"].tolist(), plan["counts"], exact.get_feature_names_out(), strict=True
    ):
        members.setdefault(key >> 58, []).append((key % 256, key, count, name))
    assert pooled.get_feature_names_out().tolist() == [min(pool)[3] + "|..." for pool in members.values()]
    # Undo the exact encoder's IDF, and weigh each pool by the sum of its counts.
    n, pool_of = len(texts), np.unique(plan["keys"] >> np.uint64(58), return_inverse=True)[1]
    frequencies = dense(exact.transform(texts[:20])) / (1 + np.log((1 + n) / (1 + plan["counts"])))
    totals = np.bincount(pool_of, plan["counts"]).clip(max=n)
    expected = frequencies @ np.eye(len(members))[pool_of] * (1 + np.log((1 + n) / (1 + totals)))
    assert_allclose(dense(pooled.transform(texts[:20])), expected / np.linalg.norm(expected, axis=1)[:, None])


@pytest.mark.parametrize("max_ngrams", [100, 10**6])
def test_a_text_is_explained_in_its_own_words(max_ngrams):
    texts = corpus(100)
    rows = pd.DataFrame({"a": np.arange(len(texts)) % 2 > 0}).join(table(texts))
    encoder = TableEncoder(
        {"t": "text"}, word_ngrams=2, char_ngrams=(2, 2), min_count=1, max_ngrams=max_ngrams
    ).fit(rows)
    for text in texts[0], *ODD:
        coder = encoder._encoding().coder("t")
        found, total = coder.text.ngrams(text, coder.first), np.zeros(len(encoder.get_feature_names_out()))
        for term in found:
            total[term.column] += term.value
        assert_allclose(total, dense(encoder.transform({"a": False, "t": text}))[0], rtol=1e-13)
        names = [f"t~{t.words.replace(' ', '_')}" if t.is_characters else f"t={t.words}" for t in found]
        assert sorted(names) == sorted(terms(text, (1, 2), (2, 2)))


def test_fit_transform_tokenises_once(monkeypatch):
    seen = []

    class Recorded(ngrams.Counts):
        def __init__(self, texts, *orders):
            seen.extend(texts)

    monkeypatch.setattr(ngrams, "Counts", Recorded)
    TableEncoder(word_ngrams=2).fit_transform(texts := corpus(50))
    assert sorted(seen) == sorted(set(texts))


def test_only_text_changes_in_a_mixed_table(tmp_path):
    rows = mixed_table()
    encoder = TableEncoder(word_ngrams=2)
    found = pd.DataFrame(dense(encoder.fit_transform(rows)), columns=encoder.get_feature_names_out())
    plain, alone = encoded(rows), encoded(rows[["note"]], word_ngrams=2)
    others = [name for name in plain if not name.startswith("note")]
    assert sorted(found) == sorted([*others, *alone])
    assert_array_equal(found[others], plain[others])
    assert_array_equal(found[alone.columns], alone)
    fastlin.save(encoder, tmp_path / "encoder")
    for twin in fastlin.load(tmp_path / "encoder"), pickle.loads(pickle.dumps(encoder)):
        assert_array_equal(dense(twin.transform(rows)), found)


def test_a_list_of_strings_is_text_however_short():
    assert list(encoded(["Good", "good"], word_ngrams=1)) == ["x0=good"]
    assert list(encoded(["Good", "good"], word_ngrams=1, kinds={0: "category"})) == ["x0=Good", "x0=good"]


def test_one_row_has_the_bits_that_it_has_among_many():
    texts = [*corpus(20), None]
    encoder = TableEncoder(word_ngrams=2, char_ngrams=3).fit(texts)
    named = TableEncoder({"t": "text"}, word_ngrams=2, char_ngrams=3).fit(table(texts))
    for text, row in zip(texts, dense(encoder.transform(texts)), strict=True):
        assert_array_equal(dense(encoder.transform([text])), [row])
        assert_array_equal(dense(named.transform({"t": text})), [row])


def test_texts_of_unknown_words_are_reported():
    encoder = TableEncoder(word_ngrams=1).fit(["a b", "b c"] * 10)
    with pytest.warns(UserWarning, match="x0"):
        encoder.transform(["d e"] * 10)


def test_texts_without_tokens():
    encoder = TableEncoder(word_ngrams=2).fit(["?", ""])
    assert encoder.transform(["a b"]).shape == (1, 0)
    assert encoder.partial_fit(["a"]).transform(np.empty((0, 1), object)).shape == (0, 1)


@pytest.mark.parametrize(
    "parameters",
    [{"word_ngrams": value} for value in (0, (2, 1), (1, 2, 3), "2", 1.5, True, (1, 17))]
    + [{"char_ngrams": (0, 3)}, {"max_ngrams": 0}, {"sublinear_tf": "yes"}],
)
def test_bad_parameters(parameters):
    with pytest.raises(ValueError, match=next(iter(parameters))):
        TableEncoder(**parameters).fit(["a b"])


@pytest.mark.parametrize("later", [{"word_ngrams": 3}, {"word_ngrams": None}, {"max_ngrams": 9}])
def test_rows_that_were_counted_differently_do_not_merge(later):
    with pytest.raises(ValueError, match=f"two values of {next(iter(later))}"):
        TableEncoder(word_ngrams=2).fit(["a b"]).set_params(**later).partial_fit(["b c"])
