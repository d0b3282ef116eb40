"""Minimise |w| subject to g . w >= 1 for each of many g, by Goldfarb and Idnani's dual active-set method.

Constraints come one at a time, and only those that bind are kept. The method is finite, and works on a QR
factorisation rather than on products of rows, so it resolves a gap near the rounding of the data itself.
"""

import numpy as np
from scipy.linalg import qr_delete, solve_triangular

from fastlin._types import Floats

_ROUNDING = 16 * np.finfo(np.float64).eps
_MOST_REFINEMENTS = 4


class LeastNorm:
    """``w`` is the shortest vector that meets the binding constraints, which are the columns of Q R."""

    def __init__(self, width: int) -> None:
        self.w = np.zeros(width)
        self._Q, self._R = np.empty((width, 0), order="F"), np.empty((0, 0))
        self._binding, self._multipliers = np.empty((0, width)), np.empty(0)
        self._magnitudes = np.zeros(width)

    def require(self, g: Floats) -> bool:
        """Meet a constraint that ``w`` violates. Returns False if it contradicts the earlier ones."""
        np.maximum(self._magnitudes, abs(g), out=self._magnitudes)
        own_multiplier = 0.0
        while True:
            inside, outside = self._split(g)
            shares = solve_triangular(self._R, inside, check_finite=False)
            # Judged coordinate by coordinate, so that a column in small units is not taken for noise.
            noise = _ROUNDING * (1 + abs(shares).sum()) * self._magnitudes
            is_spanned = len(shares) == len(g) or bool((abs(outside) <= noise).all())
            to_meet = np.inf if is_spanned else float((1 - g @ self.w) / (outside @ outside))
            to_release = np.divide(
                self._multipliers, shares, out=np.full(len(shares), np.inf), where=shares > 0
            )
            step = min(to_meet, float(to_release.min(initial=np.inf)))
            if step == np.inf:  # g and binding constraints have a positive combination that is 0.
                return False
            self._multipliers = np.maximum(self._multipliers - step * shares, 0.0)
            own_multiplier += step
            if step == to_meet:
                self._bind(g, inside, outside, own_multiplier)
                return True
            if not is_spanned:
                self.w = self.w + step * outside
            self._release(int(to_release.argmin()))

    def _split(self, g: Floats) -> tuple[Floats, Floats]:
        """g = Q inside + outside. Later rounds remove the rounding that the first leaves along Q."""
        inside, outside = np.zeros(len(self._R)), g
        for _ in range(3):
            before, along = outside @ outside, outside @ self._Q
            inside, outside = inside + along, outside - self._Q @ along
            if outside @ outside > before / 2:
                break
        return inside, outside

    def _bind(self, g: Floats, inside: Floats, outside: Floats, multiplier: float) -> None:
        count, length = len(inside), np.linalg.norm(outside)
        R = np.zeros((count + 1, count + 1))
        R[:count, :count], R[:count, count], R[count, count] = self._R, inside, length
        self._Q, self._R = np.vstack([self._Q.T, outside / length]).T, R
        self._multipliers = np.append(self._multipliers, multiplier)
        self._binding = np.vstack([self._binding, g])
        # Solved afresh, so that the steps' rounding does not build up, and refined, since in mixed units a
        # small weight has first the absolute error of a large one.
        self.w, shortfall = np.zeros(len(g)), np.ones(count + 1)
        for _ in range(_MOST_REFINEMENTS):
            self.w += self._Q @ solve_triangular(R, shortfall, trans="T", check_finite=False)
            shortfall = 1 - self._binding @ self.w
            if abs(shortfall).max() <= _ROUNDING * (abs(self.w) @ self._magnitudes):
                break

    def _release(self, position: int) -> None:
        count = len(self._R) - 1
        if position < count:
            self._Q, self._R = qr_delete(self._Q, self._R, position, which="col", check_finite=False)
        self._Q, self._R = self._Q[:, :count], self._R[:count, :count]
        self._multipliers = np.delete(self._multipliers, position)
        self._binding = np.delete(self._binding, position, axis=0)
