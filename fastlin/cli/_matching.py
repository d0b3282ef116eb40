"""New files, read so that their columns mean what the training file's meant."""

from argparse import Namespace
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from difflib import get_close_matches
from typing import Any

import numpy as np

from fastlin._data.dataset import Batch, Dataset
from fastlin._text import some
from fastlin.cli._labels import Target, column_named, columns_named
from fastlin.cli._output import note
from fastlin.cli._reading import given_options, layout, watched
from fastlin.cli._saved import SavedModel, Training
from fastlin.io._readers.libsvm import scan_libsvm
from fastlin.io._readers.paths import find_files
from fastlin.io._readers.scan import scan


def rows_to_evaluate(args: Namespace, saved: SavedModel) -> Dataset:
    options = given_options(args)
    if options["format"] == "libsvm":
        return _libsvm_rows(args, saved, options, needs_label=True)
    file = _Table(args, saved, options)
    target, types = file.target, {}
    if target is None:
        wanted = f"has no column {saved.training.target[0]!r}" if saved.training.target else "needs labels"
        raise ValueError(f"{args.data[0]} {wanted}. Name them with --target, among {some(file.names, 25)}.")
    if kind := target.type or ("text" if saved.classes.dtype.kind in "OU" else None):
        types[target.column] = kind
    skips = saved.training.skip_unlabeled if args.skip_unlabeled is None else args.skip_unlabeled
    dataset = file.scan([], types, target=target.column, weight=file.weight, skip_unlabeled=skips)
    return watched(
        dataset, lambda rows: Batch(file.features_of(rows.X), target.labels(rows.y), rows.weight), args
    )


def rows_to_predict(args: Namespace, saved: SavedModel) -> tuple[Dataset, list[str]]:
    """The rows, and the names of the columns to keep. A batch's y is a list of those columns' values."""
    options = given_options(args)
    if args.keep and options["format"] in ("libsvm", "npy"):
        raise ValueError("--keep needs a CSV or Parquet file.")
    if options["format"] == "libsvm":
        return _libsvm_rows(args, saved, options, needs_label=False), []
    file = _Table(args, saved, options)
    kept = columns_named(args.keep, file.names)
    if unknown := [name for name in kept if name not in file.names]:
        raise ValueError(f"--keep names {unknown[0]!r}, but the columns are {some(file.names, 25)}.")
    extra = [name for name in kept if name not in file.features]

    def split(rows: Batch) -> Batch:
        return Batch(file.features_of(rows.X), [rows.X[name].to_pylist() for name in kept])

    return watched(file.scan(extra, dict.fromkeys(extra, "text")), split, args), kept


def _libsvm_rows(args: Namespace, saved: SavedModel, options: dict[str, Any], needs_label: bool) -> Dataset:
    if saved.is_named or saved.is_encoded:
        raise ValueError(f"{args.data[0]} is a LIBSVM file, but the model was fitted on a table.")
    flags = {**options, **{name: getattr(args, name, None) for name in ("weight", "skip_unlabeled")}}
    for name, value in flags.items():
        if value is not None and name not in ("format", "zero_based", "ignore_extra"):
            raise ValueError(f"{name}= does not apply to a LIBSVM file.")
    if getattr(args, "target", None) is not None:
        note("fastlin: warning: --target is not used, since a LIBSVM row begins with its label.")
    dataset: Any = scan_libsvm(
        list(find_files(args.data)),
        zero_based=options.get("zero_based", saved.training.options.get("zero_based", "auto")),
        ignore_extra=bool(args.ignore_extra),
        needs_label=needs_label,
    )
    return watched(
        dataset._fitted_to(saved.first), lambda rows: rows if needs_label else Batch(rows.X, []), args
    )


class _Table:
    """``names`` are the file's columns, and ``features`` those of them that the model takes, in its order."""

    def __init__(self, args: Namespace, saved: SavedModel, given: dict[str, Any]) -> None:
        self._args, self._saved, self._given = args, saved, given
        problems = []
        for options, found in self._readings():
            try:
                self._match(found)
            except ValueError as problem:
                problems.append(problem)
            else:
                self._options = options | ({"header": found["header"]} if "header" in found else {})
                return
        raise problems[-1]

    def _readings(self) -> Iterator[tuple[dict[str, Any], Mapping[str, Any]]]:
        """Options and what they show, the most trustworthy first."""
        data, training, options = self._args.data, self._saved.training, dict(self._given)
        if options["format"] != "csv":
            yield options, layout(data, options)
            return
        before = training.options
        options = {name: before[name] for name in ("missing", "comment") if name in before} | options
        # A short file says little about its encoding, unless that is Unicode.
        was_legacy = not before.get("encoding", "utf").startswith("utf")
        if was_legacy and not str(layout(data, options)["encoding"]).startswith("utf"):
            options.setdefault("encoding", before["encoding"])
        if before.get("header", True) and self._saved.is_named:
            with suppress(ValueError):
                yield options, layout(data, options, training.features[0])
        elif set(training.types.values()) == {"text"}:  # Among words alone, a first row can pass for names.
            options = {"header": False} | options
        # A lone column of text has no delimiter to detect, and its commas would be taken for one.
        if "delimiter" in before and len(training.features) == 1:
            same = {
                "delimiter": before["delimiter"],
                **({} if before.get("quote", '"') else {"quote": ""}),
            } | options
            with suppress(ValueError):
                yield same, layout(data, same)
        try:
            found = layout(data, options)
        except ValueError as error:
            if len(training.features) > 1 or "header" in options:
                raise
            advice = "If each line is one value, with no name above, pass header=False delimiter='tab'."
            raise ValueError(f"{error} {advice}") from None
        yield options, found
        # A last column that is empty throughout looks like a delimiter at the end of each line.
        if not found["header"]:
            with suppress(ValueError):
                yield options, layout(data, options | {"header": False}, str(len(found["columns"])))

    def _match(self, found: Mapping[str, Any]) -> None:
        training, args = self._saved.training, self._args
        self.names = names = found["columns"]
        has_names = found.get("header", found["format"] == "parquet")
        target = getattr(args, "target", None)
        self.target = None if target is None else Target.parse(target, names)
        self.weight = getattr(args, "weight", None) and column_named(args.weight, names)
        roles = (self.target and self.target.column, self.weight)
        if (
            has_names
            and self._saved.is_named
            and (training.options.get("header", True) or set(training.features) <= set(names))
        ):
            if lacking := [name for name in training.features if name not in names]:
                raise ValueError(_describe_lacking(lacking, training, names, args.data[0]))
            place = {name: name for name in names}
        elif training.features:
            place = _by_position(training, names, [name for name in names if name not in roles], args.data[0])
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

    def scan(self, extra: list[str], types: Mapping[str, str], **roles: Any) -> Dataset:
        training, options = self._saved.training, self._options
        known = {
            own: training.types.get(name) for own, name in zip(self.features, training.features, strict=False)
        }
        types = {
            name: kind for name, kind in {**known, **types}.items() if kind and options["format"] != "npy"
        }

        def attempt(**fallbacks: Any) -> Dataset:
            return scan(
                self._args.data, columns=self.features + extra, types=types, **roles, **(fallbacks | options)
            )

        # The training file settles only what this one leaves open.
        fallbacks = {}
        try:
            dataset = attempt()
        except ValueError as error:
            if "decimal=" not in str(error) or "decimal" not in training.options:
                raise
            fallbacks["decimal"] = training.options["decimal"]
            dataset = attempt(**fallbacks)
        if dataset.detected.get("day_first", False) is None and "day_first" in training.options:
            dataset = attempt(**fallbacks, day_first=training.options["day_first"])
        return dataset

    def features_of(self, X: Any) -> Any:
        """The model's columns, under the names or in the form that it was fitted on."""
        if isinstance(X, np.ndarray):
            return X
        X = X.select(self.features)
        if self._saved.is_named:
            return X.rename_columns(self._saved.training.features)
        return np.column_stack([column.to_numpy() for column in X.columns])


def _describe_lacking(lacking: list[str], training: Training, names: Sequence[str], path: str) -> str:
    problem = f"{path} lacks the model's column{'s' * (len(lacking) > 1)} {some(map(repr, lacking))}."
    strangers = {name.lower(): name for name in names if name not in training.columns}
    if near := get_close_matches(lacking[0].lower(), strangers, 1, 0.75):
        return f"{problem} If {strangers[near[0]]!r} is {lacking[0]!r}, rename it."
    hint = " If it has no header, pass --no-header." * (len(lacking) == len(training.features))
    return f"{problem} It has {some(map(repr, names), 25)}.{hint}"


def _by_position(
    training: Training, names: Sequence[str], unclaimed: Sequence[str], path: str
) -> dict[str, str]:
    """The file's column for each of the training file's. Those that are not features may be absent."""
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
    raise ValueError(
        f"{path} has {len(names):,} columns, which are matched by position, but the training file had "
        f"{len(training.columns):,}{', with its label' * bool(target)}."
    )
