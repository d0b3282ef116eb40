"""The table of a logistic regression's coefficients, with their errors."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from fastlin._store.pickles import public
from fastlin._text import aligned
from fastlin._types import Array, Floats

_COLUMNS = (
    "coef",
    "std_error",
    "robust_std_error",
    "z",
    "pvalue",
    "low",
    "high",
    "odds_ratio",
    "odds_ratio_low",
    "odds_ratio_high",
)
_TEXT_WIDTH = 100


@public("fastlin")
@dataclass(frozen=True, eq=False, repr=False)
class Summary:
    """What ``LogisticRegression.summary`` returns. Print it for the table.

    Arrays by coefficient have shape (n_terms,) for two classes, and (n_classes - 1, n_terms) for more.
    A figure that the data does not determine is NaN.

    Attributes
    ----------
    terms : list of str
        "intercept", if the model has one, and then the columns' names.
    classes : ndarray of shape (n_classes - 1,)
        The classes whose log-odds against ``reference`` the coefficients give.
    reference : label
    coef, std_error, robust_std_error : ndarray
    z, pvalue, low, high : ndarray
        Wald's two-sided test that a coefficient is 0, and its limits at the level ``confidence``.
    odds_ratio, odds_ratio_low, odds_ratio_high : ndarray
        The exponentials of ``coef``, ``low`` and ``high``.
    covariance, robust_covariance : ndarray of shape (coef.size, coef.size)
        In the order of ``coef.ravel()``.
    robust : bool
        Whether the tests and limits use the robust errors.
    confidence : float
    log_likelihood, deviance, null_deviance, aic : float
    n_rows : int
    n_parameters : int
        The number of independent coefficients, which collinear columns do not add to.
    caveats : dict
        Empty if the figures are valid. Otherwise an explanation under each of "penalty", "bounds",
        "separation", "collinearity", "convergence" and "weights" that applies.
    separating : list of str
        The columns that separate the classes, wholly or in part: as few as were found to be enough.
    n_separated : int
        The rows in which they rule out a class. The errors come from the model without those outcomes.
    """

    terms: list[str]
    classes: Array
    reference: Any
    coef: Floats
    covariance: Floats
    robust_covariance: Floats
    robust: bool
    confidence: float
    log_likelihood: float
    deviance: float
    null_deviance: float
    n_rows: int
    n_parameters: int
    caveats: dict[str, str]
    separating: Sequence[str] = ()
    n_separated: int = 0

    @property
    def std_error(self) -> Floats:
        """The classical standard errors, from the inverse of the information matrix."""
        return self._roots(self.covariance)

    @property
    def robust_std_error(self) -> Floats:
        """The sandwich standard errors, which hold even if the model is wrong."""
        return self._roots(self.robust_covariance)

    @property
    def z(self) -> Floats:
        """Each coefficient over its standard error: the robust one if ``robust``."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return self.coef / self._error

    @property
    def pvalue(self) -> Floats:
        """The two-sided p-value of ``z``."""
        return 2 * ndtr(-np.abs(self.z))

    @property
    def low(self) -> Floats:
        """The coefficients' lower confidence limits."""
        return self.coef + ndtri((1 - self.confidence) / 2) * self._error

    @property
    def high(self) -> Floats:
        """The coefficients' upper confidence limits."""
        return self.coef - ndtri((1 - self.confidence) / 2) * self._error

    @property
    def odds_ratio(self) -> Floats:
        """The exponential of ``coef``."""
        return _exp(self.coef)

    @property
    def odds_ratio_low(self) -> Floats:
        """The exponential of ``low``."""
        return _exp(self.low)

    @property
    def odds_ratio_high(self) -> Floats:
        """The exponential of ``high``."""
        return _exp(self.high)

    @property
    def aic(self) -> float:
        """Akaike's criterion, ``2 * (n_parameters - log_likelihood)``."""
        return 2 * (self.n_parameters - self.log_likelihood)

    def to_dict(self) -> dict[str, list[Any]]:
        """The table by column, with a row for each class and term; any data frame's constructor takes it."""
        return {
            "class": np.repeat(self.classes, len(self.terms)).tolist(),
            "term": self.terms * len(self.classes),
            **{name: getattr(self, name).ravel().tolist() for name in _COLUMNS},
        }

    def __repr__(self) -> str:
        limits = [f"{50 * (1 + side * self.confidence):.6g}%" for side in (-1, 1)]
        heads = ["", "coef", "std err", "robust", "z", "p", *limits, "odds ratio"]
        table = self.to_dict()
        formats = {"z": ".2f", "pvalue": ".3g"}
        columns = [[format(v, formats.get(name, "#.4g")) for v in table[name]] for name in _COLUMNS[:8]]
        head, *rows = aligned([heads, *zip(table["term"], *columns, strict=True)])
        lines = [f"{'Logistic' if len(self.classes) == 1 else 'Softmax'} regression on {self.n_rows:,} rows"]
        for k, label in enumerate(self.classes.tolist()):
            lines += ["", f"Log-odds of {label!r} against {self.reference!r}", head]
            lines += rows[k * len(self.terms) : (k + 1) * len(self.terms)]
        lines += [
            "",
            f"Deviance {self.deviance:.2f} (null {self.null_deviance:.2f}), AIC {self.aic:.2f}, "
            f"{self.n_parameters} parameters.",
            f"z, p and the limits use the {'robust' if self.robust else 'classical'} errors.",
        ]
        lines += [textwrap.fill(f"Warning: {text}", _TEXT_WIDTH) for text in self.caveats.values()]
        return "\n".join(lines)

    @property
    def _error(self) -> Floats:
        return self.robust_std_error if self.robust else self.std_error

    def _roots(self, covariance: Floats) -> Floats:
        # Rounding can take a robust variance of 0 just below it.
        return np.sqrt(np.maximum(covariance.diagonal(), 0)).reshape(self.coef.shape)


@np.errstate(over="ignore", under="ignore")
def _exp(values: Floats) -> Floats:
    return np.exp(values)
