"""Park, Kim and Cho's experiment (2019): the fragments left by dividing a world from nothing."""

import statistics
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial

import numpy as np

from zonemesh.arrays import NOBODY, Owners
from zonemesh.balancer.model.placement import filled
from zonemesh.balancer.model.scores import fragments, peak
from zonemesh.balancer.model.snapshot import Snapshot
from zonemesh.balancer.offline.comparison.tables import table
from zonemesh.balancer.offline.comparison.workers import Progress
from zonemesh.balancer.offline.papers.park_setting import park_snapshot
from zonemesh.balancer.strategies.contract import Strategy
from zonemesh.balancer.strategies.learned.policy_file import SHIPPED
from zonemesh.balancer.strategies.learned.ppo_walker import PpoWalker, walk_division
from zonemesh.balancer.strategies.planning import proposal
from zonemesh.balancer.strategies.published.cell_graph import CellGraph
from zonemesh.balancer.strategies.published.progrega import Progrega, grow_region

_DESCRIBED = "ProGReGA as Park et al. describe it"
_ORIGINAL = "ProGReGA as first published"
_PAPER_REWARD = "ppo-walker with the paper's reward"

PUBLISHED = {
    _DESCRIBED: ("33.2 (15–67)", "15.2 (8–21)"),
    _ORIGINAL: ("33.2 (15–67)", "15.2 (8–21)"),
    _PAPER_REWARD: ("13.85 (7–29)", "6.1 (4–11)"),
    "ppo-walker": ("13.85 (7–29)", "6.1 (4–11)"),
}
"""Fragment cells and groups: the mean and range of the 20 runs that they published."""


@dataclass(frozen=True)
class Division:
    """The figures of one division of the world."""

    fragments: int
    fragment_groups: int
    unowned: int
    idle_servers: int
    peak: float


@dataclass(frozen=True)
class Findings:
    """Each method's divisions, one for each seed."""

    seeds: list[int]
    divisions: dict[str, list[Division]]

    def as_dict(self) -> dict[str, object]:
        return {**asdict(self), "published": PUBLISHED}

    def text(self) -> str:
        header = ["Method", "Fragment cells", "theirs", "Fragment groups", "theirs"]
        header += ["Unowned cells", "Runs with an idle server", "Peak"]
        rows = []
        for name, runs in self.divisions.items():
            cells, groups = PUBLISHED.get(name, ("", ""))
            rows.append(
                [
                    name,
                    _mean_and_range([run.fragments for run in runs]),
                    cells,
                    _mean_and_range([run.fragment_groups for run in runs]),
                    groups,
                    f"{statistics.fmean(run.unowned for run in runs):.1f}",
                    str(sum(run.idle_servers > 0 for run in runs)),
                    f"{statistics.fmean(run.peak for run in runs):.2f}",
                ]
            )
        return (
            f"Park, Kim and Cho, 2019: mean (range), divisions: {len(self.seeds)}, none left out. "
            f"Theirs are 20 runs of 40.\n\n{table(header, rows)}\n\n"
            "ppo-walker's own reward adds two terms to the paper's: for jumps, and for splits."
        )


def reproduce(
    seeds: Sequence[int], further: Mapping[str, Strategy], progress: Progress | None = None
) -> Findings:
    """One division a seed by both readings of ProGReGA, the paper's agent, and `further`."""
    further = {_PAPER_REWARD: PpoWalker(policy=str(SHIPPED / "ppo-walker-paper.json")), **further}
    divisions: dict[str, list[Division]] = {}
    for index, seed in enumerate(seeds):
        methods: dict[str, Callable[[Snapshot], Owners]] = {
            _DESCRIBED: as_described,
            _ORIGINAL: as_first_published,
            **{name: partial(_divide_with, strategy, seed) for name, strategy in further.items()},
        }
        snapshot = park_snapshot(seed)
        for name, method in methods.items():
            divisions.setdefault(name, []).append(_measure_division(snapshot, method(snapshot)))
        if progress:
            progress((index + 1) / len(seeds))
    return Findings(list(seeds), divisions)


def as_described(snapshot: Snapshot) -> Owners:
    """Growth by sides only, to a share of what remains, with no jump. It leaves cells unowned."""
    world, capacities = snapshot.world, snapshot.capacities
    graph = replace(CellGraph.of(world, snapshot.latest), neighbours=world.sides)
    owners = np.full(world.cells, NOBODY, np.int32)
    cells = graph.heaviest_first(world.open)
    servers = np.argsort(-capacities, kind="stable")
    for turn, server in enumerate(servers):
        part = capacities[server] / capacities[servers[turn:]].sum()
        share = graph.weights[owners == NOBODY].sum() * part
        grow_region(graph, owners, cells, server, share, jump=False)
    return owners


def as_first_published(snapshot: Snapshot) -> Owners:
    """Bezerra and Geyer's growth over the whole world, without their other two phases."""
    world, capacities = snapshot.world, snapshot.capacities
    graph, owners = CellGraph.of(world, snapshot.latest), np.full(world.cells, NOBODY, np.int32)
    Progrega().divide(graph, capacities, owners, np.arange(snapshot.servers, dtype=np.int32))
    return filled(world, graph.weights, capacities, owners)


def _divide_with(strategy: Strategy, seed: int, snapshot: Snapshot) -> Owners:
    if isinstance(strategy, PpoWalker):  # judged as in the paper, before idle servers are seeded
        return walk_division(strategy.network, snapshot, seed)
    return proposal(strategy, snapshot, seed)


def _measure_division(snapshot: Snapshot, owners: Owners) -> Division:
    return Division(
        *fragments(snapshot.world, owners),
        int((owners == NOBODY).sum()),
        snapshot.servers - len(np.unique(owners[owners != NOBODY])),
        peak(snapshot.latest.weights, owners, snapshot.capacities),
    )


def _mean_and_range(counts: Sequence[int]) -> str:
    return f"{statistics.fmean(counts):.1f} ({min(counts)}–{max(counts)})"
