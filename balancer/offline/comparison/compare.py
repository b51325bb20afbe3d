"""Every strategy on every case with every seed."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from zonemesh.balancer.model.scores import HANDOFF_COST
from zonemesh.balancer.offline.cases import Case, case_from
from zonemesh.balancer.offline.comparison.results import CaseInfo, Comparison, Run
from zonemesh.balancer.offline.comparison.runs import play
from zonemesh.balancer.offline.comparison.workers import Progress, run_all, usable_cores
from zonemesh.balancer.offline.scenarios.registry import is_scenario
from zonemesh.balancer.offline.simulator import planner_for
from zonemesh.balancer.strategies.contract import Strategy
from zonemesh.balancer.strategies.registry import strategy_from
from zonemesh.errors import InputError
from zonemesh.world.grid import Setup


@dataclass(frozen=True)
class Source:
    """How to make a case, in a form small enough to send to another process."""

    name: str
    case: Callable[..., Case]
    """Is called with `seed=`."""
    seeded: bool
    """Whether the seed changes the movement. A trace's loads serve all seeds."""


def compare(
    sources: Iterable[str | Path],
    strategies: Iterable[str] | Mapping[str, Strategy],
    seeds: Iterable[int] = range(3),
    *,
    setup: Setup | None = None,
    handoff_cost: float = HANDOFF_COST,
    jobs: int | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> Comparison:
    """Strategies, as text or by label, on scenarios' names and traces' paths.

    `options` shape the cases, as for `case_from`. Unless `jobs` is 1 the work goes to other
    processes, one a core, so a script must call this under `if __name__ == "__main__"`.
    """
    texts = list(dict.fromkeys(map(str, [sources] if isinstance(sources, str | Path) else sources)))
    names = Counter(Path(text).name for text in texts)
    made = [
        Source(
            Path(text).name if names[Path(text).name] == 1 else text,
            partial(case_from, text, setup, **options),
            is_scenario(text),
        )
        for text in texts
    ]
    if not isinstance(strategies, Mapping):
        written = [strategies] if isinstance(strategies, str) else strategies
        strategies = {text: strategy_from(text) for text in written}
    return compare_sources(made, strategies, seeds, handoff_cost, jobs, progress)


def compare_sources(
    sources: Sequence[Source],
    strategies: Mapping[str, Strategy],
    seeds: Iterable[int],
    handoff_cost: float = HANDOFF_COST,
    jobs: int | None = None,
    progress: Progress | None = None,
) -> Comparison:
    """As `compare`, for cases that each have a world or options of their own."""
    seeds = list(dict.fromkeys(seeds))
    if not (sources and strategies and seeds):
        raise InputError("a comparison needs at least one case, one strategy and one seed")
    if not 0 <= handoff_cost < math.inf:
        raise InputError(f"the handoff cost must be a number from 0, not {handoff_cost}")
    batches = [
        (
            source,
            [(label, strategy, seed) for seed in some for label, strategy in strategies.items()],
        )
        # Traces go first, so that a bad file ends the comparison before much is spent.
        for source in sorted(sources, key=lambda source: source.seeded)
        for some in ([[seed] for seed in seeds] if source.seeded else [seeds])
    ]
    # A batch's loads are computed again only where cores would otherwise stand idle.
    parts = max(1, (jobs or usable_cores()) // len(batches))
    tasks = [
        partial(_runs, source, entries[part::parts], handoff_cost)
        for source, entries in batches
        for part in range(min(parts, len(entries)))
    ]
    names, labels = [source.name for source in sources], list(strategies)
    runs = [run for batch in run_all(tasks, jobs, progress) for run in batch]
    runs.sort(key=lambda run: (names.index(run.case), labels.index(run.strategy), run.seed))
    return Comparison(runs, handoff_cost)


def _runs(
    source: Source,
    entries: Sequence[tuple[str, Strategy, int]],
    handoff_cost: float,
    progress: Progress,
) -> list[Run]:
    case = source.case(seed=entries[0][2])
    seconds = (case.frame_count - 1) * case.timing.step
    info = CaseInfo(case.setup, case.timing, seconds, source.seeded, case.fitted, case.notes)
    planners = [planner_for(strategy, seed) for _, strategy, seed in entries]
    results = play(case, planners, progress, handoff_cost)
    return [
        Run(source.name, info, label, seed, result)
        for (label, _, seed), result in zip(entries, results, strict=True)
    ]
