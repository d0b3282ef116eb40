"""The base of every public estimator: its pickles name public paths and hold the state of a model file."""

from typing import Any, Self

from sklearn.base import BaseEstimator

import fastlin
from fastlin._plugins import announce
from fastlin._store.pickles import STATE_KEY, public
from fastlin._store.records import pickled, unpickled


class Storable(BaseEstimator):
    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if cls.__module__ == f"fastlin.{fastlin._HOMES.get(cls.__name__)}":
            public("fastlin")(cls)
            announce(cls)

    def _replace_fitted(self, fitted: dict[str, Any]) -> Self:
        """Replace all fitted attributes at once. Private state that ends in an underscore is one too."""
        self.__dict__ = {name: value for name, value in vars(self).items() if name[-1:] != "_"} | fitted
        return self

    def __getstate__(self) -> dict[str, Any]:
        attributes = dict(super().__getstate__())
        # A subclass that restores itself may know nothing of our state.
        return pickled(self, attributes) if type(self).__setstate__ is Storable.__setstate__ else attributes

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(unpickled(self, state) if STATE_KEY in state else state)

    def __copy__(self) -> Self:
        """A copy stays within this release, so it skips the conversion to the stored form.

        There is no ``__deepcopy__``: a FrozenEstimator would take it for its own, and its copy would thaw.
        """
        twin, is_plain = type(self).__new__(type(self)), type(self).__getstate__ is Storable.__getstate__
        twin.__setstate__(dict(vars(self)) if is_plain else self.__getstate__())
        return twin


def is_ours(estimator: object) -> bool:
    """Whether the class is one of fastlin's own, rather than a user's subclass or another library's."""
    return type(estimator).__module__.partition(".")[0] == "fastlin"
