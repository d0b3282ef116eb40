"""The classifiers of ``sklearn.multiclass`` that fastlin has, under the same path."""

from fastlin import OneVsOneClassifier, OneVsRestClassifier

__all__ = ["OneVsOneClassifier", "OneVsRestClassifier"]
