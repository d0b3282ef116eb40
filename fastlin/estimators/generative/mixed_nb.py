"""Naive Bayes over a table of mixed kinds of column."""

import numbers
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from fastlin._data.blocks import Block
from fastlin._data.columns.levels import MOST_LONE_SHARE, report_unseen
from fastlin._data.memory.mixed import AMOUNT, GAUSSIAN, KINDS, KnownLevels, MixedTable, as_mixed_table
from fastlin._data.memory.resident import ResidentSource
from fastlin._data.schema import BOOLEAN, MIXED, NUMBER, OBJECT, STRING, Schema
from fastlin._data.training_set import TrainingSet
from fastlin._models.evidence import Evidence, GaussianSum, category_evidence
from fastlin._models.mixed import LevelCounts, MixedSum, MixedSummary
from fastlin._stats.magnitudes import is_ordinary, require_in_range
from fastlin._stats.moments import ColumnMoments
from fastlin._types import Array, Floats, Input
from fastlin.estimators._base import Fitted
from fastlin.estimators._columns import check_table
from fastlin.estimators._parameters import check_flags, check_number, invalid
from fastlin.estimators._streaming import by_parts
from fastlin.estimators.generative.base import GenerativeClassifier
from fastlin.estimators.generative.bayes import (
    BayesClassifier,
    draw_categories,
    log,
    log_shares,
    pseudo_likelihood,
)
from fastlin.estimators.generative.bayes_schemas import MixedSchema
from fastlin.estimators.generative.gaussian_nb import (
    LEAST_RELATIVE_VARIANCE,
    added_variance,
    overall_moments,
    weighted_moments,
)

# For each column type in the fit, the other types that later rows may have.
_ALSO_TAKES = {MIXED: (NUMBER, BOOLEAN, STRING), STRING: (MIXED,)}
_TYPE_NAMES: dict[Any, str] = {MIXED: "string"}


class NaiveBayes(BayesClassifier, GenerativeClassifier):
    """Naive Bayes over a table of numbers, flags and text, as it stands: no encoding and no imputation.

    A missing value (None, NaN, null) is left out of the fit and of a prediction; so is an unseen level.
    X is a pandas, Polars or Arrow table, an array or a list of rows, but not a sparse matrix.

    Parameters
    ----------
    kinds : str, list or dict, optional
        "gaussian", "bernoulli" or "categorical": one for all columns, a list with one for each, or a dict
        by column name or position. Otherwise numbers (integers too) are Gaussian, bools are Bernoulli, and
        strings and categoricals are categorical. The first batch with a value in a column settles its kind,
        except that strings which spell amounts or dates are Gaussian, with any stray words left out.
    alpha : float, default=1.0
        Added to the count of each level. 0 gives the plain frequencies.
    smooth_prior : bool, default=False
        Whether ``alpha`` is added to each class's count too.
    class_prior : array-like of shape (n_classes,), optional
        Class probabilities, which are divided by their sum. By default, each class's share of the weight.
    ddof : float, default=0
        A variance is a sum of squares over the class's weight less ``ddof``: 0 gives maximum likelihood,
        and 1 the unbiased estimate. A class with too little weight for that takes the column's variance.
    var_smoothing : float, default=1e-9
        This share of a column's own variance is added to its variance in each class.
    class_weight : dict or "balanced", optional
        Multiplies the weight of each class's rows.

    Attributes
    ----------
    classes_, class_count_, class_log_prior_ : ndarray of shape (n_classes,)
        The labels, their total weights and the logarithms of their priors.
    kinds_ : dict
        Each column's kind, by its name or else its position; None if it has had no value.
    tables_ : dict of dict of ndarray of shape (n_classes,)
        For each column, ``{level: p(level | class)}``, or ``{"mean": ..., "std": ...}``.
        ``pandas.DataFrame(model.tables_[column], index=model.classes_)`` prints one.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)
        Only if X had string column names.
    """

    _stored_as = MixedSchema()
    kinds_: dict[Any, str | None]
    tables_: dict[Any, dict[Any, Floats]]
    _levels_: list[list[Any]]
    _log_tables_: dict[int, Floats]
    _sum_: MixedSum
    _schema_ = Schema()

    def __init__(
        self,
        *,
        kinds: Any = None,
        alpha: float = 1.0,
        smooth_prior: bool = False,
        class_prior: Any = None,
        ddof: float = 0,
        var_smoothing: float = 1e-9,
        class_weight: Any = None,
    ) -> None:
        self.kinds = kinds
        self.alpha = alpha
        self.smooth_prior = smooth_prior
        self.class_prior = class_prior
        self.ddof = ddof
        self.var_smoothing = var_smoothing
        self.class_weight = class_weight

    @by_parts(lambda model: np.empty((0, model.n_features_in_, len(model.classes_))))
    def evidence(self, X: Input) -> Floats:
        """Return each column's log p(x_j | class), with shape (n_samples, n_features, n_classes).

        It is 0 for a value that is left out. Its sum over the columns, plus ``class_log_prior_``, is
        ``predict_joint_log_proba(X)``.

        Parameters
        ----------
        X : data frame, array-like or Dataset of shape (n_samples, n_features)
        """
        source, K = self._source(X), len(self.classes_)
        self._sum_.refuse(source)
        gaussian, normal = self._sum_.gaussian, self._sum_.densities
        tables = {j: np.pad(table, [(0, 0), (0, 1)]).T for j, table in self._log_tables_.items()}

        @np.errstate(over="ignore")
        def fill(block: Block, out: Floats) -> None:
            terms, x = out.reshape(len(out), -1, K), block.X[:, gaussian, None]
            terms[:] = 0
            terms[:, gaussian] = np.where(
                np.isnan(x), 0, normal.peak.T - ((x - normal.mean.T) * normal.scale.T) ** 2
            )
            for j, table in tables.items():
                terms[:, j] = table.take(block.X[:, j].astype(np.intp), axis=0, mode="clip")

        return source.map(fill, source.n_columns * K).reshape(source.n_rows, -1, K)

    def _check_parameters(self) -> None:
        for name in ("alpha", "ddof", "var_smoothing"):
            check_number(self, name, at_least=0)
        check_flags(self, "smooth_prior")
        if self.smooth_prior and self.class_prior is not None:
            raise invalid(self, "smooth_prior", "False when class_prior is given")

    def _table(self, X: Input) -> MixedTable:
        return as_mixed_table(X)

    def _first_table(self, X: Input) -> MixedTable:
        table = as_mixed_table(X)
        labels = _labels(table)
        if len(set(labels)) < len(labels):
            twice = next(label for label in labels if labels.count(label) > 1)
            raise ValueError(f"X has more than one column named {twice!r}. Give each its own name.")
        return table.encoded(self._chosen_kinds(labels))

    def _later_table(self, X: Input) -> MixedTable:
        """A respelt level is learnt as it is spelt, as one fit on all rows would learn it."""
        return self._checked(X, self._statistic_.kinds, [list(levels) for levels in self._levels_])

    def _source(self, X: Input) -> ResidentSource:
        self._require_fitted()
        pairs = zip(self.kinds_.values(), self._statistic_.kinds, strict=True)
        table = self._checked(
            X, [kind if kind == counted else AMOUNT for kind, counted in pairs], self._levels_
        )
        for j in table.unseen:
            if self._statistic_.columns[j].lone_share() < MOST_LONE_SHARE:
                report_unseen(self._statistic_.labels[j])
        return ResidentSource(table)

    def _checked(self, X: Input, kinds: list[str | None], levels: Sequence[list[Any]]) -> MixedTable:
        table = as_mixed_table(X)
        check_table(self, table)
        notations = {
            j: self._statistic_.columns[j].notation for j, kind in enumerate(kinds) if kind == AMOUNT
        }
        table = table.encoded(kinds, levels, notations)
        self._require_types(table.schema)
        return table

    def _known_levels(self) -> dict[Any, set[Any]]:
        """For the file readers, to which an empty cell stays a gap."""
        pairs = zip(self._statistic_.labels, self._statistic_.columns, strict=True)
        return {name: {*own.levels} - {""} for name, own in pairs if isinstance(own, LevelCounts)}

    def _require_types(self, now: Schema) -> None:
        """A level of another type would never match, and the column would be left out in silence."""
        pairs = zip(self._schema_.types or (), now.types or (), strict=False)
        for j, (fitted, given) in enumerate(pairs):
            if not (
                given in (fitted, None) or fitted in (None, OBJECT) or given in _ALSO_TAKES.get(fitted, ())
            ):
                raise ValueError(
                    f"Column {self._schema_.label(j)!r} holds {_TYPE_NAMES.get(given, given)} values, but "
                    f"held {fitted} values when NaiveBayes was fitted. Convert it to that type."
                )

    def _chosen_kinds(self, labels: list[Any]) -> list[str | None]:
        kinds: list[Any] = [None] * len(labels)
        if isinstance(self.kinds, Mapping):
            for key, kind in self.kinds.items():
                is_position = isinstance(key, numbers.Integral) and 0 <= int(key) < len(labels)
                if not (is_position or key in labels):
                    raise ValueError(f"kinds names the column {key!r}, but those of X are {labels}.")
                kinds[int(key) if is_position else labels.index(key)] = kind
        else:
            kinds = list(self.kinds) if np.ndim(self.kinds) else [self.kinds] * len(labels)
        if len(kinds) != len(labels) or not all(kind in (*KINDS, None) for kind in kinds):
            expected = f"one of {KINDS}, a list of {len(labels)} of those, or a dict of them by column"
            raise invalid(self, "kinds", expected)
        return kinds

    def _summarise(self, data: TrainingSet) -> MixedSummary:
        table = data.source.table
        assert isinstance(table, MixedTable)
        return MixedSummary.of(data.source, len(data.classes), _labels(table), table.kinds, table.levels)

    def _solve(self, statistic: MixedSummary, classes: Array, names: Array | None) -> Fitted:
        chosen = self._chosen_kinds(statistic.labels)
        statistic = statistic.with_amounts(j for j, kind in enumerate(chosen) if kind is None)
        K, factors = len(classes), self._class_factors(statistic.weight, classes)
        totals = statistic.weight * factors
        counted = totals + self.alpha * self.smooth_prior
        priors = counted if self.class_prior is None else self._given_priors("class_prior", K)
        tables: list[dict[Any, Floats]] = [{} for _ in statistic.kinds]
        levels: list[list[Any]] = [[] for _ in statistic.kinds]
        normals, log_tables = {}, {}
        for j, column in enumerate(statistic.columns):
            if isinstance(column, ColumnMoments):
                mean, variance = normals[j] = self._normal(
                    weighted_moments(column, factors), statistic.labels[j]
                )
                tables[j] = {"mean": mean, "std": np.sqrt(variance)}
            elif column is not None:
                levels[j], logged = self._frequencies(column, factors)
                tables[j] = dict(zip(levels[j], np.exp(logged.T), strict=True))
                # Code 0 is a gap. Like a level that no class can give, it is no evidence.
                log_tables[j] = np.pad(np.where(np.isinf(logged).all(axis=0), 0.0, logged), [(0, 0), (1, 0)])
        sizes = np.array([table.shape[1] for table in log_tables.values()], np.int64)
        categories = category_evidence(np.hstack([np.empty((K, 0)), *log_tables.values()]), sizes)
        densities = GaussianSum(*np.reshape(list(normals.values()), (-1, 2, K)).transpose(1, 2, 0).copy())
        product = MixedSum(list(log_tables), categories.log_product, list(normals), densities)
        zeros = categories.zeros and MixedSum(list(log_tables), categories.zeros, [], densities)
        return {
            "class_count_": totals,
            "class_log_prior_": log(priors / priors.sum()),
            "kinds_": dict(zip(statistic.labels, statistic.kinds, strict=True)),
            "tables_": dict(zip(statistic.labels, tables, strict=True)),
            "_levels_": list(map(KnownLevels, levels)),
            "_log_tables_": log_tables,
            "_sum_": product,
            "_evidence_": Evidence(product, zeros),
        }

    def _normal(self, moments: ColumnMoments, label: Any) -> tuple[Floats, Floats]:
        """Each class's mean and variance. Those of the whole column stand in for what a class lacks."""
        centre, spread = overall_moments(moments)
        total = float(moments.weight.sum())
        if not is_ordinary(spread[0], spread[0], total):
            require_in_range(np.array([total * float(spread[0])]), total, moments.mean, [label])
        freedom = moments.weight - self.ddof
        variance = np.divide(
            moments.scatter[:, 0], freedom, out=spread.repeat(len(freedom)), where=freedom > 0
        )
        variance = np.maximum(variance + added_variance(self, spread[0]), LEAST_RELATIVE_VARIANCE * spread)
        return np.where(moments.weight > 0, moments.mean[:, 0], centre), variance

    def _frequencies(self, column: LevelCounts, factors: Floats) -> tuple[list[Any], Floats]:
        """The levels in an order that does not depend on the batches, and their log-probabilities."""
        codes = range(len(column.levels))
        try:
            order = sorted(codes, key=column.levels.__getitem__)
        except TypeError:
            order = sorted(codes, key=lambda code: repr(column.levels[code]))
        counts = column.counts[:, order] * factors[:, None] + self.alpha
        logged = log_shares(counts, counts.sum(axis=1, keepdims=True), max(len(order), 1))
        return [column.levels[code] for code in order], logged

    def _draw(self, codes: Array, rng: np.random.Generator) -> Array:
        kinds = list(self.kinds_.values())
        X = np.full((len(codes), len(kinds)), None, np.float64 if set(kinds) == {GAUSSIAN} else object)
        for j, table in enumerate(self.tables_.values()):
            if kinds[j] == GAUSSIAN:
                X[:, j] = rng.normal(table["mean"][codes], table["std"][codes])
            elif table:
                drawn = draw_categories(np.column_stack(list(table.values())), codes, rng)
                X[:, j] = np.fromiter(table, object, len(table))[drawn]
        return X

    def _log_parameter_prior(self) -> float:
        of_classes = pseudo_likelihood(self.alpha * self.smooth_prior, self.class_log_prior_)
        return of_classes + sum(pseudo_likelihood(self.alpha, table) for table in self._log_tables_.values())

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = False
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags


def _labels(table: MixedTable) -> list[Any]:
    return list(range(table.shape[1]) if table.names is None else table.names)
