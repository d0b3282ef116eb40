import numpy as np
import pyarrow as pa

import fastlin


def write(folder, content, name="data.csv", encoding="utf-8"):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
    return path


def gather(dataset):
    """The whole of X, y and the weights. It fails if batches differ in type."""
    batches = list(dataset.batches())
    parts = list(zip(*batches, strict=True))
    for arrays in parts:
        assert len({array.dtype for array in arrays if isinstance(array, np.ndarray)}) <= 1
    X = np.concatenate(parts[0]) if isinstance(parts[0][0], np.ndarray) else pa.concat_tables(parts[0])
    return X, *(None if arrays[0] is None else np.concatenate(arrays) for arrays in parts[1:])


def read(path, **options):
    """The features as a dict of lists."""
    return gather(fastlin.scan(path, **options))[0].to_pydict()


def overrides(dataset):
    return {name: value for name, value in dataset.detected.items() if name != "columns"}
