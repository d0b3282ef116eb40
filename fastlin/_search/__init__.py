"""The search behind ``TableClassifier``: which bases and crosses to add, and how hard to penalise each."""
