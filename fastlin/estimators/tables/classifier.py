"""From a raw table to a model in one call."""

import math
from collections.abc import Iterable, Mapping, Sequence
from contextlib import nullcontext
from typing import Any, Self

import numpy as np

from fastlin._data.columns.frames import eager
from fastlin._data.inputs import is_stream
from fastlin._data.streams.dataset import Dataset
from fastlin._kernels.links import BEST, PROBABILITIES, SCORES
from fastlin._tables.crosses import factors_of
from fastlin._types import Floats, Input
from fastlin.estimators import _shapes as shapes
from fastlin.estimators._base import ProbabilisticClassifier
from fastlin.estimators._columns import check_columns, schema_attributes
from fastlin.estimators._streaming import by_parts
from fastlin.estimators.explanations.explaining import explain
from fastlin.estimators.explanations.explanation import Explanation
from fastlin.estimators.linear.logistic import LogisticRegression
from fastlin.estimators.tables.choosing import fit_pair
from fastlin.estimators.tables.classifier_schema import TableClassifierSchema
from fastlin.estimators.tables.encoder import TableEncoder
from fastlin.estimators.tables.request import check_parameters


class TableClassifier(ProbabilisticClassifier):
    """Logistic regression on a raw table or on texts, with its bases, crosses and penalties chosen for it.

    It starts from `TableEncoder` and `LogisticRegression` at their defaults, and keeps each change that
    lowers the log loss of held-out rows by more than chance would. Then it fits on all rows. The same rows
    always give the same model.

    Parameters
    ----------
    kinds : dict, optional
        From a column's name or position to "number", "category", "date" or "text". The rest are inferred.
    drop : list, optional
        Names or positions of columns to leave out.
    monotone : dict, optional
        From a number's name or position to 1 if the probability of ``classes_[1]`` may only rise with it,
        or -1 if it may only fall. Such a column is in no cross. It needs two classes.
    crosses : list of tuple, optional
        Crosses that the model must have, as `TableEncoder` takes them. The search may add others.
    forbid : list or "all", optional
        The search adds no cross that has one of these columns, or every column of one of these tuples.
        With "all" it adds none.
    time : str or int, optional
        A column of dates or numbers. The latest fifth of the rows is held out.
    group : str or int, optional
        A column such as a customer's id, whose rows are held out together. The model does not read it.

    Attributes
    ----------
    encoder_ : TableEncoder
    model_ : LogisticRegression
        Fitted on the encoder's output. Its ``penalty_factor`` gives each term its own strength.
    bases_ : dict
        The basis of each number that has one.
    crosses_ : list of tuple
        Those that were asked for, and then those that were found, the best first.
    C_ : float
    holdout_loss_ : float or None
        The mean log loss of the held-out rows, which is a little optimistic since they made the choices.
        None under 64 rows, where there is no search.
    classes_ : ndarray of shape (n_classes,)
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        If the table had names.
    """

    _stored_as = TableClassifierSchema()
    encoder_: TableEncoder
    model_: LogisticRegression

    def __init__(
        self,
        *,
        kinds: Mapping[Any, str] | None = None,
        drop: Iterable[str | int] | None = None,
        monotone: Mapping[Any, int] | None = None,
        crosses: Sequence[Sequence[str | int]] | None = None,
        forbid: Sequence[Any] | str | None = None,
        time: str | int | None = None,
        group: str | int | None = None,
    ) -> None:
        self.kinds = kinds
        self.drop = drop
        self.monotone = monotone
        self.crosses = crosses
        self.forbid = forbid
        self.time = time
        self.group = group

    def fit(self, X: Input, y: Input = None, sample_weight: Input = None) -> Self:
        """Search on up to 400,000 rows, and fit on all. If that fails, an earlier fit stays as it was.

        Parameters
        ----------
        X : data frame, array-like, texts, Dataset or Dask data frame
            Anything that `TableEncoder` takes. A `Dataset` holds its own labels and weights.
        y : array-like of shape (n_samples,)
        sample_weight : array-like of shape (n_samples,), optional
            Weights of zero or more.

        Returns
        -------
        self
        """
        check_parameters(self)
        with X.cached() if isinstance(X, Dataset) else nullcontext(X if is_stream(X) else eager(X)) as rows:
            encoder, model, loss = fit_pair(self, rows, y, sample_weight)
        fitted = {
            "encoder_": encoder,
            "model_": model,
            "bases_": {
                name: plan["basis"]["shape"] for name, plan in encoder.plans_.items() if "basis" in plan
            },
            "crosses_": [
                tuple(map(str, factors_of(plan))) for plan in getattr(encoder, "crosses_", {}).values()
            ],
            "C_": model.C,
            "holdout_loss_": loss,
            "classes_": model.classes_,
            "n_features_in_": encoder.n_features_in_,
        }
        return self._replace_fitted(fitted | schema_attributes(encoder._schema_))

    @by_parts(shapes.scores)
    def decision_function(self, X: Input) -> Floats:
        """Return the log-odds of ``classes_[1]``, or with more classes a score for each.

        Parameters
        ----------
        X : data frame, array-like, texts, dict, Dataset or Dask data frame
        """
        scores = self._predict(X, SCORES)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def explain(self, X: Input, *, reference: Input = None) -> Explanation:
        """Return each row's score as a sum over the columns and crosses, as `fastlin.explain` does.

        Parameters
        ----------
        X : data frame, array-like, texts or dict
        reference : data frame, array-like, texts or dict, optional
            Rows whose mean stands for the typical row.
        """
        return explain(self, X, reference=reference)

    def _predict(self, X: Input, link: int) -> Floats:
        self._require_fitted()
        if type(X) is dict and (outputs := self._predict_record(X, link)) is not None:
            return outputs
        if isinstance(X, np.ndarray) and X.ndim == 2 and X.shape[1] != self.n_features_in_:
            check_columns(self, getattr(self, "feature_names_in_", None), X.shape[1])
        return self.model_._predict(self.encoder_.transform(X), link)

    def _predict_record(self, record: dict[str, Any], link: int) -> Floats | None:
        """One row without a matrix, which would cost more than the arithmetic. None if it needs one."""
        if "feature_names_in_" not in self.__dict__:
            return None
        if (entries := self.encoder_._encoding().records.entries(record)) is None:
            return None
        (columns, values), (W, b) = entries, self.model_._hyperplanes()
        scores = (W[:, columns].dot(values) + b).tolist()
        if not math.isfinite(sum(scores)):
            return None
        if link == SCORES:
            return np.array([scores])
        scores = scores if len(scores) > 1 else [0.0, *scores]
        best = scores.index(greatest := max(scores))
        if link == BEST:
            return np.array([[best]])
        rest = math.log1p(sum([math.exp(z - greatest) for k, z in enumerate(scores) if k != best]))
        logarithms = [z - greatest - rest for z in scores]
        return np.array([list(map(math.exp, logarithms)) if link == PROBABILITIES else logarithms])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse, tags.input_tags.allow_nan = False, True
        return tags
