import bz2
import gzip
import io
import json
import lzma
import zipfile
from types import SimpleNamespace as Model

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.datasets import load_svmlight_file

import fastlin
from benchmarks.workloads import data_file
from fastlin._ext import libsvm
from fastlin.io import load_libsvm
from fastlin.io._readers import libsvm_blocks
from fastlin.io._readers.libsvm import scan_libsvm

CLEAN = "+1 1:0.5 3:-2\n-1\n2 2:1e3 4:1\n"
DENSE = [[0.5, 0, -2, 0], [0, 0, 0, 0], [0, 1000, 0, 1]]


def zipped(*names):
    with zipfile.ZipFile(archive := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as file:
        for name in names:
            file.writestr(name, CLEAN)
    return archive.getvalue()


PACKED = {
    "gzip": gzip.compress(CLEAN.encode()),
    "bz2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "zip": zipped("data", "__MACOSX/._data"),
}
FORMS = {
    "clean": CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "BOM": "\ufeff" + CLEAN,
    "UTF-16": f"# é\n{CLEAN}".encode("utf-16"),
    "tabs": CLEAN.replace(" ", "\t"),
    "padded": " " + CLEAN.replace(" ", "  ").replace("\n", " \n\n "),
    "no final newline": CLEAN[:-1],
    "comments": "# 9:9\n" + CLEAN.replace("\n", "#0:1 x\n"),
    "qid": "+1 qid:7 1:0.5 3:-2\n-1 qid:7\n2 qid:8 2:1e3 4:1\n",
    "zero-based": "+1 0:0.5 2:-2\n-1\n2 1:1e3 3:1\n",
    "unsorted": "+1 3:-2 1:0.5\n-1\n2 4:1 2:1e3\n",
    **PACKED,
}


def gathered(dataset):
    batches = list(dataset.batches())
    return sp.vstack([batch.X for batch in batches]), np.concatenate([batch.y for batch in batches])


@pytest.fixture(params=["load", "scan"])
def read(request, any_blocks):
    return load_libsvm if request.param == "load" else lambda *a, **k: gathered(scan_libsvm(*a, **k))


@pytest.mark.parametrize("form", FORMS)
def test_forms(read, write, form):
    X, y = read(write(FORMS[form]))
    assert (X.toarray().tolist(), y.tolist()) == (DENSE, [1, -1, 2])


@pytest.mark.parametrize(
    ("line", "options", "message"),
    [
        ("spam 1:1", {}, "1: the label 'spam' is not a number"),
        ("1,2 1:1", {}, "1: the label '1,2' is not a number. Several labels"),
        ("1:1 2:1", {}, "1: the row begins with '1:1', and has no label"),
        ("1 1:1 2", {}, "7: '2' is not index:value"),
        ("1 -3:1", {}, "3: '-3:1' is not index:value"),
        ("1 1: 2", {}, "5: the value is missing"),
        ("1 1:0,5", {}, "5: the value '0,5' is not a number. Use a decimal point"),
        ("1 1:1e999", {}, "5: the value '1e999' is too large"),
        ("1 qid:x 1:1", {}, "3: 'qid:x' is not a query id"),
        ("1 1:1 qid:3", {}, "7: 'qid:3' must come directly after the label"),
        ("1 2:1 12:2 2:1", {}, "12: index 2 is in this row twice"),
        ("1 2000000000:1", {}, "3: index 2000000000 is beyond the limit of 100,000,000"),
        (f"1 {2**64 + 1}:1", {}, f"3: index {2**64 + 1} is beyond the limit"),
        ("1 0:1", {"zero_based": False}, "3: there is an index 0"),
        ("1 6:1", {"n_features": 5}, "3: index 6 is beyond n_features=5"),
        ("1 5:1", {"n_features": 5, "zero_based": True}, "3: index 5 is beyond n_features=5, counted from 0"),
        ("1 0:1 5:1", {"n_features": 5}, "7: index 5 is beyond n_features=5, counted from 0"),
    ],
)
def test_an_error_names_its_place(read, write, line, options, message):
    with pytest.raises(ValueError, match=f"data.svm, line 6, column {message}"):
        read(write(f"# title\r\n\r\n{CLEAN}{line}\n{CLEAN}"), **options)


def test_the_base_is_one_decision_for_all_files(read, write):
    X, _ = read([write("1 1:5\n" * 9, "a"), write("1 2:6\n" * 9 + "1 0:7", "b")])
    assert X.toarray()[[0, 9, 18]].tolist() == [[0, 5, 0], [0, 0, 6], [7, 0, 0]]


def test_width(read, write):
    path = write(CLEAN)
    assert read(path, n_features=6)[0].toarray().tolist() == [[*row, 0, 0] for row in DENSE]
    assert read(path, zero_based=True)[0].toarray().tolist() == [[0, *row] for row in DENSE]
    assert read(path, n_features=2, ignore_extra=True)[0].toarray().tolist() == [row[:2] for row in DENSE]
    assert read(write("1 2000000000:1"), n_features=2_000_000_000)[0].indices.tolist() == [1_999_999_999]


def test_no_rows(write):
    assert load_libsvm(write("# nothing\n"), n_features=3)[0].shape == (0, 3)
    with pytest.raises(ValueError, match="data.svm has no rows"):
        gathered(scan_libsvm(write("# nothing\n")))


def test_a_model_gives_its_width_and_base(write):
    dataset = scan_libsvm(write("1 2:5\n"))
    assert gathered(dataset._fitted_to(Model(n_features_in_=3)))[0].toarray().tolist() == [[0, 5, 0]]
    zero_based = Model(n_features_in_=3, zero_based_=True)
    assert gathered(dataset._fitted_to(zero_based))[0].toarray().tolist() == [[0, 0, 5]]
    with pytest.raises(ValueError, match="line 1, column 3: index 2 is beyond the model's 1 features"):
        gathered(dataset._fitted_to(Model(n_features_in_=1)))


def test_a_scan_is_lazy_and_looks_ahead_once(write, monkeypatch):
    parse, calls = libsvm.parse, []
    monkeypatch.setattr(libsvm, "parse", lambda *args: calls.append(len(args) > 7) or parse(*args))
    dataset = scan_libsvm(write(CLEAN))
    assert calls == []
    gathered(dataset), gathered(dataset)
    assert dict(dataset.detected) == {"format": "libsvm", "n_features": 4, "zero_based": False}
    assert calls == [False, True, True]


def test_a_long_line_is_read_up_to_the_limit(read, write, monkeypatch):
    monkeypatch.setattr(libsvm_blocks, "MAX_LINE_BYTES", 9 << 20)
    assert read(write(CLEAN + "1 1:1".ljust(9 << 20) + "\r\n"))[0].shape == (4, 4)
    with pytest.raises(ValueError, match="line 4: the line is longer than the limit of 9 MiB"):
        read(write(CLEAN + "1 1:1".ljust(10 << 20)))


@pytest.mark.parametrize("kind", PACKED)
def test_a_damaged_archive(write, kind):
    with pytest.raises(ValueError, match=f"data.svm: the {kind} "):
        load_libsvm(write(PACKED[kind][:-30]))


def test_an_archive_of_several_files(write):
    with pytest.raises(ValueError, match=r"holds 2 files \(a, b\)"):
        load_libsvm(write(zipped("a", "b")))


def test_dtype(any_blocks, write):
    X, _ = load_libsvm(write(CLEAN), dtype=np.float32)
    assert (X.dtype, X.toarray().tolist()) == (np.float32, DENSE)
    assert load_libsvm(write("1 1:200"), dtype=np.uint8)[0].data.tolist() == [200]
    with pytest.raises(ValueError, match="0.5, which int32 cannot hold"):
        load_libsvm(write(CLEAN), dtype=np.int32)
    with pytest.raises(ValueError, match="column 5: the value '1e39' is too large"):
        load_libsvm(write("1 1:1e39"), dtype=np.float32)


def test_query_ids(any_blocks, write):
    assert load_libsvm(write(FORMS["qid"]), query_id=True)[2].tolist() == [7, 7, 8]
    assert load_libsvm(write(CLEAN), query_id=True)[2].tolist() == []
    with pytest.raises(ValueError, match=r"row 3 \(from 0\) has no qid"):
        load_libsvm(write(FORMS["qid"] + CLEAN), query_id=True)


@pytest.mark.parametrize(
    "option", [{"n_features": 0}, {"n_features": 2.0}, {"zero_based": "yes"}, {"dtype": complex}]
)
def test_bad_options(write, option):
    with pytest.raises(ValueError, match=f"{next(iter(option))} must be"):
        load_libsvm(write(CLEAN), **option)


def test_file_objects(write):
    with gzip.open(write(PACKED["gzip"])) as file:
        assert load_libsvm(file)[0].toarray().tolist() == DENSE
    with pytest.raises(ValueError, match="mode 'rb'"):
        load_libsvm(io.StringIO(CLEAN))


@pytest.mark.parametrize("name", ["heart_scale", "dermatology_zero_based.train"])
def test_files_as_saved(name):
    facts = json.loads(data_file("as_saved/expected.json").read_bytes())[name]
    X, y = load_libsvm(data_file(f"as_saved/{name}"))
    assert (*X.shape, X.nnz) == (facts["rows"], facts["columns"], facts["entries"])
    assert X.sum() == pytest.approx(facts["sum_of_values"], abs=1e-5)
    assert {label: (y == float(label)).sum() for label in facts["label_counts"]} == facts["label_counts"]


@pytest.mark.parametrize("threads", [1, 3])
def test_a9a_as_scikit_learn_reads_it(threads):
    path = data_file("large/a9a/a9a.t")
    with fastlin.num_threads(threads):
        X, y = load_libsvm(path, n_features=123)
    theirs, labels = load_svmlight_file(path, n_features=123)
    assert (type(X), X.shape, (theirs != X).nnz) == (type(theirs), theirs.shape, 0)
    np.testing.assert_array_equal(y, labels)


def test_a_fitted_model_takes_a_file_of_another_width(write):
    model = fastlin.MultinomialNB().fit(fastlin.scan(write("1 1:3\n2 2:3\n3 3:3\n", "train")))
    assert model.predict(fastlin.scan(write("0 2:1\n0 1:1\n"))).tolist() == [2, 1]
    wider = write("3 3:1 9:1\n")
    with pytest.raises(ValueError, match="index 9 is beyond the model's 3 features"):
        model.score(fastlin.scan(wider))
    assert model.score(fastlin.scan(wider, ignore_extra=True)) == 1
