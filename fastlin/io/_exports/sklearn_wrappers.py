"""Models at any depth inside another library's wrapper, such as those that a calibrator has fitted."""

from collections.abc import Callable, Iterable
from copy import copy, deepcopy
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

Test = Callable[[Any], bool]


def holds(value: Any, is_wanted: Test) -> bool:
    """Whether the value, or anything within it, is wanted."""
    waiting, seen = [value], {}
    while waiting:
        if id(own := waiting.pop()) not in seen:
            if is_wanted(own):
                return True
            seen[id(own)] = own
            waiting += _contents(own)
    return False


def with_replaced(wrapper: Any, is_wanted: Test, is_whole: Test, replace: Callable[[Any], Any]) -> Any:
    """A deep copy, but for ``replace`` of each part that is whole and holds something wanted."""
    copies: dict[int, Any] = {}

    def copied(value: Any) -> Any:
        if id(value) in copies or not holds(value, is_wanted):
            return deepcopy(value, copies)
        if is_whole(value):
            twin = copies[id(value)] = replace(value)
        elif isinstance(value, tuple):
            twin = getattr(type(value), "_make", type(value))(map(copied, value))
        else:
            twin = copies[id(value)] = copy(value)
            if isinstance(value, np.ndarray):
                cells = np.asarray(twin)
                for place in np.ndindex(cells.shape):
                    cells[place] = copied(cells[place])
            elif isinstance(value, list):
                twin[:] = map(copied, value)
            else:
                entries = twin if isinstance(value, dict) else vars(twin)
                entries.update({key: copied(own) for key, own in entries.items()})
        return twin

    return copied(wrapper)


def _contents(value: Any) -> Iterable[Any]:
    if isinstance(value, dict):
        return value.values()
    if isinstance(value, list | tuple):
        return value
    if isinstance(value, np.ndarray):
        return np.asarray(value).flat if value.dtype == object else ()
    return (
        () if isinstance(value, type | ModuleType | FunctionType) else getattr(value, "__dict__", {}).values()
    )
