# What type checkers see of the names that __init__.py loads on first use.
from fastlin.io._exports.onnx import to_onnx as to_onnx
from fastlin.io._exports.sklearn import from_sklearn as from_sklearn
from fastlin.io._exports.sklearn import to_sklearn as to_sklearn
from fastlin.io._exports.sql import to_sql as to_sql
from fastlin.io._model_files.files import load_metadata as load_metadata
from fastlin.io._readers.libsvm import load_libsvm as load_libsvm
