"""The contestants of a row: fastlin, its NumPy reference and the peers, each with a fixed setting."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module
from types import SimpleNamespace

import numpy as np
import scipy.sparse as sp

import fastlin

THREADS = fastlin.get_num_threads()
FITTED_ROWS = 20_000

OURS = "fastlin"
REFERENCE = "reference"
DEFAULT = "scikit-learn default"
PACKAGES = {
    "fastlin": "fastlin",
    "sklearn": "scikit-learn",
    "sklearnex": "scikit-learn-intelex",
    "glum": "glum",
    "glmnet": "python-glmnet",
    "adelie": "adelie",
    "snapml": "snapml",
    "liblinear": "liblinear-multicore",
    "skglm": "skglm",
    "rapidstats": "rapidstats",
    "scors": "scors",
    "fast_stats": "fast-stats",
    "confidenceinterval": "confidenceinterval",
    "lightgbm": "lightgbm",
    "interpret": "interpret-core",
    "polars": "polars",
    "statsmodels": "statsmodels",
}


@dataclass(frozen=True)
class Entry:
    """``call(target, *arrays, **setting)`` is timed, where ``target`` is the object at ``path``."""

    path: str
    call: Callable
    setting: dict
    variant: str = ""
    prepare: Callable | None = None  # untimed: turns the target into another, such as a fitted model
    trial: dict | None = None  # for a slow peer: a setting that ends it early, on which to choose its threads

    @property
    def package(self):
        if self.path.startswith(("fastlin.reference.", "benchmarks.")):
            return REFERENCE
        return PACKAGES[self.path.partition(".")[0]]

    @property
    def name(self):
        return f"{self.package} {self.variant}".strip()

    def target(self):
        module, _, name = self.path.rpartition(".")
        return getattr(import_module(module), name)

    def on(self, threads):
        """The same, with this number in the settings that count threads."""
        setting = dict(self.setting)
        if "n_jobs" in setting:
            setting["n_jobs"] = threads
        if "options" in setting:
            setting["options"] = re.sub(r"-m \d+", f"-m {threads}", setting["options"])
        return replace(self, setting=setting)

    def shortened(self):
        return replace(self, setting=self.setting | self.trial)

    def bind(self, arrays):
        """The call to time."""
        target = self.prepare(self.target(), *arrays) if self.prepare else self.target()
        return partial(self.call, target, *arrays, **self.setting)


def model(path, variant="", **setting):
    """A fit through scikit-learn's API."""
    return Entry(path, lambda cls, X, y, **setting: cls(**setting).fit(X, y), setting, variant)


def slow(entry, iterations):
    """A peer that takes many seconds. Its first iterations choose its threads, so that it runs once."""
    return replace(entry, trial={"max_iter": iterations})


def in_float64(entry):
    """A fit on a float64 copy of X, which is part of its time."""

    def call(target, X, y, **setting):
        return entry.call(target, X.astype(np.float64), y, **setting)

    return replace(entry, call=call, variant=f"{entry.variant}, float64")


def predictor(path, rows=None, **setting):
    """``predict_proba`` of the first ``rows`` rows (None: all), by a model fitted beforehand."""

    def fit(cls, X, y):
        return cls(**setting).fit(X[:FITTED_ROWS], y[:FITTED_ROWS]).predict_proba, X[:rows] if rows else X

    return Entry(path, lambda fitted, X, y: fitted[0](fitted[1]), {}, prepare=fit)


def function(path, call=lambda target, *arrays, **setting: target(*arrays, **setting), **setting):
    return Entry(path, call, setting)


def reference(fit):
    return function(f"{fit.__module__}.{fit.__name__}")


def reference_bayes(fit, rows):
    """The reference's naive Bayes fits and scores in one call, so its time includes scoring some rows."""

    def fit_and_score(fit, X, y):
        proba = fit(X, y).predict_proba(X[:rows])
        return SimpleNamespace(predict_proba=lambda same_rows: proba)

    return replace(reference(fit), call=fit_and_score)


def wrapped(path, inner, **setting):
    """A fit of a multiclass scheme around the model of the entry ``inner``."""

    def fit(cls, X, y, **setting):
        return cls(inner.target()(**inner.setting), **setting).fit(X, y)

    return Entry(path, fit, setting, inner.variant)


def sklearn_logistic(solver, package="sklearn", **setting):
    setting = {"solver": solver, "max_iter": 10_000, **setting}
    return model(f"{package}.linear_model.LogisticRegression", solver, **setting)


def intelex_logistic(solver, **setting):
    return sklearn_logistic(solver, "sklearnex", **setting)


def snapml(name, variant, C=1.0, **setting):
    """Snap ML penalises its intercept, the less as ``intercept_scaling`` grows."""
    shared = {"regularizer": 1 / C, "fit_intercept": True, "n_jobs": THREADS}
    return model(f"snapml.{name}", variant, **shared, **setting)


def glum(**setting):
    return Entry("glum.GeneralizedLinearRegressor", _fit_mean_loss, {"family": "binomial", **setting})


def by_column(objective, C, **glum_setting):
    """fastlin and glum, with the factors and bounds of an ``objectives.ByColumn``."""

    def ours(cls, X, y):
        factor, bounds = objective.setting(X.shape[1])
        return cls(C=C, l1_ratio=objective.l1_ratio, penalty_factor=factor, bounds=bounds).fit(X, y)

    def theirs(cls, X, y, **setting):
        factor, bounds = objective.setting(X.shape[1])
        if factor is not None:
            setting |= {"P1": factor, "P2": factor}
        if bounds is not None:
            setting |= {"lower_bounds": bounds[0], "upper_bounds": bounds[1]}
        return _fit_mean_loss(cls, X, y, C, l1_ratio=objective.l1_ratio, **setting)

    return [Entry("fastlin.LogisticRegression", ours, {}), replace(glum(**glum_setting), call=theirs)]


def skglm(**setting):
    return Entry("skglm.SparseLogisticRegression", _fit_mean_loss, setting)


def liblinear(variant, options):
    """``-R`` frees the intercept, where the solver can; ``-m`` gives the threads."""
    return Entry("liblinear.liblinearutil.train", _fit_liblinear, {"options": options}, variant)


def _fit_mean_loss(cls, X, y, C=1.0, **setting):
    """glum and skglm average the loss, so their penalty's weight is 1 / (C n)."""
    return cls(alpha=1 / (C * len(y)), **setting).fit(X, y)


def _fit_liblinear(train, X, y, options):
    # It takes dense rows through a Python loop, so converting them is by far its faster way.
    fitted = train(y, sp.csr_matrix(X), f"{options} -q")
    w = np.ctypeslib.as_array(fitted.w, (X.shape[1] + 1,)) * (1 if fitted.get_labels()[0] == 1 else -1)
    return SimpleNamespace(coef_=w[:-1], intercept_=w[-1] * fitted.bias)
