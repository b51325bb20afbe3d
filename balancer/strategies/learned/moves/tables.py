"""The tables by cell and by pair of cells from which a move's changes are added up."""

from typing import NamedTuple

from zonemesh.arrays import Float32Array, Int32Array

LATEST, SOON, LATER, LASTING, UNREST, AREA, FORCED = range(7)
"""Columns of `Tables.cells`: the cell's share of the load by four forecasts, the mean square
change of that share between plans, the number 1, and the waste of handing its avatars off."""
SOON_LINKS, LASTING_LINKS, SOON_FLOWS, LASTING_FLOWS, LIKELY_FLOWS, SIDE, TRAFFIC = range(7)
"""Columns of `Tables.pairs`: the waste of separating the pair by five estimates, 1 if the cells
touch, and the mean square share of the load that walks between them from one plan to the next."""


class Tables(NamedTuple):
    """The part of a snapshot that `ppo` reads, in a form that kernels take."""

    sides: Int32Array
    islands: Int32Array
    columns: int
    cells: Float32Array
    pairs: Float32Array
    starts: Int32Array
    """The pairs of cell c are entries starts[c]:starts[c + 1] of `others` and `rows`."""
    others: Int32Array
    rows: Int32Array
    """For each entry, its row of `pairs`."""
    every: float
    avatars: float
    crossings: float
    """The cells that an avatar enters in a second."""
