"""Iterated local search: shake a few regions, anneal them, and keep the result if it costs less.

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
from zonemesh.balancer.search.perturbations import REACH, STAY, drawn, leap

# Annealing the whole world comes first, and again near the end to settle what the leaps left.
_WORLD_SWEEPS, _WORLD_TEMPERATURE, _SETTLING_SHARE = 30, 0.4, 0.15
_GROUP_SWEEPS, _GROUP_TEMPERATURE, _MOST_BYSTANDERS = 16, 1.6, 3


def usual_work(prices: CostModel) -> float:
    """Work grows more slowly than the world, as much of a large one needs no change."""
    return 7800 * (np.count_nonzero(prices.heat) * len(prices.scales)) ** 0.4


@fast_kernel
def scoring_work(prices: CostModel, cells: int) -> int:
    """The work of finding, shaking and scoring regions of this many cells."""
    pairs = len(prices.others) * cells // len(prices.homes)
    return 50 + cells + pairs // PAIRS_PER_WORK + len(prices.homes) // 24 + 4 * len(prices.scales)


@fast_kernel
def seed_search(seed: int) -> None:
    np.random.seed(seed)


@fast_kernel
def improve(prices: CostModel, owners: Owners, work: int) -> int:
    """Lower the cost of a plan that has no fragments, in place. Returns the work done."""
    everyone = np.ones(len(prices.scales), np.bool_)
    loads, strains = np.zeros((len(everyone), 3)), np.empty(len(everyone))
    tally(prices, owners, cells_of(owners, everyone), everyone, loads)
    levels = best_levels(prices, loads)
    done, world_passes = 0, 0
    while done < work:
        cost = expected_peak(prices, loads, levels, strains)
        if world_passes == 0 or (world_passes == 1 and work - done < work * _SETTLING_SHARE):
            world_passes += 1
            group, kind, helped, helper = everyone, STAY, 0, 0
            temperature, sweeps = _WORLD_TEMPERATURE, _WORLD_SWEEPS
        else:
            group, kind, helped, helper = _next_attempt(prices, owners, loads, levels, strains)
            temperature, sweeps = _GROUP_TEMPERATURE * np.random.random(), _GROUP_SWEEPS
        cells = cells_of(owners, group)
        owners_before, loads_before = owners[cells], loads.copy()
        cost += tally(prices, owners, cells, group, loads)
        done += scoring_work(prices, len(cells))
        if kind == STAY or leap(prices, owners, cells, group, kind, helped, helper):
            if kind != STAY:
                tally(prices, owners, cells, group, loads)
            done += anneal(prices, owners, loads, levels, cells, group, temperature, sweeps)
            price = tally(prices, owners, cells, group, loads)
            new_levels = best_levels(prices, loads)
            if price + expected_peak(prices, loads, new_levels, strains) < cost - 1e-9:
                levels = new_levels
                continue
        for at in range(len(cells)):
            owners[cells[at]] = owners_before[at]
        loads = loads_before
    return done


@fast_kernel
def _next_attempt(
    prices: CostModel,
    owners: Owners,
    loads: FloatArray,
    levels: tuple[float, float],
    strains: FloatArray,
) -> tuple[Mask, int, int, int]:
    """A group, a kind of leap, a server (likely a strained one), and another to help it."""
    kind, servers = int(np.random.random() * (REACH + 1)), len(strains)
    group, odds = np.zeros(servers, np.bool_), np.empty(servers)
    chance_for_all = 0.7 * strains.sum() / servers
    for server in range(servers):
        odds[server] = strains[server] + chance_for_all
    helped = drawn(odds)
    group[helped] = True
    odds = ties(prices, owners, group)
    if odds.sum() == 0 or (STAY < kind < REACH and np.random.random() < 0.5):
        for server in range(servers):
            room = levels[SOON] - loads[server, SOON] * prices.scales[server]
            odds[server] = (server != helped) * max(room, 0.01) ** 2
    helper = drawn(odds)
    group[helper] = True
    odds = ties(prices, owners, group)
    for _ in range(1 + int(np.random.random() * _MOST_BYSTANDERS)):
        if odds.sum() > 0:
            bystander = drawn(odds)
            group[bystander], odds[bystander] = True, 0.0
    return group, kind, helped, helper


@fast_kernel
def ties(prices: CostModel, owners: Owners, group: Mask) -> FloatArray:
    """By server outside a group, how much there is to trade along their border."""
    odds = np.zeros(len(group))
    for cell in cells_of(owners, group):
        for side in range(4):
            near = prices.sides[cell, side]
            if near >= 0 and not group[owners[near]]:
                odds[owners[near]] += prices.heat[cell] + prices.heat[near]
    return odds
