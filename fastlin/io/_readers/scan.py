"""`scan`: a lazy `Dataset` over files."""

import codecs
import os
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from numbers import Integral
from typing import Any

from fastlin._data.dataset import Dataset
from fastlin._extras import import_extra
from fastlin.io._readers.csv.text_file import SETTINGS
from fastlin.io._readers.paths import FORMATS, detect_format, find_files
from fastlin.io._readers.roles import Request, Roles, usable_batches

_ROLES = {"target", "weight", "columns", "skip_unlabeled"}
_OPTIONS = {
    "csv": _ROLES | {"types", "missing", *SETTINGS},
    "parquet": _ROLES | {"types"},
    "npy": _ROLES,
    "libsvm": {"n_features", "zero_based", "ignore_extra"},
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
    n_features: int | None = None,
    zero_based: bool | str = "auto",
    ignore_extra: bool = False,
    verbose: bool = False,
) -> Dataset:
    """Describe files as a `Dataset`, which reads them in batches whenever a model needs the rows.

    What is left at None is detected, and reported in the dataset's ``detected``. The options from
    ``encoding`` to ``missing`` are for CSV. All but ``missing`` also take a dict with a value for each path.

    Parameters
    ----------
    path : str, path or list of them
        Local files, globs or folders. Text files may be compressed with gzip, bz2, xz or zip.
    target, weight : str or int, optional
        The column of labels, and that of row weights, by name or position (-1 is the last).
        With .npy files, each may instead be the path of another .npy file.
    columns : list of str or int, optional
        The features. By default they are all other columns, except a saved row index.
    format : {"csv", "parquet", "npy", "libsvm"}, optional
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
    n_features : int, optional
        For LIBSVM: the number of columns.
    zero_based : bool or "auto", default="auto"
        For LIBSVM: whether the first feature has index 0.
    ignore_extra : bool, default=False
        For LIBSVM: leave out the entries beyond ``n_features`` or a model's width, instead of raising.
    verbose : bool, default=False
        Show a progress bar for each pass, if standard error is a terminal.

    Returns
    -------
    Dataset
        A batch's X is a ``pyarrow.Table`` for CSV and Parquet, an array for .npy and a CSR array for LIBSVM.
    """
    given = {name: value for name, value in locals().items() if value is not None}
    options = {name: given[name] for name in given.keys() - {"path", "format", "verbose"}}
    defaults = {"skip_unlabeled": False, "zero_based": "auto", "ignore_extra": False, "types": {}}
    if missing is not None:  # A fitted model may scan again, when an iterator would be used up.
        options["missing"] = _as_list(missing)
    for name, unset in defaults.items():
        if options.get(name) == unset:
            del options[name]
    files = find_files(path)
    paths = list(files)
    if format is not None and format not in FORMATS:
        raise ValueError(f"format must be one of {FORMATS}, not {format!r}. 'csv' takes any delimiter.")
    format = format or detect_format(paths)
    if unused := sorted(options.keys() - _OPTIONS[format]):
        raise ValueError(f"{unused[0]}= does not apply to {paths[0]}, which is read as {format}.")
    if format == "libsvm":
        from fastlin.io._readers.libsvm import scan_libsvm

        dataset = scan_libsvm(paths, **options)
        dataset._verbose = verbose
        return dataset
    request = Request(target, weight, _as_list(columns), _checked_types(types))
    reader = _reader(format, files, request, options)
    name = paths[0] if len(paths) == 1 else f"{paths[0]} and {len(paths) - 1} more"
    read = usable_batches(reader.read, skip_unlabeled)
    dataset = Dataset._of(
        read, name=name, is_binary=format != "csv", detected=reader.detected, verbose=verbose
    )
    if format == "csv":
        dataset._for_model = partial(_typed_for, paths, options, reader.detected, reader.roles)
    return dataset


def _typed_for(
    paths: list[str], options: dict[str, Any], detected: Mapping[str, Any], roles: Roles, model: Any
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


def _reader(format: str, files: dict[str, str], request: Request, options: dict[str, Any]) -> Any:
    if format == "npy":
        from fastlin.io._readers.npy import NpyReader

        return NpyReader(list(files), request)
    import_extra("pyarrow", "files", "Reading CSV and Parquet")
    if format == "parquet":
        from fastlin.io._readers.parquet import ParquetReader

        return ParquetReader(files, request)
    from fastlin.io._readers.csv.reader import CsvReader

    return CsvReader(list(files), request, _checked_text_options(options, list(files)))


def _as_list(values: Any) -> list[Any] | None:
    if values is None:
        return None
    return [values] if isinstance(values, str | Integral) else list(values)


def _checked_types(types: Any) -> Mapping[Any, str]:
    if types is not None and not (
        isinstance(types, Mapping) and all(kind in ("number", "text", "date") for kind in types.values())
    ):
        raise ValueError(f"types must map columns to 'number', 'text' or 'date', not {types!r}.")
    return types or {}


def _is_codec(name: Any) -> bool:
    try:
        return isinstance("".encode(name), bytes) and bool(codecs.getincrementaldecoder(name))
    except (LookupError, TypeError, ValueError):
        return False


def _is_mark(value: Any) -> bool:
    return isinstance(value, str) and len(value) == 1 and value.isascii() and value not in "\r\n\0"


_COUNT = (lambda value: isinstance(value, Integral) and int(value) >= 0, "a number of lines")
_FLAG = (lambda value: isinstance(value, bool), "True or False")
_RULES: dict[str, tuple[Callable[[Any], bool], str]] = {
    "encoding": (_is_codec, "the name of a text encoding"),
    "delimiter": (_is_mark, "one ASCII character"),
    "quote": (lambda value: value == "" or _is_mark(value), "one ASCII character, or ''"),
    "comment": (lambda value: isinstance(value, str) and value.isprintable(), "a string"),
    "skip_lines": _COUNT,
    "header": _FLAG,
    "skip_footer": _COUNT,
    "decimal": (lambda value: value in (".", ","), "'.' or ','"),
    "thousands": (lambda value: value in (",", ".", " ", "'", "’", ""), "',', '.', ' ', \"'\" or ''"),
    "day_first": _FLAG,
}


def _checked_text_options(options: dict[str, Any], paths: list[str]) -> dict[str, Any]:
    """Each setting as a dict from path to value, and the markers as a list."""
    checked: dict[str, Any] = {}
    for name, (is_valid, expected) in _RULES.items():
        option = options.get(name)
        by_path = option if isinstance(option, Mapping) else dict.fromkeys(paths, option)
        checked[name] = {os.path.abspath(path): value for path, value in by_path.items()}
        if strangers := checked[name].keys() - set(paths):
            raise ValueError(f"{name}= names {min(strangers)}, which is not among the files.")
        for value in by_path.values():
            if value is not None and not is_valid(value):
                raise ValueError(f"{name} must be {expected}, not {value!r}.")
    for one, other in (("delimiter", "quote"), ("decimal", "thousands")):
        if any(value and value == checked[other].get(path) for path, value in checked[one].items()):
            raise ValueError(f"{one} and {other} must differ.")
    markers = _as_list(options.get("missing"))
    checked["missing"] = None if markers is None else [str(marker).strip() for marker in markers]
    return checked
