"""What the child processes fit."""

import numpy as np

import fastlin

# In seconds: how long a child waits for something that should happen at once.
PATIENCE = 120


def counts(n=20_000, d=30, classes=2, density=0.7, seed=1):
    """Data that every model accepts; at the default size it is divided among threads."""
    random = np.random.default_rng(seed)
    X = random.integers(1, 5, (n, d)) * (random.random((n, d)) < density)
    y = random.permutation(n) % classes
    X[:, :2] += y[:, None]
    return X.astype(float), y


def every_model():
    return [
        fastlin.LogisticRegression(),
        fastlin.LogisticRegression(l1_ratio=0.5),
        fastlin.LogisticRegressionCV(Cs=[0.01, 0.5], cv=3),
        fastlin.LinearSVC(C=0.05),
        fastlin.LinearSVC(C=0.01, loss="hinge"),
        fastlin.Perceptron(max_iter=3, tol=None),
        fastlin.SGDClassifier(max_iter=3, tol=None, early_stopping=True, random_state=0),
        fastlin.RidgeClassifier(),
        fastlin.RidgeClassifierCV(),
        fastlin.LinearDiscriminantAnalysis(),
        fastlin.QuadraticDiscriminantAnalysis(reg_param=0.1),
        fastlin.FisherDiscriminant(),
        fastlin.GaussianNB(),
        fastlin.BernoulliNB(),
        fastlin.MultinomialNB(),
        fastlin.ComplementNB(),
        fastlin.CategoricalNB(),
        fastlin.NaiveBayes(),
        fastlin.TableClassifier(),
        fastlin.EMClassifier(fastlin.MultinomialNB()),
        fastlin.OneVsRestClassifier(fastlin.LogisticRegression()),
        fastlin.OneVsOneClassifier(fastlin.RidgeClassifier()),
    ]


def outputs(model, X):
    """The bits of the finest prediction that the model gives."""
    methods = ("predict_proba", "decision_function", "transform")
    return next(getattr(model, name) for name in methods if hasattr(model, name))(X).tobytes()


def fitted_bits(_=None):
    X, y = counts()
    return outputs(fastlin.LogisticRegression().fit(X, y), X)


def blas_threads():
    from threadpoolctl import threadpool_info

    return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}
