"""What the compiled code computes, in plain NumPy, as the textbook writes it.

These functions are slow and check nothing. They import nothing else of fastlin, so that tests can compare
the two.
"""

from fastlin.reference import metrics
from fastlin.reference._convex import (
    elastic_net_logistic_regression,
    linear_svm,
    logistic_gradient,
    logistic_gradient_descent,
    logistic_objective,
    logistic_proba,
    logistic_regression,
    svm_objective,
)
from fastlin.reference._discriminant import (
    class_moments,
    fisher_directions,
    gaussian_log_joint,
    ledoit_wolf_covariance,
    ridge,
)
from fastlin.reference._geometry import maximum_margin_plane
from fastlin.reference._naive_bayes import (
    bayes_posterior,
    bernoulli_nb,
    categorical_nb,
    complement_nb,
    gaussian_nb,
    mixed_nb,
    multinomial_nb,
)
from fastlin.reference._online import margin_loss, perceptron, sgd

__all__ = [
    "bayes_posterior",
    "bernoulli_nb",
    "categorical_nb",
    "class_moments",
    "complement_nb",
    "elastic_net_logistic_regression",
    "fisher_directions",
    "gaussian_log_joint",
    "gaussian_nb",
    "ledoit_wolf_covariance",
    "linear_svm",
    "logistic_gradient",
    "logistic_gradient_descent",
    "logistic_objective",
    "logistic_proba",
    "logistic_regression",
    "margin_loss",
    "maximum_margin_plane",
    "metrics",
    "mixed_nb",
    "multinomial_nb",
    "perceptron",
    "ridge",
    "sgd",
    "svm_objective",
]
