"""What a model keeps of the way in which its columns were written."""

import json
import pickle

import numpy as np
import pyarrow as pa
import pytest
from sklearn.pipeline import make_pipeline

import fastlin as F
from fastlin._data.schema import MARK, schema_of
from tests.storage.cases import FIXTURES

Y = np.arange(20) % 2
MODELS = {
    "logistic": F.LogisticRegression,
    "lda": F.LinearDiscriminantAnalysis,
    "sgd": lambda: F.SGDClassifier(random_state=0),
    "mixed": F.NaiveBayes,
    "encoder": F.TableEncoder,
    "one_vs_rest": lambda: F.OneVsRestClassifier(F.GaussianNB()),
    "one_vs_one": lambda: F.OneVsOneClassifier(F.NaiveBayes()),
    "em": lambda: F.EMClassifier(F.GaussianNB()),
    "pipeline": lambda: make_pipeline("passthrough", F.TableEncoder(), F.GaussianNB()),
}


def marked(**notation):
    fields = [pa.field("mass", pa.float64(), metadata={MARK: json.dumps(notation)}), ("k", pa.int64())]
    schema = pa.schema(fields, {MARK: json.dumps({"delimiter": ";"})})
    return pa.table([Y + np.arange(20) / 50, np.arange(20) % 3], schema=schema)


def assert_marked(model, **notation):
    schema = schema_of(model)
    assert schema.fields == {"mass": ("number", notation), "k": ("number", {})}
    assert schema.options == {"delimiter": ";"}


@pytest.mark.parametrize("name", MODELS)
def test_the_marks_of_the_fit_are_stored_and_another_unit_is_refused(name, tmp_path):
    model = MODELS[name]().fit(marked(decimal=",", unit="kg"), Y)
    F.save(model, tmp_path / "m")
    for twin in model, F.load(tmp_path / "m"), pickle.loads(pickle.dumps(model)):
        assert_marked(twin, decimal=",", unit="kg")
        with pytest.raises(ValueError, match="'mass' is in 'g' here, but was in 'kg'"):
            (twin.transform if name == "encoder" else twin.predict)(marked(unit="g"))


@pytest.mark.parametrize("name", ["lda", "mixed", "encoder"])
def test_later_rows_settle_only_what_the_first_left_open(name):
    first, later = marked(decimal=","), marked(decimal=".", unit="kg")
    rows = F.Dataset.from_batches(lambda: [(first, Y), (later, Y)])
    with rows.cached() as cached:
        for _ in range(2):
            assert_marked(MODELS[name]().fit(cached), decimal=",", unit="kg")
    merged = MODELS[name]().fit(first, Y).merge(MODELS[name]().fit(later, Y))
    assert_marked(merged, decimal=",", unit="kg")
    assert_marked(MODELS[name]().fit(first, Y).partial_fit(later, Y), decimal=",", unit="kg")
    with pytest.raises(ValueError, match="'mass' is in 'g'"):
        merged.merge(MODELS[name]().fit(marked(unit="g"), Y))


def test_models_of_the_first_format_tell_what_they_can():
    def types(name):
        fields = schema_of(F.load(FIXTURES / "v1" / f"{name}.fastlin")).fields
        return {column: field.scan_type for column, field in fields.items()}

    assert types("logistic") == dict.fromkeys(["a", "b", "é"], "number")
    assert types("mixed")["colour"] == "text"
    assert "empty" not in types("pipeline")
    assert (types("pipeline")["day"], types("pipeline")["code"]) == ("date", "text")
