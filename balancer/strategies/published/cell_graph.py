"""The world as Bezerra and Geyer see it: weighted cells, each with eight neighbours."""

from dataclasses import dataclass

import numpy as np

from zonemesh.arrays import FloatArray, Int32Array, Mask
from zonemesh.balancer.model.load import Load
from zonemesh.kernels import kernel
from zonemesh.world.grid import World

Links = tuple[Int32Array, Int32Array, FloatArray]
"""(starts, others, values), as `CellPairs.by_cell` gives them."""


@dataclass(frozen=True, eq=False)
class CellGraph:
    """The cells' weights, neighbours and links, in the form that the kernels read."""

    world: World
    weights: FloatArray
    neighbours: Int32Array
    """A row for each cell, padded with −1."""
    links: Links

    @staticmethod
    def of(world: World, load: Load) -> "CellGraph":
        links = load.links.by_cell(world.cells)
        return CellGraph(world, load.weights, _with_corners(world.sides), links)

    def heaviest_first(self, among: Mask) -> Int32Array:
        cells = np.flatnonzero(among)
        return cells[np.argsort(-self.weights[cells], kind="stable")].astype(np.int32)


@kernel(inline="always")
def link_between(links: Links, cell: int, other: int) -> float:
    starts, others, values = links
    for entry in range(starts[cell], starts[cell + 1]):
        if others[entry] == other:
            return values[entry]
    return 0.0


@kernel
def _with_corners(sides: Int32Array) -> Int32Array:
    """The four sides, then each diagonal cell that one can walk to through either of two sides."""
    neighbours = np.full((len(sides), 8), -1, np.int32)
    for cell in range(len(sides)):
        for side in range(4):
            turn = (side + 1) & 3
            ahead, beside = sides[cell, side], sides[cell, turn]
            neighbours[cell, side] = ahead
            neighbours[cell, 4 + side] = max(
                sides[ahead, turn] if ahead >= 0 else -1, sides[beside, side] if beside >= 0 else -1
            )
    return neighbours
