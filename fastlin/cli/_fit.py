"""``fastlin fit``."""

from argparse import Namespace
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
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
from fastlin.cli._penalty import fit_best, take_request
from fastlin.cli._reading import given_options, has_types, is_text, layout, positions, scan_data, watched
from fastlin.cli._saved import Training, is_model_file, save_model
from fastlin.cli._settings import HOLD_OUT, apply_settings, resolve_columns
from fastlin.estimators.tables.request import check_parameters as check_table_parameters

_MANY_CLASSES = 100


def run(args: Namespace) -> None:
    inputs = [*args.data, *args.validation]
    inputs += [name for name in (args.target, args.weight) if str(name).endswith(".npy")]
    with output_file(args.output, inputs, "model file", is_model_file) as temporary:
        options = given_options(args)
        is_libsvm = options["format"] == "libsvm"
        choice = (FOR_LIBSVM if is_libsvm else MODELS)[args.model]
        chooses_penalty = take_request(args)
        model, encoder = _estimators(args, choice, is_libsvm)
        source, training = _scan_libsvm(args, options) if is_libsvm else _scan_table(args, options, model)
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
        reader, chosen = encoder or model, {}
        if not is_libsvm:
            _name_columns(args, reader, training, options["format"] != "npy")
        if args.multilabel:
            model = fastlin.OneVsRestClassifier(model).fit(source)
        elif encoder is None and not chooses_penalty:
            model.fit(dataset)
        else:
            with dataset.cached() as rows:
                if encoder is not None:
                    _fit_encoder(args, choice, model, encoder, rows)
                if chooses_penalty:
                    model, chosen["chose"] = fit_best(args, model, encoder, rows, training)
                else:
                    model.fit(encoder.transform(rows))
        fitted = model if encoder is None else Pipeline([("encoder", encoder), ("model", model)])
        save_model(fitted, training, temporary)
    if args.model == "auto":
        encoder, chosen = model.encoder_, _choices(model)
    kinds = getattr(encoder or model, "kinds_", {})
    for kind in () if args.quiet else dict.fromkeys(kinds.values()):
        note(f"Used as {kind or 'empty'}: {some((str(name) for name in kinds if kinds[name] == kind), 20)}.")
    lines = {
        "model": " ".join(repr(model).split()),
        "rows": f"{source._n_rows:,}",
        "features": f"{getattr(model, 'model_', model).n_features_in_:,}"
        + (f", from {counted(len(kinds), 'column')}" if encoder else ""),
        "target": training.target and str(target),
        "classes": some(map(as_text, model.classes_.tolist()), 20),
        **chosen,
        "saved to": args.output,
    }
    show("\n".join(printable(f"{name:<9} {text}") for name, text in lines.items() if text))


def _choices(model: Any) -> dict[str, str]:
    """What `TableClassifier` chose, with bases and crosses as ``--set`` takes them."""
    texts = [name for name, plan in model.encoder_.plans_.items() if plan["method"] == "ngrams"]
    held = "held-out rows" if model.group is None else f"held-out groups of {model.group}"
    held = held if model.time is None else f"the latest rows by {model.time}"
    found = "too few rows to hold any out"
    if model.holdout_loss_ is not None:
        found = f"log loss {model.holdout_loss_:.4g} on {held}"
    return {
        "chose": f"C={model.C_:.3g}; {found}",
        "bases": ", ".join(f"{name}:{shape}" for name, shape in model.bases_.items()) or "none",
        "crosses": ", ".join("+".join(map(str, cross)) for cross in model.crosses_) or "none",
        "n-grams": ", ".join(texts),
    }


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
    apply_settings(args.set, model, encoder)
    if args.model == "auto":
        check_table_parameters(model)
        return model, None
    if encoder is not None:
        encoder._check_parameters()
    model._check_parameters()
    if not args.multilabel:  # Those rows are read into memory.
        model._check_streamable()
    return model, encoder


def _name_columns(args: Namespace, reader: Any, training: Training, is_named: bool) -> None:
    """Complete the parameters that name columns, of the estimator that takes the raw table."""
    # Numbers and dates arrive as such, but a category and free text both arrive as strings.
    given = {column_named(name, training.columns): kind for name, kind in args.type}
    kinds = {name: given[name] for name in training.features if given.get(name) in ("category", "text")}
    if isinstance(reader, fastlin.NaiveBayes):
        if kinds and not isinstance(reader.kinds, str):
            reader.kinds = {**dict.fromkeys(kinds, "categorical"), **(reader.kinds or {})}
        return
    if kinds:
        reader.kinds = {**kinds, **(reader.kinds or {})}
    resolve_columns(reader, training.features, partial(column_named, names=training.columns), is_named)


def _fit_encoder(args: Namespace, choice: Choice, model: Any, encoder: Any, rows: Dataset) -> None:
    encoder.fit(rows)
    if set(encoder.kinds_.values()) != {"number"} or encoder._encoding().width > len(encoder.kinds_):
        model.set_params(**{k: v for k, v in choice.for_categories.items() if k not in dict(args.set)})
    if (encoder.word_ngrams or encoder.char_ngrams) and "text" not in encoder.kinds_.values():
        note("fastlin: warning: No column was read as text, so there are no n-grams. Use --type COLUMN=text.")


def _scan_libsvm(args: Namespace, options: Mapping[str, Any]) -> tuple[Dataset, Training]:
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


def _scan_table(args: Namespace, options: Mapping[str, Any], model: Any) -> tuple[Dataset, Training]:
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
