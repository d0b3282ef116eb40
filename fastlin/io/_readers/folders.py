"""Which of the files in a folder hold its rows."""

import glob
import os
import re
from collections.abc import Callable, Collection, Iterator

from fastlin._runtime.warn import warn
from fastlin._text import some

# Formats that fastlin does not read are among them, so that they are refused and not overlooked.
_DATA = re.compile(
    r"\.(csv|tsv|tab|data|parquet|parq|pq|npy|svm|libsvm|svmlight|arff|jsonl|ndjson|xls[xmb]?|ods"
    r"|feather|arrow|ipc|orc|avro)(\.(gz|gzip|bz2|xz|zip|zstd?|lz4|snappy|deflate|br))?$",
    re.I,
)
_NOTES = re.compile(
    r"(readme|licen[cs]e)(\W.*)?|(notes?|changelog|metadata|manifest|schema|desktop|thumbs)(\.\w+)?"
    r"|.*\.(md|rst|names|pdf|docx?|png|jpe?g|svg|py|r|ipynb|sh|sql|ya?ml|toml|crc|md5|sha\d+|fastlin|onnx)"
    r"|.*\$folder\$",
    re.I,
)
_UNFINISHED_OR_COPY = re.compile(
    r"^_|(\.(tmp|part|partial|crdownload|inprogress|_COPYING_|bak|orig)|~)$", re.I
)
_LOG_BATCH = re.compile(r"\d+(\.compact)?")
_JOB_FILE = re.compile(
    r"(^|/)(_temporary|_spark_metadata|\.(spark|hive)-staging[^/]*)(/|$)"
    r"|(^|/)(_SUCCESS|_(common_)?metadata|_(started|committed)_\w+|\.[^/]*\.crc)$"
)


def is_hidden(name: str) -> bool:
    """As Spark, Hive and Office name their own files. _year=2024 is a partition, though."""
    return name.startswith((".", "~$")) or (name.startswith("_") and "=" not in name)


def may_be_data(path: str) -> bool:
    """A file such as _2024.csv is not read, but is worth a warning."""
    name = os.path.basename(path)
    return not is_hidden(name) or bool(name[0] == "_" and _DATA.search(name) and os.path.isfile(path))


def without_job_files(paths: list[str]) -> list[str]:
    """A shell or ``Path.glob`` also lists what a job keeps beside its output."""
    return [path for path in paths if not _JOB_FILE.search(path.replace(os.sep, "/"))] or paths


def files_below(folder: str, above: tuple[str, ...] = ()) -> Iterator[str]:
    """All that are not hidden. Links are followed, except back to a folder that is being listed."""
    if (real := os.path.realpath(folder)) in above:
        return
    for name in os.listdir(folder):
        if may_be_data(path := os.path.join(folder, name)):
            yield from files_below(path, (*above, real)) if os.path.isdir(path) else [path]


def data_files(paths: Collection[str], holds_table: Callable[[str], bool]) -> list[str]:
    """A file's name decides, or else its content. Any that is left out on a doubt is named in a warning."""
    names = {path: os.path.basename(path) for path in paths}
    possible = [path for path, name in names.items() if _DATA.search(name) or not _NOTES.fullmatch(name)]
    finished = [path for path in possible if not _UNFINISHED_OR_COPY.search(names[path])]
    if any(_DATA.search(path) for path in finished):
        finished = [path for path in finished if _DATA.search(path) or holds_table(path)]
    if unread := sorted(set(possible) - set(finished)):
        warn(
            f"Not read: {some(unread, 3)}. A file that looks like no table, or is named like a copy or "
            "unfinished output, is read only if its own path is given."
        )
    return finished


def refuse_managed_tables(paths: Collection[str]) -> None:
    """Such a table keeps deleted and replaced rows in its files. Only its log tells which rows count."""
    seen: set[str] = set()
    for folder in {os.path.dirname(path) for path in paths if re.search(r"\.(parquet|orc|avro)$", path)}:
        folder = os.path.realpath(folder)
        while folder not in seen:
            seen.add(folder)
            if manager := _manager(folder):
                raise ValueError(
                    f"{folder} is {manager[0]} table, whose files also hold rows that were deleted or "
                    f"replaced. Read it with the {manager[1]} package, and save it as plain Parquet or pass "
                    "its batches to Dataset.from_batches."
                )
            folder = os.path.dirname(folder)


def without_uncommitted(paths: Collection[str]) -> list[str]:
    """A streaming job of Spark leaves the files of failed tasks in place. Its log lists those that count."""
    logs = {folder: _stream_log(folder) for folder in set(map(os.path.dirname, paths))}
    committed = {log: _committed_names(log) for log in set(logs.values()) if log}
    stray = {
        path
        for path in paths
        if (log := logs[os.path.dirname(path)]) and os.path.basename(path) not in committed[log]
    }
    if stray:
        warn(
            f"Not read: {some(sorted(stray), 3)}. A file that the log in _spark_metadata does not list is "
            "read only if its own path is given."
        )
    return [path for path in paths if path not in stray]


def _stream_log(folder: str) -> str | None:
    """It lies above any partitions."""
    folder = os.path.abspath(folder)
    while "=" in os.path.basename(folder) and not os.path.isdir(os.path.join(folder, "_spark_metadata")):
        folder = os.path.dirname(folder)
    log = os.path.join(folder, "_spark_metadata")
    return log if os.path.isdir(log) and any(map(_LOG_BATCH.fullmatch, os.listdir(log))) else None


def _committed_names(log: str) -> set[str]:
    """Each name holds a UUID, so a folder that was moved still matches."""
    names = set()
    for batch in filter(_LOG_BATCH.fullmatch, os.listdir(log)):
        with open(os.path.join(log, batch), encoding="utf-8", errors="replace") as file:
            names |= set(re.findall(r'"path"\s*:\s*"(?:[^"]*/)?([^"/]*)"', file.read()))
    return names


def _manager(folder: str) -> tuple[str, str] | None:
    """The kind of table that the folder is, and the package that reads it."""
    if os.path.isdir(os.path.join(folder, "_delta_log")):
        return "a Delta Lake", "deltalake"
    if os.path.isdir(os.path.join(folder, ".hoodie")):
        return "a Hudi", "hudi"
    if glob.glob("*.metadata.json*", root_dir=os.path.join(folder, "metadata")):
        return "an Iceberg", "pyiceberg"
    return None
