"""World files: a world and its servers' capacities, in TOML."""

import re
from pathlib import Path
from typing import Any

from zonemesh.arrays import Mask
from zonemesh.errors import InputError
from zonemesh.text import choices, quoted, read_toml
from zonemesh.world.grid import DEFAULT_SETUP, Setup, World
from zonemesh.world.maps import read_map

MAX_CELLS = 1024 * 1024
MAX_SERVERS = 4096
LARGEST = 1e12
"""The limit on any length, coordinate or capacity."""

# Further out, rounding is coarse enough to put a position into a wall.
_FARTHEST_MAP = 10_000_000
_KEYS = {
    "world": ("columns", "rows", "cell_size", "view_radius", "origin", "map"),
    "servers": ("capacities",),
}


def read_setup(path: Path | None) -> Setup:
    """The setup in a world file, or the default one. Int64Array left out keep their defaults."""
    if path is None:
        return DEFAULT_SETUP
    path = Path(path)
    document = read_toml(path)
    try:
        return _setup(_values(document), path.parent)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def setup_toml(setup: Setup) -> str:
    """The world file of a setup that has no map."""
    world = setup.world
    return (
        f"[world]\ncolumns = {world.columns}\nrows = {world.rows}\n"
        f"cell_size = {world.cell_size:.15g}\nview_radius = {world.view_radius:.15g}\n"
        f"origin = [{world.origin[0]:.15g}, {world.origin[1]:.15g}]\n\n"
        f"[servers]\ncapacities = [{', '.join(f'{each:.15g}' for each in setup.capacities)}]\n"
    )


def _values(document: dict[str, Any]) -> dict[str, Any]:
    """Every value by its key, once each key is known to be in its own table."""
    values: dict[str, Any] = {}
    for table, content in document.items():
        if not isinstance(content, dict):
            _check_key(table, None)
        if table.lower() not in _KEYS:
            raise InputError(f"unknown table {quoted(table)}; {choices(table.lower(), _KEYS)}")
        for key, value in content.items():
            if (known := _check_key(key, table.lower())) in values:
                raise InputError(f"{known} is given twice")
            values[known] = value
    if not values:
        raise InputError("it sets nothing; a world file has the tables [world] and [servers]")
    return values


def _check_key(key: str, table: str | None) -> str:
    known = re.sub(r"[- ]", "_", key.lower())
    home = next((name for name, keys in _KEYS.items() if known in keys), None)
    if home is None:
        if table is None:
            raise InputError(f"{quoted(key)} is outside the tables [world] and [servers]")
        raise InputError(f"unknown key {quoted(key)} in [{table}]; {choices(known, _KEYS[table])}")
    if home != table:
        raise InputError(f"{known} belongs under the line [{home}]")
    return known


def _setup(values: dict[str, Any], folder: Path) -> Setup:
    usual = DEFAULT_SETUP.world
    columns = _count("columns", values.get("columns", usual.columns))
    rows = _count("rows", values.get("rows", usual.rows))
    if columns * rows > MAX_CELLS:
        raise InputError(f"{columns} × {rows} cells is past the limit of {MAX_CELLS:,}")
    origin = values.get("origin", list(usual.origin))
    if not isinstance(origin, list) or len(origin) != 2:
        raise InputError(f"origin must be two numbers, such as [0, 0], not {quoted(origin)}")
    world = World(
        columns,
        rows,
        _positive("cell_size", values.get("cell_size", usual.cell_size)),
        _positive("view_radius", values.get("view_radius", usual.view_radius)),
        (_number("origin", origin[0]), _number("origin", origin[1])),
        _ground(values["map"], folder) if "map" in values else None,
    )
    if "map" in values and max(map(abs, world.origin)) > _FARTHEST_MAP * world.cell_size:
        raise InputError(f"with a map, the origin must be within {_FARTHEST_MAP:,} cells of 0")
    capacities = values.get("capacities", list(DEFAULT_SETUP.capacities))
    if not isinstance(capacities, list) or not 1 <= len(capacities) <= MAX_SERVERS:
        raise InputError(f"capacities must list 1 to {MAX_SERVERS} numbers, such as [400, 800]")
    return Setup(world, tuple(_positive("a capacity", each) for each in capacities))


def _ground(name: object, folder: Path) -> Mask:
    if not isinstance(name, str) or not name.isprintable() or not name.strip():
        raise InputError(f'map must be a path such as "maps/level.map", not {quoted(name)}')
    return read_map(folder / name.replace("\\", "/"))


def _number(name: str, value: object) -> float:
    if isinstance(value, str):
        raise InputError(f"{name} must be a number without quotes, not {quoted(value)}")
    if isinstance(value, bool) or not isinstance(value, int | float) or not abs(value) <= LARGEST:
        raise InputError(f"{name} must be a number within ±{LARGEST:g}, not {quoted(value)}")
    return float(value)


def _positive(name: str, value: object) -> float:
    if (number := _number(name, value)) < 1 / LARGEST:
        raise InputError(f"{name} must be above 0, not {value}")
    return number


def _count(name: str, value: object) -> int:
    if not (number := _positive(name, value)).is_integer():
        raise InputError(f"{name} must be a whole number, not {value}")
    return int(number)
