"""A whole run of chaos, and its report."""

import itertools
import random
import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from zonemesh.loadgen.chaos.checks import CheckTimeoutError
from zonemesh.loadgen.chaos.cluster import ChaosCluster
from zonemesh.loadgen.chaos.faults import Fault, faults
from zonemesh.loadgen.chaos.runner import Audit, Result, Runner
from zonemesh.loadgen.chaos.walker_witnesses import WalkerWitnesses
from zonemesh.loadgen.chaos.witnesses import Bot, Witnesses

AUDIT_EVERY = 5
"""Faults. An audit stops everyone, so it would be a poor place for each fault to start from."""


@dataclass(frozen=True)
class Summary:
    """The times of a group of faults, in seconds."""

    faults: int
    median_recovery: float
    worst_recovery: float
    median_healed: float
    worst_healed: float

    @staticmethod
    def of(results: Sequence[Result]) -> "Summary":
        recovery, healed = [r.recovery for r in results], [r.healed for r in results]
        median = statistics.median
        return Summary(len(results), median(recovery), max(recovery), median(healed), max(healed))


@dataclass
class Report:
    """All that a run has found."""

    results: list[Result] = field(default_factory=list)
    violations: list[str] = field(default_factory=list)
    inputs: int = 0
    gifts: int = 0
    handoffs: int = 0
    """Changes of owner that players saw."""

    def summaries(self) -> dict[str, Summary]:
        """By kind of fault, and last for `all`."""
        kinds = sorted({result.kind for result in self.results})
        by_kind = {kind: [r for r in self.results if r.kind == kind] for kind in kinds}
        groups = by_kind | {"all": self.results}
        return {kind: Summary.of(results) for kind, results in groups.items() if results}


@dataclass(frozen=True)
class Subject:
    """The game under test. With neither `game` nor `bot`, the built-in one is checked in full."""

    game: str | None = None
    """As module:Class."""
    bot: Bot | None = None
    audit: Audit | None = None


async def run_chaos(
    data: Path,
    report: Report,
    subject: Subject,
    *,
    count: int,
    bots: int,
    servers: int,
    seed: int = 0,
    only: str = "",
    on_result: Callable[[Result], None] = lambda _: None,
) -> None:
    """Fills `report` as it goes, so that a run that is interrupted still has one."""
    chance = random.Random(seed)
    wanted = (fault for fault in faults(chance) if only in fault.kind)
    planned = list(itertools.islice(wanted, count))
    crowd = Witnesses if subject.game or subject.bot else WalkerWitnesses
    async with (
        ChaosCluster(data, servers, subject.game or "zonemesh:Walkers") as cluster,
        crowd(
            cluster.local.setup.world, cluster.local.gateway_urls, bots, seed, subject.bot
        ) as witnesses,
    ):
        try:
            runner = Runner(cluster, witnesses, chance, subject.audit)
            await _inject_all(runner, planned, report, on_result)
        finally:
            report.violations += witnesses.take_violations()
            report.gifts = witnesses.gifts
            for session in (witness.session for witness in witnesses.all):
                report.inputs += session.submitted
                report.handoffs += session.frame.version - 1 if session.frame else 0


async def _inject_all(
    runner: Runner, planned: Sequence[Fault], report: Report, on_result: Callable[[Result], None]
) -> None:
    moment = "before any fault"
    try:
        await runner.settle()
        for number, fault in enumerate(planned, 1):
            moment = f"fault {number} ({fault.kind})"
            result = await runner.inject(fault)
            report.results.append(result)
            report.violations += [f"{moment}: {violation}" for violation in result.violations]
            on_result(result)
            if number % AUDIT_EVERY == 0 or number == len(planned):
                moment = f"the audit after {moment}"
                await runner.audit()
    except CheckTimeoutError as error:
        report.violations.append(f"{moment}: {error}")
