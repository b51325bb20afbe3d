"""World files: a world and its servers' capacities, in TOML."""

import json
import math
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from zonemesh.arrays import Mask
from zonemesh.errors import InputError
from zonemesh.text import choices, quoted, read_toml
from zonemesh.world.grid import DEFAULT_SETUP, Setup, World
from zonemesh.world.maps import MAX_SIDE, read_map

MAX_CELLS = 1024 * 1024
MAX_SERVERS = 4096
LARGEST = 1e12
"""The limit on any length, coordinate or capacity."""

# Further out, rounding is coarse enough to put a position into a wall.
_FARTHEST_MAP = 10_000_000
_KEYS = {
    "world": ("columns", "rows", "cell_size", "view_radius", "origin", "map", "tile_size"),
    "servers": ("capacities",),
}


def read_setup(path: Path | str | None) -> Setup:
    """The setup in a world file or a map, or the default one. Keys left out keep their defaults."""
    if path is None:
        return DEFAULT_SETUP
    if is_map(path := Path(path)):
        return map_setup(path)
    document = read_toml(path)
    try:
        return changed_setup(DEFAULT_SETUP, _values(document), path.parent)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def is_map(path: Path) -> bool:
    return path.suffix.lower() == ".map"


def map_setup(path: Path, tile_size: float | None = None) -> Setup:
    """A setup for a map alone, with square tiles and about as many open cells as the default.

    Cells keep the default size, unless `tile_size` sets the scale.
    """
    usual = DEFAULT_SETUP.world
    tiles_per_cell = math.ceil(math.sqrt(read_map(path).sum() / usual.cells))
    cell_size = tile_size * tiles_per_cell if tile_size else usual.cell_size
    values = {
        "map": path.name,
        "tile_size": cell_size / tiles_per_cell,
        "cell_size": cell_size,
        "view_radius": usual.view_radius * cell_size / usual.cell_size,
    }
    return changed_setup(DEFAULT_SETUP, values, path.parent)


def setup_toml(setup: Setup, map_path: Path | None = None) -> str:
    """The world file of a setup. A map is left out, unless `map_path` says where it is."""
    world, map_lines = setup.world, ""
    if map_path and world.ground is not None:
        map_lines = f"map = {json.dumps(map_path.resolve().as_posix(), ensure_ascii=False)}\n"
        map_lines += f"tile_size = {world.size[0] / world.ground.shape[1]:.15g}\n"
    return (
        f"[world]\ncolumns = {world.columns}\nrows = {world.rows}\n"
        f"cell_size = {world.cell_size:.15g}\nview_radius = {world.view_radius:.15g}\n"
        f"origin = [{world.origin[0]:.15g}, {world.origin[1]:.15g}]\n{map_lines}\n"
        f"[servers]\ncapacities = [{', '.join(f'{each:.15g}' for each in setup.capacities)}]\n"
    )


def changed_setup(base: Setup, values: Mapping[str, Any], folder: Path) -> Setup:
    """`base` with values by a world file's keys. A map's path counts from `folder`."""
    old = base.world
    cell_size = _positive("cell_size", values.get("cell_size", old.cell_size))
    ground = _ground(values["map"], folder) if "map" in values else old.ground
    columns, rows = old.columns, old.rows
    if "tile_size" in values:
        if ground is None:
            raise InputError("tile_size needs a map")
        tiles_per_cell = cell_size / _positive("tile_size", values["tile_size"])
        rows, columns = (math.ceil(side / tiles_per_cell - 1e-9) for side in ground.shape)
    columns = _count("columns", values.get("columns", columns))
    rows = _count("rows", values.get("rows", rows))
    if columns * rows > MAX_CELLS:
        raise InputError(f"{columns} × {rows} cells is past the limit of {MAX_CELLS:,}")
    if ground is not None and "tile_size" in values:
        ground = _walled_in(ground, rows * tiles_per_cell, columns * tiles_per_cell)
    origin = values.get("origin", list(old.origin))
    if not isinstance(origin, list) or len(origin) != 2:
        raise InputError(f"origin must be two numbers, such as [0, 0], not {quoted(origin)}")
    world = World(
        columns,
        rows,
        cell_size,
        _positive("view_radius", values.get("view_radius", old.view_radius)),
        (_number("origin", origin[0]), _number("origin", origin[1])),
        ground,
    )
    if ground is not None and max(map(abs, world.origin)) > _FARTHEST_MAP * cell_size:
        raise InputError(f"with a map, the origin must be within {_FARTHEST_MAP:,} cells of 0")
    capacities = values.get("capacities", list(base.capacities))
    if not isinstance(capacities, list) or not 1 <= len(capacities) <= MAX_SERVERS:
        raise InputError(f"capacities must list 1 to {MAX_SERVERS} numbers, such as [400, 800]")
    return Setup(world, tuple(_positive("a capacity", each) for each in capacities))


def _values(document: dict[str, Any]) -> dict[str, Any]:
    """Every value by its key, once each key is known to be in its own table."""
    values: dict[str, Any] = {}
    for table, content in document.items():
        if not isinstance(content, dict):
            _check_key(table, None)
        if table.lower() == "trace":
            continue  # How to read the trace beside this file.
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


def _walled_in(ground: Mask, height: float, width: float) -> Mask:
    """The ground, with blocked tiles added up to the grid's height and width in tiles."""
    spare = [round(height) - ground.shape[0], round(width) - ground.shape[1]]
    if abs(height - round(height)) + abs(width - round(width)) > 1e-3:
        raise InputError("cell_size must be a whole number of times tile_size")
    if min(spare) < 0 or max(height, width) > 2 * MAX_SIDE:
        raise InputError("with tile_size, leave columns and rows out, so that they fit the map")
    return np.pad(ground, [(0, each) for each in spare])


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
