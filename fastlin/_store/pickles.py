"""What lets a pickle outlive a reorganisation: public paths, and the version of the stored state."""

from collections.abc import Callable
from typing import Any, TypeVar

from fastlin._runtime.sources import set_module

# The version of both model files and pickles. docs/model-format.md says when and how to raise it.
FORMAT_VERSION = 2
# The entry of a pickled ``__dict__`` that holds the version and the state.
STATE_KEY = "__fastlin__"

Class = TypeVar("Class", bound=type)


def public(module: str) -> Callable[[Class], Class]:
    """Make pickles name a class by the module that exports it."""

    def rename(cls: Class) -> Class:
        set_module(cls, module)
        return cls

    return rename


def require_known_version(version: Any) -> None:
    if type(version) is not int or version < 1:
        raise ValueError(f"The format version must be an integer of 1 or more; got {version!r}.")
    if version > FORMAT_VERSION:
        raise ValueError(
            f"It has format version {version}, from a newer fastlin; this release reads versions up to "
            f"{FORMAT_VERSION}. Upgrade fastlin."
        )


def versioned(attributes: dict[str, Any], private: tuple[str, ...], **state: Any) -> dict[str, Any]:
    """An object's ``__dict__`` for a pickle, with ``state`` in place of the ``private`` attributes."""
    kept = {name: value for name, value in attributes.items() if name not in private}
    return kept | {STATE_KEY: {"format_version": FORMAT_VERSION, "state": state}}


def restored(target: object, pickled: dict[str, Any]) -> dict[str, Any]:
    """Give ``target`` the plain attributes of a ``versioned`` dict, and return the state."""
    stored = pickled[STATE_KEY]
    require_readable_pickle(target, stored)
    vars(target).update({name: value for name, value in pickled.items() if name != STATE_KEY})
    return stored["state"]


def require_readable_pickle(target: object, stored: dict[str, Any]) -> None:
    try:
        require_known_version(stored.get("format_version"))
    except ValueError as error:
        raise ValueError(f"Cannot unpickle this {type(target).__name__}. {error}") from None
