import pytest


@pytest.fixture
def small_chunks(monkeypatch):
    """A few hundred rows are then "far down": beyond the sample, and in another batch."""
    monkeypatch.setattr("fastlin.io._csv.CHUNK_BYTES", 512)
    monkeypatch.setattr("fastlin.io._csv_sample.SAMPLE_BYTES", 256)
    monkeypatch.setattr("fastlin.io._dialect._HEAD_BYTES", 256)
