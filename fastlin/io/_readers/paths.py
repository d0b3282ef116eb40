"""Which files a path, glob or folder means, and what format each has."""

import codecs
import glob
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatch
from typing import Any

from fastlin.io._readers.folders import (
    data_files,
    files_below,
    is_hidden,
    may_be_data,
    refuse_managed_tables,
    without_job_files,
    without_uncommitted,
)
from fastlin.io._readers.opening import is_workbook, open_bytes

FORMATS = ("csv", "parquet", "npy", "libsvm", "xlsx", "arff", "jsonl")
_HEAD_BYTES = 1 << 16
_WORKBOOK = b"PK\x03\x04"
_SIGNS = {
    "npy": rb"\x93NUMPY",
    "parquet": rb"PAR1[^a-zA-Z0-9,;\t]",
    "xlsx": _WORKBOOK,
    "arff": rb"(?i)(\s*+%[^\r\n]*+)*+\s*+@(relation|attribute)\s",
    "jsonl": rb'(\s*\{\s*\})*+\s*\{[ \t]*"([^"\\\n]|\\.)*+"[ \t]*:',
}
_TABLE_NAME = re.compile(r"\.(csv|tsv)(\.(gz|bz2|xz|zip))?$", re.I)
_LIBSVM_ROW = re.compile(rb"([-+.\w]+(,[-+.\d]+)*[ \t]+)?(qid|\d+):[-+.\w]+([ \t]+\d+:|$)")
_FOREIGN = {
    rb"ARROW1|FEA1": "an Arrow or Feather file",
    rb"ORC[\x00-\x08\x0a\x11]": "an ORC file",
    rb"Obj\x01": "an Avro file",
    rb"\x89HDF": "an HDF5 file",
    rb"\xd0\xcf\x11\xe0": "an Excel workbook of the old kind or with a password",
    rb"SQLite format 3": "an SQLite database",
    rb"%PDF-": "a PDF file",
    rb"\x80[\x02-\x05]": "a pickle",
    rb'\s*(\[[\s\[]*\{\s*|\{[ \t]*[\r\n]\s*)"[^"\n]*"\s*:': "one JSON document",
    rb"(?i)\s*<(!doctype|html|\?xml)": "HTML or XML",
}


def find_files(paths: Any) -> dict[str, str]:
    """Each file that is meant, in order, with the part of its path in which folders may be partitions."""
    roots: dict[str, str] = {}
    names: dict[str, str] = {}
    for path in without_job_files(_as_list(paths)):
        root, files = _expand(path)
        # A later change of the working directory must not change what is read.
        for file in map(os.path.abspath, files):
            if not os.path.exists(file):
                raise FileNotFoundError(f"{file} is a link to a file that does not exist.")
            if not os.path.isfile(file):
                raise ValueError(f"{file} is not a regular file, so it cannot be read twice. Save it first.")
            if (real := os.path.realpath(file)) in names:
                alias = f" (also as {names[real]})" * (names[real] != file)
                raise ValueError(f"{file} is named twice{alias}, so its rows would count twice.")
            roots[file], names[real] = os.path.abspath(root), file
    if not roots:
        raise ValueError("The list of files is empty.")
    shared = _shared_root(set(roots.values()))
    return {file: os.path.relpath(file, shared or root) for file, root in roots.items()}


def _shared_root(roots: set[str]) -> str | None:
    """The folder of which all are partitions, as when a shell has expanded sales/*/*.csv."""
    with suppress(ValueError):  # Two drives share nothing.
        shared = os.path.commonpath(list(roots))
        if all("=" in folder for root in roots for folder in os.path.relpath(root, shared).split(os.sep)):
            return shared
    return None


def _as_list(paths: Any) -> list[str]:
    if not isinstance(paths, list | tuple):
        paths = sorted(paths, key=_natural_key) if isinstance(paths, Iterator | set) else [paths]
    for path in paths:
        if not isinstance(path, str | bytes | os.PathLike):
            raise TypeError(
                f"scan takes paths, not {type(path).__name__}. Dataset.from_batches wraps other sources."
            )
    return [os.fsdecode(path) for path in paths]


def _expand(path: str) -> tuple[str, list[str]]:
    """The last folder that the path spells out, and the files."""
    if re.match(r"[a-zA-Z][\w+.-]+://", path):
        raise ValueError(f"{path} is a URL, and scan reads local files only. Download or mount it first.")
    if path == "-" and not os.path.exists(path):
        raise ValueError(
            "'-' stands for standard input, which cannot be read twice. Save it as a file first."
        )
    root = path = os.path.expanduser(path).replace("/", os.sep)  # Windows takes both separators.
    while not os.path.isdir(root or ".") and root != os.path.dirname(root):
        root = os.path.dirname(root)
    matches = {path: True} if os.path.exists(path) else _matches(root, path[len(root) :])
    chosen = {match for match, is_chosen in matches.items() if is_chosen and not os.path.isdir(match)}
    others = {
        file
        for match in set(matches) - chosen
        for file in (files_below(match) if os.path.isdir(match) else [match])
    }
    refuse_managed_tables(chosen | others)
    files = chosen.union(data_files(others, _holds_table))
    files = files if os.path.isfile(path) else set(without_uncommitted(files))
    if not files:
        problem = "No data file is in the folder" if os.path.isdir(path) else "No file matches"
        raise FileNotFoundError(f"{problem} {path}")
    return root, sorted(files, key=_natural_key)


def _matches(root: str, pattern: str) -> dict[str, bool]:
    """Each match, and whether the pattern chooses it as data: *.txt does, and out/* does not."""
    begun = [piece for piece in pattern.split(os.sep) if is_hidden(piece)]

    def is_reached(name: str) -> bool:
        """A wildcard does not reach a hidden name, unless the pattern itself begins one."""
        return not is_hidden(name) or any(fnmatch(name, piece) for piece in begun)

    matches = {}
    # A folder that exists is no pattern, whatever brackets its name has.
    for match in glob.glob(glob.escape(root) + pattern, recursive=True):
        *folders, name = match[len(root) :].split(os.sep)
        if all(map(is_reached, folders)) and (is_reached(name) or may_be_data(match)):
            matches[match] = is_reached(name) and not pattern.endswith("*")
    return matches


def _natural_key(path: Any) -> tuple[list[Any], str]:
    """part-2 comes before part-10."""
    pieces = re.split(r"([0-9]+)", str(path))
    return [int(piece) if i % 2 else piece for i, piece in enumerate(pieces)], str(path)


def _head(path: str) -> bytes:
    """The first bytes, without the marks of Unicode. The signs of a text format are all ASCII."""
    if is_workbook(path):
        return _WORKBOOK
    with open_bytes(path) as file:
        head = file.read(_HEAD_BYTES)
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return head[2:].replace(b"\0", b"")
    return head.removeprefix(codecs.BOM_UTF8)


def without_empty(paths: list[str]) -> list[str]:
    """Spark and Hive write an empty file for a task that had no rows."""
    heads = ((path, _head(path)) for path in paths)
    filled = [path for path, head in heads if head.strip(b" \r\n") or len(head) > _HEAD_BYTES // 4]
    return filled or paths


def _holds_table(path: str) -> bool:
    """Whether a file of an unknown name is taken for data. An empty one does no harm."""
    if not os.path.isfile(path):
        return False
    try:
        head = _head(path)
        format = head and _format_of(path)
    except ValueError:
        return False
    if format != "csv":
        return format != "jsonl" or b"\n" in head.strip()  # One line of JSON is likelier to be settings.
    lines = [line for line in re.sub(rb'"[^"]*"', b"", head).splitlines() if line][:3]
    return len(lines) > 1 and any(
        mark in lines[0] and len({line.count(mark) for line in lines}) == 1 for mark in b",;\t|"
    )


def detect_format(paths: list[str]) -> str:
    formats = {_format_of(path): path for path in reversed(without_empty(paths))}
    if len(formats) > 1:
        listed = ", and ".join(f"{path} is {format}" for format, path in formats.items())
        raise ValueError(f"The files differ in format: {listed}. Scan one format at a time, or pass format=.")
    return next(iter(formats))


def _format_of(path: str) -> str:
    head = _head(path)
    if not head:
        raise ValueError(f"{path} is empty.")
    if format := next((format for format, sign in _SIGNS.items() if re.match(sign, head)), None):
        return format
    for pattern, what in _FOREIGN.items():
        if re.match(pattern, head):
            raise ValueError(
                f"{path} is {what}, but fastlin reads CSV, Parquet, .xlsx, JSON Lines, ARFF, LIBSVM and .npy "
                "files. Save the table as one of these, or load it with pandas or Polars and pass the frame "
                "to fit."
            )
    # Their readers say what is wrong with a file that does not begin as it should.
    if named := re.search(r"\.(arff|jsonl)(\.\w+)?$", path):
        return named[1]
    lines = [line.split(b"#")[0].strip() for line in head.splitlines()]
    # A row of zeros is a bare label, and a multilabel file may begin with its three sizes. The first other
    # row decides, so that a fault further down gets the LIBSVM reader's message.
    deciding = next((line for line in lines if not re.fullmatch(rb"[-+.\d]*|\d+ \d+ \d+", line)), b"")
    is_timetable = _TABLE_NAME.search(path) and b"\t" in deciding  # As in "1<tab>10:30".
    return "libsvm" if _LIBSVM_ROW.match(deciding) and not is_timetable else "csv"
