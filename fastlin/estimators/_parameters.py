"""Checks of an estimator's parameters, each with an error that names the parameter."""

import math
import numbers
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

# The least value of a parameter that we divide by, such as C.
LEAST_INVERTIBLE = 1e-308
# Built once, since making a union type costs more than the isinstance test.
_FLAG = bool | np.bool_
_CHOICE = str | _FLAG | None
_DRAWN_AHEAD: ContextVar[int | None] = ContextVar("seed", default=None)


def invalid(estimator: object, name: str, expected: str) -> ValueError:
    return ValueError(
        f"The {name!r} parameter of {type(estimator).__name__} must be {expected}; "
        f"got {getattr(estimator, name)!r}."
    )


def check_number(
    estimator: object,
    name: str,
    *,
    above: float | None = None,
    at_least: float = -math.inf,
    at_most: float | None = None,
    integer: bool = False,
    or_none: bool = False,
) -> None:
    """Infinity passes only where ``at_most`` is infinity."""
    value = getattr(estimator, name)
    if value is None and or_none:
        return
    is_number = type(value) is int or isinstance(
        value, numbers.Integral if integer else (float, numbers.Real)
    )
    if above == 0 and is_number and 0 < value < LEAST_INVERTIBLE:
        above, at_least = None, LEAST_INVERTIBLE
    if (
        is_number
        and (value >= at_least if above is None else value > above)
        and (abs(value) < math.inf if at_most is None else value <= at_most)
    ):
        return
    bounds = [f"above {above:g}"] if above is not None else []
    bounds += [f"at least {at_least:g}"] if at_least > -math.inf else []
    bounds += [f"at most {at_most:g}"] if at_most is not None and at_most < math.inf else []
    kind = "an integer" if integer else "a number"
    raise invalid(
        estimator, name, f"{kind} {' and '.join(bounds)}".strip() + (", or None" if or_none else "")
    )


def check_choice(estimator: object, name: str, *choices: Any) -> None:
    value = getattr(estimator, name)
    if not (isinstance(value, _CHOICE) and value in choices):
        raise invalid(estimator, name, "one of " + ", ".join(map(repr, choices)))


def check_flags(estimator: object, *names: str) -> None:
    for name in names:
        if not isinstance(getattr(estimator, name), _FLAG):
            raise invalid(estimator, name, "True or False")


def random_source(random_state: Any) -> np.random.RandomState:
    """As in scikit-learn, ``None`` is NumPy's global state, which each draw advances."""
    return check_random_state(_DRAWN_AHEAD.get() if random_state is None else random_state)


def draw_seed(random_state: Any) -> int:
    """A seed for a fit's own generators."""
    return int(random_source(random_state).randint(2**31 - 1))


def generator(random_state: Any) -> np.random.Generator:
    if isinstance(random_state, np.random.Generator):
        return random_state
    return np.random.default_rng(draw_seed(random_state))


def seeded_in_order(estimator: object, fit: Callable[[int], Any], count: int) -> Callable[[int], Any]:
    """``fit(k)`` for clones that train side by side. Threads would reach the global state in any order."""
    if not getattr(estimator, "_draws_from_global_state", False):
        return fit
    seeds = [draw_seed(None) for _ in range(count)]

    def seeded(k: int) -> Any:
        token = _DRAWN_AHEAD.set(seeds[k])
        try:
            return fit(k)
        finally:
            _DRAWN_AHEAD.reset(token)

    return seeded
