"""Runs every strategy on every case with every seed, in batches that share a case's loads."""

import itertools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from zonemesh.balancer.model.scores import HANDOFF_COST
from zonemesh.balancer.offline.cases import Case
from zonemesh.balancer.offline.comparison.journal import Journal, fingerprint
from zonemesh.balancer.offline.comparison.results import CaseInfo, Comparison, Run
from zonemesh.balancer.offline.comparison.runs import Failure, Result, play
from zonemesh.balancer.offline.comparison.workers import Progress, run_all, usable_cores
from zonemesh.balancer.offline.simulator import planner_for
from zonemesh.balancer.strategies.contract import Strategy
from zonemesh.errors import InputError
from zonemesh.text import print_comments

_LARGEST_BATCH = 12
"""The most runs that share one pass over the loads, and so that one process loses if stopped."""

_Entry = tuple[str, int]
"""A strategy's label and a seed."""


@dataclass(frozen=True)
class Source:
    """How to make a case, in a form small enough to send to another process."""

    name: str
    case: Callable[..., Case]
    """Is called with `seed=`."""
    seeded: bool
    """Whether the seed changes the movement. If not, one pass over the loads can serve many."""
    is_short: bool = False
    """Whether a pass is so quick that each seed may have its own all the same."""
    content: object = None
    """Whatever decides the movement and the world, for a journal's keys."""


def compare_sources(
    sources: Sequence[Source],
    strategies: Mapping[str, Strategy],
    seeds: Iterable[int],
    handoff_cost: float = HANDOFF_COST,
    jobs: int | None = None,
    progress: Progress | None = None,
    journal: Journal | None = None,
    keep_plans: bool = False,
) -> Comparison:
    """Make all runs, apart from those in `journal`, to which each is added as it ends."""
    seeds = list(dict.fromkeys(seeds))
    if not (sources and strategies and seeds):
        raise InputError("a comparison needs at least one case, one strategy and one seed")
    check_handoff_cost(handoff_cost)
    entries = [(label, seed) for seed in seeds for label in strategies]
    results: dict[tuple[str, str, int], Result | Failure] = {}
    keys = {}
    if journal:
        keys = _keys(sources, strategies, seeds, (handoff_cost, keep_plans))
        stored = journal.read()
        results = {run: stored[key] for run, key in keys.items() if key in stored}
        if results:
            print_comments([f"Going on from {len(results):,} of {len(keys):,} runs, made earlier."])
    missing = [(each, [e for e in entries if (each.name, *e) not in results]) for each in sources]
    batches = _batches(missing, jobs or usable_cores())
    infos: dict[tuple[str, int], CaseInfo] = {}

    def keep(index: int, done: tuple[CaseInfo, list[Result | Failure]]) -> None:
        source, batch = batches[index]
        for (label, seed), result in zip(batch, done[1], strict=True):
            infos[source.name, seed], results[source.name, label, seed] = done[0], result
            if journal and isinstance(result, Result):
                journal.add(keys[source.name, label, seed], result)

    tasks = [
        partial(
            _play,
            source,
            [(strategies[label], seed) for label, seed in batch],
            handoff_cost,
            keep_plans,
        )
        for source, batch in batches
    ]
    run_all(tasks, jobs, progress, keep)
    first, order = (
        min(seeds),
        itertools.product([s.name for s in sources], strategies, sorted(seeds)),
    )
    cases = {
        each.name: infos.get((each.name, first)) or CaseInfo.of(each.case(seed=first), each.seeded)
        for each in sources
    }
    return Comparison([Run(*run, results[run]) for run in order], cases, handoff_cost)


def check_handoff_cost(cost: float) -> None:
    if not 0 <= cost < math.inf:
        raise InputError(f"the handoff cost must be a number from 0, not {cost}")


def _keys(
    sources: Sequence[Source], strategies: Mapping[str, Strategy], seeds: list[int], rest: object
) -> dict[tuple[str, str, int], str]:
    by_case = {source.name: fingerprint(source.content, rest) for source in sources}
    by_strategy = {label: fingerprint(strategy) for label, strategy in strategies.items()}
    return {
        (case, label, seed): f"{by_case[case]}-{by_strategy[label]}-{seed}"
        for case, label, seed in itertools.product(by_case, by_strategy, seeds)
    }


def _batches(
    missing: list[tuple[Source, list[_Entry]]], processes: int
) -> list[tuple[Source, list[_Entry]]]:
    groups = []
    for source, entries in missing:
        by_seed = source.seeded or source.is_short
        for _, group in itertools.groupby(entries, lambda entry: by_seed and entry[1]):  # noqa: B023
            groups.append((source, list(group)))
    # Groups are split further only where cores would otherwise stand idle.
    least = max(1, processes // max(len(groups), 1))
    batches = []
    for source, entries in groups:
        parts = min(max(least, math.ceil(len(entries) / _LARGEST_BATCH)), len(entries))
        batches += [(source, entries[part::parts]) for part in range(parts)]
    return batches


def _play(
    source: Source,
    entries: Sequence[tuple[Strategy, int]],
    handoff_cost: float,
    keep_plans: bool,
    progress: Progress,
) -> tuple[CaseInfo, list[Result | Failure]]:
    case = source.case(seed=entries[0][1])
    planners = [planner_for(strategy, seed) for strategy, seed in entries]
    return CaseInfo.of(case, source.seeded), play(
        case, planners, progress, handoff_cost, keep_plans
    )
