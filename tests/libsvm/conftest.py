import pytest

from fastlin.io._readers import libsvm_blocks


@pytest.fixture(params=["one block", "tiny blocks"])
def any_blocks(request, monkeypatch):
    """Tiny blocks and chunks put a boundary almost everywhere."""
    if request.param == "tiny blocks":
        monkeypatch.setattr(libsvm_blocks, "BLOCK_BYTES", 24)
        monkeypatch.setattr(libsvm_blocks, "_CHUNK_BYTES", 7)


@pytest.fixture
def write(tmp_path):
    def write(text, name="data.svm"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / name

    return write
