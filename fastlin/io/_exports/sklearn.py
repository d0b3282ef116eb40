"""Fitted models to and from their scikit-learn counterparts: which classes, and with which parameters."""

from collections.abc import Callable
from copy import copy, deepcopy
from importlib import import_module
from inspect import signature
from typing import Any

from sklearn.exceptions import NotFittedError
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

import fastlin
from fastlin._runtime.warn import warn
from fastlin._sklearn_spellings import strength_and_l1_ratio
from fastlin.io._exports import sklearn_state as state
from fastlin.io._exports import sklearn_versions as versions
from fastlin.io._exports.sklearn_wrappers import holds, with_replaced

# The module of scikit-learn that has the class, and what completes the fitted state going out and coming in.
_COUNTERPARTS: dict[str, tuple[str, state.Completion, state.Completion]] = {
    "BernoulliNB": ("naive_bayes", state.counts_out, state.counts_in),
    "CategoricalNB": ("naive_bayes", state.nothing, state.counts_in),
    "ComplementNB": ("naive_bayes", state.counts_out, state.counts_in),
    "GaussianNB": ("naive_bayes", state.gaussian_out, state.gaussian_in),
    "LinearDiscriminantAnalysis": ("discriminant_analysis", state.lda_out, state.lda_in),
    "LinearSVC": ("svm", state.nothing, state.nothing),
    "LogisticRegression": ("linear_model", versions.logistic_out, versions.logistic_in),
    "LogisticRegressionCV": ("linear_model", versions.logistic_out, versions.logistic_in),
    "MultinomialNB": ("naive_bayes", state.counts_out, state.counts_in),
    "OneVsOneClassifier": ("multiclass", state.pairs_out, state.pairs_in),
    "OneVsRestClassifier": ("multiclass", state.rest_out, state.rest_in),
    "Perceptron": ("linear_model", state.online_out, state.online_in),
    "QuadraticDiscriminantAnalysis": ("discriminant_analysis", state.qda_out, state.qda_in),
    "RidgeClassifier": ("linear_model", state.ridge_out, state.ridge_in),
    "RidgeClassifierCV": ("linear_model", state.ridge_out, state.ridge_in),
    "SGDClassifier": ("linear_model", state.online_out, state.online_in),
}


def to_sklearn(model: Any) -> Any:
    """Return scikit-learn's counterpart of a fitted model, with the same predictions and attributes.

    Parameters
    ----------
    model : estimator or Pipeline
        A fitted fastlin model that scikit-learn has under the same name. A ``Pipeline`` or a wrapper,
        such as ``CalibratedClassifierCV``, is copied with every fastlin model in it converted.

    Returns
    -------
    estimator
        It shares no memory with ``model``, and needs no fastlin to be unpickled. If ``model`` has set an
        option that scikit-learn lacks, a warning says that further fitting will go without it.

    Raises
    ------
    ValueError
        If the model, or a part of it, has no counterpart.

    Examples
    --------
    >>> from fastlin import GaussianNB
    >>> type(to_sklearn(GaussianNB().fit([[0], [1], [4], [5]], [0, 0, 1, 1])))
    <class 'sklearn.naive_bayes.GaussianNB'>
    """
    _require_convertible(model, lambda part: holds(part, _is_ours), "to_sklearn")
    return _exported(model)


def from_sklearn(model: Any) -> Any:
    """Return fastlin's counterpart of a fitted scikit-learn model, with the same predictions and attributes.

    Naive Bayes, the perceptron and SGD can go on with ``partial_fit``. LDA and QDA cannot, since scikit-learn
    does not keep how many rows they saw.

    Parameters
    ----------
    model : estimator or Pipeline
        A fitted scikit-learn model that fastlin has under the same name. A ``Pipeline`` is converted step by
        step, and steps with no counterpart are copied.

    Returns
    -------
    estimator
        It shares no memory with ``model``.

    Raises
    ------
    ValueError
        If the model has no counterpart. A subclass has none, as it may predict in its own way.
    """
    _require_convertible(model, lambda part: type(part) is _their_class(part), "from_sklearn")
    return _imported(model)


def _require_convertible(model: Any, is_source: Callable[[Any], bool], function: str) -> None:
    parts = _parts(model)
    convertible = list(filter(is_source, parts))
    if not convertible:
        raise _refusal(parts[-1], function)
    for part in convertible:
        if type(part).__name__ in _COUNTERPARTS and not hasattr(part, "classes_"):
            raise NotFittedError(f"This {type(part).__name__} instance is not fitted yet. Call fit first.")
        if not _is_ours(part) and hasattr(part, "fit"):
            check_is_fitted(part)


def _exported(model: Any) -> Any:
    if type(model) is Pipeline:
        pipeline = _converted_steps(model, _exported)
        for step in _parts(pipeline)[:-1]:
            # With the same attributes, this is the solver under which scikit-learn's LDA projects as ours.
            if type(step).__name__ == "LinearDiscriminantAnalysis" and step.solver == "lsqr":
                step.solver = "svd"
        return pipeline
    if not _is_ours(model):
        return with_replaced(
            model, _is_ours, lambda part: _is_ours(part) or type(part) is Pipeline, _exported
        )
    theirs = _their_class(model)
    if theirs is None:
        raise _refusal(model, "to_sklearn")
    twin = theirs(**_parameters(model, theirs, _exported))
    _choose_capable_solver(model, twin)
    if hasattr(model, "classes_"):
        _warn_of_lost_options(model, twin)
        state.copy_attributes(model, twin, _exported, inward=False)
        _COUNTERPARTS[theirs.__name__][1](model, twin)
    return twin


def _imported(model: Any) -> Any:
    if type(model) is Pipeline:
        return _converted_steps(model, _imported)
    if type(model) is not _their_class(model):
        return deepcopy(model)
    name = type(model).__name__
    if hasattr(model, "estimator") and not any(_their_class(part) for part in _parts(model.estimator)):
        raise _refusal(_parts(model.estimator)[-1], "from_sklearn")
    ours = getattr(fastlin, name)
    twin = ours(**versions.parameters_in(model, _parameters(model, ours, _imported)))
    if hasattr(model, "classes_"):
        state.copy_attributes(model, twin, _imported, inward=True)
        _COUNTERPARTS[name][2](model, twin)
    return twin


def _parts(model: Any) -> list[Any]:
    if type(model) is not Pipeline or not model.steps:
        return [model]
    return [part for _, step in model.steps for part in _parts(step)]


def _converted_steps(pipeline: Pipeline, convert: Callable[[Any], Any]) -> Pipeline:
    twin = copy(pipeline)
    twin.steps = [(name, convert(step)) for name, step in pipeline.steps]
    return twin


def _is_ours(model: Any) -> bool:
    return any(base.__module__.startswith("fastlin.") for base in type(model).__mro__)


def _their_class(model: Any) -> Any:
    """scikit-learn's class, if the model is exactly that or its counterpart."""
    name = type(model).__name__
    if name not in _COUNTERPARTS:
        return None
    theirs = getattr(import_module(f"sklearn.{_COUNTERPARTS[name][0]}"), name)
    return theirs if type(model) in (theirs, getattr(fastlin, name)) else None


def _refusal(model: Any, function: str) -> ValueError:
    name = type(model).__name__
    source, target = ("fastlin", "scikit-learn") if function == "to_sklearn" else ("scikit-learn", "fastlin")
    if _their_class(model):
        return ValueError(f"This {name} is already {target}'s. {function} takes a model of {source}.")
    inner = next((a for a in ("best_estimator_", "estimator_") if _their_class(getattr(model, a, 0))), None)
    advice = f"Convert its {inner} instead." if inner else f"It takes {source}'s {', '.join(_COUNTERPARTS)}."
    return ValueError(f"{function} cannot convert {name}, which has no counterpart in {target}. {advice}")


def _parameters(model: Any, target: type, convert: Callable[[Any], Any]) -> dict[str, Any]:
    accepted = signature(target).parameters
    return {
        name: convert(value) if name == "estimator" else deepcopy(value)
        for name, value in model.get_params(deep=False).items()
        if name in accepted
    }


def _warn_of_lost_options(model: Any, twin: Any) -> None:
    defaults, kept = signature(type(model)).parameters, twin.get_params(deep=False)
    for name, value in model.get_params(deep=False).items():
        # The first two change only the route to the optimum. The penalty crosses under other names.
        if name in kept or name in ("warm_start", "n_jobs", "penalty"):
            continue
        default = defaults[name].default
        if value is not default and (default is None or value != default):
            warn(
                f"scikit-learn's {type(model).__name__} has no option {name!r}. The copy predicts as this "
                f"model does, but any further fitting will go without {name}={value!r}."
            )


def _choose_capable_solver(model: Any, twin: Any) -> None:
    """Each of fastlin's solvers takes every problem. The copy must be able to fit its own."""
    name = type(model).__name__
    if name == "LinearSVC" and (twin.penalty == "l1" if twin.dual else twin.loss == "hinge"):
        twin.dual = "auto"
    elif name == "RidgeClassifier" and twin.solver != "auto" and twin.positive != (twin.solver == "lbfgs"):
        twin.solver = "auto"
    elif name == "QuadraticDiscriminantAnalysis" and hasattr(twin, "solver"):
        twin.solver = "eigen" if twin.shrinkage or twin.covariance_estimator else twin.solver
    elif name in ("LogisticRegression", "LogisticRegressionCV"):
        ratios = model._grid()[1].tolist() if name.endswith("CV") else [_l1_share(model)]
        capable = {"saga"} if any(ratios) else {"lbfgs", "newton-cg", "newton-cholesky", "sag", "saga"}
        is_penalised = name.endswith("CV") or any(model._penalties())
        if len(getattr(model, "classes_", ())) <= 2 and ratios in ([0], [1]) and is_penalised:
            capable.add("liblinear")
        if twin.solver not in capable:
            twin.solver = "saga" if any(ratios) else "lbfgs"
        twin.dual = twin.dual and twin.solver == "liblinear" and not any(ratios)
        versions.respell_logistic(model, twin, ratios)


def _l1_share(model: Any) -> float:
    return strength_and_l1_ratio(model.penalty, model.C, model.l1_ratio)[1] if model.penalty else 0.0
