"""``fastlin predict``."""

import re
import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator
from contextlib import ExitStack

import numpy as np

from fastlin.cli._labels import as_text
from fastlin.cli._matching import rows_to_predict
from fastlin.cli._multilabel import prediction_lines
from fastlin.cli._output import counted, csv_cell, note, output_file, write_all
from fastlin.cli._reasons import Reasons
from fastlin.cli._saved import SavedModel

# Bounds the Python strings that exist at once.
_CELLS_AT_ONCE = 1 << 18


def run(args: Namespace) -> None:
    path = None if args.output == "-" else args.output
    if path and re.search(r"\.(parquet|npy|xlsx?|jsonl?|gz|bz2|xz|zip)$", path, re.IGNORECASE):
        raise ValueError(
            f"predict writes plain CSV, so the name {path} would mislead. End it in .csv or .tsv."
        )
    if args.positive is not None and args.threshold is None:
        raise ValueError("--positive changes no prediction without --threshold.")
    delimiter = "\t" if path and path.lower().endswith(".tsv") else ","
    with ExitStack() as stack:
        out = sys.stdout.buffer
        if path:
            output = output_file(path, [args.model, *args.data], "file of predictions", _holds_no_data)
            out = stack.enter_context(stack.enter_context(output).open("wb"))
        n_lines = 0
        for lines in _lines(args, delimiter):
            write_all("\n".join([*lines, ""]).encode(), out)
            n_lines += len(lines)
    if path and not args.quiet:
        note(f"Wrote {counted(n_lines - 1, 'prediction')} to {path}.")


def _holds_no_data(path: str) -> bool:
    """Whether it begins as this command's output does, or is a line of words, which is no table."""
    with open(path, "rb") as file:
        head = file.read(1 << 20)
    header = rb'(\xef\xbb\xbf)?([^\n]*[,;\t])?"?prediction"?[,;\t]"?(probability|score)_'
    return bool(re.match(header, head) or re.fullmatch(rb"[A-Za-z .]*\s*", head))


def _lines(args: Namespace, delimiter: str) -> Iterator[list[str]]:
    """The header comes only once the first rows have been scored, so that most errors leave no output."""

    def cells(values: Iterable[object]) -> list[str]:
        return [csv_cell(as_text(value), delimiter) for value in values]

    saved = SavedModel.load(args.model, args.positive, args.threshold)
    if saved.is_multilabel:
        if args.reasons:
            raise ValueError("--reasons does not apply to a multilabel model.")
        yield from prediction_lines(args, saved, delimiter)
        return
    if args.top is not None:
        raise ValueError("--top needs a multilabel model.")
    reasons = Reasons(saved, args.reasons) if args.reasons else None
    dataset, kept = rows_to_predict(args, saved)
    labels = np.array(cells(saved.classes.tolist()), object)
    runs = ((X, values, *run) for X, values, _ in dataset.batches() for run in saved.apply(X))
    for number, (X, kept_values, run, codes, scores) in enumerate(runs):
        scores = scores.reshape(len(codes), -1)
        if number == 0:
            # With two classes there is one score, that of the second.
            scored = saved.classes.tolist()[-scores.shape[1] :]
            prefix = "probability" if saved.has_probabilities else "score"
            header = [*kept, "prediction", *(f"{prefix}_{as_text(k)}" for k in scored)]
            header += reasons.header if reasons else []
            unwritten = [delimiter.join(cells(header))]
        step = max(1, _CELLS_AT_ONCE // len(header))
        step = min(step, reasons.rows_at_once) if reasons else step
        for start in range(0, len(codes), step):
            rows = slice(start, min(start + step, len(codes)))
            of_batch = slice(run.start + rows.start, run.start + rows.stop)
            columns: list[Iterable[str]] = [cells(values[of_batch]) for values in kept_values]
            columns += [labels[codes[rows]], *(map(repr, column) for column in scores[rows].T.tolist())]
            columns += map(cells, reasons.columns(X[of_batch], codes[rows])) if reasons else ()
            yield [*unwritten, *map(delimiter.join, zip(*columns, strict=True))]
            unwritten = []
