import itertools

import numpy as np

from zonemesh.balancer.model.load import Frame
from zonemesh.loadgen.tracks import tracks, visits


def frames_of(*places):
    return [
        Frame(time, np.array(list(at), np.int32), np.array([[x, 0.0] for x in at.values()]))
        for time, at in enumerate(places)
    ]


def test_an_absence_or_a_jump_ends_a_visit():
    frames = frames_of({0: 0, 1: 5}, {1: 6}, {1: 90, 0: 2}, {0: 3, 1: 91})
    found = [(visit.first, visit.xy[:, 0].tolist()) for visit in visits(frames, jump=30)]
    assert found == [(0, [0]), (0, [5, 6]), (2, [2, 3]), (2, [90, 91])]


def test_every_visit_is_played_by_as_few_players_as_the_busiest_frame_has():
    present = np.random.default_rng(0).random((60, 25)) < 0.6
    frames = frames_of(*(dict.fromkeys(np.flatnonzero(row).tolist(), 0) for row in present))
    dealt = tracks(visits(frames, jump=1))
    assert len(dealt) == present.sum(axis=1).max()
    assert sum(len(visit.xy) for track in dealt for visit in track) == present.sum()
    assert all(a.stop <= b.first for track in dealt for a, b in itertools.pairwise(track))
