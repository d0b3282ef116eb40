"""How a kind of estimator is stored, and the tools with which its schema checks a record."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import scipy.sparse as sp

from fastlin._types import Array

Values = dict[str, Any]
# None stands for any size.
Shape = tuple[int | None, ...]


class Fields:
    """The attributes and state of a record. What a schema asks for is checked; the rest is ``unread``.

    Names of attributes end in an underscore, and those of state do not.
    """

    def __init__(self, values: Values) -> None:
        self._values, self.unread = values, set(values)

    def __contains__(self, name: str) -> bool:
        return name in self._values

    def allow(self, *names: str) -> None:
        """Accept these attributes unchecked. They only report on the fit, and may be absent."""
        self.unread.difference_update(names)

    def get(self, name: str, *types: type) -> Any:
        require(name in self._values, f"{name} is missing")
        self.unread.discard(name)
        value = self._values[name]
        require(not types or isinstance(value, types), f"{name} has the wrong type, {type(value).__name__}")
        return value

    def floats(self, name: str, *shape: int | None) -> Array:
        """An array that a kernel may be given."""
        return array_of(self.get(name), name, np.float64, shape)

    def weights(self, name: str, *shape: int | None) -> Array:
        values = self.floats(name, *shape)
        require(not (values < 0).any(), f"{name} has a negative value")
        return values

    def integers(self, name: str, size: int | None, least: int, below: float = np.inf) -> Array:
        values = array_of(self.get(name), name, np.int64, (size,))
        require(((values >= least) & (values < below)).all(), f"{name} has a value out of range")
        return values

    def numbers(self, name: str, *shapes: Shape) -> tuple[int, ...]:
        """The shape of numbers that the user may have set, in any form."""
        value = self.get(name)
        if not sp.issparse(value):
            require(_is_numeric(value), f"{name} does not hold numbers")
            value = np.asarray(value)
        _require_shape(name, value.shape, shapes)
        return value.shape

    def optional(self, name: str, *shapes: Shape) -> None:
        if name in self:
            self.numbers(name, *shapes)

    def tables(self, name: str, shapes: Iterable[Shape]) -> None:
        """A list of arrays of these shapes."""
        tables, shapes = self.get(name, list), list(shapes)
        require(len(tables) == len(shapes), f"{name} has {len(tables)} entries, not {len(shapes)}")
        for i, (table, shape) in enumerate(zip(tables, shapes, strict=True)):
            array_of(table, f"{name}[{i}]", np.float64, shape)

    def count_classes(self, least: int = 1) -> int:
        classes = self.get("classes_", np.ndarray, list)
        is_flat = isinstance(classes, list) or classes.ndim == 1
        require(is_flat and len(classes) >= least, f"classes_ is not a list of {least} or more labels")
        require_distinct("classes_", classes if isinstance(classes, list) else classes.tolist())
        return len(classes)

    def count_columns(self) -> int:
        d = self.get("n_features_in_", int, np.integer)
        require(d >= 1 and not isinstance(d, bool), "n_features_in_ is not a count of 1 or more")
        self.check_names(d)
        if "zero_based_" in self:
            self.get("zero_based_", bool)
        return int(d)

    def check_names(self, d: int) -> None:
        if "feature_names_in_" in self:
            names = self.get("feature_names_in_", np.ndarray, list)
            shape = (len(names),) if isinstance(names, list) else names.shape
            _require_shape("feature_names_in_", shape, [(d,)])
            require(all(isinstance(name, str) for name in names), "feature_names_in_ does not hold strings")


class ModelSchema:
    """What is stored of a fitted estimator: its public attributes as they are, and ``state`` for the rest."""

    # The attributes that are not stored, since ``unpack`` builds them again.
    private: tuple[str, ...] = ()

    def pack(self, model: Any) -> Values:
        """The state, under its stable names."""
        return {}

    def check(self, fields: Fields) -> None:
        """Read every field, and raise a ValueError unless ``unpack`` and the kernels can trust them."""
        raise NotImplementedError

    def check_pickle(self, fields: Fields) -> None:
        """Raise unless ``unpack`` can be trusted with a model that its user may have changed by hand."""
        self.check(fields)

    def unpack(self, fields: Values) -> Values:
        """The private attributes, from the public ones and the state."""
        return {}

    def check_parameters(self, parameters: Values) -> None:
        """Check the parameters that prediction or printing uses. The next fit checks the others."""


def require(condition: Any, problem: str) -> None:
    if not condition:
        raise ValueError(problem)


def array_of(value: Any, name: str, dtype: type, shape: Shape) -> Array:
    if not (isinstance(value, np.ndarray) and value.dtype == dtype):
        raise ValueError(f"{name} is not an array of {np.dtype(dtype)}")
    _require_shape(name, value.shape, [shape])
    return value


def require_distinct(name: str, labels: list[Any]) -> None:
    try:
        require(len(set(labels)) == len(labels), f"{name} lists a value twice")
    except TypeError:
        raise ValueError(f"{name} holds something that cannot be a label") from None


def _require_shape(name: str, found: tuple[int, ...], shapes: Iterable[Shape]) -> None:
    for shape in shapes:
        if found == shape or (
            len(found) == len(shape) and all(n in (None, size) for n, size in zip(shape, found, strict=True))
        ):
            return
    expected = " or ".join(str(shape).replace("None", "any") for shape in dict.fromkeys(shapes))
    raise ValueError(f"{name} has shape {found}, but the rest of the model needs {expected}")


def _is_numeric(value: Any) -> bool:
    """Asked before NumPy converts a list, in which a range could stand for any amount of memory."""
    if isinstance(value, list | tuple):
        return all(map(_is_numeric, value))
    return isinstance(value, int | float | np.generic | np.ndarray) and np.asarray(value).dtype.kind in "biuf"
