"""One-vs-rest over a convex linear model, whose labels are solved in batches."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any

import numpy as np
from sklearn.base import clone

from fastlin._data.memory.resident import ResidentSource
from fastlin._data.memory.table import Table
from fastlin._data.training_set import TrainingSet
from fastlin._data.vectors import as_weights, frozen
from fastlin._runtime.blas import serial_blas
from fastlin._runtime.threads import parallel_map
from fastlin._solvers.plan_labels import plan_labels
from fastlin.estimators.linear.logistic import LogisticRegression
from fastlin.estimators.linear.problems import Problems, batches
from fastlin.estimators.linear.svm import LinearSVC
from fastlin.estimators.multiclass.reduction import BinaryInput
from fastlin.estimators.multiclass.stack import WeightStack
from fastlin.estimators.multiclass.targets import BinaryTargets


def fit_together(
    estimator: Any, batch: BinaryInput, targets: BinaryTargets, announce: Callable[[Any, int, int], Any]
) -> WeightStack | None:
    """The fitted models, or None if each is better fitted alone."""
    varied = [k for k in range(targets.size) if k not in targets.constants]
    if not (varied and _is_plain(estimator, batch)):
        return None
    template = clone(estimator)
    template._check_parameters()
    weight = as_weights(batch.keywords.get("sample_weight"), batch.n_rows)

    def prepared(k: int) -> tuple[TrainingSet, Problems]:
        y = frozen(targets.is_positive(k).astype(np.int32))
        data = TrainingSet(ResidentSource(batch.X, y, weight), np.arange(2))
        try:
            return data, template._problems(data)
        except ValueError as error:
            error.add_note(f"This is the binary model of {targets.problem(k)}.")
            raise

    stop = template._stopping()
    solve = plan_labels(prepared(varied[0])[1].at(template.C), len(varied), stop)
    if solve is None:
        return None
    stack = WeightStack(targets.size, batch.X.shape[1])

    def fit_run(run: range) -> None:
        labels, models = [varied[place] for place in run], []
        sets, problems = zip(*map(prepared, labels), strict=True)
        for k, data, own in zip(labels, sets, problems, strict=True):
            # Such a model has no optimum, and its own fit says so.
            if own.penalty(template.C).has_free_bias and not own.data.class_totals.all():
                stack.adopt([k], [batch.fit_binary(clone(template), data.codes > 0, targets.problem(k))])
        left = [place for place, k in enumerate(labels) if stack.models[k] is None]
        solutions = solve([problems[place].at(template.C) for place in left], stop) if left else []
        for place, solution in zip(left, solutions, strict=True):
            model = deepcopy(template)
            models.append(
                model._commit(sets[place], model._fitted(problems[place], model.C, [solution], True))
            )
        stack.adopt([labels[place] for place in left], models)
        for k in labels:
            announce(stack.models[k], k, targets.size)

    with serial_blas:
        parallel_map(fit_run, batches(len(varied)))
    stack.adopt(list(targets.constants), list(targets.constants.values()))
    return stack.sealed()


def _is_plain(estimator: Any, batch: BinaryInput) -> bool:
    """Whether the model's own ``fit`` would do no more than solve its problem at C."""
    if not isinstance(batch.X, Table) or batch.is_partial or batch.keywords.keys() - {"sample_weight"}:
        return False
    if type(estimator) is LogisticRegression:
        return estimator.solver != "gd" and estimator.penalty == LogisticRegression().penalty
    return type(estimator) is LinearSVC
