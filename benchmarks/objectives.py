"""The objectives of the iterative fits and lower bounds on their minima, in plain NumPy and SciPy.

Each is ``C * sum of losses + penalty``. Parameters are one array W with a column for each score, and the
intercept in the last row. Nothing here imports fastlin.
"""

from functools import cached_property
from itertools import combinations

import numpy as np
import scipy.sparse as sp
from scipy.linalg import cho_factor, cho_solve
from scipy.optimize import minimize
from scipy.sparse.linalg import LinearOperator, cg
from scipy.special import entr, expit, logsumexp, softmax

_MOST_HESSIAN_COLUMNS = 1_000
_MOST_HESSIAN_VALUES = 8_000_000
_MOST_HESSIAN_BLOCKS = 20
_MOST_WHOLE_HESSIAN_PARAMETERS = 8_000


class Smooth:
    """A differentiable loss with the penalty |w|^2 / 2."""

    penalises_intercept = False

    def __init__(self, X, y, C):
        self.X, self.y, self.C = X.astype(np.float64, copy=False), y, C
        self.sign = 2.0 * y[:, None] - 1
        self.penalised = np.append(np.ones(X.shape[1]), self.penalises_intercept)[:, None]

    def scores(self, W):
        return self.X @ W[:-1] + W[-1]

    def value(self, W):
        return self.C * self.losses(self.scores(W)).sum() + np.sum(self.penalised * W**2) / 2

    def gradient(self, W):
        return self._gather(self.slopes(self.scores(W))) + self.penalised * W

    def bracket(self, W, enough=1e-10):
        """Bounds (lower, upper) on the minimum, found by starting at W."""
        W, slack = self.minimise(W, enough)
        return self.value(W) - slack, self.value(W)

    def minimise(self, W, enough=1e-10):
        """Newton steps from W. Returns the last point, and a bound on its f - f*.

        With a free intercept at its best, f is 1-strongly convex in the rest, so f - f* <= |gradient|^2 / 2.
        """
        for steps_left in reversed(range(30)):
            W = self._with_best_intercept(W)
            upper, gradient = self.value(W), self.gradient(W)
            slack = np.sum(gradient**2) / 2
            if slack <= enough * upper or not steps_left:
                break
            step = self._newton_step(W, gradient, enough=np.sqrt(1e-10 * upper))
            while self.value(W - step) > upper * (1 + 1e-13):
                step /= 2
            W = W - step
        return W, slack

    def bend(self, Z):
        """The product of each row's second derivatives with a change of its scores."""
        curvatures = self.curvatures(Z)
        return lambda change: curvatures * change

    def _gather(self, slopes):
        return self.C * np.vstack([self.X.T @ slopes, slopes.sum(axis=0)])

    def _with_best_intercept(self, W):
        if self.penalises_intercept:
            return W
        W, Z = W.copy(), self.scores(W)
        for _ in range(5):
            step = np.linalg.lstsq(self._intercept_hessian(Z), self.slopes(Z).sum(axis=0), rcond=1e-10)[0]
            W[-1] -= step
            Z -= step
            if np.abs(step).max() < 1e-9:  # The next step would be about its square.
                break
        return W

    def _intercept_hessian(self, Z):
        return np.diag(self.curvatures(Z).sum(axis=0))

    def _newton_step(self, W, gradient, enough):
        def operator(apply):
            return LinearOperator((W.size, W.size), lambda v: apply(v.reshape(W.shape)).ravel(), dtype=float)

        Z = self.scores(W)
        bend = self.bend(Z)
        hessian = operator(lambda V: self._gather(bend(self.scores(V))) + self.penalised * V)
        guess = operator(self._approximate_inverse(Z))
        step, _ = cg(hessian, gradient.ravel(), rtol=1e-3, atol=enough, maxiter=300, M=guess)
        return step.reshape(W.shape)

    def _approximate_inverse(self, Z):
        """Of the Hessian: one block for each score where the columns are few, or else the diagonal.

        Many scores share the rows' principal axes, and each has a diagonal in those.
        """
        X, curvatures = self.X, self.curvatures(Z)
        if X.shape[1] > _MOST_HESSIAN_COLUMNS:
            diagonal = self.C * np.vstack([X.power(2).T @ curvatures, curvatures.sum(axis=0)]) + 1
            return lambda V: V / diagonal
        if curvatures.shape[1] > _MOST_HESSIAN_BLOCKS and not sp.issparse(X):
            axes, squares = self._principal_axes
            diagonal = self.C * squares.T @ curvatures + 1
            return lambda V: axes @ (axes.T @ V / diagonal)
        stride = 1 + X.size // _MOST_HESSIAN_VALUES
        ones = np.ones((X.shape[0], 1))[::stride]
        rows = sp.hstack([X[::stride], ones], "csr") if sp.issparse(X) else np.hstack([X[::stride], ones])
        inverses = []
        for curvature in curvatures[::stride].T:
            scaled = sp.diags_array(np.sqrt(self.C * stride * curvature)) @ rows
            inverses.append(np.linalg.inv(np.asarray(scaled.T @ scaled + np.eye(rows.shape[1]))))
        return lambda V: np.column_stack([inverse @ v for inverse, v in zip(inverses, V.T, strict=True)])

    @cached_property
    def _principal_axes(self):
        """Of the rows with a 1 for the intercept; and the squares of the rows along them."""
        rows = np.hstack([self.X, np.ones((len(self.X), 1))])
        axes = np.linalg.eigh(rows.T @ rows)[1]
        return axes, (rows @ axes) ** 2


class Logistic(Smooth):
    def losses(self, Z):
        return np.logaddexp(0, -self.sign * Z)

    def slopes(self, Z):
        return -self.sign * expit(-self.sign * Z)

    def curvatures(self, Z):
        return expit(Z) * expit(-Z)


class Softmax(Smooth):
    def losses(self, Z):
        return logsumexp(Z, axis=1) - Z[np.arange(len(Z)), self.y]

    def slopes(self, Z):
        return softmax(Z, axis=1) - np.eye(Z.shape[1])[self.y]

    def curvatures(self, Z):
        P = softmax(Z, axis=1)
        return P * (1 - P)

    def bend(self, Z):
        P = softmax(Z, axis=1)
        return lambda change: P * (change - (P * change).sum(axis=1, keepdims=True))

    def _intercept_hessian(self, Z):
        P = softmax(Z, axis=1)
        return np.diag(P.sum(axis=0)) - P.T @ P

    # Adding one vector to every class changes no loss, so the minimum lies where the classes sum to zero.
    def minimise(self, W, enough=1e-10):
        return super().minimise(_centred(W), enough)

    def _approximate_inverse(self, Z):
        is_small = (self.X.shape[1] + 1) * Z.shape[1] <= _MOST_WHOLE_HESSIAN_PARAMETERS
        is_whole = is_small and not sp.issparse(self.X)
        inverse = self._whole_inverse(Z) if is_whole else super()._approximate_inverse(Z)
        return lambda V: _centred(inverse(_centred(V)))

    def _whole_inverse(self, Z):
        """On nearly separable rows the classes are so tied that, with a block for each, CG stalls."""
        P, rows = softmax(Z, axis=1), np.hstack([self.X, np.ones((len(Z), 1))])
        n_classes, width = Z.shape[1], rows.shape[1]
        hessian = np.eye(n_classes * width)
        blocks = hessian.reshape(n_classes, width, n_classes, width)
        for j, k in combinations(range(n_classes), 2):
            weights = self.C * P[:, j] * P[:, k]
            matter = weights > 1e-12 * weights.max()
            scaled = rows[matter] * np.sqrt(weights[matter, None])
            block = scaled.T @ scaled
            blocks[j, :, j] += block
            blocks[k, :, k] += block
            blocks[j, :, k] = blocks[k, :, j] = -block
        factor = cho_factor(hessian, overwrite_a=True)
        return lambda V: cho_solve(factor, V.T.ravel(), check_finite=False).reshape(n_classes, width).T


class Squared(Smooth):
    """Ridge on targets of -1 and 1, with C = 1 / (2 alpha)."""

    def losses(self, Z):
        return (Z - self.sign) ** 2

    def slopes(self, Z):
        return 2 * (Z - self.sign)

    def curvatures(self, Z):
        return np.full(Z.shape, 2.0)


class SquaredHinge(Smooth):
    penalises_intercept = True

    def losses(self, Z):
        return np.maximum(0, 1 - self.sign * Z) ** 2

    def slopes(self, Z):
        return -2 * self.sign * np.maximum(0, 1 - self.sign * Z)

    def curvatures(self, Z):
        return 2.0 * (self.sign * Z < 1)


class Hinge:
    """The hinge loss with the penalty |w|^2 / 2, intercept included."""

    def __init__(self, X, y, C):
        self.C = C
        self.signed = sp.diags_array(2.0 * y - 1) @ sp.hstack([X, np.ones((len(y), 1))], "csr")

    def value(self, W):
        return self.C * np.maximum(0, 1 - self.signed @ W).sum() + np.sum(W**2) / 2

    def bracket(self, W):
        """Any a in [0, C] gives the lower bound sum(a) - |sum(a t x)|^2 / 2. W says where to start."""

        def negated_dual(a):
            w = self.signed.T @ a
            return w @ w / 2 - a.sum(), self.signed @ w - 1

        shortfall = 1 - self.signed @ W[:, 0]
        start = self.C * np.where(np.abs(shortfall) < 1e-3, 0.5, shortfall > 0)
        bounds, options = [(0, self.C)] * len(start), {"ftol": 1e-15, "gtol": 0, "maxiter": 2_000}
        best = minimize(negated_dual, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
        return -best.fun, min(self.value(W), self.value((self.signed.T @ best.x)[:, None]))


class L1Logistic(Logistic):
    """The logistic loss with the penalty |w|_1."""

    def value(self, W):
        return self.C * self.losses(self.scores(W)).sum() + np.abs(W[:-1]).sum()

    def bracket(self, W):
        """W must have the zeros and signs of the minimum, or the bounds are loose."""
        return max(self._dual_value(W), self._dual_value(self._refined(W))), self.value(W)

    def _dual_value(self, W):
        """The slopes at W, shrunk until they are feasible, give a sum of entropies."""
        slopes = self.slopes(self.scores(self._with_best_intercept(W)))
        p = np.abs(slopes) / max(1, np.abs(self._gather(slopes)[:-1]).max())
        return self.C * np.sum(entr(p) + entr(1 - p))

    def _refined(self, W):
        """With its zeros and signs fixed the objective is smooth, and takes Newton steps."""
        support = np.flatnonzero(W[:-1])
        face = Logistic(self.X[:, support], self.y, self.C)
        face.penalised[:] = 0
        W, kept = W.copy(), np.append(support, -1)
        signs = np.vstack([np.sign(W[support]), 0])
        for _ in range(3):
            W[kept] -= face._newton_step(W[kept], face.gradient(W[kept]) + signs, enough=1e-11)
        return W


class ByColumn(Logistic):
    """The logistic loss with the penalty factor * (l1_ratio |w| + (1 - l1_ratio) w^2 / 2), within bounds."""

    l1_ratio, has_factors, has_bounds = 0.0, False, False

    @classmethod
    def setting(cls, d):
        """The first column has no penalty and no bound. Of the other weights, a third may not be negative and
        a third may not be positive."""
        j = np.arange(d)
        factor = np.where(j > 0, 2.0 ** (j % 7 - 3), 0.0)
        bounds = np.where(j % 3 == 1, 0.0, -np.inf), np.where(j % 3 == 2, 0.0, np.inf)
        return factor if cls.has_factors else None, bounds if cls.has_bounds else None

    def __init__(self, X, y, C):
        super().__init__(X, y, C)
        factor, bounds = self.setting(X.shape[1])
        self.penalised[:-1, 0] = 1.0 if factor is None else factor
        self.l1, self.penalised = self.l1_ratio * self.penalised, (1 - self.l1_ratio) * self.penalised
        self.lower, self.upper = np.full(self.l1.shape, -np.inf), np.full(self.l1.shape, np.inf)
        if bounds is not None:
            self.lower[:-1, 0], self.upper[:-1, 0] = bounds

    def value(self, W):
        is_within = np.all((self.lower <= W) & (self.upper >= W))
        return super().value(W) + np.sum(self.l1 * np.abs(W)) if is_within else np.inf

    def bracket(self, W):
        """The loss lies above its tangent, and the tangent plus the penalty has its minimum in closed form.

        That is finite only where the weights without a penalty are at their best, so Newton steps come first.
        """
        W = W.copy()
        for _ in range(4):
            free = np.flatnonzero((W != 0) | (self.penalised == 0))
            face = Logistic(self.X[:, free[:-1]], self.y, self.C)
            face.penalised = self.penalised[free]
            gradient = face.gradient(W[free]) + (self.l1 * np.sign(W))[free]
            W[free] -= face._newton_step(W[free], gradient, enough=1e-11)
            W = np.clip(W, self.lower, self.upper)
        g, is_free = self._gather(self.slopes(self.scores(W))), self.penalised == 0
        assert np.abs(g[is_free]).max() < 1e-9 * self.value(W)
        best = -np.sign(g) * np.maximum(np.abs(g) - self.l1, 0) / np.where(is_free, 1, self.penalised)
        best = np.where(is_free, W, np.clip(best, self.lower, self.upper))
        slack = g * (W - best) + self.l1 * (np.abs(W) - np.abs(best)) + self.penalised * (W**2 - best**2) / 2
        return self.value(W) - slack.sum(), self.value(W)


class Factors(ByColumn):
    has_factors = True


class Bounds(ByColumn):
    has_bounds = True


class ElasticNetByColumn(ByColumn):
    l1_ratio, has_factors, has_bounds = 0.5, True, True


def parameters(model):
    """The array W of a fitted linear model."""
    coef = np.atleast_2d(np.asarray(model.coef_, dtype=np.float64))
    return np.vstack([coef.T, np.reshape(model.intercept_, (1, -1))])


def _centred(W):
    return W - W.mean(axis=1, keepdims=True)
