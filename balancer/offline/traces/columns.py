"""The option `--columns`, parsed."""

import math
import re
import shlex
from dataclasses import dataclass, field

from zonemesh.balancer.offline.traces.headers import UNITS, folded
from zonemesh.errors import InputError
from zonemesh.text import choices, quoted

ROLES = ("time", "id", "x", "y")
"""The columns that every trace has."""
DEGREE_KEYS = {"lon": "x", "lat": "y"}
SKIPPED = ("_", "-", "")
_COLUMN_KEYS = (*ROLES, *DEGREE_KEYS, "cost")
_SETTING_KEYS = ("unit", "crs", "check")


@dataclass(frozen=True)
class Columns:
    """What the user said about a table's columns. What is not said is read from the header."""

    named: dict[str, str] = field(default_factory=dict)
    """A header or a column's number from 1, by key."""
    listed: tuple[str, ...] = ()
    """A name for each column in order, if the option is a plain list."""
    settings: dict[str, str] = field(default_factory=dict)
    """The text of `unit`, `crs` and `check`."""

    @property
    def unit(self) -> float | None:
        """The seconds in one unit of time."""
        return _parse_unit(self.settings["unit"]) if "unit" in self.settings else None

    @property
    def check(self) -> bool:
        """Whether to refuse a reading that the data makes unlikely."""
        return self.settings.get("check") not in ("no", "false", "off")

    def option_with(self, **changes: str) -> str:
        """The whole option as the user should type it, with these keys added or replaced."""
        pairs = self.named | self.settings | changes
        items = [*self.listed, *(f"{key}={value}" for key, value in pairs.items())]
        return f"--columns {shlex.quote(','.join(items))}"


def parse_columns(text: str | None) -> Columns:
    """Parse `role=header` or `role=number` pairs, or a plain list; either may add settings."""
    items = [item.partition("=") for item in (text or "").split(",") if text]
    listed = [name.strip() for name, sign, _ in items if not sign]
    pairs = {folded(key): value.strip() for key, sign, value in items if sign}
    if len(listed) + len(pairs) < len(items):
        raise InputError("--columns gives the same key twice")
    settings = {key: pairs.pop(key).casefold() for key in _SETTING_KEYS if key in pairs}
    _check_settings(settings)
    if any(listed) and pairs:
        raise InputError(
            "write either --columns time=NAME,id=NAME,x=NAME,y=NAME or a plain list such as "
            "time,id,x,y, not both"
        )
    if any(listed) and not all(name.isdecimal() for name in listed):
        return Columns(listed=tuple(listed), settings=settings)
    if any(listed):
        if len(listed) != len(ROLES):
            raise InputError("--columns needs four numbers: those of time, id, x and y")
        pairs = dict(zip(ROLES, listed, strict=True))
    for key, name in pairs.items():
        if key not in _COLUMN_KEYS:
            known = choices(key, [*_COLUMN_KEYS, *_SETTING_KEYS])
            raise InputError(f"unknown key {quoted(key)} in --columns; {known}")
        if name.isdecimal() and int(name) == 0:
            raise InputError("--columns counts from 1, as in time=1,id=2,x=3,y=4")
        if DEGREE_KEYS.get(key) in pairs:
            raise InputError("--columns takes either x and y, or lon and lat")
    return Columns(pairs, settings=settings)


def _check_settings(settings: dict[str, str]) -> None:
    _parse_unit(settings.get("unit", "s"))
    if not re.fullmatch(r"epsg:\d+|none", settings.get("crs", "none")):
        raise InputError(f"crs must be a code such as EPSG:32618, not {quoted(settings['crs'])}")
    if settings.get("check", "no") not in ("yes", "true", "on", "no", "false", "off"):
        raise InputError(f"check must be yes or no, not {quoted(settings['check'])}")


def _parse_unit(text: str) -> float:
    top, _, bottom = text.partition("/")
    try:
        seconds = UNITS.get(text) or float(top) / float(bottom or 1)
    except (ValueError, ZeroDivisionError):
        seconds = math.nan
    if not 0 < seconds < math.inf:
        raise InputError(
            f"unit must be one of {', '.join(UNITS)}, or seconds such as 0.04 or 1/30, "
            f"not {quoted(text)}"
        )
    return seconds
