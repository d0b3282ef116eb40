"""Models that minimise a convex loss: logistic regression, the SVM and ridge."""
