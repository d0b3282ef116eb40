"""From a model and some rows to their explanation."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from fastlin._data.inputs import is_stream
from fastlin._types import Input
from fastlin.estimators._shapes import is_multilabel
from fastlin.estimators.explanations.explanation import Explanation
from fastlin.estimators.explanations.scorer import Scorer
from fastlin.estimators.explanations.terms import MatrixTerms, TableTerms


def explain(model: Any, X: Input, *, reference: Input = None) -> Explanation:
    """Return each row's score as a baseline plus a contribution from each column and cross.

    A contribution is what the row's value adds to ``decision_function``, less what the typical row's does.
    That is the mean over the encoder's rows. Text is measured from a text with no words, and a model
    with no encoder from a row of zeros.

    Parameters
    ----------
    model : estimator
        A `TableClassifier`, a pipeline of a `TableEncoder` and a linear classifier, or a linear classifier.
    X : data frame, array-like, texts or dict
        Rows in memory, as the model takes them.
    reference : data frame, array-like, texts or dict, optional
        Rows whose mean stands for the typical row, such as the applicants who were just accepted.

    Returns
    -------
    Explanation
    """
    scorer = Scorer.of(model, "explain")
    if is_multilabel(scorer.model):
        raise ValueError("explain takes one label for each row. Explain each label's own model instead.")
    if is_stream(X) or is_stream(reference):
        raise ValueError("explain needs rows in memory. Explain one batch at a time instead.")
    terms: TableTerms | MatrixTerms
    if scorer.encoder is None:
        terms = MatrixTerms(scorer, X, reference)
        typical, origin = terms.typical, "a row of zeros"
    else:
        terms, origin = TableTerms(scorer, X), "the typical row"
        typical = np.array([effect.typical for effect in scorer.effects().values()])
        if reference is not None:
            if not len(sums := TableTerms(scorer, reference).sums):
                raise ValueError("reference has no rows. Give it some, or leave it out.")
            typical = sums.mean(axis=0)
            typical[terms.texts] = 0
    origin = origin if reference is None else "the mean of the reference"
    if terms.texts:
        origin = "a text with no words" if len(terms.names) == 1 else f"{origin}, with no words"
    index = X.index if nw.dependencies.is_pandas_dataframe(X) else None
    return Explanation._of(scorer, terms, typical, origin, index)
