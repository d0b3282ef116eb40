"""Models of how each class makes its rows: discriminants and naive Bayes."""
