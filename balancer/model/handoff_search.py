"""The search of the soft-border rule: which groups of avatars one server should hand over.

Costs are in waste × seconds. `costs[avatar, server]` holds the price of the handoffs that putting
the avatar there would bring, less that of the pairs in view which would then share a server.
Groups grow one avatar at a time, as in Fiduccia–Mattheyses refinement, because the first of a
party to leave cuts pairs that the rest join again.
"""

import heapq
from typing import NamedTuple

import numpy as np

from zonemesh.arrays import FloatArray, Int32Array, Mask, wide
from zonemesh.balancer.model.in_view import ViewIndex, count_in_view, find_in_view
from zonemesh.kernels import kernel

_MOST_USELESS = 12
"""A group stops growing after this many additions that did not make it better."""
_TAKER_FACTOR = 1.2
"""Weight counts this much on the server that takes it, since others may be giving to it too."""
# Bounds the exponents of the soft maximum, so that it neither overflows nor vanishes.
_MOST_EXPONENT = 200.0


class SoftPeak(NamedTuple):
    """Peak as a soft maximum, whose cost is `price` × log Σ `terms`."""

    terms: FloatArray
    """By server, exp(slope × load), up to a common factor."""
    slopes: FloatArray
    price: float


@kernel
def price_pairs(
    views: ViewIndex, costs: FloatArray, servers: Int32Array, me: int, pair_price: float
) -> tuple[Mask, FloatArray, float]:
    """Move those who cannot stay to their cheapest `servers`, and add pairs in view to `costs`.

    Returns who has a choice of server, how many others each avatar sees, and the mean seconds for
    which the pairs of those with a choice will last.
    """
    own, fleet = costs.shape
    has_choice, seen = np.zeros(own, np.bool_), np.empty(own)
    for i in range(own):
        cheapest, options = me, 0
        for server in range(fleet):
            options += costs[i, server] < np.inf
            cheapest = server if costs[i, server] < costs[i, cheapest] else cheapest
        has_choice[i], servers[i] = options > 1, me if costs[i, me] < np.inf else cheapest
    others, seconds = np.empty(len(servers) + 1, np.int32), np.empty(len(servers))
    all_seconds, pairs = 0.3 * views.horizon, 0.3
    for i in range(own):
        if not has_choice[i]:
            seen[i] = count_in_view(views, i, others)
            continue
        count = find_in_view(views, i, others, seconds)
        seen[i], pairs = count, pairs + count
        for k in range(count):
            all_seconds += seconds[k]
            if servers[others[k]] >= 0:
                costs[i, servers[others[k]]] -= pair_price * seconds[k]
    return has_choice, seen, all_seconds / pairs


@kernel
def hand_over_groups(
    views: ViewIndex,
    costs: FloatArray,
    servers: Int32Array,
    free: Mask,
    weights: FloatArray,
    peak: SoftPeak,
    pair_price: float,
) -> None:
    """Change `servers` for each group of `free` avatars whose move lowers the cost."""
    own, fleet = costs.shape
    total = peak.terms.sum()
    seeds = [(0.0, 0, 0) for _ in range(0)]
    for i in range(own):
        for taker in range(fleet if free[i] else 0):
            if taker != servers[i] and costs[i, taker] < np.inf:
                balance = weights[i] * _weight_price(peak, total, wide(servers[i]), taker)
                seeds.append((costs[i, taker] - costs[i, servers[i]] + balance, i, taker))
    heapq.heapify(seeds)
    tried, group, pulls = np.zeros((own, fleet), np.bool_), np.empty(own, np.int32), np.zeros(own)
    others, seconds = np.empty(len(servers) + 1, np.int32), np.empty(len(servers))
    while seeds:
        _, seed, taker = heapq.heappop(seeds)
        if tried[seed, taker] or not free[seed]:
            continue
        giver, group[0] = wide(servers[seed]), seed
        weight_price = _weight_price(peak, total, giver, taker)
        # group[:size] has joined, and group[size:end] are those in its view who could.
        size, end, best_size, change, weight, best_change = 0, 1, 0, 0.0, 0.0, 0.0
        while size < end and size <= best_size + _MOST_USELESS:
            pick, least = size, np.inf
            for at in range(size, end):
                j = group[at]
                cost = costs[j, taker] - costs[j, giver] - pulls[j] + weight_price * weights[j]
                if cost < least:
                    pick, least = at, cost
            i = wide(group[pick])
            group[pick], group[size], tried[i, taker], size = group[size], i, True, size + 1
            change += costs[i, taker] - costs[i, giver] - pulls[i]
            weight += weights[i]
            whole = change + _peak_change(peak, total, giver, taker, weight)
            if whole < best_change:
                best_change, best_size = whole, size
            for k in range(find_in_view(views, i, others, seconds)):
                j = others[k]
                if (
                    j < own
                    and free[j]
                    and servers[j] == giver
                    and not tried[j, taker]
                    and costs[j, taker] < np.inf
                ):
                    if pulls[j] == 0:
                        group[end], end = j, end + 1
                    pulls[j] += 2 * pair_price * seconds[k]
        for at in range(end):
            pulls[group[at]] = 0.0
        for at in range(best_size):
            i = wide(group[at])
            servers[i], free[i] = taker, False
            peak.terms[giver], peak.terms[taker] = _terms_after(peak, giver, taker, weights[i])
            for k in range(find_in_view(views, i, others, seconds)):
                if others[k] < own:
                    costs[others[k], giver] += pair_price * seconds[k]
                    costs[others[k], taker] -= pair_price * seconds[k]
        total = peak.terms.sum() if best_size else total


@kernel(inline="always")
def _weight_price(peak: SoftPeak, total: float, giver: int, taker: int) -> float:
    """The cost of moving a little weight from one server to another, per unit."""
    rise = peak.terms[taker] * peak.slopes[taker] * _TAKER_FACTOR
    return peak.price * (rise - peak.terms[giver] * peak.slopes[giver]) / total


@kernel(inline="always")
def _terms_after(peak: SoftPeak, giver: int, taker: int, weight: float) -> tuple[float, float]:
    fall = min(weight * peak.slopes[giver], _MOST_EXPONENT)
    rise = min(weight * peak.slopes[taker] * _TAKER_FACTOR, _MOST_EXPONENT)
    return peak.terms[giver] * np.exp(-fall), peak.terms[taker] * np.exp(rise)


@kernel(inline="always")
def _peak_change(peak: SoftPeak, total: float, giver: int, taker: int, weight: float) -> float:
    rest = max(total - peak.terms[giver] - peak.terms[taker], 1e-12 * total)
    lighter, heavier = _terms_after(peak, giver, taker, weight)
    return peak.price * np.log((rest + lighter + heavier) / total)


@kernel
def soft_peak(loads: FloatArray, scales: FloatArray, softness: float, seconds: float) -> SoftPeak:
    """The cost of a peak that lasts `seconds`. `scales` turn loads into units of peak."""
    slopes, terms, top = scales / softness, np.empty(len(loads)), 0.0
    for server in range(len(loads)):
        top = max(top, loads[server] * slopes[server])
    for server in range(len(loads)):
        terms[server] = np.exp(max(loads[server] * slopes[server] - top, -_MOST_EXPONENT))
    return SoftPeak(terms, slopes, softness * seconds)
