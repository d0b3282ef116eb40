"""Data files in; models out to other libraries, and in from them."""

from fastlin._runtime.lazy import lazy_names as _lazy_names

_HOMES = {
    "from_sklearn": "io._exports.sklearn",
    "load_libsvm": "io._readers.libsvm",
    "load_metadata": "io._model_files.files",
    "to_onnx": "io._exports.onnx",
    "to_sklearn": "io._exports.sklearn",
    "to_sql": "io._exports.sql",
}

__all__, __getattr__, __dir__ = _lazy_names(__name__, _HOMES)
