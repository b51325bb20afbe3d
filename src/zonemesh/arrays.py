"""Names for the array types in signatures."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

FloatArray = NDArray[np.float64]
Float32Array = NDArray[np.float32]
Int32Array = NDArray[np.int32]
Int64Array = NDArray[np.int64]

Mask = NDArray[np.bool_]
"""For each row of another array, whether it is picked."""
Positions = NDArray[np.float64]
"""One row of x and y for each point, in world units."""
EntityIds = NDArray[Any]
"""Ids of avatars or other entities, as unsigned 32-bit integers."""
StructArray = NDArray[Any]
"""A NumPy structured array: one row for each item, with named fields."""
Owners = NDArray[np.int32]
"""For each cell, the index of its server, or NOBODY."""

NOBODY = -1

wide: Any = np.int64
"""Numba compiles a kernel again for each integer type that it is given, so convert to this one."""
