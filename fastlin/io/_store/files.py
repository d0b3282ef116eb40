"""``fastlin.save`` and ``fastlin.load``."""

import os
from typing import Any

from fastlin._atomic import atomic_path
from fastlin.io._store import container
from fastlin.io._store.values import Reader, Writer


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a model to a file that every later release of fastlin can load.

    The file holds the parameters, the labels, the feature names and all that ``partial_fit`` and ``merge``
    need. If the write fails or is killed, an earlier file at ``path`` stays whole.

    Parameters
    ----------
    model : estimator
        Any of fastlin's estimators, fitted or not, or a ``Pipeline`` of them.
    path : str or path-like
        Any name will do; the usual suffix is ``.fastlin``.

    Raises
    ------
    ValueError
        If the model holds something that only pickle can store, such as a function, a subclass or another
        library's estimator. The message names it.
    """
    writer = Writer()
    try:
        pieces = container.as_bytes(writer.model(model, "model"), writer.tensors)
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
    name = os.fsdecode(path)
    try:
        with open(name, "rb") as file:
            version, description, tensors = container.read(file)
        return Reader(version, tensors).whole(description)
    except ValueError as error:
        raise ValueError(f"Cannot load {name!r}. {error}") from None
