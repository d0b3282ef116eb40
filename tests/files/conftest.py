import pytest


@pytest.fixture
def small_chunks(monkeypatch):
    """A few hundred rows are then "far down": beyond the sample, and in another batch."""
    monkeypatch.setattr("fastlin.io._readers.csv.reader.CHUNK_BYTES", 512)
    monkeypatch.setattr("fastlin.io._readers.csv.sample.SAMPLE_BYTES", 256)
    monkeypatch.setattr("fastlin.io._readers.csv.dialect._HEAD_BYTES", 256)
