"""A sparse table of numbers by pair of cells: links, or flows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from zonemesh.arrays import FloatArray, Int32Array, Int64Array, Owners
from zonemesh.kernels import kernel
from zonemesh.world.bins import sorted_by

# Smoothed values never reach 0. Values below this are dropped, so that tables stay small.
_NEGLIGIBLE = 1e-3


@dataclass(frozen=True, eq=False)
class CellPairs:
    """`values[i]` belongs to cells `first[i]` and `second[i]`. Sorted, each pair once."""

    first: Int32Array
    second: Int32Array
    values: FloatArray

    @staticmethod
    def empty() -> "CellPairs":
        return CellPairs(np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0))

    @staticmethod
    def summed(first: Int32Array, second: Int32Array, values: FloatArray) -> "CellPairs":
        """A table from entries in any order, with repeats added up."""
        keys = _keys(first, second)
        order = keys.argsort()
        return CellPairs(*_sum_runs(keys[order], np.asarray(values, np.float64)[order]))

    def mix(self, share: float, other: "CellPairs", other_share: float) -> "CellPairs":
        """share × this + other_share × other."""
        mine = self.first, self.second, self.values * share
        theirs = other.first, other.second, other.values * other_share
        return CellPairs(*_merge(*mine, *theirs))

    def cut(self, owners: Owners) -> float:
        """The sum over the pairs whose cells have different owners."""
        return float(self.values[owners[self.first] != owners[self.second]].sum())

    def by_cell(self, cells: int) -> tuple[Int32Array, Int32Array, FloatArray]:
        """As `rows_by_cell`, with values in place of rows."""
        starts, others, rows = rows_by_cell(self.first, self.second, cells)
        return starts, others, self.values[rows]


def rows_by_cell(
    first: Int32Array, second: Int32Array, cells: int
) -> tuple[Int32Array, Int32Array, Int32Array]:
    """(starts, others, rows): cell c's pairs, either way round, at starts[c]:starts[c + 1]."""
    order, starts = sorted_by(np.column_stack([first, second]).ravel(), cells)
    return starts, np.column_stack([second, first]).ravel()[order], order // 2


def side_by_side(
    tables: Sequence[CellPairs], cells: int
) -> tuple[Int32Array, Int32Array, list[FloatArray]]:
    """Each pair that any table has, lower cell first, and each table's sum for it either way."""
    one = np.concatenate([table.first for table in tables], dtype=np.int32)
    other = np.concatenate([table.second for table in tables], dtype=np.int32)
    low, high = np.minimum(one, other), np.maximum(one, other)
    rows, samples = _number_pairs(high, *sorted_by(low, cells))
    parts = np.split(rows, np.cumsum([len(table.values) for table in tables[:-1]]))
    sums = [
        np.bincount(part, table.values, len(samples)).astype(np.float64, copy=False)
        for part, table in zip(parts, tables, strict=True)
    ]
    return low[samples], high[samples], sums


@kernel
def _number_pairs(
    high: Int32Array, order: Int32Array, starts: Int32Array
) -> tuple[Int32Array, Int32Array]:
    """For entries ordered by their lower cell: a number for each one's pair, and one of each."""
    rows, samples = np.empty(len(high), np.int32), np.empty(len(high), np.int32)
    row_of, count = np.zeros(len(starts), np.int32), 0
    for low in range(len(starts) - 1):
        begun = count
        for at in range(starts[low], starts[low + 1]):
            entry = order[at]
            if row_of[high[entry]] <= begun:
                samples[count] = entry
                count += 1
                row_of[high[entry]] = count
            rows[entry] = row_of[high[entry]] - 1
    return rows, samples[:count]


def _keys(first: Int32Array, second: Int32Array) -> Int64Array:
    return first.astype(np.int64) << 32 | second


@kernel(nogil=True)
def _sum_runs(keys: Int64Array, values: FloatArray) -> tuple[Int32Array, Int32Array, FloatArray]:
    first, second = np.empty(len(keys), np.int32), np.empty(len(keys), np.int32)
    sums, count = np.zeros(len(keys)), 0
    for i in range(len(keys)):
        count += i == 0 or keys[i] != keys[i - 1]
        first[count - 1], second[count - 1] = keys[i] >> 32, keys[i] & 0xFFFFFFFF
        sums[count - 1] += values[i]
    return first[:count].copy(), second[:count].copy(), sums[:count].copy()


@kernel(nogil=True)
def _merge(
    a1: Int32Array, a2: Int32Array, a: FloatArray, b1: Int32Array, b2: Int32Array, b: FloatArray
) -> tuple[Int32Array, Int32Array, FloatArray]:
    room = len(a) + len(b)
    first, second, values = np.empty(room, np.int32), np.empty(room, np.int32), np.empty(room)
    i = j = count = 0
    while i < len(a) or j < len(b):
        key_a = np.int64(a1[i]) << 32 | a2[i] if i < len(a) else 1 << 62
        key_b = np.int64(b1[j]) << 32 | b2[j] if j < len(b) else 1 << 62
        key, value = min(key_a, key_b), 0.0
        if key_a == key:
            value += a[i]
            i += 1
        if key_b == key:
            value += b[j]
            j += 1
        first[count], second[count], values[count] = key >> 32, key & 0xFFFFFFFF, value
        count += abs(value) >= _NEGLIGIBLE
    return first[:count].copy(), second[:count].copy(), values[:count].copy()
