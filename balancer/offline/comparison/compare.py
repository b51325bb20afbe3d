"""`zonemesh.compare`: a whole study in one call."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from zonemesh.balancer.offline.comparison.data_frames import StudyResult
from zonemesh.balancer.offline.comparison.folder import output_folder
from zonemesh.balancer.offline.comparison.journal import Journal
from zonemesh.balancer.offline.comparison.study import resolve_study, run_study
from zonemesh.balancer.offline.comparison.workers import Progress
from zonemesh.world.grid import Setup


def compare(
    sources: Any,
    strategies: Any = None,
    seeds: int | Iterable[int] | None = None,
    *,
    setup: Setup | None = None,
    sweep: Mapping[str, Any] | None = None,
    best_tolerance: bool | None = None,
    handoff_cost: float | None = None,
    out: str | Path | None = None,
    jobs: int | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> StudyResult:
    """Run every strategy on every case with every seed.

    Args:
        sources: a study file; or one case, a list of them, or a dictionary from labels. A case
            is as for `simulate`, or a dictionary with that as `source`, and options of its own.
        strategies: one, a list, or a dictionary from labels; each is text, a class or an object.
        seeds: how many (3 unless set), or the seeds themselves.
        setup: a world and fleet from `read_setup`. The option `world` takes a file's path too.
        sweep: the values to try for each setting of a strategy, the fleet, the world or a case.
        best_tolerance: whether to show each strategy at its best tolerance for each case.
        handoff_cost: the waste of one handoff per avatar-minute (0.1 unless set).
        out: a folder for the report and results. A stopped study goes on from the runs in it.
        jobs: how many processes; one a core unless set. Unless it is 1, a script must call this
            under `if __name__ == "__main__"`.
        progress: is told the share that is done, from 0 to 1.
        options: for all cases, as for `simulate`.

    Returns:
        The data frames `ranking`, `figures`, `series` and `plans`, and `failures`.

    Raises:
        InputError: a file or an argument is wrong.
    """
    given = {
        "strategies": strategies,
        "seeds": seeds,
        "sweep": sweep,
        "best_tolerance": best_tolerance,
        "handoff_cost": handoff_cost,
    }
    study = resolve_study(sources, given, options | {"world": setup} if setup else options, 3)
    if out is None:
        return run_study(study, jobs, progress, keep_plans=True)
    with output_folder(Path(out), study.sources) as folder:
        journal = Journal(folder)
        result = run_study(study, jobs, progress, journal, keep_plans=True)
        result.save(folder)
        journal.remove()
    return result
