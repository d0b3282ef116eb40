"""The data of each lesson in the tour shows that lesson."""

import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]

CLAIMS = {
    "outliers": lambda f: (
        f["Least squares, errors with"] > f["Least squares, errors without"] + 10
        and f["Logistic regression, errors with"] == f["Logistic regression, errors without"] < 3
    ),
    "fisher": lambda f: f["Fisher, error"] < f["Means, error"] / 5,
    "perceptron": lambda f: f["First accuracy"] < f["Last accuracy"] == 1 and f["Mistakes"] <= f["Bound"],
    "ambiguity": lambda f: len(f) == 2 and min(f.values()) > 0.01,
    "quadratic": lambda f: f["Quadratic, error"] < f["Linear, error"] - 0.05,
    "learning_curves": lambda f: (
        f["Naive Bayes, 200 rows"] < f["Logistic regression, 200 rows"] - 0.01
        and f["Naive Bayes, 3200 rows"] > f["Logistic regression, 3200 rows"] + 0.01
    ),
    "crossing_curves": lambda f: (
        f["Sharp, precision at recall 0.4"] > f["Broad, precision at recall 0.4"] + 0.1
        and f["Sharp, precision at recall 0.8"] < f["Broad, precision at recall 0.8"] - 0.1
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", CLAIMS)
def test_lesson(pyplot, name):
    tour = runpy.run_path(str(ROOT / "examples" / "tour.py"))
    assert [lesson.__name__ for lesson in tour["LESSONS"]] == list(CLAIMS)
    findings = tour[name](pyplot.figure(layout="constrained"))
    assert CLAIMS[name](findings), findings
    page = "evaluation.md" if name == "crossing_curves" else "models.md"
    assert f"(tour/{name}.png)" in (ROOT / "docs" / page).read_text(encoding="utf-8")
    assert (ROOT / "docs" / "tour" / f"{name}.png").exists()
