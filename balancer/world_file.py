"""World files: a world and its servers' capacities, in TOML."""

import tomllib
from pathlib import Path

from balancer.maps import read_map
from balancer.world import DEFAULT_SETUP, Setup, World


def read_setup(path: Path | None) -> Setup:
    """The setup in a world file, or the default one."""
    if path is None:
        return DEFAULT_SETUP
    tables = tomllib.loads(Path(path).read_text())
    given = tables["world"]
    x, y = given.get("origin", (0, 0))
    ground = read_map(Path(path).parent / given["map"]) if "map" in given else None
    sizes = float(given["cell_size"]), float(given["view_radius"])
    world = World(given["columns"], given["rows"], *sizes, (float(x), float(y)), ground)
    return Setup(world, tuple(map(float, tables["servers"]["capacities"])))
