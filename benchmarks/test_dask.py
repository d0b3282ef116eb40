"""A logistic fit on a cluster of two worker processes, beside dask-ml's, and what it sends."""

import time
import warnings

import numpy as np
import pytest

import fastlin
from benchmarks import inputs, measure
from benchmarks.cluster import local_client, traffic
from benchmarks.objectives import Logistic, parameters

_GAP = 1e-6
_PARTITIONS = 8
# dask-ml's two fastest solvers, from less work to more. Its Newton has no penalty, and its L-BFGS puts one on
# standardised columns; with a million rows neither keeps it from the gap.
_LADDERS = {
    "newton": [{"max_iter": steps} for steps in range(1, 12)],
    "lbfgs": [{"max_iter": steps, "tol": 0} for steps in (8, 12, 16, 20, 25, 32, 50, 100)],
}


@pytest.fixture(scope="module")
def client():
    pytest.importorskip("distributed")
    with local_client() as client:
        yield client


def _on_cluster(client, workload, quick):
    import dask.array as da
    from distributed import wait

    arrays = inputs.load(workload, quick)
    edges = np.linspace(0, len(arrays[1]), _PARTITIONS + 1).astype(int)
    workers, lazy = list(client.nthreads()), []
    for array in arrays:
        pieces = np.split(array, edges[1:-1])
        held = [client.scatter(piece, workers[i % 2], hash=False) for i, piece in enumerate(pieces)]
        blocks = [
            da.from_delayed(*each, array.dtype) for each in zip(held, map(np.shape, pieces), strict=True)
        ]
        lazy.append(da.concatenate(blocks).persist())
    wait(lazy)
    return arrays, lazy


def _peer_time(solver, ladder, fit, gap_of, seconds):
    """The time and gap of the first setting that reaches the gap, or else of the closest."""
    tried = []
    for setting in ladder:
        start = time.perf_counter()
        model = fit(solver, setting)
        tried.append((gap_of(model), time.perf_counter() - start, setting))
        if tried[-1][0] <= _GAP:
            break
    gap, duration, setting = min(tried, key=lambda trial: trial[0])
    return min(duration, *measure.rounds(lambda: fit(solver, setting), seconds)), gap


@pytest.mark.parametrize("workload", ["tall", "unscaled"])
def test_beside_dask_ml(note, quick, seconds, client, workload):
    peer = pytest.importorskip("dask_ml.linear_model")
    (X, y), lazy = _on_cluster(client, workload, quick)
    objective, ours = Logistic(X, y, C=1.0), fastlin.LogisticRegression().fit(*lazy)
    least = objective.bracket(parameters(ours))[0]

    def gap_of(model):
        return objective.value(parameters(model)) / least - 1

    def fit(solver, setting):
        with warnings.catch_warnings(action="ignore"):
            return peer.LogisticRegression(solver=solver, **setting).fit(*lazy)

    assert gap_of(ours) <= _GAP
    our_time = measure.best_time(lambda: ours.fit(*lazy), seconds)
    ladders = {"newton": [{"max_iter": 0}]} if quick else _LADDERS
    found = {solver: _peer_time(solver, ladder, fit, gap_of, seconds) for solver, ladder in ladders.items()}
    best = min(found, key=lambda solver: (max(found[solver][1], _GAP), found[solver][0]))
    (peer_time, gap), ratio = found[best], found[best][0] / our_time
    measured = (
        f"{ratio:.1f}x: {our_time:.2f} s (gap {gap_of(ours):.0e}) against {peer_time:.1f} s "
        f"({best}, gap {gap:.0e})"
    )
    note(f"Dask: LogisticRegression against dask-ml, `{workload}`", measured, "10x", ratio >= 10)


@pytest.mark.parametrize(
    "name", ["LogisticRegression", "LinearSVC", "GaussianNB", "LinearDiscriminantAnalysis"]
)
def test_traffic(note, quick, client, name):
    (X, y), lazy = _on_cluster(client, "tall", quick)
    with traffic(client) as sent:
        model = getattr(fastlin, name)().fit(*lazy)
    assert model.score(X, y) > 0.55
    total = sent["out"] + sent["back"]
    measured = f"Passes: {sent['passes']}; {sent['out'] / 1e3:.0f} kB out, {sent['back'] / 1e3:.0f} kB back"
    note(f"Dask: sent by a {name} fit, `tall`", measured, "Under 1% of X", total < X.nbytes / 100)
