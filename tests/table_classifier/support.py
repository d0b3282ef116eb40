"""Tables whose true log-odds are known."""

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.pipeline import make_pipeline

import fastlin


def normal_table(n, d=6, seed=0):
    values = np.random.default_rng(seed).standard_normal((n, d))
    return pd.DataFrame(values, columns=list("abcdefghijkl"[:d]))


def labels(log_odds, seed=0):
    return np.asarray(log_odds) + np.random.default_rng(seed + 100).logistic(size=len(log_odds)) > 0


def excess_loss(model, X, log_odds):
    """The mean Kullback-Leibler divergence from the true probabilities."""
    p = expit(np.asarray(log_odds))
    truth = np.column_stack([1 - p, p])
    return np.mean(np.sum(truth * (np.log(truth) - model.predict_log_proba(X)), axis=1))


def plain():
    return make_pipeline(fastlin.TableEncoder(), fastlin.LogisticRegression())


def crossed_columns(model):
    return [{name.removesuffix(":bins") for name in cross} for cross in model.crosses_]


def mixed_table(n=3_000, seed=0):
    """A bend, a cross, and columns of every other kind, with gaps."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "size": rng.standard_normal(n),
            "shop": rng.choice(list("pqrs"), n),
            "member": rng.random(n) < 0.5,
            "visits": np.where(rng.random(n) < 0.1, np.nan, rng.poisson(3, n)),
            "seen": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(9_000, size=n), "h"),
        }
    )
    return X, labels(X["size"] ** 2 - 1 + np.where(X["shop"].isin(["p", "q"]) == X["member"], 1, -1), seed)
