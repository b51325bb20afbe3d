"""A comparison's results in words."""

from zonemesh.balancer.offline.comparison.results import Comparison

MEANINGS = {
    "waste": "(peak − 1) + cross + {cost:g} × (forced + walked); lower is better",
    "behind": "the waste above the best strategy's, paired by seed",
    "peak": "the busiest server's utilisation ÷ the fleet's; 1 is perfect",
    "weighted_peak": "peak, with each frame counted in proportion to its load",
    "cross": "the share of pairs in view that are on different servers",
    "fragments": "cells cut off from their server's region",
    "fragment_groups": "the groups that those cells form",
    "overload": "the share of frames with a server above its capacity",
    "forced": "handoffs per avatar-minute from cells being reassigned",
    "walked": "handoffs per avatar-minute from crossing a border",
    "server_hours": "the hours that servers are paid for, added up",
    "plan_ms": "the median processor time of a plan",
    "tolerance": "the peak above which it plans: the best of those tried",
}


def meaning(figure: str, handoff_cost: float) -> str:
    return MEANINGS[figure].format(cost=handoff_cost)


def finding(comparison: Comparison) -> str:
    """One sentence on which strategy wastes least, over all cases."""
    cases = list(comparison.cases)
    if len(cases) == 1:
        return case_finding(comparison, cases[0])
    if not (overall := comparison.overall()):
        return "No strategy finished every case."
    best = next(iter(overall))
    lead = _lead(overall, f"over the {len(cases)} cases")
    if len(overall) == 1:
        return f"{lead}."
    wins = sum(
        comparison.summaries[case][best].waste <= comparison.ranked(case)[0].waste for case in cases
    )
    return f"{lead}; it is best on {'all' if wins == len(cases) else wins} of them."


def case_finding(comparison: Comparison, case: str) -> str:
    """One sentence on which strategy wastes least on a case, and whether that may be chance."""
    ranked = [summary for summary in comparison.ranked(case) if summary.estimates]
    if not ranked:
        return f"No strategy finished on {case}."
    lead = _lead({summary.strategy: summary.waste for summary in ranked}, f"on {case}")
    if len(ranked) > 1 and (gap := ranked[1].behind(ranked[0])).mean < (gap.margin or 0):
        return f"{lead}, but these seeds do not separate the two."
    return f"{lead}."


def _lead(wastes: dict[str, float], scope: str) -> str:
    (best, least), *others = wastes.items()
    if not others:
        return f"{best} wastes {least:.3f} {scope}"
    second, more = others[0]
    if f"{least:.3f}" == f"{more:.3f}":
        return f"{best} and {second} tie for the least waste {scope}, at {least:.3f}"
    saving = 1 - least / more
    return (
        f"{best} wastes least {scope}: {least:.3f}, which is {saving:.{int(saving < 0.1)}%} less "
        f"than the next best, {second} ({more:.3f})"
    )
