"""`scan`: a lazy `Dataset` over files."""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

from fastlin._data.streams.dataset import Batch, Dataset
from fastlin._runtime.extras import import_extra
from fastlin.io._readers.csv.options import as_list, checked_text_options
from fastlin.io._readers.csv.text_file import SETTINGS
from fastlin.io._readers.for_model import FittedColumns, read_for_model
from fastlin.io._readers.paths import FORMATS, detect_format, find_files, without_empty
from fastlin.io._readers.roles import RoleOptions, usable_batches
from fastlin.io._readers.snapshot import Snapshot

_ROLES = {"target", "weight", "columns", "skip_unlabeled"}
_UNSET = {
    "multilabel": False,
    "skip_unlabeled": False,
    "zero_based": "auto",
    "ignore_extra": False,
    "types": {},
}
OPTIONS = {
    "csv": _ROLES | {"types", "missing", *SETTINGS},
    "parquet": _ROLES | {"types"},
    "xlsx": _ROLES | {"types", "missing", "sheet", *SETTINGS} - {"encoding", "delimiter", "quote"},
    "arff": _ROLES | {"types", "encoding"},
    "jsonl": _ROLES | {"types", "encoding", "day_first"},
    "npy": _ROLES,
    "libsvm": {"n_features", "zero_based", "ignore_extra", "multilabel"},
}


def scan(
    path: Any,
    *,
    target: Any = None,
    weight: Any = None,
    columns: Iterable[str | int] | None = None,
    format: str | None = None,
    types: Mapping[Any, str] | None = None,
    skip_unlabeled: bool = False,
    encoding: str | None = None,
    delimiter: str | None = None,
    quote: str | None = None,
    comment: str | None = None,
    skip_lines: int | None = None,
    header: bool | None = None,
    skip_footer: int | None = None,
    decimal: str | None = None,
    thousands: str | None = None,
    day_first: bool | None = None,
    missing: Iterable[str] | None = None,
    sheet: str | int | None = None,
    n_features: int | None = None,
    zero_based: bool | str = "auto",
    ignore_extra: bool = False,
    multilabel: bool = False,
    verbose: bool = False,
) -> Dataset:
    """Describe files as a `Dataset`, which reads them in batches whenever a model needs the rows.

    What is left at None is detected, and reported in the dataset's ``detected``. The options from
    ``encoding`` to ``missing`` are for CSV, and those from ``comment`` on also for workbooks. All but
    ``missing`` also take a dict with a value for each path.

    Parameters
    ----------
    path : str, path or list of them
        Local files, globs or folders. Text files may be compressed with gzip, bz2, xz or zip.
    target, weight : str or int, optional
        The column of labels, and that of row weights, by name or position (-1 is the last).
        With .npy files, each may instead be the path of another .npy file.
    columns : list of str or int, optional
        The features. By default they are all other columns, except a saved row index.
    format : {"csv", "parquet", "xlsx", "jsonl", "arff", "npy", "libsvm"}, optional
        "csv" is delimited text of any kind.
    types : dict, optional
        Maps columns to "number", "text" or "date".
    skip_unlabeled : bool, default=False
        Leave out the rows that lack a label or a valid weight, and warn of their number.
        Otherwise such a row is an error.
    encoding : str, optional
        A Python codec, such as "cp1252", "gbk" or "utf-16".
    delimiter : str, optional
        One character. " " stands for any run of blanks.
    quote : str, optional
        One character, or "" if quotes are text.
    comment : str, optional
        Lines that begin with it are skipped. Comments above the table need no option.
    skip_lines : int, optional
        The number of lines above the table.
    header : bool, optional
        Whether the table's first row holds names. If not, the columns are named "0", "1", ...
    skip_footer : int, optional
        The number of rows below the table, not counting blank ones.
    decimal : {".", ","}, optional
        The decimal mark.
    thousands : {",", ".", " ", "'", ""}, optional
        What separates thousands; "" for nothing.
    day_first : bool, optional
        Whether 01/02/2024 is the first of February.
    missing : list of str, optional
        The markers of a missing value, in place of the usual ones. An empty cell is always missing.
    sheet : str or int, optional
        For a workbook: the sheet, by name or position. It is needed only if several hold a table.
    n_features : int, optional
        For LIBSVM: the number of columns.
    zero_based : bool or "auto", default="auto"
        For LIBSVM: whether the first feature has index 0.
    ignore_extra : bool, default=False
        For LIBSVM: leave out the entries beyond ``n_features`` or a model's width, instead of raising.
    multilabel : bool, default=False
        For LIBSVM: rows begin with any number of integer tags, such as ``3,17``. A batch's y then holds a
        tuple for each row, as ``OneVsRestClassifier`` takes it.
    verbose : bool, default=False
        Show a progress bar for each pass, if standard error is a terminal.

    Returns
    -------
    Dataset
        A batch's X is an array for .npy, a CSR array for LIBSVM, and otherwise a ``pyarrow.Table``.
    """
    given = {name: value for name, value in locals().items() if value is not None}
    options = {name: given[name] for name in given.keys() - {"path", "format", "verbose"}}
    return scan_files(find_files(path), options, format, verbose)


def scan_files(
    files: Mapping[str, str],
    options: Mapping[str, Any],
    format: str | None = None,
    verbose: bool = False,
    fitted: FittedColumns | None = None,
) -> Dataset:
    """`scan`, of what `find_files` has found. With ``fitted``, they are read as a model's fit was."""
    options = {name: value for name, value in options.items() if not _is_unset(name, value)}
    for name in options.keys() & {"columns", "missing"}:
        options[name] = as_list(options[name])  # A fitted model may scan again, when an iterator is used up.
    if format is not None and format not in FORMATS:
        raise ValueError(f"format must be one of {FORMATS}, not {format!r}. 'csv' takes any delimiter.")
    snapshot = Snapshot(files)
    paths = without_empty(list(files))
    files = {path: files[path] for path in paths}
    format = format or detect_format(paths)
    if unused := sorted(options.keys() - OPTIONS[format]):
        raise ValueError(f"{unused[0]}= does not apply to {paths[0]}, which is read as {format}.")
    if format == "libsvm":
        from fastlin.io._readers.libsvm import scan_libsvm

        dataset = scan_libsvm(paths, snapshot=snapshot, **options)
        dataset._verbose = verbose
        return dataset
    target, weight, columns, types = map(options.get, ("target", "weight", "columns", "types"))
    reader = _reader(
        format,
        files,
        RoleOptions(target, weight, columns, _checked_types(types)),
        options,
        snapshot,
        fitted or FittedColumns(),
    )
    name = paths[0] if len(paths) == 1 else f"{paths[0]} and {len(paths) - 1} more"
    read = snapshot.guard(usable_batches(reader.read, options.get("skip_unlabeled", False)))
    dataset = Dataset._of(
        read, name=name, is_binary=format in ("parquet", "npy"), detected=reader.detected, verbose=verbose
    )
    if format != "npy":
        rescan = partial(scan_files, files, options, format, verbose)
        dataset._for_model = partial(read_for_model, rescan, reader)
    if target is not None and not options.get("skip_unlabeled"):
        read_all = partial(reader.read, keeps_empty_rows=True) if format in ("csv", "xlsx") else reader.read
        dataset._read_features = snapshot.guard(lambda: (Batch(rows.batch.X) for rows in read_all()))
        if format == "parquet":
            dataset._read_labels = snapshot.guard(usable_batches(reader.read_labels, False))
    return dataset


def _is_unset(name: str, value: Any) -> bool:
    return value is None or (name in _UNSET and value == _UNSET[name])


def _reader(
    format: str,
    files: Mapping[str, str],
    request: RoleOptions,
    options: dict[str, Any],
    snapshot: Snapshot,
    fitted: FittedColumns,
) -> Any:
    if format == "npy":
        from fastlin.io._readers.npy import NpyReader

        return NpyReader(list(files), request, snapshot)
    import_extra("pyarrow", "files", f"Reading {format} files")
    if format == "parquet":
        from fastlin.io._readers.parquet import ParquetReader

        return ParquetReader(files, request, fitted)
    checked = checked_text_options(options, list(files))
    if format == "arff":
        from fastlin.io._readers.arff import ArffReader

        return ArffReader(files, request, fitted, checked["encoding"])
    if format == "jsonl":
        from fastlin.io._readers.json_lines import JsonLinesReader

        return JsonLinesReader(files, request, fitted, checked)
    from fastlin.io._readers.csv.reader import CsvReader
    from fastlin.io._readers.partitioned_text import PartitionedText
    from fastlin.io._readers.workbooks import WorkbookReader

    read_text = partial(WorkbookReader, options.get("sheet")) if format == "xlsx" else CsvReader
    return PartitionedText(
        files, request, fitted, lambda own: read_text(list(files), own, checked, fitted=fitted)
    )


def _checked_types(types: Any) -> Mapping[Any, str]:
    if types is not None and not (
        isinstance(types, Mapping) and all(kind in ("number", "text", "date") for kind in types.values())
    ):
        raise ValueError(f"types must map columns to 'number', 'text' or 'date', not {types!r}.")
    return types or {}
