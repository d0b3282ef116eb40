"""New files, read so that their columns mean what the training file's meant."""

import re
from argparse import Namespace
from collections.abc import Mapping, Sequence
from contextlib import suppress
from difflib import get_close_matches
from typing import Any

import numpy as np

from fastlin._data.streams.dataset import Batch, Dataset
from fastlin._text import some
from fastlin.cli._labels import Target, column_named, columns_named
from fastlin.cli._output import note
from fastlin.cli._reading import given_options, has_types, is_text, layout, positions, scan_data, watched
from fastlin.cli._saved import SavedModel, Training
from fastlin.io._readers.libsvm import scan_libsvm
from fastlin.io._readers.paths import find_files


def rows_to_evaluate(args: Namespace, saved: SavedModel) -> Dataset:
    options = _options(args, saved)
    if options["format"] == "libsvm":
        return _libsvm_rows(args, saved, options, needs_label=True)
    file = _MatchedFile(args, saved, options)
    target, types = file.target, {}
    if target is None:
        wanted = f"has no column {saved.training.target[0]!r}" if saved.training.target else "needs labels"
        advice = "It has" if args.command == "fit" else "Name them with --target, among"
        raise ValueError(f"{args.data[0]} {wanted}. {advice} {some(file.names, 25)}.")
    if kind := target.type or ("text" if saved.classes.dtype.kind in "OU" else None):
        types[target.column] = kind
    skips = saved.training.skip_unlabeled if args.skip_unlabeled is None else args.skip_unlabeled
    dataset = file.scan([], types, target=target.column, weight=file.weight, skip_unlabeled=skips)
    return watched(
        dataset, lambda rows: Batch(file.features_of(rows.X), target.labels(rows.y), rows.weight), args
    )


def rows_to_predict(args: Namespace, saved: SavedModel) -> tuple[Dataset, list[str]]:
    """The rows, and the names of the columns to keep. A batch's y is a list of those columns' values."""
    options = _options(args, saved)
    if args.keep and options["format"] in ("libsvm", "npy"):
        raise ValueError("--keep needs a table with columns, not LIBSVM or .npy.")
    if options["format"] == "libsvm":
        return _libsvm_rows(args, saved, options, needs_label=False), []
    file = _MatchedFile(args, saved, options)
    kept = columns_named(args.keep, file.names)
    if unknown := [name for name in kept if name not in file.names]:
        raise ValueError(f"--keep names {unknown[0]!r}, but the columns are {some(file.names, 25)}.")
    extra = [name for name in kept if name not in file.features]

    def split(rows: Batch) -> Batch:
        return Batch(file.features_of(rows.X), [rows.X[name].to_pylist() for name in kept])

    return watched(file.scan(extra, dict.fromkeys(extra, "text")), split, args), kept


def _options(args: Namespace, saved: SavedModel) -> dict[str, Any]:
    """The flags, with the format if the fit needed to be told it."""
    options, before = given_options(args), saved.training.options
    if options["format"] == "libsvm" and not args.format and before.get("format") == "csv":
        options["format"] = "csv"  # Times such as 10:30 can pass for LIBSVM's entries.
    if saved.is_multilabel and options["format"] != "libsvm":
        raise ValueError(
            "A multilabel model reads only LIBSVM here. Use it from Python, through fastlin.load."
        )
    if args.multilabel and not saved.is_multilabel:
        raise ValueError("--multilabel needs a model that was fitted with it.")
    return options


def _libsvm_rows(args: Namespace, saved: SavedModel, options: dict[str, Any], needs_label: bool) -> Dataset:
    if saved.is_named or saved.is_encoded:
        raise ValueError(f"{args.data[0]} is a LIBSVM file, but the model was fitted on a table.")
    flags = {**options, **{name: getattr(args, name, None) for name in ("weight", "skip_unlabeled")}}
    for name, value in flags.items():
        if value is not None and name not in ("format", "zero_based", "ignore_extra", "multilabel"):
            raise ValueError(f"{name}= does not apply to a LIBSVM file.")
    if getattr(args, "target", None) is not None:
        note("fastlin: warning: --target is not used, since a LIBSVM row begins with its label.")
    dataset: Any = scan_libsvm(
        list(find_files(args.data)),
        zero_based=options.get("zero_based", saved.training.options.get("zero_based", "auto")),
        ignore_extra=bool(args.ignore_extra or saved.training.options.get("ignore_extra")),
        multilabel=saved.is_multilabel,
        needs_label=needs_label,
    )
    return watched(
        dataset._fitted_to(saved.first), lambda rows: rows if needs_label else Batch(rows.X, []), args
    )


class _MatchedFile:
    """``names`` are the file's columns, and ``features`` those of them that the model takes, in its order."""

    def __init__(self, args: Namespace, saved: SavedModel, options: dict[str, Any]) -> None:
        self._args, self._saved = args, saved
        found = _later_layout(args.data, options, saved)
        self._options = options | ({"header": found["header"]} if is_text(options) else {})
        self._match(found)

    def _match(self, found: Mapping[str, Any]) -> None:
        training, args = self._saved.training, self._args
        self.names = names = found["columns"]
        self._known = set(names)
        has_names = found.get("header", found["format"] != "npy")
        target = getattr(args, "target", None)
        self.target = None if target is None else Target.parse(target, positions(found))
        self.weight = getattr(args, "weight", None) and column_named(args.weight, positions(found))
        roles = (self.target and self.target.column, self.weight)
        if (
            has_names
            and self._saved.is_named
            and (training.options.get("header", True) or set(training.features) <= set(names))
        ):
            place = {name: name for name in (*names, *training.features)}
            if lacking := [name for name in training.features if self._source(name) not in self._known]:
                raise ValueError(_describe_lacking(lacking, training, names, args.data[0]))
        elif training.features:
            place = _by_position(training, names, [name for name in names if name not in roles])
            if not place:
                raise ValueError(_describe_misfit(training, names, args.data[0]))
        else:
            place = {name: name for name in names if name not in roles}
            if len(place) != self._saved.n_features:
                raise ValueError(
                    f"{args.data[0]} has {len(place):,} columns of features, but the model takes "
                    f"{self._saved.n_features:,}, by position."
                )
        self.features = [place[name] for name in training.features or place]
        if self.target is None and training.target and training.target[0] in place:
            self.target = Target(place[training.target[0]], *training.target[1:])

    def _source(self, feature: str) -> str:
        """A column of lists gives the features ``name[0]``, ``name[1]`` and so on."""
        return feature if feature in self._known else re.sub(r"\[\d+\]$", "", feature)

    def scan(self, extra: list[str], types: Mapping[str, str], **roles: Any) -> Dataset:
        columns = list(dict.fromkeys(map(self._source, self.features + extra)))
        saved, options = self._saved, {**self._options, **roles, "columns": columns}
        fitted = saved.fitted.renamed(dict(zip(saved.training.features, self.features, strict=False)))
        if has_types(options):
            options["types"] = {
                name: kind for name, kind in fitted.known_types.items() if name in self._known
            } | dict(types)
        return scan_data(self._args.data, options, fitted)

    def features_of(self, X: Any) -> Any:
        """The model's columns, under the names or in the form that it was fitted on."""
        if isinstance(X, np.ndarray):
            return X
        if odd := (set(X.column_names) ^ set(self.features)) - self._known:
            column = self._source(min(odd))
            raise ValueError(
                f"In {self._args.data[0]}, {column!r} holds no lists as long as those of the fit."
            )
        X = X.select(self.features)
        if self._saved.is_named:
            return X.rename_columns(self._saved.training.features)
        return np.column_stack([column.to_numpy() for column in X.columns])


def _later_layout(data: list[str], options: dict[str, Any], saved: SavedModel) -> Mapping[str, Any]:
    try:
        found = layout(data, options, fitted=saved.fitted)
    except ValueError as error:
        if options["format"] != "csv" or "header" in options:
            raise
        raise ValueError(f"{error}{_advice_for_one_column(saved.training)}") from None
    names = found["columns"]
    if found.get("header") is False and not _by_position(saved.training, names, names):
        # A last column that is empty throughout looks like a delimiter at the end of each line.
        with suppress(ValueError):
            return layout(data, options | {"header": False}, str(len(names)), saved.fitted)
    return found


def _describe_lacking(lacking: list[str], training: Training, names: Sequence[str], path: str) -> str:
    problem = f"{path} lacks the model's column{'s' * (len(lacking) > 1)} {some(map(repr, lacking))}."
    unknown_names = {name.lower(): name for name in names if name not in training.columns}
    if near := get_close_matches(lacking[0].lower(), unknown_names, 1, 0.75):
        return f"{problem} If {unknown_names[near[0]]!r} is {lacking[0]!r}, rename it."
    hint = " If it has no header, pass --no-header." * (len(lacking) == len(training.features))
    return f"{problem} It has {some(map(repr, names), 25)}.{_advice_for_one_column(training) or hint}"


def _describe_misfit(training: Training, names: Sequence[str], path: str) -> str:
    return (
        f"{path} has {len(names):,} columns, which are matched by position, but the training file had "
        f"{len(training.columns):,}{', with its label' * bool(training.target)}."
        + _advice_for_one_column(training)
    )


def _advice_for_one_column(training: Training) -> str:
    advice = " If each line is one value, with no name above, pass header=False delimiter='tab'."
    return advice * (len(training.features) == 1)


def _by_position(training: Training, names: Sequence[str], unclaimed: Sequence[str]) -> dict[str, str]:
    """The file's column for each of the training file's. Those that are not features may be absent.

    Empty if the number of columns fits no such layout.
    """
    target = training.target and training.target[0]
    layouts = [
        (names, training.columns),
        (unclaimed, [name for name in training.columns if name != target]),
        (unclaimed, [name for name in training.columns if name not in (target, training.weight)]),
        (unclaimed, [name for name in training.columns if name in training.features]),
    ]
    for own, columns in layouts:
        if len(own) == len(columns):
            return dict(zip(columns, own, strict=True))
    return {}
