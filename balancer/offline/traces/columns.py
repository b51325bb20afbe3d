"""Which of a table's columns hold time, id, x and y: what `--columns` says."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from zonemesh.errors import InputError
from zonemesh.text import choices, quoted

ROLES = ("time", "id", "x", "y")
UNITS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1.0, "min": 60.0, "h": 3600.0, "d": 86400.0}
_EXAMPLE = "--columns time=NAME,id=NAME,x=NAME,y=NAME"


@dataclass(frozen=True)
class Columns:
    names: dict[str, str] = field(default_factory=lambda: {role: role for role in ROLES})
    """The header to look for, by role."""
    places: dict[str, int] = field(default_factory=dict)
    """The column of each role, from 0, that holds where no header names it."""
    any_header: bool = False
    """Whether `places` also overrule a header with other names."""
    unit: float | None = None
    """Seconds in one unit of time."""

    def in_header(self, header: Sequence[str]) -> dict[str, int] | None:
        """The column of each role, if this is the header."""
        folded = [_folded(name) for name in header]
        if not self.names or not set(self.names.values()) <= set(folded):
            return None
        for name in self.names.values():
            if folded.count(name) > 1:
                raise InputError(
                    f"two columns are called {quoted(name)}; choose by number, as in --columns x=3"
                )
        return _apart(self.places | {role: folded.index(name) for role, name in self.names.items()})

    def complete(self) -> bool:
        """Whether it can do without a header."""
        return len(self.places) == len(ROLES)

    def not_found(self, header: Sequence[str]) -> InputError:
        folded = [_folded(name) for name in header]
        missing = " or ".join(quoted(name) for name in self.names.values() if name not in folded)
        found = ", ".join(quoted(name) for name in header[:20])
        if not missing:
            return InputError(f"--columns names a column beyond the last of {found}")
        return InputError(
            f"no column is called {missing}, among {found}; name them with {_EXAMPLE}"
        )


def parse_columns(text: str | None) -> Columns:
    """From `role=header` or `role=number` pairs, or from a plain list; either may add `unit=`."""
    items = [item.partition("=") for item in (text or "").split(",") if text]
    listed = [_folded(name) for name, sign, _ in items if not sign]
    pairs = {_folded(key): _folded(value) for key, sign, value in items if sign}
    if len(listed) + len(pairs) < len(items):
        raise InputError("--columns gives the same key twice")
    unit = _unit(pairs.pop("unit")) if "unit" in pairs else None
    if any(listed) and pairs:
        raise InputError(f"write either {_EXAMPLE} or a plain list such as time,id,x,y, not both")
    if any(listed) and not all(name.isdecimal() for name in listed):
        return _from_list(listed, unit)
    if any(listed):
        if len(listed) != len(ROLES):
            raise InputError("--columns needs four numbers: those of time, id, x and y")
        pairs = dict(zip(ROLES, listed, strict=True))
    for role, name in pairs.items():
        if role not in ROLES:
            known = choices(role, [*ROLES, "unit"])
            raise InputError(f"unknown key {quoted(role)} in --columns; {known}")
        if name.isdecimal() and int(name) == 0:
            raise InputError("--columns counts from 1, as in time=1,id=2,x=3,y=4")
    places = _apart({role: int(name) - 1 for role, name in pairs.items() if name.isdecimal()})
    names = {role: pairs.get(role, role) for role in ROLES if role not in places}
    return Columns(names, places, True, unit)


def _from_list(listed: list[str], unit: float | None) -> Columns:
    """A role's own name stands for it. Other names take the roles left, in order."""
    unnamed = [role for role in ROLES if role not in listed]
    others = [name for name in listed if name not in (*ROLES, "", "_", "-")]
    if any(listed.count(role) > 1 for role in ROLES) or (unnamed and len(others) != len(unnamed)):
        raise InputError(
            "--columns must list time, id, x and y once each, with _ for a column to skip; "
            f"or write {_EXAMPLE}"
        )
    names = {role: role for role in ROLES} | dict(zip(unnamed, others, strict=False))
    places = _apart({role: listed.index(name) for role, name in names.items()})
    return Columns(names, places, not unnamed, unit)


def _unit(text: str) -> float:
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


def _apart(places: dict[str, int]) -> dict[str, int]:
    if len(set(places.values())) < len(places):
        raise InputError("--columns gives one column to two of time, id, x and y")
    return places


def _folded(name: str) -> str:
    return " ".join(name.strip("#\"'\ufeff \t").casefold().split())
