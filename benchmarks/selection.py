"""The rows for cross-validation and penalty paths. ``cases.py`` lists them with the others."""

import numpy as np
from sklearn.model_selection import StratifiedKFold

import fastlin
from benchmarks import expected, inputs
from benchmarks.entries import OURS, THREADS, Entry, model, slow
from benchmarks.judges import GAP, Equal, softmax_optimum
from benchmarks.objectives import Logistic, parameters

_FOLDS = 10
_CS = np.logspace(-4, 4, 10).tolist()
_PATH = {"Cs": 10, "cv": 5, "l1_ratios": (0.0,), "scoring": "neg_log_loss", "use_legacy_attributes": False}
_ALPHAS = np.logspace(-3, 3, 10)
# A peer that is further off than this was given a poor setting.
_PEER_GAP = 1e-2


def _k_fold(name, fit, peer, **setting):
    """The entries and the judge of a one-pass model's accuracy on each fold."""

    def ours(cls, X, y):
        from fastlin.model_selection import k_fold

        return k_fold(cls(), X, y, cv=_FOLDS).scores

    def theirs(cls, X, y, n_jobs, **setting):
        from sklearn.model_selection import cross_val_score

        return cross_val_score(cls(**setting), X, y, cv=_FOLDS, n_jobs=n_jobs)

    def accuracies(X, y):
        folds = StratifiedKFold(_FOLDS).split(X, y)
        return np.array([np.mean(fit(X[a], y[a]).predict_proba(X[b]).argmax(1) == y[b]) for a, b in folds])

    setting["n_jobs"] = THREADS
    entries = [Entry(f"fastlin.{name}", ours, {}), Entry(f"sklearn.{peer}.{name}", theirs, setting)]
    return Equal(accuracies), entries


def _whole_path(case, entry, fitted, quick):
    """The worst gap over every point of every fold's path, and the refit."""
    X, y = inputs.load(case.workload, quick)
    folds = StratifiedKFold(_PATH["cv"]).split(X, y)
    gaps = [_gap(Logistic(X, y, fitted.C_), np.append(fitted.coef_, fitted.intercept_))]
    for (train, _), path in zip(folds, fitted.coefs_paths_[:, 0, :, 0], strict=True):
        rows, labels = X[train], y[train]
        gaps += [_gap(Logistic(rows, labels, C), w) for C, w in zip(fitted.Cs_, path, strict=True)]
    assert max(gaps) <= (GAP if entry.package == OURS else _PEER_GAP), f"{max(gaps):.1e} from an optimum"
    return {"gap": max(gaps)}


def _gap(objective, w):
    lower, _ = objective.bracket(w[:, None])
    return float(objective.value(w[:, None]) / lower - 1)


def _least_left_out_error(X, y):
    """By the singular vectors of the centred rows, which give each row's residual and leverage."""
    T = 2.0 * (y[:, None] == np.arange(y.max() == 1, y.max() + 1)) - 1
    U, s, _ = np.linalg.svd(X - X.mean(axis=0, dtype=np.float64), full_matrices=False)
    T, errors = T - T.mean(axis=0), []
    for alpha in _ALPHAS:
        shrunk = U * (s * s / (s * s + alpha))
        unexplained = 1 - 1 / len(y) - np.einsum("ij,ij->i", shrunk, U)
        errors.append(np.mean(np.square((T - shrunk @ (U.T @ T)) / unexplained[:, None])))
    return np.array([_ALPHAS[np.argmin(errors)], min(errors)])


def _ridge_cv(name, workload):
    entries = [
        model(f"{home}.RidgeClassifierCV", alphas=_ALPHAS.tolist())
        for home in ("fastlin", "sklearn.linear_model")
    ]
    # At the weakest penalty on wide rows, 1 - leverage costs the expected value half of its digits.
    judge = Equal(_least_left_out_error, lambda fit, X, y: np.array([fit.alpha_, -fit.best_score_]), 1e-7)
    return name, "RidgeClassifierCV, leave-one-out x 10 alpha", workload, judge, entries, 3, 3


def _each_point(case, entry, models, quick):
    """The worst gap. The peer runs at its defaults, and may be any distance away."""
    gaps = []
    for C, fitted in zip(_CS, models, strict=True):
        objective, least = softmax_optimum(C).with_minimum(case, quick)
        gaps.append(float(objective.value(parameters(fitted)) / least - 1))
    assert min(gaps) > -1e-10
    assert max(gaps) <= GAP or entry.package != OURS, f"{max(gaps):.1e} from an optimum"
    return {"gap": max(gaps)}


def path_row():
    """The first fields of the ``Case`` for a sweep of C."""

    def ours(penalty_path, X, y):
        return penalty_path(fastlin.LogisticRegression(), X, y, Cs=_CS, progress=False)

    def theirs(cls, X, y, **setting):
        return [cls(C=C, **setting).fit(X, y) for C in _CS]

    entries = [
        Entry("fastlin.model_selection.penalty_path", ours, {}),
        slow(Entry("sklearn.linear_model.LogisticRegression", theirs, {}, "at its defaults"), 3),
    ]
    return "probe_path", "Softmax, 10 values of C from 1e-4 to 1e4", "banking", _each_point, entries


def rows():
    """The fields of each ``Case``."""
    path = [
        model("fastlin.LogisticRegressionCV", **_PATH),
        *(
            model("sklearn.linear_model.LogisticRegressionCV", solver, solver=solver, n_jobs=THREADS, **_PATH)
            for solver in ("lbfgs", "newton-cholesky")
        ),
    ]
    lda = _k_fold("LinearDiscriminantAnalysis", expected.lda, "discriminant_analysis", solver="lsqr")
    bayes = _k_fold("GaussianNB", expected.gaussian_nb, "naive_bayes")
    return [
        ("k_fold_lda", f"LDA, {_FOLDS} folds", "tall", *lda),
        ("k_fold_gaussian", f"GaussianNB, {_FOLDS} folds", "tall", *bayes),
        ("logistic_cv", "LogisticRegressionCV, 5 folds x 10 C", "tall", _whole_path, path, 15, 15),
        _ridge_cv("ridge_cv_tall", "tall"),
        _ridge_cv("ridge_cv_few_series", "convolutions(300, 20000)"),
        _ridge_cv("ridge_cv_many_series", "convolutions(2000, 10000)"),
    ]
