"""Checked rows, labels and weights, as every ``fit`` hands them to its model."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from fastlin._data.classes import encode, encode_as, label_column
from fastlin._data.inputs import as_table
from fastlin._data.memory.resident import ResidentSource
from fastlin._data.vectors import as_weights, frozen, require_summable
from fastlin._runtime.cached import cached_property
from fastlin._types import Array, Floats, Input, Integers


def require_two_classes(classes: Array, totals: Floats) -> None:
    if np.count_nonzero(totals) < 2:
        present = classes[totals > 0].tolist()
        found = f"only one class with any weight: {present[0]!r}" if present else "no class with weight"
        raise ValueError(f"y has {found}. This model needs rows of at least 2 classes.")


def class_factors(class_weight: Mapping[Any, float] | str, classes: Array, totals: Floats) -> Floats:
    """What ``class_weight`` multiplies each class by."""
    if class_weight == "balanced":
        share = totals.sum() / np.count_nonzero(totals)
        return np.divide(share, totals, out=np.ones(len(totals)), where=totals > 0)
    if not isinstance(class_weight, Mapping):
        raise ValueError(f"class_weight must be None, 'balanced' or a dict; got {class_weight!r}.")
    labels = classes.tolist()
    # An extra key may be a class that this fold lacks. If a class also has no key, it is probably a
    # misspelling.
    unnamed = [label for label in labels if label not in class_weight]
    if unnamed and len(class_weight) > len(labels) - len(unnamed):
        raise ValueError(
            f"The classes, {unnamed}, are not in class_weight, whose keys are {list(class_weight)}. "
            "Spell its keys as the labels in y."
        )
    factors = np.array([class_weight.get(label, 1.0) for label in labels], np.float64)
    if not (np.isfinite(factors) & (factors >= 0)).all():
        raise ValueError(f"class_weight must hold finite weights of 0 or more; got {class_weight!r}.")
    if class_weight:
        with np.errstate(over="ignore"):
            require_summable(factors * totals, "class_weight, over all rows,")
    return factors


@dataclass
class TrainingSet:
    source: ResidentSource
    classes: Array

    @classmethod
    def of(cls, X: Input, y: Input, sample_weight: Input = None, classes: Array | None = None) -> Self:
        """Check everything but the values of X, which each model's first pass does."""
        table = as_table(X)
        labels = label_column(y, table.shape[0])
        classes, codes = encode(labels) if classes is None else (classes, encode_as(labels, classes))
        return cls(ResidentSource(table, codes, as_weights(sample_weight, len(codes))), classes)

    @property
    def codes(self) -> Array:
        assert self.source.y is not None
        return self.source.y

    @cached_property
    def class_totals(self) -> Floats:
        """The weight of each class."""
        y, weight = self.codes, self.source.weight
        if len(self.classes) != 2:
            return np.bincount(y, weight, len(self.classes)).astype(np.float64)
        if weight is None:
            second = int(np.count_nonzero(y)) if y.dtype.kind == "i" else y.sum()
            return np.array([len(y) - second, second], np.float64)
        return np.array([np.einsum("i,i", weight, 1 - y), np.einsum("i,i", weight, y)])

    def require_two_classes(self) -> None:
        require_two_classes(self.classes, self.class_totals)

    def require_two_labels(self) -> None:
        """Raise unless y has two classes. One may have weight 0, as a rare class can in a bootstrap."""
        if len(self.classes) < 2 or not np.count_nonzero(self.class_totals):
            self.require_two_classes()

    def class_factors(self, class_weight: Mapping[Any, float] | str | None) -> Floats:
        if class_weight is None:  # The totals would take a pass over y.
            return np.ones(len(self.classes))
        return class_factors(class_weight, self.classes, self.class_totals)

    def unweighted(self) -> Self:
        """scikit-learn's ridge and online models balance the classes by rows, whatever their weights."""
        return replace(self, source=replace(self.source, weight=None))

    def with_class_weight(self, class_weight: Mapping[Any, float] | str | None) -> Self:
        return self if class_weight is None else self.with_class_factors(self.class_factors(class_weight))

    def with_class_factors(self, factors: Floats) -> Self:
        y = self.codes
        if y.dtype.kind == "i":
            weight = factors[y]
        else:  # Successes and failures are weighted apart, which moves the share of successes.
            weight = factors[1] * y + factors[0] * (1 - y)
            y = frozen(np.divide(factors[1] * y, weight, out=np.zeros(len(y)), where=weight > 0))
        if self.source.weight is not None:
            with np.errstate(over="ignore"):
                weight *= self.source.weight
        require_summable(weight, "class_weight, over all rows,")
        return replace(self, source=replace(self.source, y=y, weight=frozen(weight)))

    def one_against_rest(self, code: int) -> Self:
        """Classes 0 and 1, where 1 is the class with this code."""
        y = frozen((self.codes == code).astype(np.int32))
        return replace(self, source=replace(self.source, y=y), classes=np.arange(2))

    def select(self, rows: Integers) -> Self:
        return replace(self, source=self.source.select(rows))
