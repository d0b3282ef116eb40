"""``fastlin fit``."""

from argparse import Namespace
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

import fastlin
from fastlin._data.streams.dataset import Batch, Dataset
from fastlin._text import some
from fastlin._types import Array
from fastlin.cli._counters import counting_columns, row_counters
from fastlin.cli._labels import Target, as_text, column_named, columns_named
from fastlin.cli._models import FOR_LIBSVM, MODELS, Choice
from fastlin.cli._output import counted, note, output_file, printable, show
from fastlin.cli._reading import given_options, has_types, is_text, layout, positions, scan_data, watched
from fastlin.cli._saved import Training, is_model_file, save_model

_MANY_CLASSES = 100


def run(args: Namespace) -> None:
    inputs = [*args.data, *(name for name in (args.target, args.weight) if str(name).endswith(".npy"))]
    with output_file(args.output, inputs, "model file", is_model_file) as temporary:
        options = given_options(args)
        is_libsvm = options["format"] == "libsvm"
        choice = (FOR_LIBSVM if is_libsvm else MODELS)[args.model]
        model, encoder = _estimators(args, choice, is_libsvm)
        source, training = _scan_libsvm(args, options) if is_libsvm else _scan_table(args, options, choice)
        target, is_first = Target(*training.target or [None]), True

        def label(batch: Batch) -> Batch:
            nonlocal is_first
            if is_first and training.target and not target.comparison:
                _warn_of_measurements(batch.y, target)
            if is_first and not args.quiet and not args.columns:
                _note_counting(batch.X)
            is_first = False
            return batch._replace(y=target.labels(batch.y))

        dataset = watched(source, label, args)
        if args.multilabel:
            fitted = model = fastlin.OneVsRestClassifier(model).fit(source)
        elif encoder is None:
            if (kinds := _given_kinds(args, training)) and not isinstance(model.kinds, str):
                model.kinds = {**dict.fromkeys(kinds, "categorical"), **(model.kinds or {})}
            fitted = model.fit(dataset)
        else:
            fitted = _fit_encoded(args, choice, model, encoder, dataset, training)
        save_model(fitted, training, temporary)
    kinds = getattr(encoder or model, "kinds_", {})
    for kind in () if args.quiet else dict.fromkeys(kinds.values()):
        note(f"Used as {kind or 'empty'}: {some((str(name) for name in kinds if kinds[name] == kind), 20)}.")
    lines = {
        "model": " ".join(repr(model).split()),
        "rows": f"{source._n_rows:,}",
        "features": f"{model.n_features_in_:,}"
        + (f", from {counted(len(kinds), 'column')}" if encoder else ""),
        "target": training.target and str(target),
        "classes": some(map(as_text, model.classes_.tolist()), 20),
        "saved to": args.output,
    }
    show("\n".join(printable(f"{name:<9} {text}") for name, text in lines.items() if text))


def _warn_of_measurements(y: Array, target: Target) -> None:
    """Before the fit, which would be very slow."""
    if y.dtype.kind in "iu" and (n_classes := len(np.unique(y))) > _MANY_CLASSES:
        rule = f"{target} > {np.median(y):g}"
        note(
            f"fastlin: warning: The target has {n_classes:,} values or more, and each becomes a class. If "
            f"it is a measurement, give a rule, such as --target {rule!r}."
        )


def _note_counting(X: Any) -> None:
    for name in counting_columns(X)[:3]:
        note(f"{name!r} counts up with the rows, and is used. If it only numbers them, pass --drop {name!r}.")


def _estimators(args: Namespace, choice: Choice, is_libsvm: bool) -> tuple[Any, Any]:
    """The model, and the encoder if there is one, with the parameters of ``--set``."""
    model = getattr(fastlin, choice.estimator)(**choice.parameters)
    encoder = None if is_libsvm or choice.encoder is None else fastlin.TableEncoder(**choice.encoder)
    if encoder and any(setting in args.set for setting in (("C", float("inf")), ("penalty", None))):
        encoder.drop_reference = True  # Without a penalty, a whole set of levels has no unique weights.
    for name, value in args.set:
        owner, key = (
            (encoder, name.removeprefix("encoder.")) if name.startswith("encoder.") else (model, name)
        )
        if owner is None:
            raise ValueError(f"--set {name}: this fit has no encoder.")
        if key not in (known := owner.get_params()):
            raise ValueError(f"{type(owner).__name__} has no parameter {key!r}. It has {', '.join(known)}.")
        owner.set_params(**{key: value})
    model._check_parameters()
    if not args.multilabel:  # Those rows are read into memory.
        model._check_streamable()
    return model, encoder


def _given_kinds(args: Namespace, training: Training) -> dict[str, str]:
    """Numbers and dates arrive as such, but a category and free text both arrive as strings."""
    given = {column_named(name, training.columns): kind for name, kind in args.type}
    return {name: given[name] for name in training.features if given.get(name) in ("category", "text")}


def _fit_encoded(
    args: Namespace, choice: Choice, model: Any, encoder: Any, dataset: Dataset, training: Training
) -> Any:
    if kinds := _given_kinds(args, training):
        encoder.kinds = {**kinds, **(encoder.kinds or {})}
    with dataset.cached() as rows:
        encoder.fit(rows)
        if set(encoder.kinds_.values()) != {"number"} or len(encoder.get_feature_names_out()) > len(
            encoder.kinds_
        ):
            model.set_params(**{k: v for k, v in choice.for_categories.items() if k not in dict(args.set)})
        model.fit(encoder.transform(rows))
    return Pipeline([("encoder", encoder), ("model", model)])


def _scan_libsvm(args: Namespace, options: Mapping[str, Any]) -> tuple[Dataset, Training]:
    for flag in ("weight", "drop", "columns", "type", "skip_unlabeled"):
        if getattr(args, flag):
            raise ValueError(f"--{flag.replace('_', '-')} does not apply to a LIBSVM file.")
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


def _scan_table(args: Namespace, options: Mapping[str, Any], choice: Choice) -> tuple[Dataset, Training]:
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
        # Fix the finding, or scan might take the column names "0" and "1" for a header in the first row.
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
    dataset = scan_data(args.data, request | {"columns": columns})
    read_as = dataset.detected.get("types", {})
    features = [name for name in columns or read_as or names if name not in (target.column, weight)]
    if choice.encoder is None and (dates := [name for name in features if read_as.get(name) == "date"]):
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
