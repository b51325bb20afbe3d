"""Maps in the Moving AI format."""

import re
from pathlib import Path

import numpy as np

from zonemesh.arrays import Mask
from zonemesh.errors import InputError
from zonemesh.text import quoted, read_text

MAX_SIDE = 4096
_WALKABLE, _BLOCKED = ".GS", "@OTW"


def read_map(path: Path) -> Mask:
    """A map's walkable tiles as [y, x]."""
    text = read_text(path, 2 * MAX_SIDE**2)
    lines = [(number, line.strip()) for number, line in enumerate(text.split("\n"), 1)]
    start = next((number for number, line in lines if line.lower() == "map"), None)
    if start is None:
        raise InputError(f"{path} is not a Moving AI map: no line says just 'map'")
    header = "\n".join(line for _, line in lines[:start])
    height, width = _side(path, header, "height"), _side(path, header, "width")
    rows = [(number, line.upper()) for number, line in lines[start:] if line]
    for number, row in rows:
        if stray := re.search(f"[^{_WALKABLE}{_BLOCKED}]", row):
            raise InputError(
                f"{path}, line {number}: {quoted(stray[0])} is not a tile; "
                f"{' '.join(_WALKABLE)} are walkable and {' '.join(_BLOCKED)} are not"
            )
        if len(row) != width:
            raise InputError(f"{path}, line {number}: {len(row)} tiles, but the width is {width}")
    if len(rows) != height:
        raise InputError(f"{path} has {len(rows)} rows of tiles, but its height is {height}")
    tiles = np.frombuffer("".join(row for _, row in rows).encode(), np.uint8)
    ground = np.isin(tiles, list(_WALKABLE.encode())).reshape(height, width)
    if not ground.any():
        raise InputError(f"{path} has no walkable tile ({' '.join(_WALKABLE)})")
    return ground


def _side(path: Path, header: str, name: str) -> int:
    found = re.findall(rf"^{name}[ \t:=]+([0-9]{{1,9}})$", header, re.IGNORECASE | re.MULTILINE)
    if len(found) != 1:
        raise InputError(f"{path} needs one line such as '{name} 64' above the line 'map'")
    if not 1 <= int(found[0]) <= MAX_SIDE:
        raise InputError(f"{path}: the {name} must be from 1 to {MAX_SIDE}, not {found[0]}")
    return int(found[0])
