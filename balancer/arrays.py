"""Names for the array types in signatures."""

import numpy as np
from numpy.typing import NDArray

Bools = NDArray[np.bool_]
Floats = NDArray[np.float64]
Ints = NDArray[np.int32]
Keys = NDArray[np.int64]

Owners = Ints
"""For each cell, the index of its server, or NOBODY."""

NOBODY = -1
