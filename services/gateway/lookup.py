"""A hash table from 64-bit keys to their places in an array, for kernels."""

import numpy as np

from zonemesh.arrays import Int32Array, Int64Array
from zonemesh.kernels import kernel


@kernel(nogil=True)
def make_lookup(keys: Int64Array) -> Int32Array:
    """The table for `find_key`."""
    size = 16
    while size < 4 * len(keys):
        size *= 2
    table = np.full(size, -1, np.int32)
    for index in range(len(keys) - 1, -1, -1):
        table[_bucket(table, keys, keys[index])] = index
    return table


@kernel(nogil=True, _nrt=False)
def find_key(table: Int32Array, keys: Int64Array, key: int) -> int:
    """The first index of `key` in `keys`, or -1."""
    return table[_bucket(table, keys, key)]


@kernel(nogil=True, _nrt=False)
def _bucket(table: Int32Array, keys: Int64Array, key: int) -> np.uint64:
    mask = np.uint64(len(table) - 1)
    bucket = np.uint64(key) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(32) & mask
    while table[bucket] >= 0 and keys[np.uint32(table[bucket])] != key:
        bucket = bucket + np.uint64(1) & mask
    return bucket
