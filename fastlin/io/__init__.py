"""Data files in; models out to other libraries, and in from them."""

from importlib import import_module as _import_module

# Names load on first use, so that reading a file imports no estimator.
_HOMES = {
    "from_sklearn": "_sklearn",
    "load_libsvm": "_libsvm",
    "load_metadata": "_store.files",
    "to_onnx": "_onnx",
    "to_sklearn": "_sklearn",
}

__all__ = list(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(_import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(__all__)
