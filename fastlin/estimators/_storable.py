"""The base of every public estimator: its pickles name public paths and hold the state of a model file."""

from typing import Any

from sklearn.base import BaseEstimator

import fastlin
from fastlin._pickles import STATE_KEY


class Storable(BaseEstimator):
    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if cls.__module__ == f"fastlin.{fastlin._HOMES.get(cls.__name__)}":
            cls.__module__ = "fastlin"

    def __getstate__(self) -> dict[str, Any]:
        from fastlin.io._store.records import pickled

        attributes = dict(super().__getstate__())
        # A subclass that restores itself may know nothing of our state.
        return pickled(self, attributes) if type(self).__setstate__ is Storable.__setstate__ else attributes

    def __setstate__(self, state: dict[str, Any]) -> None:
        from fastlin.io._store.records import unpickled

        super().__setstate__(unpickled(self, state) if STATE_KEY in state else state)


def is_ours(estimator: object) -> bool:
    """Whether the class is one of fastlin's own, rather than a user's subclass or another library's."""
    return type(estimator).__module__.partition(".")[0] == "fastlin"
