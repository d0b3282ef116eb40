"""Our models in the registries of other tools. A module here is named after its tool, and imports it."""

from functools import partial
from importlib import import_module

from fastlin._runtime.on_import import on_import
from fastlin._runtime.warn import warn

# shap needs no entry: it knows a linear model by its coef_ and intercept_.
_TOOLS = ("eli5", "skl2onnx")


def announce(cls: type) -> None:
    """Register a public estimator with each tool, whether the user imports that before or after."""
    for tool in _TOOLS:
        on_import(tool, partial(_register, tool, cls))


def _register(tool: str, cls: type) -> None:
    try:
        import_module(f"{__name__}.{tool}").register(cls)
    except Exception as error:  # This runs inside an import, which must succeed for those who need only one.
        warn(f"fastlin cannot register its models with this {tool} ({error!r}). Use fastlin.io.to_sklearn.")
