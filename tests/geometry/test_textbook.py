"""Li Hang, Statistical Learning Methods: the hard-margin SVM on the rows of example 2.1."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastlin.geometry import maximum_margin_plane, mistake_bound
from tests.online.test_textbook import rows


def test_the_books_maximum_margin_plane():
    X, y = rows()
    plane = maximum_margin_plane(X, y)
    assert_allclose([*plane.weights, plane.bias], [0.5, 0.5, -2])
    assert plane.margin(X, y) == pytest.approx(2**0.5)
    assert_array_equal(np.isclose(abs(plane.signed_distance(X)), 2**0.5), [True, False, True])


def test_the_mistake_bound_of_those_rows():
    # R^2 = 4^2 + 3^2 + 1, and the shortest (w, b) is again (0.5, 0.5, -2).
    assert mistake_bound(*rows()) == pytest.approx(26 * 4.5)
