"""Between Python values and the JSON and tensors of a model file. Only the types listed here can be built."""

import math
import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import scipy.sparse as sp

from fastlin._store import records
from fastlin._store.schema import require
from fastlin._types import Array
from fastlin.io._model_files.classes import class_named, is_storable, schema_for
from fastlin.io._model_files.scalars import BY_TAG, scalar_for

# Readers in other languages hold a JSON number in a double.
_GREATEST_EXACT = 2**53
_MOST_DEPTH = 64
_NUMBERS = (
    "bool",
    "float16",
    "float32",
    "float64",
    *(f"{u}int{n}" for u in ("", "u") for n in (8, 16, 32, 64)),
)
_TIME = re.compile(r"(datetime|timedelta)64(\[([1-9]\d{0,5})?(Y|M|W|D|h|m|s|ms|us|ns|ps|fs|as)\])?")
# The dtype that holds one character of each kind of text, and NumPy's letter for that kind.
_TEXT: dict[str, tuple[np.dtype[Any], str]] = {
    "str": (np.dtype(np.uint32), "U"),
    "bytes": (np.dtype(np.uint8), "S"),
}
_LAST_CODE_POINT = 0x10FFFF
_SPARSE = {cls.__name__: cls for cls in (sp.csr_matrix, sp.csr_array, sp.csc_matrix, sp.csc_array)}
_COLLECTIONS: dict[str, type] = {"tuple": tuple, "set": set, "frozenset": frozenset}
_TWISTER_WORDS = 624
# What NumPy, SciPy, pandas and the standard library raise at a value that makes no sense.
_NONSENSE = (
    ValueError,
    TypeError,
    AttributeError,
    LookupError,
    ArithmeticError,
    OSError,
    NotImplementedError,
)


class ValueWriter:
    """Turns values into JSON, and collects their tensors. ``place`` names a value in errors and tensors."""

    def __init__(self) -> None:
        self.tensors: dict[str, Array] = {}
        self._depth = 0

    def model(self, model: Any, place: str) -> dict[str, Any]:
        if not is_storable(type(model)):
            raise _foreign(model, place)
        # The parameters come first, so that a foreign object is refused for what it is.
        parameters = self._named(model.get_params(deep=False), place)
        record = records.record_of(model, schema_for(type(model)), place)
        return {
            "type": "estimator",
            "class": record.name,
            "parameters": {name: parameters[name] for name in record.parameters},
            "attributes": self._named(record.attributes, place),
            "state": self._named(record.state, f"{place}.state"),
        }

    def _named(self, values: dict[str, Any], place: str) -> dict[str, Any]:
        return {name: self.value(value, f"{place}.{name}") for name, value in values.items()}

    def value(self, value: Any, place: str) -> Any:
        cls = type(value)
        if (
            value is None
            or cls in (bool, str)
            or (cls is int and abs(value) <= _GREATEST_EXACT)
            or (cls is float and math.isfinite(value))
        ):
            return value
        self._depth += 1
        if self._depth > _MOST_DEPTH:
            raise ValueError(f"{place[:100]} holds itself, or is nested over {_MOST_DEPTH} deep. Use pickle.")
        node = self._compound(value, place)
        self._depth -= 1
        return node

    def _items(self, values: Any, place: str) -> list[Any]:
        return [self.value(value, f"{place}[{i}]") for i, value in enumerate(values)]

    def _compound(self, value: Any, place: str) -> Any:
        cls = type(value)
        if cls is list:
            return self._items(value, place)
        if cls is tuple:
            return {"type": "tuple", "items": self._items(value, place)}
        if cls in (set, frozenset):
            return {"type": cls.__name__, "items": self._items(sorted(value, key=repr), place)}
        if cls is dict:
            keys, values = self._items(value, f"{place}.keys"), self._items(value.values(), f"{place}.values")
            return {"type": "dict", "keys": keys, "values": values}
        if cls in (np.ndarray, np.memmap):
            return self._array(np.asarray(value), place)
        if isinstance(value, np.generic):
            return self._numpy_scalar(value, place)
        if isinstance(value, np.dtype) and value.name in _NUMBERS:
            return {"type": "dtype", "value": value.name}
        if cls is type and issubclass(value, np.generic) and value.__name__ in _NUMBERS:
            return {"type": "scalar_type", "value": value.__name__}
        if sp.issparse(value) and value.ndim == 2:
            return self._sparse(value if value.format == "csc" else value.tocsr(), place)
        if cls is np.random.RandomState and value.get_state(legacy=False)["bit_generator"] == "MT19937":
            _, key, position, has_normal, normal = value.get_state()
            parts = [key, int(position), float(normal) if has_normal else None]
            return {"type": "random_state", "items": self._items(parts, place)}
        if scalar := scalar_for(cls):
            try:
                plain = scalar.plain(value)
            except ValueError as error:
                raise ValueError(f"{place} cannot be stored: {error}. Use pickle.") from None
            return {"type": scalar.tag, "value": self.value(plain, place)}
        return self.model(value, place)

    def _numpy_scalar(self, value: Any, place: str) -> dict[str, Any]:
        name = _dtype_name(value.dtype, place)
        plain = value.astype(np.int64) if _TIME.fullmatch(name) else value
        return {"type": "scalar", "dtype": name, "value": self.value(plain.item(), place)}

    def _array(self, array: Array, place: str) -> dict[str, Any]:
        if array.dtype.kind in "OT":
            kind = "object_array" if array.dtype.kind == "O" else "string_array"
            items = self._items(array.ravel().tolist(), place)
            return {"type": kind, "shape": list(array.shape), "items": items}
        name = _dtype_name(array.dtype, place)
        node = {"type": "array", "dtype": name, "tensor": place}
        tensor = np.asarray(array, array.dtype.newbyteorder("="), order="C")
        if name in _TEXT:
            character = _TEXT[name][0]
            shape = (*array.shape, array.itemsize // character.itemsize)
            tensor = tensor.reshape(-1).view(character).reshape(shape)
        elif name not in _NUMBERS:
            tensor = tensor.view(np.int64)
        self.tensors[place] = tensor
        # The kernels add in the order of memory, so the last bit of a score depends on it.
        return node | {"order": "F"} if array.flags.f_contiguous and not array.flags.c_contiguous else node

    def _sparse(self, matrix: Any, place: str) -> dict[str, Any]:
        kind = f"{matrix.format}_{'array' if isinstance(matrix, sp.sparray) else 'matrix'}"
        arrays = {"data": matrix.data[: matrix.nnz], "indices": matrix.indices[: matrix.nnz]}
        arrays["indptr"] = matrix.indptr
        parts = {name: self._array(array, f"{place}.{name}") for name, array in arrays.items()}
        return {"type": "sparse", "format": kind, "shape": [int(n) for n in matrix.shape], **parts}


def _dtype_name(dtype: np.dtype[Any], place: str) -> str:
    name = {"U": "str", "S": "bytes"}.get(dtype.kind, dtype.name)
    if not (name in _NUMBERS or name in _TEXT or _TIME.fullmatch(name)):
        raise ValueError(
            f"{place} has dtype {dtype}, which a model file cannot hold. Convert it, or use pickle."
        )
    return name


def _foreign(value: Any, place: str) -> ValueError:
    is_named = callable(value) and hasattr(value, "__qualname__")
    named = value if is_named else type(value)
    name = f"{getattr(named, '__module__', None) or 'builtins'}.{named.__qualname__}".removeprefix(
        "builtins."
    )
    return ValueError(
        f"{place} is {'the callable' if is_named else 'a'} {name}. A model file holds only fastlin's own "
        f"estimators, a Pipeline of them, and plain data, so that loading runs no code. {_way_out(value)}"
    )


def _way_out(value: Any) -> str:
    if isinstance(value, Mapping) or (hasattr(value, "tolist") and not callable(value)):
        return "Give a plain dict, list or array in its place with set_params, or use pickle."
    if hasattr(value, "best_estimator_"):
        return "Save its best_estimator_, or use pickle."
    return "Use pickle instead."


class _Invalid(ValueError):
    """An error that already names its place."""


class ValueReader:
    """Builds values from untrusted JSON. A tensor may be used once, so a small file cannot fill memory."""

    def __init__(self, version: int, tensors: dict[str, Array]) -> None:
        self._version, self._tensors, self._depth = version, tensors, 0

    def whole(self, node: Any) -> Any:
        model = self.value(node, "model")
        if not is_storable(type(model)):
            raise ValueError("The file is invalid: it describes no estimator.")
        if self._tensors:
            raise ValueError(f"The file is invalid: nothing uses the tensor {min(self._tensors)!r}.")
        return model

    def value(self, node: Any, place: str) -> Any:
        if type(node) not in (list, dict):
            return node
        self._depth += 1
        try:
            require(self._depth <= _MOST_DEPTH + 1, "the values are nested too deeply")
            value = self._items(node, place) if type(node) is list else self._tagged(node, place)
        except _Invalid:
            raise
        except _NONSENSE as error:
            reason = f"{error} is missing or unknown" if isinstance(error, KeyError) else str(error)
            raise _Invalid(f"The file is invalid at {place[:200]}: {reason[:400].rstrip('.')}.") from None
        self._depth -= 1
        return value

    def _items(self, nodes: Any, place: str) -> list[Any]:
        require(type(nodes) is list, "the items are not a list")
        return [self.value(node, f"{place}[{i}]") for i, node in enumerate(nodes)]

    def _tagged(self, node: dict[str, Any], place: str) -> Any:
        match node["type"]:
            case "estimator":
                return self._model(node, place)
            case "tuple" | "set" | "frozenset":
                return _COLLECTIONS[node["type"]](self._items(node["items"], place))
            case "dict":
                keys, values = (self._items(node[part], f"{place}.{part}") for part in ("keys", "values"))
                require(len(set(keys)) == len(keys) == len(values), "the keys and values do not pair up")
                return dict(zip(keys, values, strict=True))
            case "array":
                return self._array(node)
            case "object_array" | "string_array":
                return self._listed_array(node, place)
            case "scalar":
                return _numpy_scalar(node["dtype"], self.value(node["value"], place))
            case "dtype" | "scalar_type":
                require(node["value"] in _NUMBERS, "the dtype is unknown")
                return np.dtype(node["value"]) if node["type"] == "dtype" else np.dtype(node["value"]).type
            case "sparse":
                parts = (self._array(node[name]) for name in ("data", "indices", "indptr"))
                return _sparse(node["format"], _shape(node["shape"]), *parts)
            case "random_state":
                return _random_state(*self._items(node["items"], place))
        return BY_TAG[node["type"]].rebuilt(self.value(node["value"], place))

    def _model(self, node: dict[str, Any], place: str) -> Any:
        sections = []
        for section in ("parameters", "attributes", "state"):
            require(type(node[section]) is dict, f"{section} is not a JSON object")
            sections.append({name: self.value(v, f"{place}.{name}") for name, v in node[section].items()})
        if (cls := class_named(node["class"])) is None:
            raise ValueError(f"the class {node['class']!r} is unknown. {records.MAYBE_NEWER}")
        return records.model_of(cls, schema_for(cls), records.Record(node["class"], *sections), self._version)

    def _array(self, node: dict[str, Any]) -> Array:
        name, tensor = node["dtype"], self._tensors.pop(node["tensor"])
        require(name in _NUMBERS or name in _TEXT or _TIME.fullmatch(name), f"the dtype {name!r} is unknown")
        stored = name if name in _NUMBERS else _TEXT[name][0].name if name in _TEXT else "int64"
        require(tensor.dtype.name == stored, f"the tensor has dtype {tensor.dtype}, not {stored}")
        require(name != "bool" or (tensor.view(np.uint8) <= 1).all(), "a bool is neither 0 nor 1")
        require(name != "str" or (tensor <= _LAST_CODE_POINT).all(), "a character is beyond Unicode")
        if name in _TEXT:
            require(tensor.ndim and tensor.shape[-1], "the text has no width")
            tensor = tensor.view(f"{_TEXT[name][1]}{tensor.shape[-1]}")[..., 0]
        else:
            tensor = tensor.view(name)
        require(node.get("order", "C") in ("C", "F"), "the order is neither 'C' nor 'F'")
        return np.array(tensor, order=node.get("order", "C"))

    def _listed_array(self, node: dict[str, Any], place: str) -> Array:
        items = self._items(node["items"], place)
        array = np.fromiter(items, object, len(items)).reshape(_shape(node["shape"]))
        if node["type"] == "object_array":
            return array
        require(all(type(item) is str for item in items), "an item is not a string")
        return array.astype(np.dtypes.StringDType()) if hasattr(np.dtypes, "StringDType") else array


def _shape(node: Any) -> tuple[int, ...]:
    require(type(node) is list and all(type(n) is int and n >= 0 for n in node), "the shape is not sizes")
    return tuple(node)


@np.errstate(over="raise")
def _numpy_scalar(name: str, value: Any) -> Any:
    require(name in _NUMBERS or name in _TEXT or _TIME.fullmatch(name), f"the dtype {name!r} is unknown")
    dtype = np.dtype(name)
    expected = {"b": bool, "f": float, "U": str, "S": bytes}.get(dtype.kind, int)
    require(type(value) is expected, f"the value is not of dtype {name}")
    return np.int64(value).view(dtype) if dtype.kind in "mM" else dtype.type(value)


def _sparse(kind: str, shape: tuple[int, ...], data: Array, indices: Array, indptr: Array) -> Any:
    """SciPy trusts the indices, and would write out of bounds."""
    cls = _SPARSE[kind]
    require(len(shape) == 2, "a sparse matrix has two dimensions")
    lines, length = shape if kind.startswith("csr") else shape[::-1]
    require(data.dtype.kind in "biuf" and indices.dtype.kind == indptr.dtype.kind == "i", "a dtype is wrong")
    require(data.shape == indices.shape == (data.size,), "data and indices differ in shape")
    require(
        indptr.shape == (lines + 1,)
        and (indptr[0], indptr[-1]) == (0, len(data))
        and (indptr[1:] >= indptr[:-1]).all(),
        "indptr does not rise from 0 to the number of values",
    )
    require(((indices >= 0) & (indices < length)).all(), "an index is out of range")
    return cls((data, indices, indptr), shape=shape)


def _random_state(key: Any, position: Any, normal: Any) -> np.random.RandomState:
    """NumPy trusts the position, and would read out of bounds."""
    require(
        isinstance(key, np.ndarray)
        and (key.shape, key.dtype) == ((_TWISTER_WORDS,), np.uint32)
        and key[1:].any()  # Zeros give only zeros, on which NumPy's rejection loops never end.
        and type(position) is int
        and 0 <= position <= _TWISTER_WORDS
        and (normal is None or type(normal) is float),
        "this is not the state of a Mersenne Twister",
    )
    generator = np.random.RandomState(0)
    generator.set_state(("MT19937", key, position, normal is not None, normal or 0.0))
    return generator
