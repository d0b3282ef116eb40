"""Li Hang, Statistical Learning Methods, example 2.1."""

from fastlin import Perceptron
from tests.textbook import table


def rows():
    data = table("lihang_2.1.csv")
    return data[["x1", "x2"]].to_numpy(), data["y"].to_numpy()


def test_seven_updates_reach_the_books_plane():
    model = Perceptron(shuffle=False).fit(*rows())
    assert (model.coef_.tolist(), model.intercept_.tolist()) == ([[1, 1]], [-3])
    assert model.mistakes_.sum() == 7


def test_the_updates_fall_on_the_books_rows():
    X, y = rows()
    model = Perceptron()
    updated = [i + 1 for i in [0, 1, 2] * 6 if model.partial_fit(X[[i]], y[[i]], [-1, 1]).mistakes_[0]]
    assert updated == [1, 3, 3, 3, 1, 3, 3]


def test_the_books_other_order():
    X, y = rows()
    order = [i - 1 for i in (1, 3, 3, 3, 2, 3, 3, 3, 1, 3, 3)]
    model = Perceptron(shuffle=False).fit(X[order], y[order])
    assert (model.coef_.tolist(), model.intercept_.tolist()) == ([[2, 1]], [-5])
    assert model.mistakes_.tolist() == [11, 0]
