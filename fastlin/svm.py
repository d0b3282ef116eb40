"""The classifiers of ``sklearn.svm`` that fastlin has, under the same path."""

from fastlin import LinearSVC

__all__ = ["LinearSVC"]
