"""A stand-in for the state that a model from another library lacks."""

from dataclasses import dataclass
from typing import Any

from fastlin._types import Floats


@dataclass
class MissingStatistic:
    """Knows each class's share and mean. Any other use of it raises a ValueError that gives the reason."""

    reason: str
    weight: Floats
    mean: Floats

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or "reason" not in vars(self):  # Copying and pickling probe for these.
            raise AttributeError(name)
        raise ValueError(self.reason)
