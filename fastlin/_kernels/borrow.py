"""Arrays without a reference count, for loops that hand them to large inline functions.

Numba counts references atomically at each such call, and fails to cancel the pairs where the callee has many
branches. That costs more than a short row's arithmetic, and far more when threads share the array.
"""

from typing import Any

from numba.core import cgutils
from numba.extending import intrinsic, overload

from fastlin._kernels.jit import by_storage
from fastlin._kernels.rows import Csr, Rows
from fastlin._types import Array


def borrowed(array: Array) -> Array:
    """The same array, uncounted. Only for a kernel's own arguments, which its Python caller keeps alive."""
    return array


@overload(borrowed, jit_options={"forceinline": True})
def _compiled_borrowed(array: Any) -> Any:
    def implementation(array: Any) -> Any:
        return _without_owner(array)

    return implementation


@intrinsic
def _without_owner(typing_context: Any, array: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        view = context.make_array(array)(context, builder, arguments[0])
        view.meminfo = cgutils.get_null_value(view.meminfo.type)
        return view._getvalue()

    return array(array), emit


def _sparse_borrowed(X: Rows) -> Rows:
    return Csr(borrowed(X.data), borrowed(X.indices), borrowed(X.indptr), X.shape)


@by_storage(sparse=_sparse_borrowed)
def borrowed_rows(X: Rows) -> Rows:
    return borrowed(X)
