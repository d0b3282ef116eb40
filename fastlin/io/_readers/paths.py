"""Which files a path, glob or folder means, and what format each has."""

import glob
import os
import re
from collections.abc import Iterator
from typing import Any

from fastlin.io._readers.opening import open_bytes

FORMATS = ("csv", "parquet", "npy", "libsvm")
_DATA_NAME = re.compile(r"\.(csv|tsv|tab|data|parquet|pq|npy|svm|libsvm|svmlight)(\.(gz|bz2|xz|zip))?$", re.I)
_TABLE_NAME = re.compile(r"\.(csv|tsv)(\.(gz|bz2|xz|zip))?$", re.I)
_LIBSVM_ROW = re.compile(rb"([-+.\w]+(,[-+.\d]+)*[ \t]+)?(qid|\d+):[-+.\w]+([ \t]+\d+:|$)")
_FOREIGN = {
    rb"ARROW1|FEA1": "an Arrow or Feather file",
    rb"\x89HDF": "an HDF5 file",
    rb"\xd0\xcf\x11\xe0": "an Excel workbook",
    rb"SQLite format 3": "an SQLite database",
    rb"%PDF-": "a PDF file",
    rb"\x80[\x02-\x05]": "a pickle",
    rb'(\xef\xbb\xbf)?[\s\[]*\{\s*"[^"\n]*"\s*:': "JSON",
    rb"(?i)\s*<(!doctype|html|\?xml)": "HTML or XML",
}


def find_files(paths: Any) -> dict[str, str]:
    """Each file that is meant, in order, with the part of its path that a glob or folder supplied."""
    found: dict[str, str] = {}
    for path in paths if isinstance(paths, list | tuple) else _as_list(paths):
        if not isinstance(path, str | bytes | os.PathLike):
            raise TypeError(
                f"scan takes paths, not {type(path).__name__}. Dataset.from_batches wraps other sources."
            )
        for file, below in _expand(os.fsdecode(path)):
            # A later change of the working directory must not change what is read.
            file = os.path.abspath(file)
            if not os.path.isfile(file):
                raise ValueError(f"{file} is not a regular file, so it cannot be read twice. Save it first.")
            if file in found:
                raise ValueError(f"{file} is named twice, so its rows would count twice.")
            found[file] = below
    if not found:
        raise ValueError("The list of files is empty.")
    return found


def _as_list(paths: Any) -> list[Any]:
    return sorted(paths, key=_natural_key) if isinstance(paths, Iterator | set) else [paths]


def _expand(path: str) -> list[tuple[str, str]]:
    if re.match(r"[a-zA-Z][\w+.-]+://", path):
        raise ValueError(f"{path} is a URL, and scan reads local files only. Download or mount it first.")
    if path == "-" and not os.path.exists(path):
        raise ValueError(
            "'-' stands for standard input, which cannot be read twice. Save it as a file first."
        )
    root = path = os.path.expanduser(path)
    if os.path.exists(path):
        matches = [path]
    else:
        while not os.path.isdir(root or ".") and root != os.path.dirname(root):
            root = os.path.dirname(root)
        # A folder that exists is no pattern, whatever brackets its name has.
        matches = glob.glob(glob.escape(root) + path[len(root) :], recursive=True)
        matches = [match for match in matches if not os.path.basename(match).startswith("_SUCCESS")]
    files = {file for match in matches for file in (_in_folder(match) if os.path.isdir(match) else [match])}
    if not files:
        problem = "No data file is in the folder" if os.path.isdir(path) else "No file matches"
        raise FileNotFoundError(f"{problem} {path}")
    return [(file, file[len(root) :]) for file in sorted(files, key=_natural_key)]


def _in_folder(folder: str) -> list[str]:
    """Its data files, without the markers and notes that often lie beside them."""
    files = []
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if name[0] not in "._"]
        files += [os.path.join(parent, name) for name in names if name[0] not in "._"]
    return [file for file in files if _DATA_NAME.search(file)] or [
        file for file in files if not os.path.basename(file).lower().startswith(("readme", "license"))
    ]


def _natural_key(path: Any) -> tuple[list[Any], str]:
    """part-2 comes before part-10."""
    pieces = re.split(r"([0-9]+)", str(path))
    return [int(piece) if i % 2 else piece for i, piece in enumerate(pieces)], str(path)


def detect_format(paths: list[str]) -> str:
    formats = {_format_of(path): path for path in reversed(paths)}
    if len(formats) > 1:
        listed = ", and ".join(f"{path} is {format}" for format, path in formats.items())
        raise ValueError(f"The files differ in format: {listed}. Scan one format at a time, or pass format=.")
    return next(iter(formats))


def _format_of(path: str) -> str:
    with open_bytes(path) as file:
        head = file.read(1 << 16)
    if not head:
        raise ValueError(f"{path} is empty.")
    if head.startswith(b"\x93NUMPY"):
        return "npy"
    if head.startswith(b"PAR1") and not head[4:5].isalnum() and head[4:5] not in b",;\t":
        return "parquet"
    for pattern, what in _FOREIGN.items():
        if re.match(pattern, head):
            raise ValueError(
                f"{path} is {what}, but fastlin reads CSV, Parquet, LIBSVM and .npy files. Save the table as "
                "CSV or Parquet, or load it with pandas or Polars and pass the frame to fit."
            )
    lines = [line.split(b"#")[0].strip() for line in head.removeprefix(b"\xef\xbb\xbf").splitlines()]
    # A row of zeros is a bare label. The first other row decides, so that a fault further down
    # gets the LIBSVM reader's message.
    telling = next((line for line in lines if not re.fullmatch(rb"[-+.\d]*", line)), b"")
    is_timetable = _TABLE_NAME.search(path) and b"\t" in telling  # As in "1<tab>10:30".
    return "libsvm" if _LIBSVM_ROW.match(telling) and not is_timetable else "csv"
