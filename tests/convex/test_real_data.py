"""At default settings and full size, on public data."""

import pytest

from benchmarks import workloads
from fastlin import LogisticRegression, metrics, reference
from tests.convex.helpers import certified_gap

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("name", "C"), [("a9a", 1), ("flights", 1), ("imdb", 10), ("newsgroups", 10), ("fashion", 1)]
)
def test_the_fit_is_within_a_millionth_of_the_optimum_and_the_metrics_equal_the_reference(name, C):
    X, y = getattr(workloads, name)()
    model = LogisticRegression(C=C).fit(X, y)
    assert certified_gap(model, X, y) < 1e-6

    rows = slice(None, None, len(y) // 2000)
    truth, guess, proba = y[rows], model.predict(X[rows]), model.predict_proba(X[rows])
    calls = [
        ("accuracy_score", truth, guess),
        ("log_loss", truth, proba),
        ("f1_score", truth == 0, guess == 0),
    ]
    calls += [
        (f, truth == 0, proba[:, 0]) for f in ("roc_auc_score", "average_precision_score", "break_even_point")
    ]
    for function, *arguments in calls:
        expected = getattr(reference.metrics, function)(*arguments)
        assert getattr(metrics, function)(*arguments) == pytest.approx(expected, rel=1e-10)
