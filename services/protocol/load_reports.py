"""Cell servers' load reports: how they are written, checked and added up."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from zonemesh.arrays import FloatArray, Int32Array, Owners
from zonemesh.balancer.model.load import Load, Outlook
from zonemesh.balancer.model.pairs import CellPairs
from zonemesh.errors import InputError
from zonemesh.services.protocol.stubs import balancer_pb2 as pb

_LARGEST_VALUE = 1e15
_LEAST_CAPACITY = 1.0

PairLists = tuple[Int32Array, Int32Array, FloatArray]


class OwnerCounts(NamedTuple):
    """What a server knows because it knows each avatar's owner."""

    split_pairs: float
    """Half of the pairs in view that have one own avatar and one ghost."""
    forced: int
    """This and `walked` are the handoffs of this incarnation so far."""
    walked: int


class MeasuredLoad(NamedTuple):
    """Processor time, in milliseconds a second."""

    costs: FloatArray
    """By cell. In a LoadReport, for each of its `cells`."""
    capacity: float


def load_message(
    load: Load,
    busy: float = 0.0,
    counts: OwnerCounts | None = None,
    measured: MeasuredLoad | None = None,
) -> pb.Load:
    """`busy` is a tick's time ÷ the time between ticks."""
    cells = np.flatnonzero(load.heads)
    message = pb.Load(
        cells=cells.tolist(),
        weights=load.weights[cells].tolist(),
        heads=load.heads[cells].tolist(),
        pairs=load.pairs,
        links=_pairs_message(load.links),
        flows=_pairs_message(load.flows),
        busy=busy,
        owner_counts=counts and counts._asdict(),
        measured=measured and {"costs": measured.costs[cells], "capacity": measured.capacity},
    )
    if outlook := load.outlook:
        later = np.flatnonzero(outlook.later_heads)
        message.outlook.soon.CopyFrom(load_message(outlook.soon))
        message.outlook.later_cells.extend(later.tolist())
        message.outlook.later_heads.extend(outlook.later_heads[later].tolist())
    return message


@dataclass(frozen=True, eq=False)
class LoadReport:
    """One server's load, as lists of only the cells that it has avatars in."""

    cells: Int32Array
    weights: FloatArray
    heads: FloatArray
    pairs: float
    links: PairLists
    flows: PairLists
    busy: float
    owner_counts: OwnerCounts | None = None
    measured: MeasuredLoad | None = None
    soon: "LoadReport | None" = None
    later: tuple[Int32Array, FloatArray] | None = None

    @staticmethod
    def parse(message: pb.Load, cell_count: int) -> "LoadReport":
        """The checked content of a report, which any program may have written."""
        report = _parse_without_outlook(message, cell_count)
        if message.HasField("owner_counts"):
            counts = message.owner_counts
            (split,) = _checked_amounts([counts.split_pairs]).tolist()
            report = replace(report, owner_counts=OwnerCounts(split, counts.forced, counts.walked))
        if message.HasField("measured"):
            costs, capacity = message.measured.costs, message.measured.capacity
            _check_lengths(message.cells, costs)
            capacity = max(_checked_amounts([capacity]).item(), _LEAST_CAPACITY)
            report = replace(report, measured=MeasuredLoad(_checked_amounts(costs), capacity))
        if not message.HasField("outlook"):
            return report
        outlook = message.outlook
        _check_lengths(outlook.later_cells, outlook.later_heads)
        later = (
            _checked_cells(outlook.later_cells, cell_count),
            _checked_amounts(outlook.later_heads),
        )
        return replace(report, soon=_parse_without_outlook(outlook.soon, cell_count), later=later)

    @cached_property
    def in_costs(self) -> "LoadReport":
        """The report with measured costs in place of its weights. Without any, itself."""
        if self.measured is None:
            return self
        costs, soon = self.measured.costs, self.soon
        if soon and self.weights.any():
            # Each cell keeps its cost per weight. One that is empty now gets the server's mean.
            count = max(self.cells.max(), soon.cells.max(initial=0)) + 1
            cost, weight = (np.bincount(self.cells, by, count) for by in (costs, self.weights))
            ratios = np.full(count, costs.sum() / self.weights.sum())
            np.divide(cost, weight, out=ratios, where=weight > 0)
            soon = replace(soon, weights=soon.weights * ratios[soon.cells])
        return replace(self, weights=costs, soon=soon)

    def split_pairs(self, owners: Owners) -> float:
        """Its half of the pairs in view across servers: as reported, or else by their cells."""
        if self.owner_counts:
            return self.owner_counts.split_pairs
        first, second, values = self.links
        return float(values[owners[first] != owners[second]].sum())


def total_load(reports: Sequence[LoadReport], cell_count: int) -> Load:
    """The world's load. A server with no outlook is taken to stay as it is."""
    if not reports:
        return Load.empty(cell_count)
    load = _sum(reports, cell_count)
    if not any(report.soon for report in reports):
        return load
    soon = _sum([report.soon or report for report in reports], cell_count)
    later = _sum_by_cell(
        [report.later or (report.cells, report.heads) for report in reports], cell_count
    )
    return replace(load, outlook=Outlook(soon, later))


def _sum(reports: Sequence[LoadReport], cell_count: int) -> Load:
    weights = _sum_by_cell([(report.cells, report.weights) for report in reports], cell_count)
    heads = _sum_by_cell([(report.cells, report.heads) for report in reports], cell_count)
    one, other, values = map(
        np.concatenate, zip(*(report.links for report in reports), strict=True)
    )
    links = CellPairs.summed(np.minimum(one, other), np.maximum(one, other), values)
    moves = map(np.concatenate, zip(*(report.flows for report in reports), strict=True))
    pairs = max(sum(report.pairs for report in reports), float(values.sum()))
    return Load(weights, heads, pairs, links, CellPairs.summed(*moves))


def _sum_by_cell(parts: list[tuple[Int32Array, FloatArray]], cell_count: int) -> FloatArray:
    cells, values = map(np.concatenate, zip(*parts, strict=True))
    return np.bincount(cells, values, cell_count).astype(np.float64, copy=False)


def _parse_without_outlook(message: pb.Load, cell_count: int) -> LoadReport:
    def table(pairs: pb.CellPairs) -> PairLists:
        _check_lengths(pairs.first, pairs.second, pairs.values)
        ends = _checked_cells(pairs.first, cell_count), _checked_cells(pairs.second, cell_count)
        return *ends, _checked_amounts(pairs.values)

    _check_lengths(message.cells, message.weights, message.heads)
    pairs, busy = _checked_amounts([message.pairs, message.busy]).tolist()
    by_cell = (
        _checked_cells(message.cells, cell_count),
        _checked_amounts(message.weights),
        _checked_amounts(message.heads),
    )
    return LoadReport(*by_cell, pairs, table(message.links), table(message.flows), busy)


def _pairs_message(pairs: CellPairs) -> pb.CellPairs:
    return pb.CellPairs(
        first=pairs.first.tolist(), second=pairs.second.tolist(), values=pairs.values.tolist()
    )


def _check_lengths(*lists: Sequence[float]) -> None:
    if len({len(listed) for listed in lists}) > 1:
        raise InputError("a load has lists of different lengths")


def _checked_cells(listed: Sequence[int], cell_count: int) -> Int32Array:
    cells = np.array(listed, np.uint32)
    if len(cells) and cells.max() >= cell_count:
        raise InputError(f"a load names cell {cells.max()}, and the world has {cell_count}")
    return cells.view(np.int32)


def _checked_amounts(listed: Sequence[float]) -> FloatArray:
    amounts = np.array(listed, np.float64)
    if len(amounts) and not 0 <= amounts.min() <= amounts.max() < _LARGEST_VALUE:
        raise InputError("a load has a number that is negative or not finite")
    return amounts
