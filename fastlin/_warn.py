"""Warnings that point at the caller's line, however deep inside fastlin they arise."""

import os
import sys
import warnings

_PACKAGE = os.path.dirname(__file__) + os.sep
# The modules of the decorators that stand between our own frames.
_DECORATORS = ("contextlib", "numpy._core._ufunc_config")


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    frame, level = sys._getframe(), 1
    while frame.f_back is not None and (
        frame.f_code.co_filename.startswith(_PACKAGE) or frame.f_globals.get("__name__") in _DECORATORS
    ):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
