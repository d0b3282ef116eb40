"""One estimator of each family, and of each solver that has memory needs of its own."""

import numpy as np
import scipy.sparse as sp

import fastlin as fl

ONE_PASS = {
    "ridge": fl.RidgeClassifier,
    "lda": fl.LinearDiscriminantAnalysis,
    "fisher": fl.FisherDiscriminant,
    "qda": lambda: fl.QuadraticDiscriminantAnalysis(reg_param=0.1),
    "gaussian-nb": fl.GaussianNB,
    "multinomial-nb": fl.MultinomialNB,
    "complement-nb": fl.ComplementNB,
    "bernoulli-nb": fl.BernoulliNB,
    "categorical-nb": fl.CategoricalNB,
    "mixed-nb": fl.NaiveBayes,
}
FAMILIES = ONE_PASS | {
    "logistic": fl.LogisticRegression,
    "logistic-l1": lambda: fl.LogisticRegression(l1_ratio=1),
    "logistic-cv": lambda: fl.LogisticRegressionCV(Cs=[0.01, 0.1], cv=2),
    "ridge-cv": fl.RidgeClassifierCV,
    "svm": fl.LinearSVC,
    "svm-hinge": lambda: fl.LinearSVC(loss="hinge"),
    "sgd": lambda: fl.SGDClassifier(max_iter=1, tol=None, shuffle=False),
    "perceptron": lambda: fl.Perceptron(max_iter=1, tol=None, shuffle=False),
    "em": lambda: fl.EMClassifier(fl.MultinomialNB()),
    "one-vs-rest": lambda: fl.OneVsRestClassifier(fl.RidgeClassifier()),
    "one-vs-one": lambda: fl.OneVsOneClassifier(fl.LogisticRegression()),
}


def counts(n_rows, n_columns, n_classes, seed=0):
    """Small counts, which every family takes, with rates that depend on the class."""
    rng, y = np.random.default_rng(seed), np.arange(n_rows) % n_classes
    return rng.poisson(rng.uniform(1, 3, (n_classes, n_columns))[y]).astype(np.float64), y


def spread(X, n_columns):
    """The columns of X, far apart among empty ones."""
    X = sp.csr_array(X)
    indices = X.indices.astype(np.int64) * ((n_columns - 1) // (X.shape[1] - 1))
    return sp.csr_array((X.data, indices, X.indptr), shape=(X.shape[0], n_columns))
