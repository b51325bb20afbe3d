"""Between the balancer's protocol messages and the arrays that the code works on."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from balancer.arrays import Floats, Ints, Owners
from balancer.errors import InputError
from balancer.load import Load
from balancer.pairs import CellPairs
from balancer.world import World
from services.stubs import balancer_pb2 as pb

_LARGEST_VALUE = 1e15


@dataclass(frozen=True, eq=False)
class Plan:
    epoch: int
    servers: tuple[pb.Server, ...]
    """Every live cell server."""
    owners: Owners
    """Indexes into `servers`, which hold for this plan only."""
    generation: str

    @staticmethod
    def of(message: pb.Plan) -> "Plan":
        owners = np.array(message.owners, np.int32)
        return Plan(message.epoch, tuple(message.servers), owners, message.generation)

    def message(self) -> pb.Plan:
        owners = self.owners.tolist()
        return pb.Plan(
            epoch=self.epoch, servers=self.servers, owners=owners, generation=self.generation
        )


def world_message(world: World) -> pb.World:
    message = pb.World(
        columns=world.columns,
        rows=world.rows,
        cell_size=world.cell_size,
        view_radius=world.view_radius,
        origin_x=world.origin[0],
        origin_y=world.origin[1],
    )
    if world.ground is not None:
        message.ground.height, message.ground.width = world.ground.shape
        message.ground.walkable = np.packbits(world.ground).tobytes()
    return message


def world_of(message: pb.World) -> World:
    ground = None
    if message.HasField("ground"):
        height, width = message.ground.height, message.ground.width
        bits = np.unpackbits(np.frombuffer(message.ground.walkable, np.uint8), count=height * width)
        ground = bits.reshape(height, width).astype(bool)
    origin = message.origin_x, message.origin_y
    grid = message.columns, message.rows, message.cell_size, message.view_radius
    return World(*grid, origin, ground)


def load_message(load: Load, busy: float = 0.0) -> pb.Load:
    cells = np.flatnonzero(load.heads)
    return pb.Load(
        cells=cells.tolist(),
        weights=load.weights[cells].tolist(),
        heads=load.heads[cells].tolist(),
        pairs=load.pairs,
        links=_pairs_message(load.links),
        flows=_pairs_message(load.flows),
        busy=busy,
    )


@dataclass(frozen=True, eq=False)
class Share:
    """One server's part of the load, as short lists: it covers little of a large world."""

    cells: Ints
    weights: Floats
    heads: Floats
    pairs: float
    links: tuple[Ints, Ints, Floats]
    flows: tuple[Ints, Ints, Floats]
    busy: float

    @staticmethod
    def of(message: pb.Load, cell_count: int) -> "Share":
        """The checked content of a report, which any program may have written."""

        def cells(listed: Sequence[int]) -> Ints:
            found = np.array(listed, np.int64)
            if found.max(initial=0) >= cell_count:
                raise InputError(f"a load names cell {found.max()}; the world has {cell_count}")
            return found.astype(np.int32)

        def table(pairs: pb.CellPairs) -> tuple[Ints, Ints, Floats]:
            _check_lengths(pairs.first, pairs.second, pairs.values)
            return cells(pairs.first), cells(pairs.second), _amounts(pairs.values)

        _check_lengths(message.cells, message.weights, message.heads)
        pairs, busy = _amounts([message.pairs, message.busy]).tolist()
        by_cell = cells(message.cells), _amounts(message.weights), _amounts(message.heads)
        return Share(*by_cell, pairs, table(message.links), table(message.flows), busy)


def total_load(shares: Sequence[Share], cell_count: int) -> Load:
    if not shares:
        return Load.empty(cell_count)
    cells = np.concatenate([share.cells for share in shares])
    weights, heads = np.zeros((2, cell_count))
    np.add.at(weights, cells, np.concatenate([share.weights for share in shares]))
    np.add.at(heads, cells, np.concatenate([share.heads for share in shares]))
    one, other, values = map(np.concatenate, zip(*(share.links for share in shares), strict=True))
    links = CellPairs.summed(np.minimum(one, other), np.maximum(one, other), values)
    moves = map(np.concatenate, zip(*(share.flows for share in shares), strict=True))
    pairs = max(sum(share.pairs for share in shares), float(values.sum()))
    return Load(weights, heads, pairs, links, CellPairs.summed(*moves))


def _pairs_message(pairs: CellPairs) -> pb.CellPairs:
    return pb.CellPairs(
        first=pairs.first.tolist(), second=pairs.second.tolist(), values=pairs.values.tolist()
    )


def _check_lengths(*lists: Sequence[float]) -> None:
    if len({len(listed) for listed in lists}) > 1:
        raise InputError("a load has lists of different lengths")


def _amounts(listed: Sequence[float]) -> Floats:
    amounts = np.array(listed, np.float64)
    if not 0 <= amounts.min(initial=0) <= amounts.max(initial=0) < _LARGEST_VALUE:
        raise InputError("a load has a number that is negative or not finite")
    return amounts
