"""METIS's multilevel graph partitioning (Karypis and Kumar), through pymetis."""

import ctypes
import importlib.util
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from zonemesh.arrays import NOBODY, FloatArray, Int32Array, Owners
from zonemesh.balancer.model.pairs import CellPairs
from zonemesh.balancer.model.placement import completed
from zonemesh.balancer.model.relabelling import relabelled
from zonemesh.balancer.model.snapshot import Snapshot
from zonemesh.balancer.strategies.contract import Strategy
from zonemesh.balancer.strategies.published.empty_servers import with_every_server
from zonemesh.errors import InputError
from zonemesh.world.grid import EAST, NORTH, World

# METIS takes whole numbers, and crashes on an edge of 0. Weights and links are each scaled to
# this mean per cell, and every cell and edge then gets 1 more.
_RESOLUTION = 200


@dataclass(frozen=True)
class Metis(Strategy):
    """Partitions the world afresh with METIS: few links cut, many handoffs. Needs the extra."""

    imbalance: float = 0.03
    """How far above its share METIS may fill a server."""
    tries: int = 1
    """METIS keeps the best of this many partitions."""
    kway: bool = False
    """Use k-way refinement, which alone keeps parts in one piece, even for 8 servers or fewer."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0.001 <= self.imbalance <= 10:
            raise InputError(f"imbalance must be from 0.001 to 10, but is {self.imbalance}")
        if not 1 <= self.tries <= 100:
            raise InputError(f"tries must be from 1 to 100, but is {self.tries}")
        if importlib.util.find_spec("pymetis") is None:
            raise InputError("metis needs pymetis: install Zonemesh with its extra, '.[metis]'")

    def propose(self, snapshot: Snapshot, seed: int) -> Owners:
        import pymetis

        world, load, capacities = snapshot.world, snapshot.latest, snapshot.capacities
        cells = np.flatnonzero(world.open)
        if len(cells) <= snapshot.servers or not load.weights.any():
            return completed(snapshot)
        starts, others, links = _edges(world, load.links).by_cell(len(cells))
        whole = pymetis.zero_copy_dtype()
        # The seed is fixed, since like loads then give like partitions, and fewer avatars move.
        options = pymetis.Options(
            contig=1, seed=0, ncuts=self.tries, ufactor=round(self.imbalance * 1000)
        )
        with _stdout_discarded():
            parts = pymetis.part_graph(
                snapshot.servers,
                pymetis.CSRAdjacency(starts.astype(whole), others.astype(whole)),
                vweights=(_scaled(load.weights[cells], len(cells)) + 1).astype(whole),
                eweights=links.astype(whole),
                tpwgts=(capacities / capacities.sum()).tolist(),
                recursive=False if self.kway else None,
                options=options,
            )
        owners = np.full(world.cells, NOBODY, np.int32)
        owners[cells] = parts.vertex_part
        # When a few cells hold most of the weight, METIS leaves some parts empty.
        owners = with_every_server(snapshot, owners)
        return relabelled(owners, snapshot.owners, load.heads, capacities)


def _scaled(values: FloatArray, cells: int) -> FloatArray:
    return np.rint(values * (_RESOLUTION * cells / (values.sum() or 1)))


def _edges(world: World, links: CellPairs) -> CellPairs:
    """Edges between open cells, numbered from 0: the links, and 1 for each side or bridge."""
    cells = np.flatnonzero(world.open)
    near = world.sides[cells][:, [EAST, NORTH]].T
    pairs = [(links.first, links.second), *((cells[n >= 0], n[n >= 0]) for n in near)]
    pairs.append(_bridges(world))
    number = np.cumsum(world.open, dtype=np.int32) - 1
    first, second = (number[np.concatenate(ends)] for ends in zip(*pairs, strict=True))
    values = np.ones(len(first))
    values[: len(links.values)] += _scaled(links.values, len(cells))
    return CellPairs.summed(first, second, values)


def _bridges(world: World) -> tuple[Int32Array, Int32Array]:
    """Pairs of cells that join the islands in a chain, as `contig` refuses a graph in pieces."""
    cells = np.flatnonzero(world.open).astype(np.int32)
    _, firsts = np.unique(world.islands[cells], return_index=True)
    firsts = firsts[firsts > 0]
    return cells[firsts - 1], cells[firsts]


@contextmanager
def _stdout_discarded() -> Iterator[None]:
    """METIS complains of lumpy weights with C's printf, which would spoil `--json`."""
    flush_c_streams = ctypes.CDLL(None).fflush
    flush_c_streams(None)
    with open(os.devnull, "wb") as nowhere:  # noqa: PTH123
        kept = os.dup(1)
        os.dup2(nowhere.fileno(), 1)
        try:
            yield
        finally:
            flush_c_streams(None)
            os.dup2(kept, 1)
            os.close(kept)
