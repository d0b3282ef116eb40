"""``fastlin.save`` and ``fastlin.load``."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, BinaryIO

import numpy as np

from fastlin.io._atomic import atomic_path
from fastlin.io._model_files import container
from fastlin.io._model_files.values import ValueReader, ValueWriter

# Stops at a dict that holds itself, which the check for JSON then refuses.
_DEEPEST = 8


def save(model: Any, path: str | os.PathLike[str], *, metadata: dict[str, Any] | None = None) -> None:
    """Write a model to a file that every later release of fastlin can load.

    The file holds the parameters, the labels, the feature names and all that ``partial_fit`` and ``merge``
    need. If the write fails or is killed, an earlier file at ``path`` stays whole.

    Parameters
    ----------
    model : estimator
        Any of fastlin's estimators, fitted or not, or a ``Pipeline`` of them.
    path : str or path-like
        Any name will do; the usual suffix is ``.fastlin``.
    metadata : dict, optional
        Notes of your own, as plain JSON values, which `fastlin.io.load_metadata` returns.

    Raises
    ------
    ValueError
        If the model holds something that only pickle can store, such as a function, a subclass or another
        library's estimator. The message names it.
    """
    if isinstance(model, str | os.PathLike):
        raise ValueError("save takes the model first and the path second: fastlin.save(model, path).")
    metadata = _without_numpy(metadata)
    if metadata is not None and not _is_json_object(metadata):
        raise ValueError(
            "metadata must be a dict with string keys, of strings, finite numbers, bools, None, lists and "
            "such dicts."
        )
    writer = ValueWriter()
    try:
        pieces = container.as_bytes(writer.model(model, "model"), writer.tensors, metadata)
    except ValueError as error:
        raise ValueError(f"Cannot save this {type(model).__name__}. {error}") from None
    with atomic_path(path) as temporary, open(temporary, "wb") as file:
        file.writelines(pieces)


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model that ``save`` wrote. No code from the file is run.

    Parameters
    ----------
    path : str or path-like

    Returns
    -------
    estimator
        It predicts as the saved model did, and can go on learning.

    Raises
    ------
    ValueError
        If the file is not a model file, is truncated, altered or inconsistent, or comes from a newer format.
    """
    return load_with_metadata(path)[0]


def load_metadata(path: str | os.PathLike[str]) -> dict[str, Any]:
    """Read the ``metadata`` that ``save`` was given.

    Parameters
    ----------
    path : str or path-like

    Returns
    -------
    dict
        Empty if there was none.
    """
    with _opened(path) as file:
        return container.read(file)[-1]


def load_with_metadata(path: str | os.PathLike[str]) -> tuple[Any, dict[str, Any]]:
    """Both from one read, since the file may be replaced at any time."""
    with _opened(path) as file:
        version, description, tensors, metadata = container.read(file)
        return ValueReader(version, tensors).whole(description), metadata


def _without_numpy(value: Any, depth: int = 0) -> Any:
    """A count or a score that NumPy computed is a plain number to the user."""
    if isinstance(value, np.number | np.bool_) and value.dtype.kind in "biuf":
        return float(value) if value.dtype.kind == "f" else value.item()
    if depth < _DEEPEST and isinstance(value, dict):
        return {key: _without_numpy(item, depth + 1) for key, item in value.items()}
    if depth < _DEEPEST and isinstance(value, list):
        return [_without_numpy(item, depth + 1) for item in value]
    return value


def _is_json_object(value: Any) -> bool:
    with suppress(TypeError, ValueError, RecursionError):
        return isinstance(value, dict) and json.loads(json.dumps(value, allow_nan=False)) == value
    return False


@contextmanager
def _opened(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    name = os.fsdecode(path)
    try:
        with open(name, "rb") as file:
            yield file
    except ValueError as error:
        raise ValueError(f"Cannot load {name!r}. {error}") from None
