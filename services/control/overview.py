"""The leader's knowledge as operators see it."""

import time
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from zonemesh.arrays import Int32Array
from zonemesh.balancer.model.scores import by_server, cross, fragment_cells
from zonemesh.balancer.model.snapshot import Snapshot
from zonemesh.balancer.strategies.planning import oversized_cells
from zonemesh.services.control.api import models
from zonemesh.services.control.membership.member_state import MemberState
from zonemesh.services.control.planning.leader import Leader
from zonemesh.services.protocol.plans import Plan
from zonemesh.services.protocol.stubs import balancer_pb2 as pb
from zonemesh.services.runtime.metrics import BalancerMetrics, ServerFigures

_LISTED_CELLS = 20


class _Shape:
    """What follows from a plan alone."""

    def __init__(self, plan: Plan, seen: Snapshot) -> None:
        self.plan = plan
        self.fragments: Int32Array = np.flatnonzero(fragment_cells(seen.world, plan.owners)).astype(
            np.int32
        )
        count = len(plan.servers) + 1
        self.cells_by_server = np.bincount(plan.owners + 1, minlength=count)[1:]
        self.fragments_by_server = np.bincount(plan.owners[self.fragments] + 1, minlength=count)[1:]

    @cached_property
    def json(self) -> str:
        return models.Plan(
            epoch=self.plan.epoch,
            servers=[server.id for server in self.plan.servers],
            owners=self.plan.owners.tolist(),
            fragment_cells=self.fragments.tolist(),
        ).model_dump_json()


class _Standing:
    """What follows from a plan and a load. Figures use the capacities that servers stated."""

    def __init__(self, shape: _Shape, seen: Snapshot) -> None:
        self.shape, self.seen = shape, seen
        plan, load = shape.plan, seen.latest
        self.loads = by_server(load.weights, plan.owners, len(plan.servers))
        self.figures: dict[str, Any] = {
            "epoch": plan.epoch,
            "avatars": round(load.heads.sum()),
            "peak": 1.0,
            "cross": cross(load, plan.owners),
            "fragments": len(shape.fragments),
            "max_utilisation": 0.0,
        }
        self.oversized: list[int] = []
        if plan.servers:
            # A server that takes no cells adds nothing to what the fleet can carry.
            usable = [s.capacity * (s.state == pb.SERVER_STATE_ACTIVE) for s in plan.servers]
            snapshot = replace(seen, capacities=np.maximum(usable, 1e-300), owners=plan.owners)
            self.figures["peak"] = snapshot.peak
            self.figures["max_utilisation"] = float(snapshot.utilisations.max())
            self.oversized = oversized_cells(snapshot)

    @cached_property
    def json(self) -> str:
        load = self.seen.latest
        cells = models.CellLoads(weights=load.weights.tolist(), heads=load.heads.tolist())
        return cells.model_dump_json()


class Overview:
    """Works figures out when they are first asked for, and once for each plan and load."""

    def __init__(self, leader: Leader) -> None:
        self._leader = leader
        self._last = _Standing(_Shape(leader.plan, leader.seen), leader.seen)

    def plan_json(self) -> str:
        return self._standing().shape.json

    def load_json(self) -> str:
        return self._standing().json

    def moment(self, strategy: str) -> models.Sample:
        return models.Sample(time=time.time(), strategy=strategy, **self._standing().figures)

    def gateways(self) -> list[MemberState]:
        return [member for member in self._leader.fleet.gateways if self._is_live(member)]

    def status(self, strategy: str, leader: str, troubles: list[str]) -> models.Status:
        standing, members = self._standing(), self._leader.fleet.in_order()
        live = [member for member in members if self._is_live(member)]
        notices = [*troubles, *self._notices(standing, members)]
        all_there = len(live) == len(members) == len(standing.shape.plan.servers) > 0
        return models.Status(
            ready=all_there and self._leader.has_counted and not self._leader.reclaiming,
            servers=len(live),
            gateways=len(self.gateways()),
            strategy=strategy,
            leader=leader,
            oversized_cells=standing.oversized[:_LISTED_CELLS],
            notices=notices,
            **standing.figures,
        )

    def servers(self) -> list[models.Server]:
        standing = self._standing()
        shape, members = standing.shape, self._leader.fleet.servers
        columns = standing.loads, shape.cells_by_server, shape.fragments_by_server
        rows = zip(shape.plan.servers, *(column.tolist() for column in columns), strict=True)
        return [
            models.Server(
                id=member.id,
                state=self._state(member),
                address=member.address,
                capacity=member.capacity,
                effective_capacity=member.effective_capacity,
                load=load,
                utilisation=load / member.capacity,
                busy=member.share.busy if member.share else 0.0,
                avatars=member.avatars,
                cells=cells,
                fragments=fragments,
            )
            for server, load, cells, fragments in rows
            if (member := members.get(server.id))
        ]

    def export(self, metrics: BalancerMetrics) -> None:
        standing = self._standing()
        for name in ("epoch", "avatars", "peak", "cross", "fragments"):
            getattr(metrics, name).set(standing.figures[name])
        metrics.oversized_cells.set(len(standing.oversized))
        metrics.set_servers(
            ServerFigures(*(getattr(server, name) for name in ServerFigures._fields))
            for server in self.servers()
        )

    def _standing(self) -> _Standing:
        plan, seen, shape = self._leader.plan, self._leader.seen, self._last.shape
        if shape.plan is not plan or self._last.seen is not seen:
            self._last = _Standing(shape if shape.plan is plan else _Shape(plan, seen), seen)
        return self._last

    def _is_live(self, member: MemberState) -> bool:
        return member.attending and self._leader.fleet.liveness.is_heard(member, time.monotonic())

    def _state(self, member: MemberState) -> Any:
        if member.state == pb.SERVER_STATE_DRAINING:
            return "drained" if member.is_drained else "draining"
        return "active" if member.active and self._is_live(member) else "unreachable"

    def _notices(self, standing: _Standing, members: list[MemberState]) -> list[str]:
        notices = []
        if not members:
            notices.append("No cell server has registered yet.")
        elif absent := [member.id for member in members if not self._is_live(member)]:
            notices.append(f"Waiting to hear from {', '.join(absent)}.")
        elif self._leader.reclaiming:
            notices.append("Redis's data is new, so joins wait until every server has reported.")
        elif not self._leader.has_counted:
            notices.append("The leader is new, and has yet to count the avatars.")
        if standing.oversized:
            cell, others = standing.oversized[0], len(standing.oversized) - 1
            notices.append(
                f"Cell {cell} alone exceeds the largest server, with a weight of "
                f"{standing.seen.latest.weights[cell]:.0f}"
                + (f", and {others} more likewise" if others else "")
                + ". No plan can split a cell: smaller cells would help."
            )
        notices += [
            f"{member.id} overran its ticks, so plans count on {member.effective_capacity:.0f} "
            f"of its capacity of {member.capacity:g}."
            for member in members
            if member.effective_capacity < member.capacity
        ]
        return notices
