"""The stored schemas of naive Bayes and EM. The kernels' tables are built again from the probabilities."""

from typing import Any

import numpy as np

from fastlin._data.memory.mixed import BERNOULLI, CATEGORICAL, GAUSSIAN, KINDS, KnownLevels
from fastlin._models.evidence import Evidence, GaussianSum, category_evidence, linear_evidence
from fastlin._models.mixed import LevelCounts, MixedSum, MixedSummary
from fastlin._stats.counts import CategoryCounts, FeatureCounts, starts_of
from fastlin._store.schema import Fields, ModelSchema, Values, array_of, require, require_distinct
from fastlin._types import Floats
from fastlin.estimators._schemas import WrapperSchema, check_inner
from fastlin.estimators.generative.stored_moments import column_moments, packed_moments

# A column without levels takes memory for each class, but no room in a file.
_MOST_BLANK_CELLS = 1 << 22


def _check_classes(fields: Fields, prior: str = "class_log_prior_") -> tuple[int, int]:
    K = fields.count_classes()
    fields.weights("weight", K)
    fields.numbers("class_count_", (K,))
    fields.numbers(prior, (K,))
    return K, fields.count_columns()


class MultinomialSchema(ModelSchema):
    private: tuple[str, ...] = ("_statistic_", "_evidence_", "_alpha_")

    def pack(self, model: Any) -> Values:
        return {
            "weight": model._statistic_.weight,
            "counts": model._statistic_.counts,
            "alpha": model._alpha_,
        }

    def check(self, fields: Fields) -> None:
        K, d = _check_classes(fields)
        fields.numbers("alpha", (), (d,))
        fields.numbers("feature_count_", (K, d))
        fields.floats("counts", K, d)
        fields.floats("feature_log_prob_", K, d)

    def unpack(self, fields: Values) -> Values:
        absent, threshold = fields.get("absent_log_prob"), fields.get("threshold")
        statistic = FeatureCounts(0, 0, absent is not None, threshold)
        statistic.weight, statistic.counts = fields["weight"], fields["counts"]
        evidence = linear_evidence(fields["feature_log_prob_"], absent, threshold)
        return {"_statistic_": statistic, "_evidence_": evidence, "_alpha_": fields["alpha"]}


class ComplementSchema(MultinomialSchema):
    def check(self, fields: Fields) -> None:
        super().check(fields)
        fields.numbers("feature_all_", (fields.count_columns(),))


class BernoulliSchema(MultinomialSchema):
    private = (*MultinomialSchema.private, "_log_absent_")

    def pack(self, model: Any) -> Values:
        # The threshold of the fit, which set_params does not change.
        threshold = model._evidence_.log_product.threshold
        return super().pack(model) | {"absent_log_prob": model._log_absent_, "threshold": threshold}

    def check(self, fields: Fields) -> None:
        super().check(fields)
        fields.floats("absent_log_prob", *fields.get("counts").shape)
        if fields.get("threshold") is not None:
            require(fields.get("threshold", int, float, np.number) >= 0, "threshold is below 0")

    def unpack(self, fields: Values) -> Values:
        return super().unpack(fields) | {"_log_absent_": fields["absent_log_prob"]}


class CategoricalSchema(MultinomialSchema):
    def pack(self, model: Any) -> Values:
        return super().pack(model) | {"sizes": model._statistic_.sizes}

    def check(self, fields: Fields) -> None:
        K, d = _check_classes(fields)
        fields.numbers("alpha", ())
        # Python's integers, since a sum of NumPy's could wrap round to the right answer.
        fields.floats("counts", K, sum(fields.integers("sizes", d, least=1).tolist()))
        shapes = [(K, size) for size in fields.integers("n_categories_", d, least=1).tolist()]
        fields.tables("category_count_", shapes)
        fields.tables("feature_log_prob_", shapes)

    def unpack(self, fields: Values) -> Values:
        statistic = CategoryCounts(0, fields["sizes"])
        statistic.weight, statistic.counts = fields["weight"], fields["counts"]
        evidence = category_evidence(np.hstack(fields["feature_log_prob_"]), fields["n_categories_"])
        return {"_statistic_": statistic, "_evidence_": evidence, "_alpha_": fields["alpha"]}


class GaussianSchema(ModelSchema):
    private = ("_statistic_", "_evidence_")

    def pack(self, model: Any) -> Values:
        state = packed_moments(model._statistic_)
        if not np.all(model.var_):
            state["least_variance"] = model._least_variance()
        return state

    def check(self, fields: Fields) -> None:
        K, d = _check_classes(fields, "class_prior_")
        for name in ("mean", "scatter", "theta_", "var_"):
            fields.floats(name, K, d)
        fields.numbers("epsilon_", ())
        if "least_variance" in fields:
            fields.weights("least_variance", d)

    def unpack(self, fields: Values) -> Values:
        least: Floats | float = fields.get("least_variance", 0.0)
        variance = np.where(fields["var_"] > 0, fields["var_"], least)
        return {
            "_statistic_": column_moments(fields["weight"], fields["mean"], fields["scatter"]),
            "_evidence_": Evidence(GaussianSum(fields["theta_"], variance)),
        }


class MixedSchema(ModelSchema):
    """The Gaussian columns lie side by side in one set of arrays, and the levels of the others in another."""

    private = ("_statistic_", "_evidence_", "_levels_", "_log_tables_", "_sum_")

    def pack(self, model: Any) -> Values:
        statistic, densities = model._statistic_, model._sum_.densities
        gaussian, coded = ([statistic.columns[j] for j in js] for js in _by_kind(statistic.kinds))

        def side_by_side(tables: Any) -> Floats:
            return np.hstack([np.empty((len(statistic.weight), 0)), *tables])

        return {
            "weight": statistic.weight,
            "counted_kinds": list(statistic.kinds),
            "gaussian_weight": side_by_side(column.weight[:, None] for column in gaussian),
            "mean": side_by_side(column.mean for column in gaussian),
            "scatter": side_by_side(column.scatter for column in gaussian),
            "counted_levels": [column.levels for column in coded],
            "counts": side_by_side(column.counts for column in coded),
            "density_mean": densities.mean,
            "density_scale": densities.scale,
            "density_peak": densities.peak,
            "levels": [list(model._levels_[j]) for j in model._log_tables_],
            "level_log_prob": side_by_side(table[:, 1:] for table in model._log_tables_.values()),
        }

    def check(self, fields: Fields) -> None:
        K, d = _check_classes(fields)
        by_column, tables = fields.get("kinds_", dict), fields.get("tables_", dict)
        kinds = list(by_column.values())
        require(len(kinds) == d and list(tables) == list(by_column), f"kinds_ or tables_ lacks {d} columns")
        require(all(isinstance(k, str | None) and k in (*KINDS, None) for k in kinds), "a kind is unknown")
        counted = fields.get("counted_kinds", list)
        require(len(counted) == d and all(isinstance(k, str | None) for k in counted), "a kind is unknown")
        pairs = zip(counted, kinds, strict=True)
        require(all(a == b or (a, b) == (CATEGORICAL, GAUSSIAN) for a, b in pairs), "the kinds disagree")
        fields.weights("gaussian_weight", K, counted.count(GAUSSIAN))
        for name in ("mean", "scatter"):
            fields.floats(name, K, counted.count(GAUSSIAN))
        for name in ("density_mean", "density_scale", "density_peak"):
            fields.floats(name, K, kinds.count(GAUSSIAN))
        _check_levels(fields, "counted_levels", "counts", counted, K)
        _check_levels(fields, "levels", "level_log_prob", kinds, K)
        gaussian, coded = _by_kind(kinds)
        n_blank = sum(not own for own in fields.get("levels"))
        require(K * n_blank <= _MOST_BLANK_CELLS, "too many categorical columns have no levels")
        keys = dict(zip(coded, fields.get("levels"), strict=True)) | dict.fromkeys(gaussian, ("mean", "std"))
        for j, table in enumerate(tables.values()):
            require(isinstance(table, dict) and list(table) == [*keys.get(j, ())], "tables_ has other levels")
            for entry in table.values():
                array_of(entry, "An entry of tables_", np.float64, (K,))

    def unpack(self, fields: Values) -> Values:
        K, kinds = len(fields["weight"]), list(fields["kinds_"].values())
        gaussian, coded = _by_kind(counted := list(fields["counted_kinds"]))
        columns: list[Any] = [None] * len(kinds)
        for place, j in enumerate(gaussian):
            weight, mean, scatter = (
                fields[name][:, [place]] for name in ("gaussian_weight", "mean", "scatter")
            )
            columns[j] = column_moments(weight[:, 0], mean, scatter)
        for j, (own, counts) in zip(coded, _split(fields["counted_levels"], fields["counts"]), strict=True):
            columns[j] = LevelCounts(own, counts.copy(order="F"))
        gaussian, coded = _by_kind(kinds)
        levels: list[list[Any]] = [[] for _ in kinds]
        log_tables = {}
        for j, (own, logged) in zip(coded, _split(fields["levels"], fields["level_log_prob"]), strict=True):
            levels[j], log_tables[j] = own, np.zeros((K, len(own) + 1), order="F")
            log_tables[j][:, 1:] = logged  # Code 0 is a gap.
        sizes = np.array([len(levels[j]) + 1 for j in coded], np.int64)
        categories = category_evidence(np.hstack([np.empty((K, 0)), *log_tables.values()]), sizes)
        densities = GaussianSum(fields["density_mean"], np.zeros((K, len(gaussian))))
        densities.scale, densities.peak = fields["density_scale"], fields["density_peak"]
        product = MixedSum(coded, categories.log_product, gaussian, densities)
        return {
            "_statistic_": MixedSummary(fields["weight"], list(fields["kinds_"]), counted, columns),
            "_levels_": list(map(KnownLevels, levels)),
            "_log_tables_": log_tables,
            "_sum_": product,
            "_evidence_": Evidence(
                product, categories.zeros and MixedSum(coded, categories.zeros, [], densities)
            ),
        }


class EMSchema(WrapperSchema):
    def check(self, fields: Fields) -> None:
        model = fields.get("estimator_")
        check_inner(model, "estimator_", fields.count_classes(), fields.count_columns())
        require(hasattr(model, "_log_joint"), "estimator_ is not a generative model")
        fields.allow("objective_curve_", "n_iter_")


def _check_levels(fields: Fields, name: str, table: str, kinds: list[str | None], K: int) -> None:
    levels, (_, coded) = fields.get(name, list), _by_kind(kinds)
    require(len(levels) == len(coded), f"{name} has {len(levels)} entries, not {len(coded)}")
    for j, own in zip(coded, levels, strict=True):
        require(isinstance(own, list), f"{name} does not hold lists")
        require_distinct(name, own)
        require(kinds[j] != BERNOULLI or own == [False, True], f"{name} has a flag that is no bool")
    fields.floats(table, K, sum(map(len, levels)))


def _by_kind(kinds: list[str | None]) -> tuple[list[int], list[int]]:
    """The positions of the Gaussian columns, and of those that have levels."""
    return (
        [j for j, kind in enumerate(kinds) if kind == GAUSSIAN],
        [j for j, kind in enumerate(kinds) if kind not in (GAUSSIAN, None)],
    )


def _split(levels: list[list[Any]], table: Floats) -> list[tuple[list[Any], Floats]]:
    starts = starts_of(np.array([len(own) for own in levels], np.int64))
    return [(own, table[:, start : start + len(own)]) for own, start in zip(levels, starts, strict=False)]
