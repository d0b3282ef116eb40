"""Scores as sums of named contributions, with their reasons and their table."""

import copy
import numbers
from collections.abc import Iterator
from importlib import import_module
from typing import Any, NamedTuple, Self

import numpy as np

from fastlin._models.links import softmax
from fastlin._store.pickles import public
from fastlin._tables.phrases import shown
from fastlin._text import aligned, some
from fastlin._types import Array, Floats
from fastlin.estimators._base import ProbabilisticClassifier
from fastlin.estimators.explanations.scorer import Scorer
from fastlin.estimators.explanations.terms import MatrixTerms, TableTerms

_PRINTED_ROWS, _PRINTED_REASONS = 5, 10
# Of a term's typical effect, relative to its size.
_ROUNDING = 1e-13


@public("fastlin")
class Reason(NamedTuple):
    """One part of one row's score.

    Attributes
    ----------
    term : str
        The column or cross.
    text : str
        Such as "age = 31", "income is missing" or 'review has "not funny"'.
    contribution : float
        To ``decision_function``. With two classes, a negative one speaks for the first.
    """

    term: str
    text: str
    contribution: float

    def __str__(self) -> str:
        return f"{self.text} ({self.contribution:+.3g})"


@public("fastlin")
class Explanation:
    """What `explain` returns. Print it, or index it for some of its rows.

    ``baseline + contributions.sum(axis=1)`` is ``scores``, the model's ``decision_function``.

    Attributes
    ----------
    terms : list of str
        The columns, and then the crosses.
    classes : ndarray of shape (n_classes,)
    baseline : float, or ndarray of shape (n_classes,) for more than two classes
        The score of the typical row.
    contributions : ndarray of shape (n_samples, n_terms) or (n_samples, n_terms, n_classes)
    scores : ndarray of shape (n_samples,) or (n_samples, n_classes)
    predictions : ndarray of shape (n_samples,)
    """

    classes: Array
    _terms: TableTerms | MatrixTerms
    _rows: Array
    _baseline: Floats
    _parts: Floats
    _scores: Floats
    _are_log_odds: bool
    _origin: str
    _index: Any

    @classmethod
    def _of(
        cls, scorer: Scorer, terms: TableTerms | MatrixTerms, typical: Floats, origin: str, index: Any
    ) -> Self:
        self, bias = cls(), scorer.b
        self._terms, self._origin, self._index = terms, origin, index
        self.classes = np.asarray(scorer.model.classes_)
        self._are_log_odds = isinstance(scorer.model, ProbabilisticClassifier)
        self._rows, self._baseline = np.arange(len(terms.sums)), bias + typical.sum(axis=0)
        self._scores = bias + terms.sums.sum(axis=1)
        self._parts = np.subtract(terms.sums, typical, out=terms.sums)
        # A term that is the same in every row differs from its mean by rounding, and that is no reason.
        for parts, mean in zip(self._parts.swapaxes(0, 1), typical, strict=True):
            parts[np.abs(parts) <= _ROUNDING * np.abs(mean)] = 0
        return self

    @property
    def terms(self) -> list[str]:
        """The names of the columns, and then of the crosses."""
        return list(self._terms.names)

    @property
    def baseline(self) -> Any:
        """The score of the typical row."""
        return float(self._baseline[0]) if self._is_binary else self._baseline

    @property
    def contributions(self) -> Floats:
        """What each term adds to each row's score, beyond what it adds to the typical row's."""
        return self._parts[..., 0] if self._is_binary else self._parts

    @property
    def scores(self) -> Floats:
        """The model's ``decision_function``."""
        return self._scores[:, 0] if self._is_binary else self._scores

    @property
    def predictions(self) -> Array:
        """The class with the greatest score in each row."""
        return self.classes[self._positions(None)]

    def reasons(self, n: int | None = 3, *, toward: Any = None) -> list[list[Reason]]:
        """Return for each row the contributions that speak most for a class, the strongest first.

        A text counts word by word. A row has fewer than n reasons if fewer speak for the class.

        Parameters
        ----------
        n : int or None, default=3
            None gives all of them.
        toward : label, optional
            The class. By default it is each row's prediction.
        """
        return self._largest(n, self._positions(toward), is_signed=True)

    def to_dict(self) -> dict[str, list[Any]]:
        """Return a long table by column: "row", "class", "term", "text" and "contribution".

        A text has a line for each word, and with more than two classes each line comes once for each.
        Lines that add 0 are left out. Any data frame's constructor takes the result.
        """
        table: dict[str, list[Any]] = {name: [] for name in ("row", "class", *Reason._fields)}
        scored = range(int(self._is_binary), len(self.classes))
        found = [self._largest(None, np.full(len(self), k), is_signed=False) for k in scored]
        labels = self.classes[scored].tolist()
        for row, *by_class in zip(self._row_names(), *found, strict=True):
            for label, reasons in zip(labels, by_class, strict=True):
                for reason in reasons:
                    for column, cell in zip(table.values(), (row, label, *reason), strict=True):
                        column.append(cell)
        return table

    def to_frame(self, library: str = "pandas", *, label: Any = None) -> Any:
        """Return a frame with a column for the baseline and for each term, whose rows add up to the scores.

        Parameters
        ----------
        library : {"pandas", "polars"}
            A pandas frame has the index of X.
        label : label, optional
            With more than two classes, whose score. By default it is that of each row's prediction.
        """
        if library not in ("pandas", "polars"):
            raise ValueError(f"library must be 'pandas' or 'polars'; got {library!r}.")
        scores, first = self._score_of(self._positions(label)), "baseline"
        while first in self._terms.names:
            first += "'"
        values = np.column_stack([self._baseline[scores], self._parts[np.arange(len(self)), :, scores]])
        if library == "polars":
            return import_module(library).DataFrame(values, schema=[first, *self.terms], orient="row")
        index = self._rows if self._index is None else self._index[self._rows]
        return import_module(library).DataFrame(values, index=index, columns=[first, *self.terms])

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, rows: Any) -> Self:
        """By position, slice or mask."""
        chosen, places = copy.copy(self), np.atleast_1d(np.arange(len(self))[rows])
        chosen._rows, chosen._parts, chosen._scores = (
            self._rows[places],
            self._parts[places],
            self._scores[places],
        )
        return chosen

    def __repr__(self) -> str:
        blocks = []
        for i in range(min(len(self), _PRINTED_ROWS)):
            title, whose, baseline, steps, score = self[i]._account(_PRINTED_REASONS, None)
            lines = [(f"Baseline: {self._origin}", baseline), *steps, ("Score", score)]
            table = aligned([(text, f"{value:+.3f}") for text, value in lines])
            blocks.append("\n  ".join([f"{title}; score for {whose!r}", *table]))
        if len(self) > _PRINTED_ROWS:
            blocks.append(f"... and {len(self) - _PRINTED_ROWS:,} more; index the explanation to see them.")
        return "\n\n".join(blocks) or "An explanation of no rows"

    @property
    def _is_binary(self) -> bool:
        return len(self._baseline) == 1

    def _row_names(self) -> list[Any]:
        return list((self._rows if self._index is None else self._index[self._rows]).tolist())

    def _positions(self, label: Any) -> Array:
        """For each row, that of the label among the classes; or with None, that of its prediction."""
        if label is None:
            return (
                (self._scores[:, 0] > 0).astype(np.intp) if self._is_binary else self._scores.argmax(axis=1)
            )
        return np.full(len(self), class_position(self.classes, label))

    def _score_of(self, positions: Array) -> Array:
        return np.zeros_like(positions) if self._is_binary else positions

    def _account(self, n: int, label: Any) -> tuple[str, Any, float, list[tuple[str, float]], float]:
        """For one row: a title, the class, the baseline, the n greatest parts and the rest, and the score."""
        positions, labels = self._positions(label), self.classes.tolist()
        (k,), (reasons,) = self._score_of(positions), self._largest(None, positions, is_signed=False)
        steps = [(reason.text, reason.contribution) for reason in reasons]
        if len(steps) > n + 1:
            steps[n:] = [(f"{len(steps) - n:,} others", sum(value for _, value in steps[n:]))]
        whose = labels[1] if self._is_binary else labels[k]
        title = f"Row {self._row_names()[0]}: predicted {self.predictions.tolist()[0]!r}"
        if self._are_log_odds:
            title += f" ({softmax(np.append(self._scores[0], [0.0] * self._is_binary)).max():.1%})"
        return title, whose, float(self._baseline[k]), steps, float(self._scores[0, k])

    def _largest(self, n: int | None, positions: Array, is_signed: bool) -> list[list[Reason]]:
        """Each row's n greatest contributions: of those toward its class if signed, and else by size."""
        if not (n is None or (isinstance(n, numbers.Integral) and n >= 1)):
            raise ValueError(f"n must be an integer of 1 or more, or None for all reasons; got {n!r}.")
        terms, scores = self._terms, self._score_of(positions)
        parts = self._parts[np.arange(len(self)), :, scores]
        signs = 2.0 * positions - 1 if self._is_binary else np.ones(len(self))
        sizes = parts * signs[:, None] if is_signed else np.abs(parts)
        sizes[:, terms.texts] = 0
        is_chosen = sizes > 0
        if n is not None:
            np.put_along_axis(is_chosen, np.argsort(-sizes, axis=1, kind="stable")[:, n:], False, axis=1)
        found: list[list[Reason]] = [[] for _ in range(len(self))]
        for j in np.flatnonzero(is_chosen.any(axis=0)).tolist():
            (rows,) = np.nonzero(is_chosen[:, j])
            texts = terms.phrases(j, self._rows[rows])
            for i, text, value in zip(rows.tolist(), texts, parts[rows, j].tolist(), strict=True):
                found[i].append(Reason(terms.names[j], text, value))
        for i, (own, sign) in enumerate(zip(found, signs.tolist(), strict=True)):
            for j in terms.texts:
                words = self._words(i, j, scores[i])
                own += [r for r in words if (r.contribution * sign > 0 if is_signed else r.contribution)]
            own.sort(key=lambda reason: -abs(reason.contribution))
        return [own[:n] for own in found]

    def _words(self, i: int, j: int, k: int) -> Iterator[Reason]:
        name = self._terms.names[j]
        if (words := self._terms.words(j, self._rows[i])) is None:
            yield Reason(name, f"{shown(name)} is missing", float(self._parts[i, j, k]))
            return
        # A model of texts alone has no column to name.
        opening = f"{shown(name)} has " if len(self._terms.names) > 1 else ""
        yield from (Reason(name, f'{opening}"{word}"', float(values[k])) for word, values in words.items())


def class_position(classes: Array, label: Any) -> int:
    labels = classes.tolist()
    if label not in labels:
        raise ValueError(f"The model has no class {label!r}. Its classes are {some(map(repr, labels))}.")
    return int(labels.index(label))
