"""Compiling what the leader runs in its own process, before a death has to wait for it."""

import random

import numpy as np

from zonemesh.arrays import NOBODY
from zonemesh.balancer.model.snapshot import Tracker
from zonemesh.services.control.planning.leader import Leader
from zonemesh.services.protocol.load_reports import LoadReport, total_load
from zonemesh.services.protocol.plans import Plan
from zonemesh.services.protocol.stubs import balancer_pb2 as pb
from zonemesh.world.grid import World


def warm_up(world: World) -> None:
    """Leads a made-up fleet through a join, a drain and two reports."""
    tracker = Tracker(world)
    no_plan = Plan(0, (), np.full(world.cells, NOBODY, np.int32), "")
    leader = Leader(no_plan, tracker.snapshot([]), 0, timeout=1, rng=random.Random(0))
    servers = [leader.admit(pb.Registration(id=name, capacity=1), 0) for name in "ab"]
    leader.review(0)
    leader.fleet.drain(servers[0], 0)
    leader.review(0)
    message = pb.Load(cells=[0], weights=[1], heads=[1], outlook=pb.Outlook())
    for second in range(2):
        tracker.observe(second, total_load([LoadReport.parse(message, world.cells)], world.cells))
        tracker.snapshot([])
