"""Draw the pictures of docs/models.md and docs/evaluation.md. Needs the plot extra.

    python examples/tour.py [folder]

Each lesson draws on a figure, and returns the numbers that show it.
"""

import io
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from numpy.typing import ArrayLike
from PIL import Image

from fastlin import (
    BernoulliNB,
    FisherDiscriminant,
    LinearDiscriminantAnalysis,
    LogisticRegression,
    OneVsOneClassifier,
    Perceptron,
    QuadraticDiscriminantAnalysis,
    RidgeClassifier,
    geometry,
    metrics,
    plot,
)

Findings = dict[str, float]
ROUND = np.eye(2)


def clouds(*classes: tuple[int, ArrayLike, ArrayLike], seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Gaussian classes A, B, ..., each given as (rows, mean, covariance)."""
    rng = np.random.default_rng(seed)
    parts = [rng.multivariate_normal(mean, spread, n, method="cholesky") for n, mean, spread in classes]
    return np.vstack(parts), np.repeat(list("ABC")[: len(parts)], [len(part) for part in parts])


def outliers(figure: Figure) -> Findings:
    X, y = clouds((60, [-1, 1], [[0.7, 0.45], [0.45, 0.7]]), (60, [1, -1], [[0.7, 0.45], [0.45, 0.7]]))
    far = clouds((25, [11, -5], 0.3 * ROUND))[0]
    X_all, y_all = np.vstack([X, far]), np.append(y, ["B"] * len(far))
    models = {"Least squares": RidgeClassifier(alpha=0), "Logistic regression": LogisticRegression()}
    found = {}
    for ax, (name, model) in zip(figure.subplots(1, 2, sharey=True), models.items(), strict=True):
        before = geometry.hyperplane(model.fit(X, y))
        found[f"{name}, errors without"] = np.sum(model.predict(X) != y)
        errors = found[f"{name}, errors with"] = np.sum(model.fit(X_all, y_all).predict(X_all) != y_all)
        plot.decision_regions(model, X_all, y_all, ax=ax)
        ends = np.array(ax.get_xlim())
        heights = -(before.bias + before.weights[0] * ends) / before.weights[1]
        ax.plot(ends, heights, "k--", linewidth=1, label="Without the far rows")
        ax.legend(loc="upper right", fontsize="small")
        ax.set_title(f"{name}: {errors} of {len(y_all)} wrong")
    return found


def fisher(figure: Figure) -> Findings:
    spread = [[1.5, 1.3], [1.3, 1.5]]
    X, y = clouds((200, [-1.2, 0], spread), (200, [1.2, 0], spread))
    model = FisherDiscriminant().fit(X, y)
    centre, gap = model.means_.mean(axis=0), model.means_[1] - model.means_[0]
    gap /= np.linalg.norm(gap)
    found = {
        "Means, error": np.mean(((X - centre) @ gap > 0) != (y == "B")),
        "Fisher, error": 1 - model.score(X, y),
    }
    left, middle, right = figure.subplots(1, 3, width_ratios=[1.5, 1, 1])
    plot.decision_regions(model, X, y, ax=left).set(title="Two directions", aspect="equal")
    for name, direction in {"Means": gap, "Fisher": model.direction_}.items():
        arrow = {"arrowstyle": "<-", "linewidth": 1.8, "shrinkA": 0, "shrinkB": 0}
        left.annotate(
            name, centre, centre + 3.4 * direction, arrowprops=arrow, ha="center", va="center", zorder=4
        )
    for label, colour in {"A": "C0", "B": "C1"}.items():
        style = {"histtype": "stepfilled", "facecolor": to_rgba(colour, 0.4), "edgecolor": colour}
        middle.hist(X[y == label] @ gap, np.linspace(-5, 5, 31), **style)
    middle.axvline(centre @ gap, color="0.15", linestyle="--", linewidth=1)
    middle.set(
        title=f"Means: {found['Means, error']:.1%} wrong", xlabel="Position along the line", ylabel="Rows"
    )
    plot.fisher_projection(model, X, y, ax=right).set(
        title=f"Fisher: {found['Fisher, error']:.1%} wrong", xlabel="Position along the direction"
    )
    right.get_legend().remove()
    return found


def perceptron(figure: Figure) -> Findings:
    X = np.random.default_rng(3).uniform(0, 4, (90, 2))
    X = X[np.abs(X @ [1, 1] - 4.5) > 0.3]
    y = np.where(X @ [1, 1] > 4.5, "B", "A")
    first = Perceptron(shuffle=False).partial_fit(X, y, classes=["A", "B"])
    last = Perceptron(shuffle=False, tol=None).fit(X, y)
    left, middle, right = figure.subplots(1, 3)
    plot.decision_regions(first, X, y, ax=left).set_title("After 1 epoch")
    plot.decision_regions(last, X, y, ax=middle).set_title(f"After {last.n_iter_} epochs")
    middle.get_legend().remove()
    plot.training_progress(last, ax=right).set_title(f"{last.mistakes_.sum()} mistakes in all")
    return {
        "First accuracy": first.score(X, y),
        "Last accuracy": last.score(X, y),
        "Mistakes": last.mistakes_.sum(),
        "Bound": geometry.mistake_bound(X, y),
    }


class AllButOne:
    """K - 1 classifiers, each of one class against the rest. The last class gets what none of them claims."""

    def __init__(self, X: np.ndarray, y: np.ndarray) -> None:
        self.classes_ = np.unique(y)
        self.models = [LogisticRegression().fit(X, y == label) for label in self.classes_[:-1]]

    def claims(self, X: np.ndarray) -> np.ndarray:
        return np.column_stack([model.predict(X) for model in self.models])

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.classes_[np.column_stack([self.claims(X), np.ones(len(X), bool)]).argmax(axis=1)]

    def ambiguous(self, X: np.ndarray) -> np.ndarray:
        return self.claims(X).sum(axis=1) > 1


def ambiguity(figure: Figure) -> Findings:
    # Three long classes, set like the blades of a pinwheel: the three pairwise planes then miss each other.
    turns = [np.array([[np.cos(a), -np.sin(a)], [np.sin(a), np.cos(a)]]) for a in np.radians([0, 120, 240])]
    X, y = clouds(*((60, R @ [1.6, 2.0], R @ np.diag([1.6, 0.06]) @ R.T) for R in turns), seed=2)
    models = {
        "K - 1 against the rest": AllButOne(X, y),
        "One against one": OneVsOneClassifier(LinearDiscriminantAnalysis()).fit(X, y),
        "Softmax": LogisticRegression().fit(X, y),
    }
    anywhere, found = np.random.default_rng(0).uniform(X.min(axis=0), X.max(axis=0), (20_000, 2)), {}
    for ax, (name, model) in zip(figure.subplots(1, 3, sharey=True), models.items(), strict=True):
        can_tie = hasattr(model, "ambiguous")
        plot.decision_regions(model, X, y, ambiguous=can_tie, ax=ax).set_title(name)
        ax.get_legend().remove()
        if can_tie:
            found[f"{name}, ambiguous area"] = model.ambiguous(anywhere).mean()
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
    return found


def quadratic(figure: Figure) -> Findings:
    shapes = ([0, 0], [[0.25, 0.1], [0.1, 0.3]]), ([1.5, 0.3], [[2.0, -0.6], [-0.6, 3.0]])
    X, y = clouds(*((150, *shape) for shape in shapes))
    new = clouds(*((10_000, *shape) for shape in shapes), seed=1)
    models, found = {"Linear": LinearDiscriminantAnalysis(), "Quadratic": QuadraticDiscriminantAnalysis()}, {}
    for ax, (name, model) in zip(figure.subplots(1, 2, sharey=True), models.items(), strict=True):
        error = found[f"{name}, error"] = 1 - model.fit(X, y).score(*new)
        plot.decision_regions(model, X, y, ax=ax).set_title(f"{name}: {error:.0%} of new rows wrong")
    return found


def symptoms(n: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Fifty yes-or-no columns, each a weak sign of the class. Five say the same; naive Bayes counts each."""
    y = np.arange(n) % 2
    X = np.random.default_rng(seed).random((n, 50)) < 0.4 + 0.2 * y[:, None]
    X[:, :5] = X[:, :1]
    return X, y


def learning_curves(figure: Figure) -> Findings:
    new, sizes = symptoms(10_000, seed=1_000), [25, 50, 100, 200, 400, 800, 1600, 3200]
    ax, found = figure.subplots(), {}
    # A penalty is prior knowledge too, so it is kept just large enough for an optimum to exist.
    for name, model in {
        "Naive Bayes": BernoulliNB(),
        "Logistic regression": LogisticRegression(C=100),
    }.items():
        errors = [
            np.mean([1 - model.fit(*symptoms(n, seed)).score(*new) for seed in range(20)]) for n in sizes
        ]
        ax.plot(sizes, errors, "o-", label=name)
        found |= {f"{name}, {n} rows": errors[sizes.index(n)] for n in (200, 3200)}
    ax.set(xscale="log", xlabel="Training rows", ylabel="Error on new rows", title="Mean of 20 training sets")
    ax.set_xticks(sizes, map(str, sizes))
    ax.minorticks_off()
    ax.legend()
    return found


def crossing_curves(figure: Figure) -> Findings:
    rng = np.random.default_rng(0)
    y = rng.random(20_000) < 0.2
    # One test is sure of half the positives and blind to the others; the other sees them all, dimly.
    scores = {
        "Sharp": 4.0 * (y & (rng.random(len(y)) < 0.5)) + rng.standard_normal(len(y)),
        "Broad": 1.65 * y + rng.standard_normal(len(y)),
    }
    left, right = figure.subplots(1, 2)
    plot.precision_recall(y, scores, ax=left).set_title("Precision and recall")
    plot.roc(y, scores, ax=right).set_title("ROC, for the same scores")
    return {
        f"{name}, precision at recall {recall}": metrics.Ranking(y, score).best_precision(recall).precision
        for name, score in scores.items()
        for recall in (0.4, 0.8)
    }


LESSONS = [outliers, fisher, perceptron, ambiguity, quadratic, learning_curves, crossing_curves]


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for lesson in LESSONS:
        with plt.rc_context({"font.size": 9}):
            figure = Figure((5.5 if lesson is learning_curves else 9, 3.5), layout="constrained")
            findings = lesson(figure)
            figure.savefig(picture := io.BytesIO(), dpi=100)
        # A palette makes the files about a third of the size.
        small = Image.open(picture).convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE)
        small.save(folder / f"{lesson.__name__}.png", optimize=True)
        print(lesson.__name__, *(f"  {name}: {value:.4g}" for name, value in findings.items()), sep="\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parents[1] / "docs" / "tour")
