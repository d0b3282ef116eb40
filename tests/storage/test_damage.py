"""Damaged files, and files whose checksum is right but whose content is not."""

import json
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

import fastlin
from tests.storage.cases import FIXTURES, assert_same, build
from tests.storage.fuzz import opened, sealed

WHOLE = (FIXTURES / "v1" / "ridge.fastlin").read_bytes()


def refusal(content, path):
    path.unlink(missing_ok=True)  # Overwriting makes some file systems wait for the disk.
    path.write_bytes(content)
    with pytest.raises(ValueError, match="Cannot load .*model.fastlin") as caught:
        fastlin.load(path)
    return str(caught.value)


def test_every_truncation(path):
    assert "empty" in refusal(b"", path)
    for size in range(1, len(WHOLE)):
        assert "truncated" in refusal(WHOLE[:size], path)
    assert "altered" in refusal(WHOLE + b"\0", path)


def test_a_change_to_any_byte(path):
    for i, byte in enumerate(WHOLE):
        refusal(WHOLE[:i] + bytes([byte ^ 1 << i % 8]) + WHOLE[i + 1 :], path)


def test_other_kinds_of_file(path):
    assert "It is a pickle" in refusal(pickle.dumps(build("ridge")), path)
    assert "not a fastlin model" in refusal(b"a,b,c\n1,2,3\n", path)
    assert "not a fastlin model" in refusal(safetensors.numpy.save({"w": np.ones(2)}), path)
    deep = b'{"a":' + b"[" * 200_000
    assert "not valid JSON" in refusal(len(deep).to_bytes(8, "little") + deep, path)
    with pytest.raises(FileNotFoundError):
        fastlin.load(path.with_name("absent"))


def test_a_newer_version(path):
    newer = WHOLE.replace(b'format_version\\":1', b'format_version\\":9')
    assert "format version 9, from a newer fastlin" in refusal(newer, path)


def test_a_writer_that_follows_the_manual_is_understood(path):
    path.write_bytes(sealed(*opened(FIXTURES / "v1" / "qda.fastlin")))
    assert_same(fastlin.load(FIXTURES / "v1" / "qda.fastlin"), fastlin.load(path))


def changed_tensor(name, change):
    return lambda model, tensors: tensors.update({f"model.{name}": change(tensors[f"model.{name}"])})


def twice(model, tensors):
    model["attributes"]["means_"] = model["state"]["mean"]


@pytest.mark.parametrize(
    ("case", "change", "message"),
    [
        ("logistic", changed_tensor("coef_", lambda a: a[:, :2]), "but n_features_in_ is 3"),
        ("logistic", changed_tensor("coef_", lambda a: a[:2]), "but there are 3 classes"),
        ("logistic", changed_tensor("intercept_", lambda a: a[:2]), r"intercept_ has shape \(2,\)"),
        ("logistic", changed_tensor("classes_", lambda a: a + 2**21), "beyond Unicode"),
        ("logistic_sparse", changed_tensor("coef_.indices", lambda a: a + 1), "index is out of range"),
        ("logistic_sparse", changed_tensor("coef_.indptr", lambda a: a[::-1]), "indptr does not rise"),
        ("gaussian", changed_tensor("var_", np.float32), "dtype float32, not float64"),
        ("gaussian", changed_tensor("state.weight", np.negative), "weight has a negative value"),
        ("categorical", changed_tensor("state.sizes", lambda a: a + 2**62), "counts has shape"),
        (
            "lda_wide",
            changed_tensor("state.row_class", lambda a: a + 1),
            "row_class has a value out of range",
        ),
        ("sgd", changed_tensor("state.last_coef", lambda a: a[:, :2]), "last_coef has shape"),
        ("qda", changed_tensor("state.whitening", lambda a: a[:, :4]), "whitening has shape"),
        ("encoder", changed_tensor("plans_.values[5].values[5]", lambda a: a + 64), "buckets does not rise"),
        ("encoder", lambda m, _: m["attributes"].update(dtype_="int8"), "dtype_ is none of"),
        ("qda", twice, "missing or unknown"),
        ("svm", lambda m, _: m["parameters"]["random_state"]["items"].__setitem__(1, 10**6), "Twister"),
        ("one_vs_one", lambda m, _: m["attributes"]["estimators_"]["items"].pop(), "2 binary models, not 3"),
        ("ridge", lambda m, _: m.update({"class": "load"}), "the class 'load' is unknown"),
        ("ridge", lambda m, _: m["attributes"].update(predict=1), "has no 'predict'"),
        ("ridge", lambda m, _: m["parameters"].update(novelty=1), "has no 'novelty'. A newer fastlin"),
        ("ridge", lambda _, t: t.update(spare=np.ones(1)), "nothing uses the tensor 'spare'"),
        (
            "ridge",
            lambda m, _: m["attributes"].update(coef_={"type": "range", "value": [0, 2**50, 1]}),
            "coef_",
        ),
    ],
)
def test_content_that_disagrees(case, change, message, path):
    document, tensors = opened(FIXTURES / "v1" / f"{case}.fastlin")
    change(document["model"], tensors)
    path.write_bytes(sealed(document, tensors))
    with pytest.raises(ValueError, match=f"The file is invalid.*{message}"):
        fastlin.load(path)


@pytest.mark.slow
def test_fuzzing(tmp_path):
    """In a process of its own, so that a crash is a failure."""
    command = [sys.executable, "-m", "tests.storage.fuzz", "2000", "0", str(tmp_path)]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]
    counts = json.loads(done.stdout.splitlines()[-1])
    assert counts["refused"] > 1000 and counts["used"] > 100
