"""The Arrow types in which columns are handed on, and the casts to them."""

import json
from collections.abc import Callable, Collection
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from fastlin.io._errors import mistyped
from fastlin.io._readers.cells import DATE, NUMBER_MARKERS, BadCell, to_dates, to_numbers, trimmed

# The values of `scan`'s types=.
DECLARED = {"number": pa.float64(), "text": pa.string(), "date": DATE}


def simplest(type: Any) -> Any:
    if pa.types.is_dictionary(type):
        return simplest(type.value_type)
    if isinstance(type, pa.BaseExtensionType):
        return simplest(type.storage_type)
    if _is_list(type):
        return simplest(type.value_type) if _is_matrix(type) else pa.list_(simplest(type.value_type))
    if pa.types.is_decimal(type):
        return pa.float64()
    if pa.types.is_float16(type):
        return pa.float32()
    is_text = pa.types.is_large_string(type) or pa.types.is_string_view(type)
    return pa.string() if is_text else type


def _is_list(type: Any) -> bool:
    return bool(pa.types.is_list(type) or pa.types.is_large_list(type) or pa.types.is_fixed_size_list(type))


def _is_matrix(type: Any) -> bool:
    """As Polars stores an array of several dimensions."""
    return bool(pa.types.is_fixed_size_list(type) and pa.types.is_fixed_size_list(type.value_type))


def simplified(array: Any) -> Any:
    if isinstance(array.type, pa.BaseExtensionType):
        return simplified(array.storage)
    if _is_matrix(array.type):
        size = array.type.list_size * array.type.value_type.list_size
        values = array.values.values[array.offset * size :][: len(array) * size]
        return simplified(pa.FixedSizeListArray.from_arrays(values, size, mask=array.is_null()))
    if pa.types.is_decimal(array.type):
        # Arrow's direct cast is not correctly rounded, and would differ from the same digits in a CSV.
        array = array.cast(pa.string()).cast(pa.float64())
    return array.cast(simplest(array.type))


def is_numeric(type: Any) -> bool:
    return bool(pa.types.is_integer(type) or pa.types.is_floating(type) or pa.types.is_boolean(type))


def kind_of(type: Any) -> str:
    if pa.types.is_date(type) or pa.types.is_timestamp(type):
        return "date"
    return "number" if is_numeric(type) or pa.types.is_list(type) or pa.types.is_duration(type) else "text"


def widest(types: Collection[Any]) -> Any:
    """The type that holds all of these, or None. Times of several zones are moved to UTC."""
    if len(types) > 1 and all(kind_of(type) == "date" for type in types):
        zones = {getattr(type, "tz", None) for type in types}
        if len(zones) > 1 and None in zones:
            return None
        # Nanoseconds could not hold the far dates of a coarser unit.
        return pa.timestamp("us", zones.pop() if len(zones) == 1 else "UTC")
    try:
        schemas = [pa.schema({"": type}) for type in types or [pa.float64()]]
        return pa.unify_schemas(schemas, promote_options="permissive").types[0]
    except pa.ArrowException:
        return None


def spelt(values: list[Any]) -> Any:
    """Strings as they are, and other values as JSON. JSON's half of a surrogate pair becomes ?."""
    texts = (
        value if value is None or type(value) is str else json.dumps(value, ensure_ascii=False, default=str)
        for value in values
    )
    return pa.array([text and text.encode(errors="replace") for text in texts], pa.string())


def _is_bytes(type: Any) -> bool:
    return bool(
        pa.types.is_binary(type) or pa.types.is_large_binary(type) or pa.types.is_fixed_size_binary(type)
    )


def _decoded(array: Any) -> Any:
    """As the encoder names levels of bytes. Arrow's cast refuses those that are no UTF-8, such as UUIDs."""
    coded = array.dictionary_encode()
    levels = [cell.decode(errors="backslashreplace") for cell in coded.dictionary.to_pylist()]
    return pa.array(levels, pa.string()).take(coded.indices)


def cast(array: Any, type: Any, name: str, place: Callable[[int], str]) -> Any:
    """``place`` names a row."""
    if array.type == type:
        return array
    try:
        array = simplified(array)
        if pa.types.is_nested(array.type) and type == pa.string():
            return spelt(array.to_pylist())
        if _is_bytes(array.type) and type == pa.string():
            return _decoded(array)
        if array.type == pa.string() and kind_of(type) != "text":
            cells = trimmed(array, NUMBER_MARKERS)
            array = to_dates(cells, None) if kind_of(type) == "date" else to_numbers(cells)
        elif is_numeric(array.type) and kind_of(type) == "date":
            array = to_dates(array.cast(pa.string()), None)
        options = pc.CastOptions(
            type, allow_time_truncate=True, allow_float_truncate=pa.types.is_floating(type)
        )
        return array.cast(options=options)
    except BadCell as error:
        raise mistyped(
            f"{place(error.row)}, column {name!r}: {str(array[error.row].as_py())[:60]!r} is not a "
            f"{kind_of(type)}, as this column needs. Mend it",
            name,
        ) from None
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
        raise ValueError(
            f"{place(0)} or below, column {name!r}: {array.type} cannot be read as {type} ({error})."
        ) from None
