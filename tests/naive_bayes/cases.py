"""The five models, each with its reference, and counts that all of them accept."""

import numpy as np
import pytest

import fastlin
from fastlin import reference
from tests.support import classification

REFERENCES = {
    fastlin.GaussianNB: reference.gaussian_nb,
    fastlin.BernoulliNB: reference.bernoulli_nb,
    fastlin.MultinomialNB: reference.multinomial_nb,
    fastlin.ComplementNB: reference.complement_nb,
    fastlin.CategoricalNB: reference.categorical_nb,
}
every_model = pytest.mark.parametrize("Model", REFERENCES)


def counts(n=150, d=6, classes=3, seed=0):
    """Small counts, their labels and some weights."""
    X, y = classification(n, d, classes, seed)
    return np.round(np.abs(X + X * (X > 0))), y, np.random.default_rng(seed).uniform(0.1, 3, n)
