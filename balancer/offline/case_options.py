"""The options that shape a case, as they come from a command, a TOML file or a Python call."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from zonemesh.errors import InputError
from zonemesh.text import choices, quoted, read_toml
from zonemesh.world.files import is_map
from zonemesh.world.grid import Setup, World

SHARED_OPTIONS: dict[str, Any] = {
    "world": Path,
    "step": float,
    "every": float,
    "autoscale": str,
    "boot": float,
}
TRACE_OPTIONS: dict[str, Any] = {
    "columns": str,
    "where": list[str],
    "start": float,
    "until": float,
    "gap": float,
    "interpolate": bool,
}
SCENARIO_OPTIONS: dict[str, Any] = {"size": str, "avatars": int, "seconds": float}
OPTIONS = SHARED_OPTIONS | TRACE_OPTIONS | SCENARIO_OPTIONS
"""The type of each option."""


def option_name(written: str) -> str:
    """A key as we spell it. `from` is `start`, as Python reserves the word."""
    name = re.sub(r"[- ]", "_", written.strip().lower())
    return "start" if name in ("from", "from_") else name


def checked_options(values: Mapping[str, Any], folder: Path = Path()) -> dict[str, Any]:
    """The options that are set, each of its type. A world's path counts from `folder`."""
    options = {}
    for key, value in values.items():
        if (name := option_name(key)) not in OPTIONS:
            raise InputError(f"unknown option {quoted(key)}; {choices(name, OPTIONS)}")
        if value is not None:
            options[name] = _converted(name, value, folder)
    return options


def convert(name: str, value: Any, kind: Any) -> Any:
    """A user's value as the type `kind`."""
    if type(value) is kind:
        return value
    from pydantic import ConfigDict, TypeAdapter, ValidationError  # slow to import

    try:
        return TypeAdapter(kind, config=ConfigDict(allow_inf_nan=False)).validate_python(value)
    except ValidationError as error:
        raise InputError(
            f"{name} is {quoted(value)}: {error.errors()[0]['msg'].lower()}"
        ) from error


def file_beside(trace: Path) -> Path | None:
    """The TOML file with a trace's name, if it holds a world or a trace's options."""
    from zonemesh.balancer.offline.traces.files import trace_name

    trace = trace.absolute()
    name = trace_name(trace)
    path = (
        Path(f"{name}.toml")
        if name != trace.as_posix() or trace.is_dir()
        else trace.with_suffix(".toml")
    )
    if path == trace or not path.is_file():
        return None
    # `2> round.toml` leaves it empty, and a study file or another program's has other keys.
    keys = set(map(option_name, read_toml(path)))
    return path if keys & {"servers", "trace", *OPTIONS} and "cases" not in keys else None


def options_in(path: Path | Setup | None) -> dict[str, Any]:
    """The options that a world file sets: those under [trace], and `world` if it has one."""
    if not isinstance(path, Path) or is_map(path):
        return {} if path is None else {"world": path}
    document = {option_name(key): value for key, value in read_toml(path).items()}
    table = document.pop("trace", None)
    try:
        for key, value in document.items():
            is_grid = key == "columns" and isinstance(value, int | float)
            if key in OPTIONS and not (is_grid or (key == "world" and isinstance(value, dict))):
                raise InputError(f"{key} belongs under the line [trace]")
        options = checked_options(convert("[trace]", table or {}, dict[str, Any]), path.parent)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    return options | ({"world": path} if document or table is None else {})


def _converted(name: str, value: Any, folder: Path) -> Any:
    if name == "world" and isinstance(value, Setup):
        return value
    if name == "world" and isinstance(value, World):
        raise InputError("a World has no servers; pass a world file, or what read_setup returns")
    if name == "world":
        return folder / convert(name, value, Path)
    if name in ("columns", "where") and isinstance(value, Mapping):
        value = [
            f"{key}={each}"
            for key, given in value.items()
            for each in (given if isinstance(given, list | tuple) else [given])
        ]
    if name == "columns" and isinstance(value, list | tuple):
        return ",".join(map(str, value))
    if name == "autoscale" and isinstance(value, list | tuple):
        return ":".join(map(str, value))
    if name == "where" and isinstance(value, str):
        return [value]
    return convert(name, value, OPTIONS[name])
