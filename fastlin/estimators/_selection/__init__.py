"""Splits and scorers, which ``LogisticRegressionCV`` and ``fastlin.model_selection`` share."""
