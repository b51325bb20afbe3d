"""The world and fleet of a case: fitted to its movement, or changed for a sweep."""

import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from zonemesh.arrays import Positions
from zonemesh.balancer.model.load import Frame, Load, loads_of
from zonemesh.balancer.offline.case_options import convert
from zonemesh.balancer.offline.traces.fitting import fitted_world, server_count, share_on_ground
from zonemesh.errors import InputError
from zonemesh.world.files import MAX_SERVERS, changed_setup, map_setup
from zonemesh.world.grid import Setup, World

USED = 0.7
"""The share of a scaled fleet's capacity that the mean load takes."""
SETUP_SETTINGS: dict[str, Any] = {
    "servers": int,
    "capacity": float,
    "capacities": list[float],
    "view_radius": float,
    "cell_size": float,
    "columns": int,
    "rows": int,
    "origin": list[float],
    "map": str,
}
"""What a sweep can change in a setup, and the type of each."""
_SAMPLED_FRAMES = 40


def scaled_setup(world: World, proportions: Sequence[int], loads: Iterable[Load]) -> Setup:
    """A fleet in these proportions, of which the mean load takes the share USED."""
    weight = np.mean([load.weights.sum() for load in loads])
    unit = max(1, round(weight / USED / sum(proportions)))
    return Setup(world, tuple(float(unit * part) for part in proportions))


def fitted_setup(positions: Positions, frames: Iterable[Frame], map_path: Path | None) -> Setup:
    """Equal servers for a trace, in a grid over its positions or on a map."""
    kept: list[Frame] = []
    stride = 1
    for index, frame in enumerate(frame for frame in frames if len(frame.ids)):
        if index % stride == 0:
            kept.append(frame)
        if len(kept) == _SAMPLED_FRAMES:
            kept, stride = kept[::2], stride * 2
    avatars = float(np.mean([len(frame.ids) for frame in kept]))
    if map_path:
        # Positions count tiles, unless they were recorded from a cluster that ran on this map.
        worlds = [map_setup(map_path, tile_size).world for tile_size in (1.0, None)]
        world = worlds[
            share_on_ground(worlds[0], positions) + 0.3 < share_on_ground(worlds[1], positions)
        ]
    else:
        world = fitted_world(positions, avatars)
    loads = (next(loads_of(world, [frame], 1.0)) for frame in kept)
    return scaled_setup(world, (1,) * server_count(world, avatars), loads)


def swept_setup(setup: Setup, changes: Mapping[str, Any]) -> Setup:
    """A setup with some SETUP_SETTINGS changed.

    `servers` repeats or cuts the list of capacities, `capacity` sets each server's, and
    `cell_size` keeps the world's extent.
    """
    values = {}
    for name, value in changes.items():
        is_list = name in ("capacities", "origin") and isinstance(value, str)
        values[name] = convert(name, value.split("+") if is_list else value, SETUP_SETTINGS[name])
    capacities = values.get("capacities", setup.capacities)
    servers = values.pop("servers", len(capacities))
    if not 1 <= servers <= MAX_SERVERS:
        raise InputError(f"servers must be from 1 to {MAX_SERVERS}, not {servers}")
    capacities = [values.pop("capacity")] if "capacity" in values else capacities
    values["capacities"] = list(itertools.islice(itertools.cycle(capacities), servers))
    if values.get("cell_size", 0) > 0:
        cells = [side / values["cell_size"] for side in setup.world.size]
        if setup.world.ground is not None and any(abs(each - round(each)) > 1e-6 for each in cells):
            width, height = setup.world.size
            raise InputError(
                f"with a map, cell_size must divide the world's {width:g} × {height:g}"
            )
        grid = dict(
            zip(("columns", "rows"), (math.ceil(each - 1e-6) for each in cells), strict=True)
        )
        values = grid | values
    changed = changed_setup(setup, values, Path())
    return Setup(setup.world, changed.capacities) if values.keys() == {"capacities"} else changed
