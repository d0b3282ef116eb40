"""``fastlin fit``."""

from argparse import Namespace
from functools import partial
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

import fastlin
from fastlin._data.streams.dataset import Batch, Dataset
from fastlin._text import some
from fastlin._types import Array
from fastlin.cli._counters import counting_columns
from fastlin.cli._labels import Target, as_text, column_named
from fastlin.cli._models import FOR_LIBSVM, MODELS, Choice
from fastlin.cli._output import counted, note, output_file, printable, show
from fastlin.cli._penalty import fit_best
from fastlin.cli._penalty_flags import take_request
from fastlin.cli._reading import given_options, watched
from fastlin.cli._saved import Training, is_model_file, save_model
from fastlin.cli._settings import apply_settings, resolve_columns
from fastlin.cli._training_files import libsvm_rows, table_rows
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
        source, training = libsvm_rows(args, options) if is_libsvm else table_rows(args, options, model)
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
