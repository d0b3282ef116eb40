"""The commands and their flags."""

import math
import re
from argparse import ArgumentParser, ArgumentTypeError, BooleanOptionalAction, Namespace
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NoReturn

import fastlin
from fastlin.cli._models import MODELS, model_name
from fastlin.cli._output import note
from fastlin.cli._settings import parse_setting
from fastlin.io._readers.paths import FORMATS

_TYPES = ("number", "text", "date", "category")
_MOST_REASONS = 1_000


def _delimiter(text: str) -> str:
    return {"tab": "\t", r"\t": "\t", "space": " "}.get(text, text)


# Options of `scan`, each with a flag of the same name.
SCAN_FLAGS: dict[str, dict[str, Any]] = {
    "format": {"choices": FORMATS},
    "sheet": {"metavar": "NAME", "help": "a workbook's sheet: a name, or a position from 0"},
    "encoding": {"metavar": "NAME", "help": "such as cp1252, gbk or utf-16"},
    "delimiter": {"metavar": "C", "type": _delimiter, "help": "a character, 'tab' or 'space'"},
    "quote": {"metavar": "C", "help": "'' if quotes are text"},
    "comment": {"metavar": "TEXT", "help": "skip the lines that begin with this"},
    "skip_lines": {"metavar": "N", "type": int, "help": "lines above the table"},
    "skip_footer": {"metavar": "N", "type": int, "help": "rows below the table"},
    "header": {"action": BooleanOptionalAction, "help": "whether the first row holds names"},
    "decimal": {"metavar": "C", "help": "the decimal mark"},
    "thousands": {"metavar": "C", "help": "what separates thousands"},
    "day_first": {"action": BooleanOptionalAction, "help": "whether 01/02/2024 is in February"},
    "missing": {
        "metavar": "TEXT",
        "action": "append",
        "help": "a marker, in place of the usual ones; repeatable",
    },
    "zero_based": {"action": BooleanOptionalAction, "help": "LIBSVM: whether indices start at 0"},
    "multilabel": {"action": "store_const", "const": True, "help": "LIBSVM: rows begin with tags, as 3,17"},
    "ignore_extra": {
        "action": "store_const",
        "const": True,
        "help": "LIBSVM: leave out indices beyond the width",
    },
}
_OTHER_FLAGS = ("target", "weight", "columns", "n_features", "skip_unlabeled", "dialect")
_KEYWORD = re.compile(rf"\b({'|'.join([*SCAN_FLAGS, *_OTHER_FLAGS])})=(True|False|\[\]|'[^']*'|\d+)?")


class _Parser(ArgumentParser):
    def __init__(self, **options: Any) -> None:
        # An abbreviation that works today would break when a flag is added.
        super().__init__(**options, allow_abbrev=False)

    def error(self, message: str) -> NoReturn:
        note(f"fastlin: error: {message}. See '{self.prog} --help'.")
        self.exit(2)


def parse_arguments(argv: Sequence[str] | None) -> Namespace:
    parser = _Parser(prog="fastlin", description="Fit, apply and evaluate linear classifiers on files.")
    parser.add_argument("--version", action="version", version=f"fastlin {fastlin.__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary, add_flags in (
        ("fit", "encode a table, fit a model and save both", _add_fit),
        ("predict", "write each row's label and scores as CSV", _add_predict),
        ("evaluate", "compare a model's predictions with a file's labels", _add_evaluate),
    ):
        command = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        if name != "fit":
            command.add_argument("model", help="a file from 'fastlin fit' or fastlin.save")
        command.add_argument("data", nargs="+", help="files, globs or folders, in any --format")
        add_flags(command)
        command.add_argument("-q", "--quiet", action="store_true", help="no notes or progress bars")
        reading = command.add_argument_group("reading", "What is not given is detected.")
        for option, flag in SCAN_FLAGS.items():
            reading.add_argument(_flag(option), **flag)
    _add_export(
        commands.add_parser(
            "export",
            help="write a model as SQL or ONNX",
            description="Write a model, with its encoder, as SQL or ONNX.",
        )
    )
    return parser.parse_args(argv)


def _add_labels(command: ArgumentParser) -> None:
    add = command.add_argument
    add(
        "-t",
        "--target",
        metavar="COLUMN",
        help="a name, a position from 0 (-1: last), or a rule: 'delay > 15'",
    )
    add("--weight", metavar="COLUMN", help="the rows' weights")
    add("--skip-unlabeled", action=BooleanOptionalAction, help="leave out and count the rows without a label")


def _add_decision(command: ArgumentParser) -> None:
    add = command.add_argument
    add(
        "--threshold",
        type=_threshold,
        metavar="T",
        help="predict the positive class where its probability, or else its score, is T or more",
    )
    add("--positive", metavar="LABEL", help="of two classes, the positive one (default: the later)")


def _add_fit(command: ArgumentParser) -> None:
    add = command.add_argument
    add("-o", "--output", required=True, metavar="FILE", help="where to save the model")
    _add_labels(command)
    names = f"{', '.join(MODELS)} (default: logistic)"
    add("-m", "--model", type=model_name, choices=MODELS, default="logistic", metavar="NAME", help=names)
    repeatable: dict[str, Any] = {"action": "append", "default": []}
    add(
        "--set",
        type=parse_setting,
        metavar="NAME=VALUE",
        help="of the model or the encoder, such as C=0.1, C=auto, word_ngrams=2 or crosses=a+b,a+c",
        **repeatable,
    )
    add("--type", type=_column_type, metavar="COLUMN=TYPE", help=", ".join(_TYPES), **repeatable)
    add("--drop", metavar="A,B", help="columns to leave out", **repeatable)
    add("--columns", metavar="A,B", help="the only features to use", **repeatable)
    add("--n-features", type=int, metavar="N", help="LIBSVM: the number of columns")
    add("--validation", metavar="FILE", help="choose C on these rows, which are not fitted on", **repeatable)
    add("--scoring", metavar="NAME", help="what chooses C, such as roc_auc (default: the model's loss)")
    _add_label_maps(command)


def _add_predict(command: ArgumentParser) -> None:
    add = command.add_argument
    add("-o", "--output", metavar="FILE", help="write here instead of standard output")
    add(
        "--keep",
        metavar="A,B",
        action="append",
        default=[],
        help="columns to copy to the output, such as an id",
    )
    add("--top", type=int, metavar="K", help="for a multilabel model, write each row's K best tags")
    add("--reasons", type=_reason_count, metavar="N", help="also write each prediction's N strongest reasons")
    _add_decision(command)


def _add_evaluate(command: ArgumentParser) -> None:
    add = command.add_argument
    add("--json", action="store_true", help="print JSON instead of text")
    add("--plot", metavar="FILE", help="also draw the results: .png, .svg or .pdf")
    _add_labels(command)
    _add_decision(command)
    _add_label_maps(command)


def _add_export(command: ArgumentParser) -> None:
    add = command.add_argument
    repeatable: dict[str, Any] = {"action": "append", "default": []}
    add("model", help="a file from 'fastlin fit' or fastlin.save")
    add("-o", "--output", metavar="FILE", help="a .sql or .onnx file (default: SQL to standard output)")
    add("--format", choices=("sql", "onnx"), help="if the name does not show it")
    add("--dialect", choices=("sqlite", "duckdb"), help="SQL: the engine")
    add("--table", metavar="NAME", help="SQL: the table or view that holds the rows")
    add("--schema", metavar="NAME", help="SQL: the schema of that table")
    add("--keep", metavar="A,B", help="SQL: columns to pass through, such as a key", **repeatable)
    add(
        "--rename",
        nargs=2,
        metavar=("FROM", "TO"),
        help="SQL: the fit's FROM is the table's TO",
        **repeatable,
    )
    add("--dtype", choices=("float32", "float64"), help="ONNX: the type of the numbers in the input")
    add("--missing", metavar="TEXT", help="ONNX: the string that stands for a missing level (default: '')")
    add("-q", "--quiet", action="store_true", help="no notes")


def _add_label_maps(command: ArgumentParser) -> None:
    add = command.add_argument
    add("--map-label", nargs=2, metavar=("FROM", "TO"), action="append", default=[], help="read FROM as TO")
    add("--map-near", action="store_true", help="map labels that differ only in case, quotes or a final stop")


def _reason_count(text: str) -> int:
    if text.isdecimal() and 1 <= int(text) <= _MOST_REASONS:
        return int(text)
    raise ArgumentTypeError(f"expected a whole number from 1 to {_MOST_REASONS}, not {text!r}")


def _threshold(text: str) -> float:
    with suppress(ValueError):
        if math.isfinite(number := float(text)):
            return number
    raise ArgumentTypeError(f"expected a number such as 0.05, not {text!r}")


def _column_type(text: str) -> tuple[str, str]:
    column, _, kind = text.rpartition("=")
    if not column or kind not in _TYPES:
        raise ArgumentTypeError(f"expected COLUMN=TYPE with one of {', '.join(_TYPES)}, not {text!r}")
    return column, kind


def _flag(option: str) -> str:
    return "--" + option.replace("_", "-")


def in_flags(message: str) -> str:
    """The library's advice, with flags in place of keywords."""

    def as_flag(found: re.Match[str]) -> str:
        option, value = found.groups()
        if value in (None, "True", "False"):
            return _flag(f"no_{option}" if value == "False" else option)
        return f"{_flag(option)} {repr('') if value == '[]' else value}"

    message = re.sub(r"(?:types|kinds)=\{('[^']*'): '(\w+)'\}", r"--type \1=\2", message)
    message = re.sub(r"drop=\[('[^']*')\]", r"--drop \1", message)
    message = re.sub(r"columns=\{('[^']*'): its name in the table\}", r"--rename \1 NAME", message)
    message = re.sub(
        r"^columns has", "--rename has", re.sub(r"^(keep|table) (has|must)", r"--\1 \2", message)
    )
    message = re.sub(r"^to_(sql|onnx)\b", lambda found: f"The {found[1].upper()} writer", message)
    return _KEYWORD.sub(
        as_flag, message.replace("types=", "--type").replace("as skip_unlabeled", "as --skip-unlabeled")
    )
