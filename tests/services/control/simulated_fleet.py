"""The leader's logic on a made-up clock, with members that only report."""

import random

import numpy as np

from zonemesh.arrays import NOBODY
from zonemesh.balancer.model.load import Load
from zonemesh.balancer.model.pairs import CellPairs
from zonemesh.balancer.model.snapshot import Tracker
from zonemesh.services.control.planning.leader import Leader, Proposal
from zonemesh.services.protocol.load_reports import MeasuredLoad, load_message, total_load
from zonemesh.services.protocol.plans import Plan
from zonemesh.services.protocol.stubs import balancer_pb2 as pb
from zonemesh.world.grid import World

WORLD = World(6, 6)
STEP = 0.25


class SimulatedFleet:
    """Every server in `reporting` reports twice a second, on the plan in force."""

    def __init__(self, *ids, plan=None, reclaiming=False):
        plan = plan or Plan(0, (), np.full(WORLD.cells, NOBODY, np.int32), "first")
        self.now, self.tracker = 0.0, Tracker(WORLD)
        seen = self.tracker.snapshot([])
        self.leader = Leader(
            plan,
            seen,
            0.0,
            reclaiming=reclaiming,
            readmitting=reclaiming,
            timeout=2.0,
            rng=random.Random(0),
        )
        self.weights = np.full(WORLD.cells, 10.0)
        self.members, self.reporting = {}, set()
        self.status_fields, self.busy = {}, {}
        for name in ids:
            self.join(name)
        self.leader.review(self.now)

    def join(self, name, capacity=200, incarnation=0, **fields):
        registration = pb.Registration(
            id=name, capacity=capacity, incarnation=incarnation, **fields
        )
        self.members[name] = self.leader.admit(registration, self.now)
        self.reporting.add(name)
        self.status_fields[name] = {}
        return self.members[name]

    def kill(self, name):
        self.reporting.discard(name)
        self.leader.fleet.on_disconnect(self.members[name])

    def report(self, name, plan=None):
        plan = plan or self.leader.plan
        weights = np.where(self.mask(name, plan), self.weights, 0)
        load = Load(weights, weights.clip(max=1), 0.0, CellPairs.empty())
        whole_second = self.now % 1 == 0
        measured = MeasuredLoad(weights, 200.0) if self.leader.fleet.by_cost else None
        message = (
            load_message(load, self.busy.get(name, 0.1), None, measured) if whole_second else None
        )
        status = pb.Status(epoch=plan.epoch, load=message, **self.status_fields[name])
        self.members[name].on_status(status, WORLD.cells, self.now)

    def run(self, seconds, strategy=None):
        for _ in range(round(seconds / STEP)):
            self.now += STEP
            if self.now % 0.5 == 0:
                for name in sorted(self.reporting):
                    self.report(name)
            self.leader.review(self.now)
            if (
                self.now % 1 == STEP
                and (reports := self.leader.current_reports(self.now)) is not None
            ):
                self.tracker.observe(self.now, total_load([*reports.values()], WORLD.cells))
                self.leader.observe(self.tracker.snapshot([]), self.now)
            if strategy and (due := self.leader.due_job(strategy.tolerance)):
                owners = strategy.propose(due.snapshot, 0)
                self.leader.apply(Proposal(due, owners, "tested", 0.0), self.now)

    def mask(self, name, plan=None):
        plan = plan or self.leader.plan
        return np.array([*(s.id == name for s in plan.servers), False])[plan.owners]

    def cells(self, name):
        return int(self.mask(name).sum())

    @property
    def live(self):
        return {server.id for server in self.leader.plan.servers}

    def notices(self, name):
        member = self.members[name]
        return [
            notice.WhichOneof("kind") for to, notice in self.leader.fleet.outbox if to is member
        ]
