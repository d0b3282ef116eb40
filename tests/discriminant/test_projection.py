"""Fisher's discriminant, and the ``transform`` that it shares with LDA."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.utils import estimator_checks

from fastlin import FisherDiscriminant, LinearDiscriminantAnalysis, reference
from tests.support import classification, col

both = pytest.mark.parametrize("Model", [FisherDiscriminant, LinearDiscriminantAnalysis])


def test_two_classes_on_a_line():
    # Means 8 and 1, scatters 18 and 2.
    model = FisherDiscriminant().fit(col([5, 11, 0, 2]), ["a", "a", "b", "b"])
    assert_allclose([*model.direction_, model.criterion_, model.threshold_], [-1, 49 / 20, -4.5])
    assert model.predict(col([4.4, 4.5, 4.6])).tolist() == ["b", "a", "a"]


def test_the_criterion_is_that_of_the_projection_and_least_squares_is_parallel():
    X, y = classification()
    model = FisherDiscriminant().fit(X, y)
    z = model.transform(X)
    _, means, scatter = reference.class_moments(z, y)
    assert model.criterion_ == pytest.approx((means[1, 0] - means[0, 0]) ** 2 / scatter.sum())
    assert_array_equal(model.predict(X), z[:, 0] > model.threshold_)
    w = reference.ridge(X, y[:, None], 0)[0][0]
    assert_allclose(model.direction_, w / np.linalg.norm(w))


@pytest.mark.parametrize("store", [np.array, sp.csr_array])
def test_directions_solve_the_eigenproblem(store):
    X, y = classification(classes=4)
    weight = np.arange(len(y)) % 3
    model = FisherDiscriminant().fit(store(X), y, weight)
    directions, values = reference.fisher_directions(X, y, weight)
    assert_allclose(model.eigenvalues_, values)
    assert_allclose(np.abs(np.sum(model.directions_ * directions, axis=1)), 1)
    assert_allclose(model.transform(store(X)), X @ model.directions_.T, atol=1e-12)


@pytest.mark.parametrize("n_components", [1, 2, None])
def test_prediction_is_the_nearest_projected_mean(n_components):
    X, y = classification(classes=4)
    model = FisherDiscriminant(n_components).fit(X, y)
    Z = model.transform(X)
    _, means, scatter = reference.class_moments(Z, y)
    distances = ((Z[:, None] - means) ** 2 / scatter.sum(axis=0).diagonal()).sum(axis=2)
    assert Z.shape[1] == (n_components or 3)
    assert_array_equal(model.predict(X), distances.argmin(axis=1))


def test_lda_coordinates_are_white_within_the_classes():
    X, y = classification(classes=4)
    Z = LinearDiscriminantAnalysis(ddof=1).fit_transform(X, y)
    assert_allclose(reference.class_moments(Z, y)[2].sum(axis=0) / (len(y) - 4), np.eye(3), atol=1e-12)


@both
def test_means_on_a_line_give_one_named_column(Model):
    cloud = classification(30, 3)[0]
    X, y = np.vstack([cloud, cloud + 1, cloud + 2]), np.repeat([0, 1, 2], 30)
    frame = Model().set_output(transform="pandas").fit_transform(X, y)
    assert frame.columns.tolist() == [f"{Model.__name__.lower()}0"]


@both
def test_equal_means_favour_the_first_class(Model):
    model = Model().fit(col([-1, 1, -1, 1]), [0, 0, 1, 1])
    assert model.predict([[0.0]]) == 0 and np.isfinite(model.transform([[3.0]])).all()


@both
@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "check",
    [
        "check_set_output_transform",
        "check_set_output_transform_pandas",
        "check_set_output_transform_polars",
        "check_get_feature_names_out_error",
        "check_transformer_get_feature_names_out_pandas",
    ],
)
def test_output_names_and_frames(Model, check):
    getattr(estimator_checks, check)(Model.__name__, Model())


@both
def test_too_many_components_are_refused(Model):
    with pytest.raises(ValueError, match="n_components.*at most"):
        Model(n_components=2).fit(*classification())
