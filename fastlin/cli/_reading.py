"""What all commands do to read their files."""

from argparse import Namespace
from collections.abc import Callable, Iterator, Mapping
from importlib.util import find_spec
from typing import Any

import numpy as np

from fastlin._data.streams.dataset import Batch, Dataset
from fastlin.cli._arguments import SCAN_FLAGS
from fastlin.cli._output import counted, note
from fastlin.io._readers.for_model import FittedColumns
from fastlin.io._readers.paths import detect_format, find_files
from fastlin.io._readers.scan import OPTIONS, scan_files


def given_options(args: Namespace) -> dict[str, Any]:
    """The flags as options of `scan`, always with the format."""
    options = {name: value for name in SCAN_FLAGS if (value := getattr(args, name)) is not None}
    return options | {"format": args.format or detect_format(list(find_files(args.data)))}


def is_text(options: Mapping[str, Any]) -> bool:
    """Whether the format leaves its header and its columns' types to be detected."""
    return "header" in OPTIONS[options["format"]]


def has_types(options: Mapping[str, Any]) -> bool:
    return "types" in OPTIONS[options["format"]]


def scan_data(data: list[str], options: Mapping[str, Any], fitted: FittedColumns | None = None) -> Dataset:
    others = {name: value for name, value in options.items() if name != "format"}
    return scan_files(find_files(data), others, options["format"], fitted=fitted)


def layout(
    data: list[str], options: Mapping[str, Any], column: str | int = 0, fitted: FittedColumns | None = None
) -> Mapping[str, Any]:
    """What `scan` detects from one column, as text so that no cell can fail. A name hints at a header."""
    types = {column: "text"} if has_types(options) else None
    return scan_data(data, {**options, "columns": [column], "types": types}, fitted).detected


def positions(detected: Mapping[str, Any]) -> list[str]:
    """The columns that a position counts among: -1 is the file's last, and no partition folder's."""
    return [name for name in detected["columns"] if name not in detected.get("partitions", ())]


def watched(dataset: Dataset, change: Callable[[Batch], Batch], args: Namespace) -> Dataset:
    """The dataset with each batch changed, and with a progress bar. Notes how it is read."""
    if not args.quiet:
        note(f"Reading {dataset._name}: {describe(dataset.detected)}.")

    def read() -> Iterator[Batch]:
        n_rows = 0
        for batch in dataset.batches():
            if hasattr(batch.X, "column_names"):
                _refuse_infinity(batch.X, dataset._name, n_rows, is_text(dataset.detected))
                n_rows += len(batch.X)
            yield change(batch)

    verbose = not args.quiet and find_spec("tqdm") is not None
    return Dataset._of(
        read, name=dataset._name, is_binary=dataset._is_binary, verbose=verbose, reads_ahead=False
    )


def _refuse_infinity(table: Any, source: str, rows_before: int, has_markers: bool) -> None:
    """The encoder would too, but it knows neither the file nor the rows before this batch."""
    for name, column in zip(table.column_names, table.columns, strict=True):
        if (
            column.type in ("double", "float")
            and (is_infinite := np.isinf(values := column.to_numpy())).any()
        ):
            row = int(is_infinite.argmax())
            raise ValueError(
                f"{source}, data row {rows_before + row + 1}, column {name!r}: {values[row]} is not a finite "
                f"number. Mend it{', or list it in missing= if it marks a missing value' * has_markers}."
            )


def describe(detected: Mapping[str, Any]) -> str:
    if detected["format"] == "libsvm":
        return f"LIBSVM, {detected['n_features']:,} features, indices from {int(not detected['zero_based'])}"
    facts = [detected["format"], counted(len(detected["columns"]), "column")]
    for name, value in detected.items():
        if isinstance(value, Mapping) and name != "types":
            facts.append(f"{name.replace('_', ' ')} differs by file")
        elif name == "header":
            facts.append("a header" if value else "no header")
        elif name not in ("format", "columns", "types") and (value or (name, value) == ("quote", "")):
            shown = " ".join(map(repr, value)) if isinstance(value, list) else repr(value)
            facts.append(name.replace("_", " ") + ("" if value is True else f" {shown}"))
    return ", ".join(facts)
