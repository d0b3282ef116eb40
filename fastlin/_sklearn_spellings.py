"""The spellings that only scikit-learn's interface needs, each turned into the one that fastlin works with.

scikit-learn still accepts all of them. When it removes one, delete it here and follow the errors.
"""

import math
from typing import Any

import numpy as np

from fastlin._runtime.warn import warn
from fastlin._types import Array, Floats, Input

# The default of a parameter that scikit-learn is retiring.
UNSET = "deprecated"
PENALTIES = (UNSET, "l1", "l2", "elasticnet")
# Each of these means "find the optimum": the method is chosen from the data.
LOGISTIC_SOLVERS = ("lbfgs", "liblinear", "newton-cg", "newton-cholesky", "sag", "saga", "auto")
RIDGE_SOLVERS = ("auto", "svd", "cholesky", "lsqr", "sparse_cg", "sag", "saga", "lbfgs")


def strength_and_l1_ratio(penalty: str | None, C: float, l1_ratio: float | None) -> tuple[float, float]:
    """1 / C and the L1 share, after ``penalty`` has overridden them."""
    strength = 0.0 if penalty is None else 1 / float(C)
    return strength, float(penalty == "l1" if penalty in ("l1", "l2") else l1_ratio or 0)


def warn_if_penalty_overrides(penalty: str | None, C: float, l1_ratio: float | None) -> None:
    if penalty is None and C not in (1, math.inf):
        warn(f"Setting penalty=None will ignore the C and l1_ratio parameters; C is {C}.")
    elif penalty in ("l1", "l2") and l1_ratio not in (None, 0, penalty == "l1"):
        warn(f"penalty={penalty!r} overrides l1_ratio={l1_ratio}. Give only l1_ratio.")


def needs_l1_ratio(penalty: str | None) -> bool:
    return penalty == "elasticnet"


def grid_of_l1_ratios(penalty: str, ratios: Floats) -> Floats:
    """The ratios of a search, after ``penalty`` has overridden them."""
    return np.full_like(ratios, penalty == "l1") if penalty in ("l1", "l2") else ratios


def warn_if_penalty_overrides_grid(penalty: str, l1_ratios: Any) -> None:
    if penalty in ("l1", "l2") and l1_ratios is not None:
        warn(f"l1_ratios is only used when penalty is 'elasticnet'; got penalty={penalty!r}.")


def legacy_attributes(found: dict[str, Any], keys: Array, has_ratios: bool, refit: bool) -> dict[str, Any]:
    """The results of a search in the shapes of ``use_legacy_attributes=True``, by the classes in ``keys``."""

    def by_fold_and_C(values: Array) -> Array:
        return values.swapaxes(1, 2) if has_ratios else values[:, 0]

    return {
        "C_": np.full(len(keys), found["C_"]),
        "l1_ratio_": np.full(len(keys), None if refit and not has_ratios else found["l1_ratio_"]),
        "scores_": {key: by_fold_and_C(found["scores_"]).copy() for key in keys},
        "n_iter_": by_fold_and_C(found["n_iter_"])[None],
        "coefs_paths_": {key: by_fold_and_C(found["coefs_paths_"][:, :, :, k]) for k, key in enumerate(keys)},
    }


def y_proba_or_y_pred(y_proba: Input, y_pred: Input) -> Input:
    """The probabilities given to ``log_loss``, under either name."""
    if isinstance(y_pred, str):
        return y_proba
    if y_proba is not None:
        raise ValueError("Cannot use both y_pred and y_proba. Pass y_proba alone.")
    warn("log_loss's y_pred is now called y_proba. Use that name.", FutureWarning)
    return y_pred
