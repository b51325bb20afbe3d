"""`zonemesh.simulate`: one strategy on one case, from Python."""

from typing import Any

from zonemesh.balancer.model.scores import HANDOFF_COST
from zonemesh.balancer.offline.cases import case_from
from zonemesh.balancer.offline.comparison.batches import check_handoff_cost
from zonemesh.balancer.offline.comparison.data_frames import SimulationResult, library_for
from zonemesh.balancer.offline.comparison.inputs import as_strategy
from zonemesh.balancer.offline.comparison.runs import Recorder
from zonemesh.balancer.offline.simulator import planner_for
from zonemesh.balancer.strategies.registry import DEFAULT
from zonemesh.text import print_comments
from zonemesh.world.grid import Setup


def simulate(
    source: Any,
    strategy: Any = DEFAULT,
    *,
    setup: Setup | None = None,
    seed: int = 0,
    handoff_cost: float = HANDOFF_COST,
    **options: Any,
) -> SimulationResult:
    """Score one strategy on a trace or a scenario, with no cluster.

    Args:
        source: a trace (a file, a folder, or a pandas or Polars data frame) or a scenario (its
            name, or a `Scenario` class or object).
        strategy: text such as "kdtree:tolerance=1.3", or a `Strategy` class or object.
        setup: a world and fleet from `read_setup`. The option `world` takes a file's path too.
        seed: for the scenario and the strategy.
        handoff_cost: the waste of one handoff per avatar-minute.
        options: as the command's: world, step and every; for a trace columns, where, start
            (`--from`), until, gap and interpolate; for a scenario size, avatars and seconds.

    Returns:
        The data frames `figures`, `series` and `plans`.

    Raises:
        InputError: a file or an argument is wrong.
    """
    check_handoff_cost(handoff_cost)
    planner = planner_for(as_strategy(strategy), seed)
    case = case_from(source, setup, seed=seed, **options)
    print_comments(case.comments)
    recorder = Recorder(case, planner, handoff_cost, keep_plans=True, every_frame=True)
    for load in case.loads():
        recorder.advance(load)
    result = recorder.result()
    print_comments([f"Note: {note}" for note in result.notes])
    return SimulationResult(result, case.setup, handoff_cost, library_for([source]))
