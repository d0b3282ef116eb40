"""Fuzz the loader: ``python -m tests.storage.fuzz ROUNDS SEED FOLDER``.

Each round changes a fixture and gives it a right checksum. ``load`` must raise a ValueError, or return a
model that can be used without a crash. After a failure, the file is in FOLDER. With ``NUMBA_DISABLE_JIT=1``,
any index out of bounds in a kernel is a failure too.
"""

import copy
import hashlib
import json
import random
import sys
import traceback
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
import safetensors.numpy

import fastlin
from tests.storage.cases import CASES, FIXTURES, life

ODD_VALUES = [
    None,
    True,
    0,
    1,
    -1,
    2,
    7,
    2**31,
    2**62,
    10**30,
    0.5,
    -1e308,
    "",
    "x",
    "F",
    "float32",
    [],
    [[]],
    {},
]
ODD_VALUES += [{"type": "float", "value": "nan"}, {"type": "range", "value": [0, 2**50, 1]}]
ODD_VALUES += [{"type": "object_array", "shape": [0, 2**50], "items": []}]
TENSOR_CHANGES = [
    lambda a: a[:-1],
    lambda a: a[:0],
    lambda a: a[..., :-1],
    lambda a: a[..., :1],
    lambda a: a[None],
    lambda a: a.T,
    lambda a: a.ravel(),
    lambda a: a.ravel()[0],
    lambda a: np.concatenate([a, a]),
    lambda a: np.concatenate([a, a], axis=-1),
    lambda a: a.astype(np.float32),
    lambda a: a.astype(np.int64),
    lambda a: a * 0,
    lambda a: a + a.dtype.type(1),
    lambda a: np.full_like(a, np.nan if a.dtype.kind == "f" else np.iinfo(a.dtype).max),
    lambda a: np.full_like(a, -np.inf if a.dtype.kind == "f" else np.iinfo(a.dtype).min),
]


def opened(file):
    with safetensors.safe_open(file, "np") as content:
        return json.loads(content.metadata()["fastlin"]), safetensors.numpy.load_file(file)


def sealed(document, tensors):
    """A model file, written as the manual says."""
    tensors = {name: np.array(tensor, order="C") for name, tensor in tensors.items()}
    content = safetensors.numpy.save(tensors, {"fastlin": json.dumps(document | {"sha256": "0" * 64})})
    return content.replace(b"0" * 64, hashlib.sha256(content).hexdigest().encode(), 1)


def slots(node):
    """Each list or dict in the JSON, with each of its keys."""
    for key in node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ():
        yield node, key
        yield from slots(node[key])


def mutate(model, tensors, rng):
    places, choice = list(slots(model)), rng.random()
    node, key = rng.choice(places)
    if choice < 0.4 and tensors:
        name = rng.choice(sorted(tensors))
        if tensors[name].size and tensors[name].ndim and tensors[name].dtype != bool:
            tensors[name] = np.asarray(rng.choice(TENSOR_CHANGES)(tensors[name]))
    elif choice < 0.7:
        node[key] = copy.deepcopy(rng.choice(ODD_VALUES))
    elif choice < 0.85:
        other, other_key = rng.choice(places)
        node[key], other[other_key] = copy.deepcopy(other[other_key]), copy.deepcopy(node[key])
    else:
        del node[key]
    used = {node[key] for node, key in slots(model) if key == "tensor" and isinstance(node[key], str)}
    for name in tensors.keys() - used:
        del tensors[name]


def use(model, kind):
    try:
        life(model, kind)
    except IndexError as error:
        if "_kernels" in traceback.extract_tb(error.__traceback__)[-1].filename:
            raise
    except Exception:  # Nonsense may be refused late; what matters is that the process lives.
        pass


def main(rounds, seed, folder):
    warnings.simplefilter("ignore")
    rng, file, counts = random.Random(seed), Path(folder) / "fuzzed.fastlin", Counter()
    originals = {(file.stem, file.parent.name): opened(file) for file in FIXTURES.glob("v*/*.fastlin")}
    for _ in range(rounds):
        name, version = rng.choice(sorted(originals))
        document, tensors = copy.deepcopy(originals[name, version])
        for _ in range(rng.choice([1, 1, 2])):
            mutate(document["model"], tensors, rng)
        file.unlink(missing_ok=True)
        file.write_bytes(sealed(document, tensors))
        try:
            model = fastlin.load(file)
        except ValueError as error:
            assert str(error).startswith("Cannot load"), error
            counts["refused"] += 1
        else:
            use(model, CASES[name][0])
            counts["used"] += 1
    print(json.dumps(counts))


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]), sys.argv[3])
