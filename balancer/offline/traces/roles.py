"""Chooses the columns that hold time, id, x and y, from `--columns` and the table's header."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from zonemesh.balancer.offline.traces import headers
from zonemesh.balancer.offline.traces.columns import DEGREE_KEYS, ROLES, SKIPPED, Columns
from zonemesh.balancer.offline.traces.headers import folded
from zonemesh.balancer.offline.traces.tables import FILE_COLUMN, Table
from zonemesh.errors import InputError
from zonemesh.text import quoted

Places = dict[str, tuple[int, ...]]
"""The columns of each role, from 0. Several are joined, as in `id=team+number`."""


@dataclass(frozen=True)
class Roles:
    """The role of each column in use."""

    columns: Columns
    table: Table
    names: Sequence[str]
    """Each column's name in the header, or else in a plain list, or else its number."""
    places: Places
    degrees: bool
    """Whether x is a longitude and y a latitude."""

    def name(self, role: str) -> str:
        return "+".join(self.names[place] for place in self.places[role])

    @property
    def unused(self) -> list[int]:
        used = {place for places in self.places.values() for place in places}
        return [place for place in range(len(self.names)) if place not in used]

    @property
    def by_position(self) -> bool:
        """Whether no header confirms which columns are x and y."""
        return not self.table.has_header or not headers.usual_role(self.name("x"))

    def option_for(self, **moved: int) -> str:
        """The whole `--columns` that gives these keys these columns, and keeps the rest."""
        replaced = {DEGREE_KEYS.get(key, key) for key in moved}
        kept = {role: each for role, each in self.places.items() if role not in replaced}
        places = kept | {key: (place,) for key, place in moved.items()}
        if self.columns.listed and not self.table.has_header:
            keys = {each[0]: key for key, each in places.items() if each[0] < self.table.width}
            listed = tuple(keys.get(place, "_") for place in range(max(keys) + 1))
            return replace(self.columns, listed=listed).option_with()
        named = {
            key: "+".join(self._reference(place) for place in each)
            for key, each in places.items()
            if key in moved or key in self.columns.named or self.columns.listed
        }
        return replace(self.columns, listed=(), named=named).option_with()

    def _reference(self, place: int) -> str:
        name = self.table.names[place]
        return name if name and "," not in name else str(place + 1)


def assign_roles(columns: Columns, table: Table) -> Roles:
    """Take the columns that `columns` names, and find the others by their usual headers."""
    names = list(table.names)
    if columns.listed:
        keyed = _listed_places(columns.listed, table)
        if not table.has_header:
            for place, name in enumerate(columns.listed[: table.width]):
                names[place] = names[place] if name in SKIPPED else name
    else:
        keyed = {key: _joined_places(names, text) for key, text in columns.named.items()}
    places = {DEGREE_KEYS.get(key, key): each for key, each in keyed.items()}
    for role in ROLES:
        if role not in places:
            places[role] = (_find_by_header(role, names, places, columns, table),)
    used = [place for each in places.values() for place in each]
    if len(set(used)) < len(used):
        raise InputError("--columns gives one column to two of time, id, x and y")
    if len(places["x"] + places["y"]) > 2:
        raise InputError("only time and id can join columns with +")
    return _with_degrees(Roles(columns, table, names, places, False), keyed)


def find_column(names: Sequence[str], text: str) -> int:
    """The place of the column with this name, or this number from 1."""
    if text.isdecimal():
        if not 1 <= int(text) <= len(names):
            raise InputError(
                f"column {text} is asked for, more columns than the {len(names)} it has"
            )
        return int(text) - 1
    found = [place for place, name in enumerate(names) if folded(name) == folded(text)]
    if not found:
        raise InputError(f"no column is called {quoted(text)}, among {_listing(names)}")
    if len(found) > 1:
        raise InputError(
            f"two columns are called {quoted(text)}; choose by number, as in --columns x=3"
        )
    return found[0]


def _joined_places(names: Sequence[str], text: str) -> tuple[int, ...]:
    parts = [text] if folded(text) in map(folded, names) else text.split("+")
    return tuple(find_column(names, part.strip()) for part in parts)


def _listed_places(listed: Sequence[str], table: Table) -> Places:
    """Read a plain list. A header that has all its names decides the order."""
    keyed = _keys_in_list([folded(name) for name in listed], id_needed=not table.is_folder)
    is_spelt_out = all(folded(listed[place]) == key for key, place in keyed.items())
    in_header = {folded(listed[place]) for place in keyed.values()} <= set(map(folded, table.names))
    if table.has_header and (in_header or not is_spelt_out):
        return {key: (find_column(table.names, listed[place]),) for key, place in keyed.items()}
    if max(keyed.values()) >= table.width:
        raise InputError(f"--columns names more columns than the {table.width} it has")
    return {key: (place,) for key, place in keyed.items()}


def _keys_in_list(listed: list[str], id_needed: bool) -> dict[str, int]:
    """Roles go first to their own names, then to usual names, then to other names in order."""
    keyed = {key: listed.index(key) for key in (*ROLES, *DEGREE_KEYS, "cost") if key in listed}
    taken = {DEGREE_KEYS.get(key, key) for key in keyed}
    for role in ROLES:
        usual = [place for place, name in enumerate(listed) if headers.usual_role(name) == role]
        if role not in taken and len(usual) == 1:
            keyed[role] = usual[0]
            taken.add(role)
    others = [
        place
        for place, name in enumerate(listed)
        if place not in keyed.values() and name not in SKIPPED
    ]
    missing = [role for role in ROLES if role not in taken]
    if not id_needed and len(others) < len(missing) and "id" in missing:
        missing.remove("id")
    if any(listed.count(key) > 1 for key in keyed) or (missing and len(others) != len(missing)):
        raise InputError(
            "--columns must list time, id, x and y once each, with _ for a column to skip; "
            "or write --columns time=NAME,id=NAME,x=NAME,y=NAME"
        )
    return keyed | dict(zip(missing, others, strict=False))


def _find_by_header(
    role: str, names: Sequence[str], places: Places, columns: Columns, table: Table
) -> int:
    """The one column whose name suits a role best."""
    if role in map(folded, names):
        return find_column(names, role)
    used = {place for each in places.values() for place in each}
    free = {place: name for place, name in enumerate(names) if place not in used}
    ranks = {place: rank for place, name in free.items() if (rank := headers.rank_as(role, name))}
    best = [place for place, rank in ranks.items() if rank == min(ranks.values())]
    if role == "id" and not best:
        if table.is_folder:
            return table.names.index(FILE_COLUMN, table.width)
        best = [place for place, name in free.items() if headers.is_other_id(name)]
    if len(best) > 1:
        options = " or ".join(columns.option_with(**{role: names[place]}) for place in best[:3])
        raise InputError(f"several columns could be {role}; choose one with {options}")
    if not best:
        unknown = [
            each
            for each in ROLES
            if each not in places and each not in map(headers.usual_role, free.values())
        ]
        advice = dict.fromkeys(unknown or [role], "NAME")
        if role == "y":
            depths = (name for name in free.values() if headers.usual_role(name) == "z")
            advice["y"] = next(depths, "NAME")
        option = columns.option_with(**advice)
        raise InputError(
            f"no column is called {role!r} or the like, among {_listing(names)}; "
            f"name yours with {option}"
            + ". A table with columns for each avatar needs reshaping first"
            * ("id" in unknown)
        )
    return best[0]


def _with_degrees(roles: Roles, keyed: Places) -> Roles:
    """Mark longitude and latitude, and make the longitude x whichever way they were given."""
    stated = {axis: axis for key, axis in DEGREE_KEYS.items() if key in keyed}
    axes = [stated.get(axis) or headers.angle_axis(roles.name(axis)) for axis in "xy"]
    if roles.columns.settings.get("crs") == "none":
        return roles
    if axes == [None, None]:
        if "crs" in roles.columns.settings:
            raise InputError("crs= is for degrees; name their columns with lon=NAME,lat=NAME")
        return roles
    if set(axes) != {"x", "y"}:
        raise InputError(
            f"only one of {quoted(roles.name('x'))} and {quoted(roles.name('y'))} is in degrees; "
            "name both, with --columns lon=NAME,lat=NAME or x=NAME,y=NAME"
        )
    if headers.is_in_radians(roles.name("x")):
        raise InputError(f"{quoted(roles.name('x'))} is in radians; save positions in degrees")
    turned = {} if axes[0] == "x" else {"x": roles.places["y"], "y": roles.places["x"]}
    return replace(roles, places=roles.places | turned, degrees=True)


def _listing(names: Sequence[str]) -> str:
    return ", ".join(quoted(name) for name in names[:30])
