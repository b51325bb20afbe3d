"""A trace cut into visits, and the visits dealt out to as few players as can play them all."""

import heapq
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from zonemesh.arrays import Positions
from zonemesh.balancer.model.load import Frame


@dataclass(frozen=True, eq=False)
class Visit:
    """One avatar's unbroken stay: its place in each frame from `first` on."""

    first: int
    xy: Positions

    @property
    def stop(self) -> int:
        return self.first + len(self.xy)


def visits(frames: Iterable[Frame], jump: float) -> list[Visit]:
    """In order of arrival. An absence ends a visit, and so does a move longer than `jump`."""
    listed = list(frames)
    ids = np.concatenate([frame.ids for frame in listed])
    order = np.argsort(ids, kind="stable")
    xy = np.concatenate([frame.xy for frame in listed])[order]
    when = np.repeat(np.arange(len(listed)), [len(frame.ids) for frame in listed])[order]
    ends = (np.diff(ids[order]) != 0) | (np.diff(when) != 1)
    ends |= np.hypot(*np.diff(xy, axis=0).T) > jump
    starts = np.flatnonzero(ends) + 1
    found = map(Visit, when[np.r_[0, starts]].tolist(), np.split(xy, starts))
    return sorted(found, key=lambda visit: visit.first)


def tracks(in_order: Iterable[Visit]) -> list[list[Visit]]:
    """Each player's visits, one after another. There are as many players as the busiest frame's."""
    dealt: list[list[Visit]] = []
    free_at: list[tuple[int, int]] = []
    for visit in in_order:
        if free_at and free_at[0][0] <= visit.first:
            _, player = heapq.heappop(free_at)
        else:
            player = len(dealt)
            dealt.append([])
        dealt[player].append(visit)
        heapq.heappush(free_at, (visit.stop, player))
    return dealt
