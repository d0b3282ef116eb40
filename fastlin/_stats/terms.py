"""A Hessian as moments of the rows, weighted by their curvature."""

from collections.abc import Sequence
from typing import NamedTuple

from fastlin._linalg.basis import PLAIN, Basis
from fastlin._types import Floats


class Term(NamedTuple):
    """The total curvature of some score, the mean row under it, and the scatter."""

    weight: float
    mean: Floats
    scatter: Floats


class ColumnTerms(NamedTuple):
    """The same for all scores, one to a row, with only the diagonal of each scatter."""

    weight: Floats
    mean: Floats
    scatter: Floats


class Curvature(NamedTuple):
    """Terms of the columns of a basis. ``floor`` is added to the diagonal of each."""

    terms: Sequence[Term]
    basis: Basis = PLAIN
    floor: Floats | float = 0.0
