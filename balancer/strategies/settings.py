"""A dataclass's fields as settings that users type or send as JSON."""

import dataclasses
from collections.abc import Mapping
from typing import Any, TypeVar

from zonemesh.errors import InputError
from zonemesh.text import choices

T = TypeVar("T")

_WANTED = {bool: "true or false", int: "a whole number", float: "a finite number"}


def create_with_settings(kind: type[T], name: str, settings: Mapping[str, Any]) -> T:
    """An instance of the dataclass `kind`, which errors call `name`.

    Each setting is converted to the type of its field's default.
    """
    fields = dataclasses.fields(kind) if dataclasses.is_dataclass(kind) else ()
    defaults = {field.name: field.default for field in fields if field.init}
    for key in settings:
        if key not in defaults:
            raise InputError(f"{name} has no setting {key!r}; {choices(key, list(defaults))}")
    return kind(**{key: _convert(key, settings[key], type(defaults[key])) for key in settings})


def _convert(key: str, value: Any, wanted: type) -> Any:
    from pydantic import ConfigDict, TypeAdapter, ValidationError  # too slow for --help

    if wanted not in (*_WANTED, str):
        raise InputError(f"setting {key} needs a default that is a bool, int, float or str")
    adapter: TypeAdapter[Any] = TypeAdapter(wanted, config=ConfigDict(allow_inf_nan=False))
    try:
        return adapter.validate_strings(str(value))
    except ValidationError as error:
        raise InputError(f"setting {key} must be {_WANTED[wanted]}, not {value!r}") from error
