"""The classifiers of ``sklearn.naive_bayes`` that fastlin has, under the same path."""

from fastlin import BernoulliNB, CategoricalNB, ComplementNB, GaussianNB, MultinomialNB

__all__ = ["BernoulliNB", "CategoricalNB", "ComplementNB", "GaussianNB", "MultinomialNB"]
