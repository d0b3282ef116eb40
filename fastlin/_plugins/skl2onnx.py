"""skl2onnx converts a model of ours as it converts a counterpart, with the same options and outputs."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from skl2onnx import get_model_alias, update_registered_converter
from skl2onnx._parse import _parse_sklearn_simple_model, sklearn_parsers_map
from skl2onnx.common._registration import get_converter, get_shape_calculator
from sklearn import linear_model, multiclass, naive_bayes, svm

import fastlin
from fastlin._runtime.warn import held_warnings

_COUNTERPARTS = {
    "BernoulliNB": naive_bayes.BernoulliNB,
    "FisherDiscriminant": svm.LinearSVC,
    "GaussianNB": naive_bayes.GaussianNB,
    # It has the same link. With two classes, skl2onnx's own converter for LDA doubles the log-odds.
    "LinearDiscriminantAnalysis": linear_model.LogisticRegression,
    "LinearSVC": svm.LinearSVC,
    "LogisticRegression": linear_model.LogisticRegression,
    "LogisticRegressionCV": linear_model.LogisticRegression,
    "MultinomialNB": naive_bayes.MultinomialNB,
    "OneVsRestClassifier": multiclass.OneVsRestClassifier,
    "Perceptron": linear_model.Perceptron,
    "RidgeClassifier": linear_model.RidgeClassifier,
    "RidgeClassifierCV": linear_model.RidgeClassifierCV,
    "SGDClassifier": linear_model.SGDClassifier,
}


def register(cls: type) -> None:
    if (theirs := _COUNTERPARTS.get(cls.__name__)) is None:
        return
    alias = get_model_alias(theirs)

    def parse(scope: Any, model: Any, inputs: Any, custom_parsers: Any = None) -> Any:
        parser = sklearn_parsers_map.get(theirs, _parse_sklearn_simple_model)
        return parser(scope, model, inputs, custom_parsers=custom_parsers)

    def calculate_shapes(operator: Any) -> None:
        with _as_counterpart(operator, theirs, operator.scope_inst):
            get_shape_calculator(alias)(operator)

    def convert(scope: Any, operator: Any, container: Any) -> None:
        with _as_counterpart(operator, theirs, scope, container):
            get_converter(alias)(scope, operator, container)

    # A pipeline hands zipmap to any classifier, even to one that has no use for it.
    options = {"zipmap": [True, False]} | get_converter(alias).get_allowed_options()
    update_registered_converter(
        cls, f"Fastlin{cls.__name__}", calculate_shapes, convert, parser=parse, options=options
    )


@contextmanager
def _as_counterpart(operator: Any, theirs: type, *holders: Any) -> Iterator[None]:
    """``holders`` keep the user's options, by the model's id."""
    model, own_alias, alias = operator.raw_operator, operator.type, get_model_alias(theirs)
    if not hasattr(operator, "counterpart"):  # Kept alive, so that no other object takes its id.
        operator.counterpart = _counterpart(model, theirs)
    known = get_converter(alias).get_allowed_options()
    for holder in holders:
        options = {name: value for name, value in holder.get_options(model).items() if name in known}
        holder.add_options(id(operator.counterpart), options)
    operator.raw_operator, operator.type = operator.counterpart, alias
    try:
        yield
    finally:
        operator.raw_operator, operator.type = model, own_alias


def _counterpart(model: Any, theirs: type) -> Any:
    if theirs.__name__ == type(model).__name__:
        with held_warnings():  # They are about further fitting.
            twin = fastlin.io.to_sklearn(model)
        return twin.densify() if hasattr(twin, "densify") else twin
    twin = theirs()
    (twin.coef_, twin.intercept_), twin.classes_ = model._hyperplanes(), model.classes_
    return twin
