import pytest

import fastlin
from fastlin.io import load_metadata


def test_metadata_comes_back(tmp_path):
    notes = {"run": 7, "by": ["好", None, True, {"type": 0.1}]}
    fastlin.save(fastlin.GaussianNB(), tmp_path / "m", metadata=notes)
    assert load_metadata(tmp_path / "m") == notes
    fastlin.save(fastlin.load(tmp_path / "m"), tmp_path / "m")
    assert load_metadata(tmp_path / "m") == {}


@pytest.mark.parametrize("notes", [[1], {1: 2}, {"a": (1,)}, {"a": float("nan")}, {"a": print}])
def test_what_json_would_change_is_refused(tmp_path, notes):
    with pytest.raises(ValueError, match="metadata must be"):
        fastlin.save(fastlin.GaussianNB(), tmp_path / "m", metadata=notes)
