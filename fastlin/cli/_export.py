"""``fastlin export``."""

import re
from argparse import Namespace
from pathlib import Path

from fastlin import io
from fastlin.cli._labels import columns_named
from fastlin.cli._output import note, output_file, write_all
from fastlin.cli._saved import SavedModel

_FLAGS = {"sql": ("dialect", "table", "schema", "keep", "rename"), "onnx": ("dtype", "missing")}
# How an earlier export begins: with this comment, or with the IR's version and the producer's name.
_SQL_MARK = "-- Written by fastlin export.\n"
_OPENINGS = {"sql": re.escape(_SQL_MARK.strip().encode()), "onnx": rb"\x08.\x12\x07fastlin"}


def run(args: Namespace) -> None:
    path = None if args.output == "-" else args.output
    format = _format(args, path)
    if path is None:
        write_all(_exported(args, format))
        return

    def is_export(name: str) -> bool:
        with open(name, "rb") as file:
            return bool(re.match(_OPENINGS[format], file.read(64), re.DOTALL))

    with output_file(path, [args.model], f"{format.upper()} export of fastlin's", is_export) as temporary:
        temporary.write_bytes(_exported(args, format))
    if not args.quiet:
        note(f"Wrote {format.upper()} to {path}.")


def _format(args: Namespace, path: str | None) -> str:
    suffix = Path(path).suffix[1:].lower() if path else "sql"
    format = args.format or suffix
    if format not in _FLAGS:
        raise ValueError(f"The name {path} shows no format. End it in .sql or .onnx, or give --format.")
    if path and suffix in _FLAGS and suffix != format:
        raise ValueError(f"--format is {format}, so the name {path} would mislead. End it in .{format}.")
    if format == "onnx" and not path:
        raise ValueError("ONNX is binary, so name a file with -o.")
    for other, flags in _FLAGS.items():
        if other != format and (given := [flag for flag in flags if getattr(args, flag)]):
            raise ValueError(f"--{given[0]} applies only to {other.upper()}.")
    if format == "sql" and not (args.dialect and args.table):
        raise ValueError(
            "SQL needs --dialect, which is sqlite or duckdb, and the --table that holds the rows."
        )
    return format


def _exported(args: Namespace, format: str) -> bytes:
    saved = SavedModel.load(args.model)
    if format == "onnx":
        return io.to_onnx(saved.whole, dtype=args.dtype, missing=args.missing or "").SerializeToString()
    query = io.to_sql(
        saved.whole,
        [args.schema, args.table] if args.schema else args.table,
        dialect=args.dialect,
        keep=columns_named(args.keep, []),
        columns=dict(args.rename),
    )
    return f"{_SQL_MARK}{query}\n".encode()
