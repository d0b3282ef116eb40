"""Streams over arrays, which count how often they are read."""

import pickle

import cloudpickle
import numpy as np

from fastlin import Dataset
from fastlin._data.streams.parts import Part


class Batches:
    def __init__(self, X, y, weight=None, rows=50):
        self.columns, self.rows, self.reads = (X, y, weight), rows, 0

    def __call__(self):
        self.reads += 1
        for start in range(0, self.columns[0].shape[0], self.rows):
            yield tuple(None if v is None else v[start : start + self.rows] for v in self.columns)


def dataset(X, y, weight=None, rows=50, **options):
    return Dataset.from_batches(Batches(X, y, weight, rows), **options)


def _sent(value):
    return pickle.loads(cloudpickle.dumps(value))


class Remote:
    """An engine that pickles whatever crosses to a part and back, and has an empty part."""

    def __init__(self, X, y, weight=None, rows=50):
        batches = [(X[:0], y[:0], None), *Batches(X, y, weight, rows)()]
        self.parts = [Part(*batch, number) for number, batch in enumerate(batches)]

    def __reduce__(self):
        raise AssertionError("The rows were sent along with a function.")

    def reduce(self, summarise):
        total, *others = (_sent(_sent(summarise)(part)) for part in self.parts)
        for other in others:
            total.merge(other)
        return total

    def fold(self, step, state, seed=None):
        for part in self.parts:
            state = _sent(_sent(step)(_sent(state), part))
        return state


def by_label(X, y, *others):
    order = np.argsort(y, kind="stable")
    return X[order], y[order], *(values[order] for values in others)
