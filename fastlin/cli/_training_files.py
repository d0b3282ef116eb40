"""The files of ``fit`` as a `Dataset`, with what the model file must remember of them."""

from argparse import Namespace
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import fastlin
from fastlin._data.streams.dataset import Dataset
from fastlin._text import some
from fastlin.cli._counters import row_counters
from fastlin.cli._labels import Target, column_named, columns_named
from fastlin.cli._output import note
from fastlin.cli._reading import has_types, is_text, layout, positions, scan_data
from fastlin.cli._saved import Training
from fastlin.cli._settings import HOLD_OUT


def libsvm_rows(args: Namespace, options: Mapping[str, Any]) -> tuple[Dataset, Training]:
    for flag in ("weight", "drop", "columns", "type", "skip_unlabeled"):
        if getattr(args, flag):
            raise ValueError(f"--{flag.replace('_', '-')} does not apply to a LIBSVM file.")
    if args.model == "auto":
        raise ValueError("--model auto needs a table. For LIBSVM, use --set C=auto.")
    if args.model == "naive-bayes":
        raise ValueError(
            "naive-bayes needs a table. For LIBSVM, use bernoulli-nb, multinomial-nb or gaussian-nb."
        )
    if args.target is not None:
        if Target.parse(args.target, []).comparison:
            raise ValueError("A rule in --target does not apply to a LIBSVM file.")
        note("fastlin: warning: --target is not used, since a LIBSVM row begins with its label.")
    dataset = scan_data(args.data, {**options, "n_features": args.n_features})
    remembered = {"zero_based": dataset.detected["zero_based"]}
    return dataset, Training(options=remembered | ({"ignore_extra": True} if args.ignore_extra else {}))


def table_rows(args: Namespace, options: Mapping[str, Any], model: Any) -> tuple[Dataset, Training]:
    if args.n_features is not None:
        raise ValueError("--n-features applies only to a LIBSVM file.")
    found = layout(args.data, options)
    if args.target is None:
        raise ValueError(
            f"Name the column of labels with --target. The columns are {some(found['columns'], 25)}."
        )
    target = Target.parse(args.target, positions(found))
    if is_text(options):
        if target.column not in found["columns"]:
            with suppress(ValueError):
                found = layout(args.data, options, target.column)
        # Pass on what was detected. Given the name "0" or "1", scan could take a first row for a header.
        if found["header"] is not True:
            options = {**options, "header": found["header"]}
    names = found["columns"]
    weight = args.weight and column_named(args.weight, positions(found))
    types = {column_named(name, names): kind.replace("category", "text") for name, kind in args.type}
    if target.type and has_types(options):
        types[target.column] = target.type
    roles = {"target": target.column, "weight": weight, "skip_unlabeled": bool(args.skip_unlabeled)}
    request = {**options, **roles, "types": types}
    columns = _chosen_columns(args, names, options, request)
    for key in HOLD_OUT:
        if getattr(model, key, None) is None:
            continue
        name = column_named(str(getattr(model, key)), names)
        # The column chooses the held-out rows even if it is no feature.
        if columns is not None and name in names and name not in (*columns, target.column, weight):
            columns.append(name)
            model.drop = [*(model.drop or ()), name] if key == "time" else model.drop
        if key == "group" and name in names and has_types(options):
            types.setdefault(name, "text")
    dataset = scan_data(args.data, request | {"columns": columns})
    read_as = dataset.detected.get("types", {})
    features = [name for name in columns or read_as or names if name not in (target.column, weight)]
    if isinstance(model, fastlin.NaiveBayes) and (
        dates := [name for name in features if read_as.get(name) == "date"]
    ):
        note(f"fastlin: warning: {args.model} takes no dates, so it leaves out {some(dates)}.")
        features = [name for name in features if name not in dates]
        dataset = scan_data(args.data, request | {"columns": features})
    remembered = {
        name: value
        for name in ("header", "delimiter", "quote", "encoding", "decimal", "thousands", "day_first")
        if (value := dataset.detected.get(name)) is not None and not isinstance(value, Mapping)
    }
    remembered |= {
        name: value for name in ("missing", "comment", "format") if (value := getattr(args, name)) is not None
    }
    return dataset, Training(
        columns=names,
        features=features,
        types={name: read_as[name] for name in features if name in read_as},
        target=list(target) if target.column in names else None,
        weight=weight if weight in names else None,
        skip_unlabeled=bool(args.skip_unlabeled),
        options=remembered,
    )


def _chosen_columns(
    args: Namespace, names: list[str], options: Mapping[str, Any], request: dict[str, Any]
) -> list[str] | None:
    """The features, or None for all that `scan` takes."""
    features, dropped = columns_named(args.columns, names), columns_named(args.drop, names)
    if unknown := [name for name in dropped if name not in names]:
        raise ValueError(f"--drop names {unknown[0]!r}, but the columns are {some(names, 25)}.")
    if features:
        return [name for name in features if name not in dropped]
    roles = request["target"], request["weight"]
    others = [name for name in names if name not in roles and name not in dropped]
    counters = row_counters(args.data, options, [name for name in others if name not in request["types"]])
    if len(counters) == len(others):  # If every feature looks like a counter, keep them all.
        counters = []
    for name in () if args.quiet else counters:
        note(f"Left out {name!r}, which numbers the rows. To use it, pass --type {name!r}=number.")
    if not (dropped := dropped + counters):
        return None
    if has_types(options):
        with suppress(ValueError):  # What scan leaves out, such as a saved row index, stays out.
            types = request["types"] | dict.fromkeys(dropped, "text")
            others = list(scan_data(args.data, request | {"types": types}).detected.get("types", others))
    return [name for name in others if name not in dropped and name not in roles]
