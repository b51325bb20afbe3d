"""A fast hash of 64-bit integers, for channels' keys and for random numbers."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def mix(values: Any) -> NDArray[np.uint64]:
    """SplitMix64's output for each state: a bijection under which close values fall far apart."""
    mixed = np.array(values, np.uint64, ndmin=1)
    mixed += np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed ^= mixed >> np.uint64(shift)
        mixed *= np.uint64(factor)
    return mixed ^ (mixed >> np.uint64(31))
