"""Players' inputs take effect once and in order."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from zonemesh.arrays import Int64Array, Mask
from zonemesh.kernels import kernel

INPUTS_A_TICK = 64
"""Of one avatar. Its gateway sends any more again."""


@kernel
def assign_turns(
    rows: Int64Array, wanted: Mask, numbers: NDArray[Any], applied: NDArray[Any]
) -> Int64Array:
    """Each input's place among those that its avatar takes now, or −1. Advances `applied`."""
    turns, counts = np.full(len(rows), -1), np.zeros(len(applied), np.int64)
    for i, row in enumerate(rows):
        if wanted[i] and numbers[i] == applied[row] + 1 and counts[row] < INPUTS_A_TICK:
            turns[i] = counts[row]
            counts[row] += 1
            applied[row] += 1
    return turns
