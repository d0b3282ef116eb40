"""The classifiers of ``sklearn.discriminant_analysis`` that fastlin has, under the same path."""

from fastlin import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis

__all__ = ["LinearDiscriminantAnalysis", "QuadraticDiscriminantAnalysis"]
