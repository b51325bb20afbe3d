"""Side-connected groups of cells, on a table of neighbours (`World.sides`)."""

import numpy as np

from zonemesh.arrays import Int32Array, Mask, Owners
from zonemesh.kernels import kernel


@kernel
def group_labels(sides: Int32Array, among: Mask, owners: Owners) -> Int32Array:
    """A number from 0 for each connected group of cells with one owner; −1 outside `among`."""
    labels = np.full(len(owners), -1, np.int32)
    stack = np.empty(len(owners), np.int32)
    count = 0
    for start in range(len(owners)):
        if labels[start] >= 0 or not among[start]:
            continue
        labels[start] = count
        stack[0], depth = start, 1
        while depth:
            depth -= 1
            for near in sides[stack[depth]]:
                if near >= 0 and among[near] and labels[near] < 0 and owners[near] == owners[start]:
                    labels[near] = count
                    stack[depth] = near
                    depth += 1
        count += 1
    return labels


@kernel(inline="always")
def can_leave(sides: Int32Array, owners: Owners, cell: int) -> bool:
    """Whether a cell's group stays in one piece, and not empty, without it.

    Only the eight cells around it are read, so a way round further off goes unseen.
    """
    owner = owners[cell]
    arms = joints = 0
    for side in range(4):
        near = sides[cell, side]
        if near < 0 or owners[near] != owner:
            continue
        arms += 1
        turn = (side + 1) & 3
        beside, corner = sides[cell, turn], sides[near, turn]
        if beside >= 0 and corner >= 0 and sides[beside, side] == corner:
            joints += owners[beside] == owner and owners[corner] == owner
    return arms > 0 and arms - joints <= 1
