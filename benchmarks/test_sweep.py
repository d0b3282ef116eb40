"""Many shapes, each against whichever scikit-learn solver first reaches a gap of 1e-6."""

import pytest
from sklearn.base import clone

import fastlin
from benchmarks import records, sweep
from benchmarks.judges import GAP
from benchmarks.objectives import parameters


@pytest.mark.parametrize("shape", sweep.SHAPES, ids=str)
def test_sweep(shape, quick):
    name = f"sweep-{shape}"
    record = {"shape": shape._asdict()}
    records.save(name, record, quick)  # Should it fail, no earlier figure is left standing.
    shape = shape.shrunk() if quick else shape
    X, y = shape.data()
    objective, ours = shape.objective(X, y), getattr(fastlin, shape.model)(**shape.setting())
    tight = clone(ours).set_params(tol=1e-6).fit(X, y)
    least = objective.value(parameters(tight))

    def gap_of(model):
        gap = objective.value(parameters(model)) / least - 1
        assert gap > -GAP / 10, f"{model} is below the supposed optimum"
        return gap

    seconds, model = sweep.timed(lambda: type(ours)(**shape.setting()), X, y)
    assert gap_of(model) <= GAP
    best, fastest = sweep.PATIENCE * seconds, None
    for solver, peer in list(shape.peers().items())[: 1 if quick else None]:
        if (taken := sweep.time_to_gap(peer, X, y, gap_of, 0 if quick else best)) < best:
            best, fastest = taken, solver
    record |= {"seconds": seconds, "peer": fastest}
    records.save(name, record | {"ratio": best / seconds, "gap": gap_of(model)}, quick)
