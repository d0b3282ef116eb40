import pytest

import fastlin


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.fastlin"


@pytest.fixture
def reloaded(path):
    def through_a_file(model):
        fastlin.save(model, path)
        return fastlin.load(path)

    return through_a_file
