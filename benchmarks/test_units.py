"""What raw pixels cost: they make the penalty 65,025 times weaker than pixels from 0 to 1 do."""

import fastlin
from benchmarks import inputs, measure

_MOST_FITS = 3


def test_probe_on_pixels_against_scaled(note, quick, seconds):
    (scaled, y), (raw, _) = (
        inputs.load(name, quick) for name in ("fashion", "fashion, pixels from 0 to 255")
    )
    model = fastlin.LogisticRegression()
    one = measure.best_time(lambda: model.fit(scaled, y), seconds)
    accuracy = model.score(scaled, y)
    ratio = min(measure.rounds(lambda: model.fit(raw, y), seconds)) / one
    assert model.score(raw, y) >= accuracy - 0.01
    what = "Softmax on `fashion` with pixels from 0 to 255"
    note(what, f"{ratio:.1f} times the fit on pixels from 0 to 1", f"{_MOST_FITS} times", ratio <= _MOST_FITS)
