"""Each server's share of the load: written into a report, checked, and added up."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from zonemesh.arrays import FloatArray, Int32Array
from zonemesh.balancer.model.load import Load, Outlook
from zonemesh.balancer.model.pairs import CellPairs
from zonemesh.errors import InputError
from zonemesh.services.protocol.stubs import balancer_pb2 as pb

_LARGEST_VALUE = 1e15

Table = tuple[Int32Array, Int32Array, FloatArray]


def load_message(load: Load, busy: float = 0.0) -> pb.Load:
    cells = np.flatnonzero(load.heads)
    message = pb.Load(
        cells=cells.tolist(),
        weights=load.weights[cells].tolist(),
        heads=load.heads[cells].tolist(),
        pairs=load.pairs,
        links=_pairs_message(load.links),
        flows=_pairs_message(load.flows),
        busy=busy,
    )
    if outlook := load.outlook:
        later = np.flatnonzero(outlook.later_heads)
        message.outlook.soon.CopyFrom(load_message(outlook.soon))
        message.outlook.later_cells.extend(later.tolist())
        message.outlook.later_heads.extend(outlook.later_heads[later].tolist())
    return message


@dataclass(frozen=True, eq=False)
class LoadReport:
    """A load as short lists: one server covers little of a large world."""

    cells: Int32Array
    weights: FloatArray
    heads: FloatArray
    pairs: float
    links: Table
    flows: Table
    busy: float
    soon: "LoadReport | None" = None
    later: tuple[Int32Array, FloatArray] | None = None

    @staticmethod
    def of(message: pb.Load, cell_count: int) -> "LoadReport":
        """The checked content of a report, which any program may have written."""
        share = _present(message, cell_count)
        if not message.HasField("outlook"):
            return share
        outlook = message.outlook
        _check_lengths(outlook.later_cells, outlook.later_heads)
        later = _cells(outlook.later_cells, cell_count), _amounts(outlook.later_heads)
        return replace(share, soon=_present(outlook.soon, cell_count), later=later)


def total_load(shares: Sequence[LoadReport], cell_count: int) -> Load:
    """The world's load. A server with no outlook is taken to stay as it is."""
    if not shares:
        return Load.empty(cell_count)
    load = _sum(shares, cell_count)
    if not any(share.soon for share in shares):
        return load
    soon = _sum([share.soon or share for share in shares], cell_count)
    later = _by_cell([share.later or (share.cells, share.heads) for share in shares], cell_count)
    return replace(load, outlook=Outlook(soon, later))


def _sum(shares: Sequence[LoadReport], cell_count: int) -> Load:
    weights = _by_cell([(share.cells, share.weights) for share in shares], cell_count)
    heads = _by_cell([(share.cells, share.heads) for share in shares], cell_count)
    one, other, values = map(np.concatenate, zip(*(share.links for share in shares), strict=True))
    links = CellPairs.summed(np.minimum(one, other), np.maximum(one, other), values)
    moves = map(np.concatenate, zip(*(share.flows for share in shares), strict=True))
    pairs = max(sum(share.pairs for share in shares), float(values.sum()))
    return Load(weights, heads, pairs, links, CellPairs.summed(*moves))


def _by_cell(parts: list[tuple[Int32Array, FloatArray]], cell_count: int) -> FloatArray:
    cells, values = map(np.concatenate, zip(*parts, strict=True))
    return np.bincount(cells, values, cell_count).astype(np.float64, copy=False)


def _present(message: pb.Load, cell_count: int) -> LoadReport:
    def table(pairs: pb.CellPairs) -> Table:
        _check_lengths(pairs.first, pairs.second, pairs.values)
        ends = _cells(pairs.first, cell_count), _cells(pairs.second, cell_count)
        return *ends, _amounts(pairs.values)

    _check_lengths(message.cells, message.weights, message.heads)
    pairs, busy = _amounts([message.pairs, message.busy]).tolist()
    by_cell = _cells(message.cells, cell_count), _amounts(message.weights), _amounts(message.heads)
    return LoadReport(*by_cell, pairs, table(message.links), table(message.flows), busy)


def _pairs_message(pairs: CellPairs) -> pb.CellPairs:
    return pb.CellPairs(
        first=pairs.first.tolist(), second=pairs.second.tolist(), values=pairs.values.tolist()
    )


def _check_lengths(*lists: Sequence[float]) -> None:
    if len({len(listed) for listed in lists}) > 1:
        raise InputError("a load has lists of different lengths")


def _cells(listed: Sequence[int], cell_count: int) -> Int32Array:
    cells = np.array(listed, np.uint32)
    if len(cells) and cells.max() >= cell_count:
        raise InputError(f"a load names cell {cells.max()}, and the world has {cell_count}")
    return cells.view(np.int32)


def _amounts(listed: Sequence[float]) -> FloatArray:
    amounts = np.array(listed, np.float64)
    if len(amounts) and not 0 <= amounts.min() <= amounts.max() < _LARGEST_VALUE:
        raise InputError("a load has a number that is negative or not finite")
    return amounts
