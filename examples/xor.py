"""No line separates XOR. After a fixed basis function, the product of the inputs, a plane does."""

import numpy as np
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

from fastlin import Perceptron
from fastlin.geometry import hyperplane, mistake_bound, separating_plane

X = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
y = X[:, 0] ^ X[:, 1]
print("Separable as given:", separating_plane(X, y) is not None)

basis = PolynomialFeatures(interaction_only=True, include_bias=False)
# With tol=None, only an epoch without a mistake ends the fit.
model = make_pipeline(basis, Perceptron(tol=None)).fit(X, y)
features, perceptron = basis.transform(X), model[-1]
plane = hyperplane(perceptron)

print("Predictions:", model.predict(X))
print("Plane over", basis.get_feature_names_out(), "has weights", plane.weights, "and bias", plane.bias)
print(f"Margin: {plane.margin(features, y):.3f}")
print(f"Mistakes: {perceptron.mistakes_.sum()}, of at most {mistake_bound(features, y):.0f}")
