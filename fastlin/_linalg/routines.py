"""BLAS and LAPACK in place and without the GIL, which SciPy's Python wrappers hold."""

import ctypes
from functools import cache
from typing import Any

import numpy as np
from scipy.linalg import cython_blas, cython_lapack

from fastlin._types import Array

_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


@cache
def _routine(name: str) -> Any:
    exported: dict[str, Any] = vars(cython_blas)["__pyx_capi__"] | vars(cython_lapack)["__pyx_capi__"]
    signature = _capsule_name(exported[name])
    prototype = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * (signature.count(b",") + 1))
    return prototype(_capsule_pointer(exported[name], signature))


def call(name: str, *arguments: bytes | int | Array) -> None:
    """Call a routine with the arguments of its Fortran interface. Nothing checks the arrays' shapes."""
    held = [np.array(value, np.intc) if isinstance(value, int) else value for value in arguments]
    _routine(name)(*(value if isinstance(value, bytes) else value.ctypes.data for value in held))
