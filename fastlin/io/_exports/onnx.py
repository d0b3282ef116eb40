"""Fitted models as ONNX graphs."""

import json
import os
from itertools import combinations
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils.validation import check_is_fitted

import fastlin
from fastlin._models.gaussians import log_priors
from fastlin._types import Array, Floats
from fastlin.estimators._base import ProbabilisticClassifier
from fastlin.estimators._linear import LinearClassifier
from fastlin.estimators._shapes import is_multilabel
from fastlin.estimators.explanations.scorer import encoder_and_model
from fastlin.estimators.generative.bayes import BayesClassifier
from fastlin.estimators.multiclass.constant import ConstantPredictor
from fastlin.estimators.multiclass.reduction import BinaryReduction, threshold
from fastlin.io._atomic import atomic_path
from fastlin.io._exports.onnx_bayes import Features, log_posteriors, text_columns
from fastlin.io._exports.onnx_graph import LABEL, PROBABILITIES, SCORES, Graph, Value
from fastlin.io._exports.onnx_input import float32_carries
from fastlin.io._exports.onnx_tables import RawColumns

_Rows = Features | RawColumns


class _Answers(NamedTuple):
    """What a model's methods return; None where it has no such method."""

    best: Value  # Positions among the classes, of shape (N,); for a multilabel model, its matrix of 0 and 1.
    scores: Value | None  # (N, classes), or (N, 1) for two classes
    probabilities: Value | None = None


def to_onnx(
    model: Any, path: str | os.PathLike[str] | None = None, *, dtype: Any = None, missing: str = ""
) -> Any:
    """Return an ONNX model that predicts as a fitted fastlin model does. Needs the ``onnx`` extra.

    The graph's input is ``X``, of shape (N, n_features). Its outputs are ``label``, which is ``predict(X)``,
    and then ``probabilities`` if the model has ``predict_proba``, or else ``scores``, its
    ``decision_function``. A model with an encoder, and a ``NaiveBayes`` with text columns, have instead one
    input for each raw column.

    Parameters
    ----------
    model : estimator
        A linear, discriminant or naive Bayes model; or an ``EMClassifier``, ``OneVsRestClassifier`` or
        ``OneVsOneClassifier`` of one. Or a `TableClassifier`, or a pipeline of a `TableEncoder` and a linear
        model.
    path : str or path-like, optional
        A file to write as well. The write is atomic.
    dtype : {np.float32, np.float64}, optional
        The type of the input. By default it is float32, unless rounding to that would change the model's
        answers, as it does with timestamps. Either way the graph computes and answers in float64.
    missing : str, default=""
        With an encoder, the string that stands for a gap in a column of levels. ONNX has no null.

    Returns
    -------
    onnx.ModelProto
        With operator set 13 and IR version 7.

    Raises
    ------
    ValueError
        If ONNX cannot express the model, or one of its parts or columns. The message names it.
    """
    if dtype not in (None, np.float32, np.float64, float, "float32", "float64"):
        raise ValueError(f"dtype must be np.float32, np.float64 or None; got {dtype!r}.")
    if not isinstance(missing, str):
        raise ValueError(f"missing must be a string that is no level of any column; got {missing!r}.")
    title, (encoder, model) = type(model).__name__, encoder_and_model(model, "to_onnx")
    leaves = _leaves(model)
    if not leaves:
        raise ValueError(
            f"Every label of this {type(model).__name__} is constant: there is nothing to export."
        )
    first = model if encoder is None else encoder
    width = getattr(first, "n_features_in_", None) or leaves[0]._hyperplanes()[0].shape[1]
    names = list(getattr(first, "feature_names_in_", (f"x{j}" for j in range(width))))
    X: _Rows
    if encoder is None:
        if dtype is None:
            dtype = np.float32 if all(map(float32_carries, leaves)) else np.float64
        texts = set().union(*map(text_columns, leaves))
        g = Graph(np.dtype(dtype), names if texts else ["X"])
        X = _inputs(g, names, texts)
    else:
        if not all(isinstance(leaf, LinearClassifier) for leaf in leaves):
            raise ValueError(
                f"to_onnx exports a TableEncoder only before a linear model; got {type(leaves[0]).__name__}. "
                "Export the last step, and prepare the rows outside the graph."
            )
        g = Graph(np.dtype(encoder.dtype_ if dtype is None else dtype), names)
        X = RawColumns(g, encoder, missing, leaves[0])
    answers, labels = _answers(g, model, X), _labels(model.classes_)

    K = len(labels)
    if is_multilabel(model):
        g.output(LABEL, answers.best, np.int64, K)
    else:
        g.output(LABEL, g("Gather", labels, answers.best), labels.dtype)
    if answers.probabilities:
        g.output(PROBABILITIES, answers.probabilities, np.float64, K)
    elif answers.scores and K == 2 and not is_multilabel(model):
        g.output(SCORES, g.columns(answers.scores, 0), np.float64)
    elif answers.scores:
        g.output(SCORES, answers.scores, np.float64, K)

    properties = {"classes": json.dumps(labels.tolist())}
    if hasattr(first, "feature_names_in_"):
        properties["feature_names"] = json.dumps(names)
    exported = g.model(title, properties)
    if path is not None:
        with atomic_path(path) as temporary:
            Path(temporary).write_bytes(exported.SerializeToString())
    return exported


def _leaves(model: Any) -> list[Any]:
    """The models that do the scoring; raises if any part cannot be exported."""
    name, kinds = type(model).__name__, (LinearClassifier, BayesClassifier, BinaryReduction)
    others = (fastlin.QuadraticDiscriminantAnalysis, fastlin.EMClassifier)
    if not (isinstance(model, kinds + others) and type(model) is getattr(fastlin, name, None)):
        raise ValueError(
            f"to_onnx cannot export {type(model).__module__}.{name}. It takes fastlin's linear, discriminant "
            "and naive Bayes models, and its multiclass wrappers around them. A model of scikit-learn's can "
            "pass through from_sklearn first."
        )
    check_is_fitted(model)
    if isinstance(model, fastlin.EMClassifier):
        return _leaves(model.estimator_)
    if isinstance(model, BinaryReduction):
        return [
            leaf for m in model.estimators_ if not isinstance(m, ConstantPredictor) for leaf in _leaves(m)
        ]
    return [model]


def _inputs(g: Graph, names: list[str], texts: set[int]) -> Features:
    if not texts:
        return g.cast(g.input("X", g.dtype, len(names)))
    return [
        g.input(name, object) if j in texts else g.cast(g.input(name, g.dtype))
        for j, name in enumerate(names)
    ]


def _labels(classes: Array) -> Array:
    if all(isinstance(label, str) for label in classes.tolist()):
        return np.array([str(label) for label in classes.tolist()], dtype=object)
    labels = np.array(classes.tolist()) if classes.dtype == object else classes
    if labels.dtype.kind not in "biuf":
        raise ValueError(f"ONNX has no type for labels such as {classes[0]!r}. Fit on strings or integers.")
    if labels.dtype.kind in "iu" and int(labels.max()) < 2**63:
        return labels.astype(np.int64)
    return labels.astype(np.float64) if labels.dtype.kind == "f" else labels


def _answers(g: Graph, model: Any, X: _Rows) -> _Answers:
    if isinstance(model, fastlin.EMClassifier):
        return _answers(g, model.estimator_, X)
    if isinstance(model, fastlin.OneVsRestClassifier):
        return _one_against_rest(g, model, X)
    if isinstance(model, fastlin.OneVsOneClassifier):
        return _one_against_one(g, model, X)
    if isinstance(X, RawColumns):
        return _linear(g, model, X.scores(model))
    if isinstance(model, BayesClassifier):
        joint = log_posteriors(g, model, X)
        return _Answers(g.best(joint), None, g.softmax(joint))
    assert isinstance(X, Value)
    if not isinstance(model, LinearClassifier):
        return _quadratic(g, model, X)
    W, b = model._hyperplanes()
    return _linear(g, model, g("Add", g("MatMul", X, W.T), b))


def _linear(g: Graph, model: Any, scores: Value) -> _Answers:
    W, _ = model._hyperplanes()
    if is_multilabel(model):
        return _Answers(g.cast(g("Greater", scores, 0.0), np.int64), scores)
    # A single score is the second class's lead over the first, which wins a tie.
    each = g("Mul", scores, [0.0, 1.0]) if len(W) == 1 else scores
    if not hasattr(model, "predict_proba"):
        return _Answers(g.best(each), scores)
    if isinstance(model, ProbabilisticClassifier) or (model.loss == "log_loss" and len(W) == 1):
        probabilities = g.softmax(each)
    elif model.loss == "log_loss":
        probabilities = g.softmax(g.log_sigmoid(scores))
    else:
        margins = g("Mul", scores, [-1.0, 1.0]) if len(W) == 1 else scores
        clipped = g("Where", g("Greater", g("Abs", margins), 1.0), g("Sign", margins), margins)
        probabilities = g.normalised(g("Add", clipped, 1.0))
    return _Answers(g.best(each), scores, probabilities)


def _quadratic(g: Graph, model: Any, X: Value) -> _Answers:
    model._require_model()
    shapes, means, centred = model._shapes_, model._whitened_means_, g("Sub", X, model._centre_)
    distances = [
        g("ReduceSumSquare", g("Sub", g("MatMul", centred, whitening), mean), axes=[1])
        for whitening, mean in zip(np.hsplit(shapes.whitening, len(means)), means, strict=True)
    ]
    constant = log_priors(model._shares_) - 0.5 * shapes.log_determinants
    joint = g("Sub", constant, g("Mul", g.side_by_side(distances), 0.5))
    scores = g("Sub", g.columns(joint, [1]), g.columns(joint, [0])) if len(means) == 2 else joint
    return _Answers(g.best(joint), scores, g.softmax(joint))


def _confidence(g: Graph, answers: _Answers) -> Value:
    """A binary model's score for its positive class, of shape (N, 1)."""
    return answers.scores or _positive_share(g, answers)


def _positive_share(g: Graph, answers: _Answers) -> Value:
    assert answers.probabilities
    return g.columns(answers.probabilities, [1])


def _one_against_rest(g: Graph, model: Any, X: _Rows) -> _Answers:
    inner = [
        _constant(g, m.answer, X) if isinstance(m, ConstantPredictor) else _answers(g, m, X)
        for m in model.estimators_
    ]
    if len(inner) == 1:
        return inner[0]
    confidences = g.side_by_side([_confidence(g, answers) for answers in inner])
    scores, shares = confidences if hasattr(model, "decision_function") else None, None
    if hasattr(model, "predict_proba"):
        shares = g.side_by_side([_positive_share(g, answers) for answers in inner])
    if not model.multilabel_:
        if shares is not None:  # A row that no class claims stays all zeros.
            shares = g("Mul", g.normalised(shares), g("Sign", g.sum(shares)))
        return _Answers(g.best(confidences), scores, shares)
    claims = g("Greater", confidences, [threshold(m) for m in model.estimators_])
    return _Answers(g.cast(claims, np.int64), scores, shares)


def _constant(g: Graph, answer: int, X: _Rows) -> _Answers:
    some = X.any_input if isinstance(X, RawColumns) else X if isinstance(X, Value) else X[0]
    n_rows = g("Gather", g("Shape", some), [0])
    best = g("Expand", answer, n_rows)
    probabilities = g("Gather", np.eye(2), best)
    return _Answers(best, g.columns(probabilities, [1]), probabilities)


def _one_against_one(g: Graph, model: Any, X: _Rows) -> _Answers:
    inner, K = [_answers(g, m, X) for m in model.estimators_], len(model.classes_)
    signs: Floats = np.zeros((len(inner), K))
    for row, pair in zip(signs, combinations(range(K), 2), strict=True):
        row[list(pair)] = -1, 1
    says_later = g.side_by_side([g("Unsqueeze", g.cast(answers.best), [1]) for answers in inner])
    votes = g("Add", g("MatMul", says_later, signs), (signs < 0).sum(axis=0, dtype=np.float64))
    support = g("MatMul", g.side_by_side([_confidence(g, answers) for answers in inner]), signs)
    scores = g("Add", votes, g("Div", support, g("Mul", g("Add", g("Abs", support), 1.0), 3.0)))
    return _Answers(g.best(scores), g.columns(scores, [1]) if K == 2 else scores)
