"""Iterated local search: perturb a few regions, anneal them, and keep the result if it costs less.

Effort is counted in work, a unit being about one move tried, so that a seed gives one answer.
"""

import numpy as np

from zonemesh.arrays import FloatArray, Mask, Owners
from zonemesh.balancer.search.annealing import PAIRS_PER_WORK, anneal
from zonemesh.balancer.search.cost import (
    SOON,
    CostModel,
    best_levels,
    cells_of,
    expected_peak,
    fast_kernel,
    tally,
)
from zonemesh.balancer.search.perturbations import REACH, RECUT, STAY, draw_index, perturb

# Annealing the whole world comes first, and again near the end to smooth the perturbed borders.
_WORLD_SWEEPS, _WORLD_TEMPERATURE, _SETTLING_SHARE = 30, 0.4, 0.15
_GROUP_SWEEPS, _GROUP_TEMPERATURE, _MOST_EXTRA_SERVERS = 16, 1.6, 3
# How often a group is divided afresh, and the work of that as a multiple of scoring it.
_RECUT_CHANCE, _RECUT_WORK = 0.08, 4


def usual_work(model: CostModel) -> float:
    """Work grows more slowly than the world, as much of a large one needs no change."""
    return 7800 * (np.count_nonzero(model.heat) * len(model.scales)) ** 0.4


@fast_kernel
def scoring_work(model: CostModel, cells: int) -> int:
    """The work of finding, perturbing and scoring regions of this many cells."""
    pairs = len(model.others) * cells // len(model.homes)
    return 50 + cells + pairs // PAIRS_PER_WORK + len(model.homes) // 24 + 4 * len(model.scales)


@fast_kernel
def seed_search(seed: int) -> None:
    np.random.seed(seed)


@fast_kernel
def improve(model: CostModel, owners: Owners, work: int) -> int:
    """Lower the cost of a plan that has no fragments, in place. Returns the work done."""
    everyone = np.ones(len(model.scales), np.bool_)
    loads, peak_parts = np.zeros((len(everyone), 3)), np.empty(len(everyone))
    tally(model, owners, cells_of(owners, everyone), everyone, loads)
    levels = best_levels(model, loads)
    done, world_passes = 0, 0
    while done < work:
        cost = expected_peak(model, loads, levels, peak_parts)
        if world_passes == 0 or (world_passes == 1 and work - done < work * _SETTLING_SHARE):
            world_passes += 1
            group, kind, helped, helper = everyone, STAY, 0, 0
            temperature, sweeps = _WORLD_TEMPERATURE, _WORLD_SWEEPS
        else:
            group, kind, helped, helper = _next_attempt(model, owners, loads, levels, peak_parts)
            temperature, sweeps = _GROUP_TEMPERATURE * np.random.random(), _GROUP_SWEEPS
        cells = cells_of(owners, group)
        owners_before, loads_before = owners[cells], loads.copy()
        cost += tally(model, owners, cells, group, loads)
        done += scoring_work(model, len(cells)) * (_RECUT_WORK if kind == RECUT else 1)
        if kind == STAY or perturb(model, owners, cells, group, kind, helped, helper):
            if kind != STAY:
                tally(model, owners, cells, group, loads)
            done += anneal(model, owners, loads, levels, cells, group, temperature, sweeps)
            price = tally(model, owners, cells, group, loads)
            new_levels = best_levels(model, loads)
            if price + expected_peak(model, loads, new_levels, peak_parts) < cost - 1e-9:
                levels = new_levels
                continue
        for at in range(len(cells)):
            owners[cells[at]] = owners_before[at]
        loads = loads_before
    return done


@fast_kernel
def _next_attempt(
    model: CostModel,
    owners: Owners,
    loads: FloatArray,
    levels: tuple[float, float],
    peak_parts: FloatArray,
) -> tuple[Mask, int, int, int]:
    """A group, a kind of perturbation, a server (likely a busy one), and another to help it."""
    kind, servers = int(np.random.random() * (REACH + 1)), len(peak_parts)
    if np.random.random() < _RECUT_CHANCE:
        kind = RECUT
    group, odds = np.zeros(servers, np.bool_), np.empty(servers)
    chance_for_all = 0.7 * peak_parts.sum() / servers
    for server in range(servers):
        odds[server] = peak_parts[server] + chance_for_all
    helped = draw_index(odds)
    group[helped] = True
    odds = border_heat(model, owners, group)
    if odds.sum() == 0 or (STAY < kind < REACH and np.random.random() < 0.5):
        for server in range(servers):
            room = levels[SOON] - loads[server, SOON] * model.scales[server]
            odds[server] = (server != helped) * max(room, 0.01) ** 2
    helper = draw_index(odds)
    group[helper] = True
    odds = border_heat(model, owners, group)
    for _ in range(1 + int(np.random.random() * _MOST_EXTRA_SERVERS)):
        if odds.sum() > 0:
            extra = draw_index(odds)
            group[extra], odds[extra] = True, 0.0
    return group, kind, helped, helper


@fast_kernel
def border_heat(model: CostModel, owners: Owners, group: Mask) -> FloatArray:
    """By server outside a group, how much there is to trade along their border."""
    odds = np.zeros(len(group))
    for cell in cells_of(owners, group):
        for side in range(4):
            near = model.sides[cell, side]
            if near >= 0 and not group[owners[near]]:
                odds[owners[near]] += model.heat[cell] + model.heat[near]
    return odds
