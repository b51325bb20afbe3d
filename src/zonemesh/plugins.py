"""Loading what users name as `module:Name`: games, strategies and scenarios."""

import pkgutil
from typing import Any, TypeVar

from zonemesh.errors import InputError

T = TypeVar("T")


def load_object(path: str, what: str) -> Any:
    """The object that `module:Name` names. `what` names its role in errors, such as "game"."""
    module, _, attribute = path.partition(":")
    if not (module and attribute):
        raise InputError(f"write a {what} as module:Class, not {path!r}")
    try:
        return pkgutil.resolve_name(path)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"cannot load the {what} {path}: {error}") from error


def load_subclass(path: str, base: type[T], what: str) -> type[T]:
    """The class that `module:Class` names, which must derive from the public class `base`."""
    found = load_object(path, what)
    if not (isinstance(found, type) and issubclass(found, base)):
        raise InputError(f"{path} is not a subclass of zonemesh.{base.__name__}")
    return found
