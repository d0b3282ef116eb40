"""Whether the flags of ``fit`` ask for a penalty to be chosen, and whether they agree."""

import os
from argparse import Namespace

from fastlin.cli._models import MODELS
from fastlin.cli._penalty import LOSSES
from fastlin.estimators._selection.scoring import PROBA, Metric, as_scorer
from fastlin.io._readers.paths import find_files


def take_request(args: Namespace) -> bool:
    """Whether the penalty is to be chosen. Removes ``C=auto`` from ``args.set``, and checks the flags."""
    last = {name: value for name, value in args.set if name in ("C", "alpha")}
    asked = [name for name, value in last.items() if isinstance(value, str) and value == "auto"]
    if not args.validation and (args.map_label or args.map_near):
        raise ValueError(
            "--map-label and --map-near apply to the labels of --validation, which is not given."
        )
    if not (asked or args.validation):
        if args.scoring:
            raise ValueError("--scoring has no effect without --set C=auto or --validation.")
        return False
    flag = "--validation" if args.validation else f"--set {asked[0]}=auto"
    if args.model == "auto":
        raise ValueError(
            f"{flag} does not apply to --model auto, which chooses C on rows that it holds out. To say "
            "which, use --set time=COLUMN or --set group=COLUMN."
        )
    if args.model not in LOSSES:
        raise ValueError(f"{flag} needs --model logistic, svm or ridge; got {args.model}.")
    if args.multilabel:
        raise ValueError(f"{flag} does not apply to --multilabel.")
    if "alpha" in last and args.model != "ridge":
        raise ValueError(f"{MODELS[args.model].estimator} has no parameter 'alpha'. Use --set C=auto.")
    if fixed := [name for name in last if name not in asked]:
        raise ValueError(f"{flag} chooses the penalty, but --set {fixed[0]} fixes it. Leave one out.")
    if args.scoring:
        _check_scoring(args.scoring, args.model)
    if args.validation:
        _check_validation(args)
    args.set = [setting for setting in args.set if setting[0] not in last]
    return True


def _check_scoring(name: str, model: str) -> None:
    try:
        metric = as_scorer(name)
    except ValueError:
        raise ValueError(
            f"--scoring {name!r} is unknown. Use a name such as accuracy, balanced_accuracy, f1_macro, "
            "roc_auc, average_precision or neg_log_loss."
        ) from None
    if model != "logistic" and isinstance(metric, Metric) and metric.response == PROBA:
        raise ValueError(f"--scoring {name} needs probabilities, which {model} lacks. Choose another.")


def _check_validation(args: Namespace) -> None:
    if any(str(name).endswith(".npy") for name in (args.target, args.weight)):
        raise ValueError(
            "--validation needs the labels and weights in a column of each file, not in a file of their own. "
            "Use --set C=auto instead."
        )
    training = set(map(os.path.realpath, find_files(args.data)))
    for name in find_files(args.validation):
        if os.path.realpath(name) in training:
            raise ValueError(
                f"{name} is both training data and --validation, which would favour the weakest penalty. "
                "Name other rows, or use --set C=auto."
            )
