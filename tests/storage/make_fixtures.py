"""Add the fixtures that the present format version lacks: ``python -m tests.storage.make_fixtures``.

A fixture that exists is never written again. It stands for the files that users hold.
"""

import pickle

import numpy as np

import fastlin
from fastlin._store.pickles import FORMAT_VERSION
from tests.storage import cases, results
from tests.storage.test_values import LABELS, NOTES, VALUES


def main():
    folder = cases.FIXTURES / f"v{FORMAT_VERSION}"
    folder.mkdir(parents=True, exist_ok=True)
    for name, (kind, _) in cases.CASES.items():
        if not (folder / f"{name}.fastlin").exists():
            model = cases.build(name)
            fastlin.save(model, folder / f"{name}.fastlin")
            (folder / f"{name}.pickle").write_bytes(pickle.dumps(model, 4))
            np.savez_compressed(folder / f"{name}.npz", **cases.life(model, kind))
    for name, (make, read) in results.RESULTS.items():
        if not (folder / f"{name}.pickle").exists():
            (folder / f"{name}.pickle").write_bytes(pickle.dumps(make(), 4))
            np.savez_compressed(folder / f"{name}.npz", answer=read(make()))
    if not (file := cases.FIXTURES / f"values-v{FORMAT_VERSION}.fastlin").exists():
        fastlin.save(fastlin.GaussianNB(priors=LABELS + VALUES), file, metadata=NOTES)


if __name__ == "__main__":
    main()
