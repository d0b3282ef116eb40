"""The stored schema covers every estimator and all of its state, and the manual describes it."""

import json
import pickle
import re
from pathlib import Path

import pytest
from safetensors import safe_open
from sklearn.base import BaseEstimator

import fastlin
from fastlin._store import pickles, records
from fastlin.io._model_files.scalars import BY_TAG
from tests.storage.cases import CASES, FIXTURES, assert_same, build, life

MANUAL = Path(__file__).parents[2] / "docs" / "model-format.md"
# Attributes that prediction does not use, and that only a class's later fixtures hold.
LATER_REPORTS = {name: {"solver_"} for name in ("LogisticRegression", "LogisticRegressionCV", "LinearSVC")}


def estimator_nodes(file):
    nodes = []
    with safe_open(file, "np") as opened:
        json.loads(opened.metadata()["fastlin"], object_hook=lambda node: nodes.append(node) or node)
    return [node for node in nodes if node.get("type") == "estimator"]


def test_every_public_estimator_has_a_schema_and_a_case():
    exported = {name: getattr(fastlin, name) for name in fastlin.__all__}
    names = {
        name for name, cls in exported.items() if isinstance(cls, type) and issubclass(cls, BaseEstimator)
    }
    assert names | {"Pipeline"} == {type(build(name)).__name__ for name in CASES}
    assert all(records.own_schema(getattr(fastlin, name)) for name in names)


@pytest.mark.parametrize("name", CASES)
def test_a_file_restores_every_attribute_and_the_model_goes_on_alike(name, reloaded):
    model = build(name)
    loaded = reloaded(model)
    assert_same(model, loaded)
    assert_same(life(model, CASES[name][0]), life(loaded, CASES[name][0]))
    assert_same(model, reloaded(model))  # After partial_fit, and with whatever prediction has cached.


@pytest.mark.parametrize("name", CASES)
def test_the_stored_names_are_those_of_the_fixture(name, path):
    """New parameters and ``LATER_REPORTS`` may come; other changes need a new format version."""

    def names(file):
        return [
            (
                node["class"],
                set(node["attributes"]) - LATER_REPORTS.get(node["class"], set()),
                set(node["state"]),
            )
            for node in estimator_nodes(file)
        ]

    fastlin.save(build(name), path)
    assert names(path) == names(FIXTURES / f"v{pickles.FORMAT_VERSION}" / f"{name}.fastlin")


@pytest.mark.parametrize("name", LATER_REPORTS)
def test_fixtures_hold_each_later_report_and_lack_it(name):
    """So ``test_fixtures.py`` opens models of both kinds."""
    nodes = [node for file in FIXTURES.glob("v*/*.fastlin") for node in estimator_nodes(file)]
    fitted = [node["attributes"] for node in nodes if node["class"] == name and node["attributes"]]
    for report in LATER_REPORTS[name]:
        assert {report in attributes for attributes in fitted} == {True, False}


@pytest.mark.parametrize("attribute", ["novelty_", "_novelty_", "note"])
def test_state_that_no_schema_covers_is_refused(attribute, path):
    model = build("gaussian")
    setattr(model, attribute, 1.0)
    with pytest.raises(ValueError, match=f"model has the attribute '{attribute}'"):
        fastlin.save(model, path)


def test_the_manual_names_everything_that_is_stored():
    stored = set(BY_TAG)
    for file in FIXTURES.glob(f"v{pickles.FORMAT_VERSION}/*.fastlin"):
        for node in estimator_nodes(file):
            stored |= {node["class"], *node["attributes"], *node["state"]}
    for encoder in build("encoder"), build("encoder_strings"), build("encoder_crosses"):
        stored = stored.union(*encoder.plans_.values(), *encoder.statistics_.values())
    assert stored - set(re.findall(r"`(\w+)`", MANUAL.read_text(encoding="utf-8"))) == set()


def test_the_same_model_gives_the_same_bytes(tmp_path):
    for name in "ab":
        fastlin.save(build("pipeline"), tmp_path / name)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


def test_a_migration_serves_files_and_pickles(monkeypatch):
    def doubled(record):
        return record._replace(state=record.state | {"counts": 2 * record.state["counts"]})

    stem, counts = FIXTURES / "v1" / "multinomial", build("multinomial").feature_count_
    monkeypatch.setitem(records.MIGRATIONS, pickles.FORMAT_VERSION, doubled)
    monkeypatch.setattr(pickles, "FORMAT_VERSION", pickles.FORMAT_VERSION + 1)
    assert (fastlin.load(stem.with_suffix(".fastlin"))._statistic_.counts == 2 * counts).all()
    assert (pickle.loads(stem.with_suffix(".pickle").read_bytes())._statistic_.counts == 2 * counts).all()
