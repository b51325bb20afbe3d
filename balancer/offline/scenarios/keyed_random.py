"""Random numbers looked up by (avatar, turn) instead of drawn in sequence.

So an avatar's path depends neither on the others nor on the moments at which it is watched.
"""

import zlib

import numpy as np
from numpy.typing import NDArray

from zonemesh.arrays import FloatArray, Int32Array


class KeyedRandom:
    """A table of random numbers for one seed and purpose."""

    def __init__(self, seed: int, purpose: str) -> None:
        entropy = [seed, zlib.crc32(purpose.encode())]
        self._keys = np.random.SeedSequence(entropy).generate_state(2, np.uint64)

    def uniform(self, ids: NDArray[np.integer], turns: Int32Array | int = 0) -> FloatArray:
        """Two numbers in [0, 1) for each id."""
        counters = ids.astype(np.uint64) << np.uint64(32) | np.asarray(turns, np.uint64)
        # SplitMix64's output function.
        bits = counters[:, None] * np.uint64(0x9E3779B97F4A7C15) + self._keys
        bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
        bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
        return ((bits ^ bits >> np.uint64(31)) >> np.uint64(11)) * 2.0**-53

    def normal(self, ids: Int32Array, turns: Int32Array | int = 0) -> FloatArray:
        """Two standard normal numbers for each id."""
        reach, turn = self.uniform(ids, turns).T
        return np.sqrt(-2 * np.log1p(-reach))[:, None] * headings(turn)

    def below(self, count: int, ids: Int32Array, turns: Int32Array | int = 0) -> Int32Array:
        """A whole number in [0, count) for each id."""
        return (self.uniform(ids, turns)[:, 0] * count).astype(np.int32)


def headings(turns: FloatArray) -> FloatArray:
    """Unit vectors, from angles given as parts of a full turn."""
    return np.column_stack([np.cos(2 * np.pi * turns), np.sin(2 * np.pi * turns)])
