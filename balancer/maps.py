"""Maps in the Moving AI format."""

from pathlib import Path

import numpy as np

from balancer.arrays import Bools


def read_map(path: Path) -> Bools:
    """A map's walkable tiles as [y, x]."""
    rows = path.read_text().split()[7:]
    return np.isin(np.array([list(row) for row in rows]), list(".GS"))
