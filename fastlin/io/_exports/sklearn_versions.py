"""Where the installed scikit-learn spells a model otherwise than fastlin, which follows version 1.9.

Up to 1.7, logistic regression takes its penalty from ``penalty``, and has ``multi_class``. From 1.10 it has
``alpha``, the inverse of ``C``. Each function goes by what the model has, not by a version number.
"""

import numbers
from copy import deepcopy
from typing import Any

import numpy as np

from fastlin._sklearn_spellings import UNSET

# What these parameters mean in scikit-learn when they are left at a default that it is changing.
_DEFAULTS: dict[tuple[str, str], Any] = {
    ("l1_ratios", "warn"): None,
    ("scoring", "warn"): None,
    ("use_legacy_attributes", "warn"): True,
    ("use_legacy_attributes", UNSET): False,
}


def parameters_in(theirs: Any, parameters: dict[str, Any]) -> dict[str, Any]:
    """``parameters``, which are those of scikit-learn's model that ours also has, as ours takes them."""
    given = {
        name: _DEFAULTS.get((name, value), value) if isinstance(value, str) else value
        for name, value in parameters.items()
    }
    given = {name: value for name, value in given.items() if not (isinstance(value, str) and value == UNSET)}
    if given.get("store_cv_results", False) is None:  # Its default in 1.6, beside an older name.
        given["store_cv_results"] = theirs.store_cv_values is True
    if given.get("eta0") == 0:  # The default up to 1.7, where the schedule does not use it.
        del given["eta0"]
    if not type(theirs).__name__.startswith("LogisticRegression"):
        return given
    _require_our_link(theirs)
    if theirs.solver.startswith("newton-cd"):
        given["solver"] = "auto"
    if hasattr(theirs, "alpha"):
        given.setdefault("C", _inverse(theirs.alpha))
    if hasattr(theirs, "alphas"):
        given.setdefault("Cs", _inverse_grid(theirs.alphas))
    return given


def respell_logistic(ours: Any, theirs: Any, l1_ratios: list[float]) -> None:
    """Give a copy that has our parameters the same penalty in its own terms. ``l1_ratios`` take effect."""
    is_search = hasattr(theirs, "Cs")
    ratio_name, ratio = ("l1_ratios", l1_ratios) if is_search else ("l1_ratio", l1_ratios[0])
    if hasattr(theirs, "multi_class"):
        penalty = ours.penalty and ("l2" if l1_ratios == [0] else "l1" if l1_ratios == [1] else "elasticnet")
        theirs.set_params(**{ratio_name: ratio if penalty == "elasticnet" else None}, penalty=penalty)
    elif not hasattr(theirs, "penalty"):
        theirs.set_params(**{ratio_name: ratio}, dual=UNSET, intercept_scaling=UNSET)
        if is_search:
            theirs.set_params(alphas=_inverse_grid(ours.Cs), Cs=UNSET)
            theirs.use_legacy_attributes = theirs.use_legacy_attributes or UNSET
        else:
            theirs.set_params(alpha=_inverse(ours.C) if ours.penalty else 0.0, C=UNSET)
    elif ours.penalty in ("l1", "l2") and not is_search:  # 1.8 and 1.9 warn unless the two spellings agree.
        theirs.set_params(l1_ratio=ratio)


def logistic_out(ours: Any, theirs: Any) -> None:
    if hasattr(theirs, "penalty"):
        return
    theirs.solver_ = theirs.solver
    if hasattr(theirs, "alphas"):
        theirs._C_, theirs._Cs_ = vars(theirs).pop("C_"), vars(theirs).pop("Cs_")
        theirs.alpha_, theirs.alphas_ = _inverse(ours.C_), _inverse(ours.Cs_)


def logistic_in(theirs: Any, ours: Any) -> None:
    for name in "solver_", "alpha_", "alphas_":
        vars(ours).pop(name, None)
    if hasattr(theirs, "alphas_"):
        ours.C_, ours.Cs_ = deepcopy(theirs._C_), theirs._Cs_.astype(np.float64)


def _require_our_link(theirs: Any) -> None:
    """Up to 1.7, the probabilities may come from another function of the scores than ours."""
    if not (hasattr(theirs, "multi_class") and hasattr(theirs, "classes_")):
        return
    name, multi_class = type(theirs).__name__, theirs.multi_class
    if len(theirs.classes_) > 2 and (multi_class == "ovr" or theirs.solver == "liblinear"):
        raise ValueError(
            f"This {name} fitted each class against the rest, and fastlin's fits all together. Fit it "
            "inside a OneVsRestClassifier, and convert that."
        )
    if len(theirs.classes_) == 2 and multi_class == "multinomial":
        raise ValueError(
            f"With two classes and multi_class='multinomial', this {name} scores half the log-odds. Fit it "
            "without multi_class, and convert that."
        )


@np.errstate(divide="ignore")
def _inverse(values: Any) -> Any:
    inverse = 1 / np.asarray(values, np.float64)
    return inverse if inverse.ndim else float(inverse)


def _inverse_grid(grid: Any) -> Any:
    """A count stands for the same grid under either name."""
    return grid if isinstance(grid, numbers.Integral) else _inverse(grid)
