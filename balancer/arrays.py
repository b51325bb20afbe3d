"""Names for the array types in signatures."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Bools = NDArray[np.bool_]
Floats = NDArray[np.float64]
Ints = NDArray[np.int32]
Keys = NDArray[np.int64]

Owners = Ints
"""For each cell, the index of its server, or NOBODY."""

NOBODY = -1

wide: Any = np.int64
"""Numba compiles a kernel again for each type of whole number that it is given, so use one."""
