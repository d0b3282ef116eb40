"""The columns that folders stand for, as in year=2024/part-0.parquet."""

import os
from collections.abc import Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.compute as pc

from fastlin.io._readers.cells import DATE, ZONED_DATE
from fastlin.io._readers.for_model import FittedColumns

# Hive's, Spark's and Polars' word for a missing value, DuckDB's, and none.
_NULLS = pa.array(["__HIVE_DEFAULT_PARTITION__", "NULL", ""])
# Digits that must stay text, since a number would change them: a postcode, a long key. A month's 03 is a
# number.
_CODE = r"^(?:0\d\d+|0[xX].*|\d{19,})$"


class Partitions:
    """``files`` is what `find_files` gives."""

    def __init__(self, files: Mapping[str, str]) -> None:
        paths = {path: below.replace(os.sep, "/") for path, below in files.items()}
        self._texts = _keys({path: below for path, below in paths.items() if "=" in os.path.dirname(below)})
        self._rows = {path: row for row, path in enumerate(files)}
        self._spelt, self._typed = {}, {}
        for name in dict.fromkeys(name for keys in self._texts.values() for name in keys):
            texts = pa.array([self._texts.get(path, {}).get(name) for path in files], pa.string())
            self._spelt[name] = pc.if_else(pc.is_in(texts, _NULLS), None, texts)
            self._typed[name] = _typed(self._spelt[name])

    def types_in(self, path: str) -> dict[str, Any]:
        return {
            name: values.type for name, values in self._typed.items() if name in self._texts.get(path, ())
        }

    def unknown_to(self, fitted: FittedColumns) -> set[str]:
        """A model that was fitted without them does not get them, as when new rows are filed by day."""
        return self._typed.keys() - fitted.types.keys() if fitted.types else set()

    def column(self, path: str, name: str, type: Any, n_rows: int) -> Any:
        """As the folder spells it, if the type that is wanted is text."""
        values = self._spelt[name] if type == pa.string() else self._typed[name]
        return pa.repeat(values[self._rows[path]], n_rows)


def _keys(paths: Mapping[str, str]) -> dict[str, dict[str, str]]:
    """Each file's partitions by name. Arrow decodes the values."""
    if not paths:
        return {}
    from pyarrow import dataset

    folders = [folder for below in paths.values() for folder in below.split("/")[:-1] if "=" in folder]
    try:
        names = [unquote(folder.partition("=")[0], errors="strict") for folder in folders]
        # Arrow gets a word for null that no writer uses, so that every value comes back as text.
        hive = dataset.HivePartitioning(pa.schema(dict.fromkeys(names, pa.string())), null_fallback="\0")
        return {path: dataset.get_partition_keys(hive.parse(below)) for path, below in paths.items()}
    except (pa.ArrowInvalid, UnicodeError) as error:
        raise ValueError(
            f"The folders of {next(iter(paths))} and the files beside it cannot be read as partitions "
            f"({error}). Rename the folder."
        ) from None


def _typed(texts: Any) -> Any:
    """Arrow's own discovery knows only int32 and text, so its casts are tried in turn."""
    if not pc.any(pc.match_substring_regex(texts, _CODE)).as_py():
        for type in (pa.int64(), pa.float64(), pa.bool_(), pa.date32(), DATE, ZONED_DATE):
            with suppress(pa.ArrowInvalid):
                return texts.cast(type)
    return texts
