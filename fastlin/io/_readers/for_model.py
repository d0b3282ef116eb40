"""Files read again as a fitted model's own were."""

from collections.abc import Callable, Mapping
from typing import Any

from fastlin._data.dataset import Dataset
from fastlin.io._readers.roles import Roles


def typed_for(
    scan: Callable[..., Dataset],
    paths: list[str],
    options: dict[str, Any],
    detected: Mapping[str, Any],
    roles: Roles,
    model: Any,
) -> Dataset | None:
    """Cells do not always show their type: a category may hold only digits here. The user's types win."""
    fitted = _fitted_types(model)
    guessed = set(roles.features) - roles.types.keys()
    types = {
        name: kind for name, kind in fitted.items() if name in guessed and kind != detected["types"][name]
    }
    if not types:
        return None
    # The names in types= must not sway the detection of the header.
    settled = {name: detected[name] for name in ("delimiter", "skip_lines", "header")}
    settled |= {"types": roles.types | types, "columns": roles.features}
    return scan(paths, format="csv", **(options | settled))


def _fitted_types(model: Any) -> dict[str, str]:
    if hasattr(model, "_scan_types"):
        return model._scan_types()
    return {  # NaiveBayes takes a table as it is.
        name: "text"
        for name, table in getattr(model, "tables_", {}).items()
        if model.kinds_[name] == "categorical" and table and all(isinstance(level, str) for level in table)
    }
