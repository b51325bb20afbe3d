"""A study: cases, strategies, seeds and sweeps, from a call, a command or a file."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from zonemesh.balancer.model.scores import HANDOFF_COST
from zonemesh.balancer.offline.case_options import checked_options
from zonemesh.balancer.offline.comparison import USUAL_STRATEGIES, sweeps
from zonemesh.balancer.offline.comparison.batches import compare_sources
from zonemesh.balancer.offline.comparison.data_frames import StudyResult, library_for
from zonemesh.balancer.offline.comparison.inputs import (
    CaseEntry,
    labelled_cases,
    labelled_strategies,
    load_sources,
)
from zonemesh.balancer.offline.comparison.journal import Journal
from zonemesh.balancer.offline.comparison.study_file import is_study_file, read_study
from zonemesh.balancer.offline.comparison.workers import Progress
from zonemesh.errors import InputError
from zonemesh.text import print_comments


@dataclass(frozen=True)
class Study:
    """What to compare. The fields are as the arguments of `zonemesh.compare`."""

    cases: dict[str, CaseEntry]
    options: dict[str, Any]
    """For the cases that do not set their own."""
    seeds: int | Iterable[int]
    seed: int = 0
    """The first, if `seeds` is a count."""
    strategies: Any = USUAL_STRATEGIES
    sweep: dict[str, Any] = field(default_factory=dict)
    best_tolerance: bool = False
    handoff_cost: float = HANDOFF_COST

    @property
    def sources(self) -> list[Any]:
        return [source for source, _ in self.cases.values()]


def resolve_study(
    sources: Any, given: Mapping[str, Any], options: Mapping[str, Any], usual_seeds: int
) -> Study:
    """The study of some cases or of a study file. `given` fields and `options` overrule a file."""
    only = sources[0] if isinstance(sources, list | tuple) and len(sources) == 1 else sources
    shared = checked_options(options)
    values: dict[str, Any] = {"cases": sources, "options": {}, "seeds": usual_seeds, "sweep": {}}
    if is_study_file(only):
        values |= read_study(Path(only))
        values["cases"] = [
            {key: case[key] for key in case if key not in shared} for case in values["cases"]
        ]
    merged = {
        "cases": labelled_cases(values["cases"]),
        "options": values["options"] | shared,
        "sweep": values["sweep"] | dict(given.get("sweep") or {}),
    }
    study = Study(**values | {key: given[key] for key in given if given[key] is not None} | merged)
    if any(map(is_study_file, study.sources)):
        raise InputError("a study file must be the only source; a world file goes after --world")
    return study


def run_study(
    study: Study,
    jobs: int | None,
    progress: Progress | None,
    journal: Journal | None = None,
    keep_plans: bool = False,
) -> StudyResult:
    """Make all of a study's runs. The other arguments are as for `compare_sources`."""
    seeds = (
        study.seeds
        if isinstance(study.seeds, Iterable)
        else range(study.seed, study.seed + study.seeds)
    )
    bases, cost = labelled_strategies(study.strategies), study.handoff_cost
    sweep = sweeps.checked_sweep(study.sweep, bases)
    strategies, strategy_variants = sweeps.strategy_variants(bases, sweep)
    candidates = sweeps.tolerance_candidates(strategies) if study.best_tolerance else {}
    tried = {label: each for group in candidates.values() for label, each in group.items()}
    sources, case_variants = load_sources(study.cases, study.options, sweep, bool(journal))
    found = compare_sources(
        sources, tried or strategies, seeds, cost, jobs, progress, journal, keep_plans
    )
    if candidates:
        found = sweeps.best_candidates(found, candidates)
    for case in found.cases:
        print_comments(f"Note on {case}: {note}" for note in found.waste_notes(case))
    library = library_for(study.sources)
    return StudyResult(
        found.runs, found.cases, cost, sweep, case_variants, strategy_variants, library
    )
