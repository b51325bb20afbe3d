"""What the leader knows, as the REST API and the metrics show it."""

import time
from dataclasses import asdict
from typing import Any

from zonemesh.services.control.api import models
from zonemesh.services.control.leader_loop import LeaderLoop
from zonemesh.services.control.membership.member_state import MemberState
from zonemesh.services.protocol.stubs import balancer_pb2 as pb
from zonemesh.services.runtime.metrics import BalancerMetrics, ServerFigures

_LISTED_CELLS = 20
_LISTED_DEATHS = 5
_DEATH_SHOWN_SECONDS = 300
_REFUSAL_SHOWN_SECONDS = 60


class Overview:
    """A term as it is now or, if it has ended, as it last was."""

    def __init__(self, term: LeaderLoop) -> None:
        self._term, self._fleet, self._figures = term, term.leader.fleet, term.figures
        self._now = term.ended_at or time.monotonic()

    def status(self, leader: str) -> models.Status:
        term, figures, servers = self._term, self._figures, self._fleet.in_order()
        live = sum(map(self._is_live, servers))
        all_there = live == len(servers) == len(figures.plan.servers) > 0
        age = time.monotonic() - figures.snapshot.time if figures.snapshot.time else 0.0
        oversized, (wanted, spare) = figures.oversized_cells(), self._scaling_advice()
        return models.Status(
            ready=all_there
            and term.leader.has_counted
            and not (term.leader.reclaiming or term.over),
            redis_up=not term.over,
            age=age,
            servers=live,
            gateways=len(self.gateways()),
            margin=figures.plan.margin,
            balanced_by="cost" if figures.by_cost else "weight",
            wanted_servers=wanted,
            spare_server=spare,
            leader=leader,
            oversized_cells=oversized[:_LISTED_CELLS],
            deaths=self._recent_deaths(),
            notices=[*self._leader_notices(age), *self._load_notices(oversized)],
            **asdict(figures.sample(time.time(), term.state.choice.name)),
        )

    def servers(self) -> list[models.Server]:
        figures = self._figures
        columns = figures.loads, figures.capacities, figures.cells, figures.fragments
        rows = zip(figures.plan.servers, *(column.tolist() for column in columns), strict=True)
        return [
            models.Server(
                id=server.id,
                state=self._state_of(planned, server),
                address=server.address,
                capacity=capacity,
                effective_capacity=capacity if figures.by_cost else server.effective_capacity,
                load=load,
                utilisation=load / capacity,
                busy=server.report.busy if server.report else 0.0,
                avatars=server.avatars,
                cells=cells,
                fragments=fragments,
            )
            for planned, load, capacity, cells, fragments in rows
            for server in [self._fleet.servers.get(planned.id) or MemberState.from_message(planned)]
        ]

    def gateways(self) -> list[MemberState]:
        return [gateway for gateway in self._fleet.gateways if self._is_live(gateway)]

    def kinds(self) -> list[str]:
        names = (server.registration.kinds for server in self._fleet.servers.values())
        return list(next(filter(None, names), []))

    def export(self, metrics: BalancerMetrics) -> None:
        sample = self._figures.sample(time.time(), self._term.state.choice.name)
        for name in ("epoch", "avatars", "peak", "cross", "fragments", "forced", "walked", "waste"):
            getattr(metrics, name).set(getattr(sample, name))
        metrics.margin.set(self._figures.plan.margin)
        metrics.oversized_cells.set(len(self._figures.oversized_cells()))
        metrics.set_aside_avatars.set(self._term.set_aside[0])
        metrics.set_aside_gifts.set(self._term.set_aside[1])
        wanted, spare = self._scaling_advice()
        metrics.wanted_servers.set(wanted)
        metrics.set_spare(spare)
        metrics.set_strategy(sample.strategy)
        metrics.set_servers(
            ServerFigures(*(getattr(server, name) for name in ServerFigures._fields))
            for server in self.servers()
        )

    def _scaling_advice(self) -> tuple[int, str | None]:
        """Until the load is known, the advice is to change nothing."""
        advice = self._term.context.scaling
        active = [server.id for server in self._fleet.servers.values() if server.active]
        spare = advice.spare if advice.spare in active and len(active) > 1 else None
        return advice.wanted or max(len(active), 1), spare

    def _is_live(self, member: MemberState) -> bool:
        return member.attending and self._fleet.liveness.is_heard(member, self._now)

    def _state_of(self, planned: pb.Server, server: MemberState) -> Any:
        if planned.state == pb.SERVER_STATE_DRAINING:
            return "drained" if server.is_drained else "draining"
        active = planned.state == pb.SERVER_STATE_ACTIVE and self._is_live(server)
        return "active" if active else "unreachable"

    def _recent_deaths(self) -> list[models.RecentDeath]:
        since = time.time() - _DEATH_SHOWN_SECONDS
        return [
            models.RecentDeath(time=entry.time, **death.model_dump())
            for entry in self._term.state.history
            if entry.time > since
            for death in entry.deaths
        ][:_LISTED_DEATHS]

    def _leader_notices(self, age: float) -> list[str]:
        term, servers = self._term, self._fleet.in_order()
        if term.over:
            return [
                "Redis is out of reach. Players play on; joins and handoffs wait. "
                f"These figures are {age:.0f} seconds old."
            ]
        notices = [term.runner.problem] if term.runner.problem else []
        if not servers:
            notices.append("No cell server has registered yet.")
        elif absent := [server.id for server in servers if not self._is_live(server)]:
            notices.append(f"Waiting to hear from {', '.join(absent)}.")
        elif term.leader.reclaiming:
            notices.append("Redis's data is new, so joins wait until every server has reported.")
        elif not term.leader.has_counted:
            notices.append("The leader is new, and has yet to count the avatars.")
        if any(term.set_aside):
            notices.append(
                "The game fails on {} avatar(s) and {} message(s): see GET /v1/set-aside.".format(
                    *term.set_aside
                )
            )
        since = self._now - _REFUSAL_SHOWN_SECONDS
        return notices + [
            f"Refused: {why}." for when, why in term.refusals.values() if when > since
        ]

    def _load_notices(self, oversized: list[int]) -> list[str]:
        notices = []
        if oversized:
            cell, others = oversized[0], len(oversized) - 1
            notices.append(
                f"Cell {cell} alone exceeds the largest server, with a load of "
                f"{self._figures.snapshot.latest.weights[cell]:.0f}"
                + (f", and {others} more likewise" if others else "")
                + ". No plan can split it: a wider margin or smaller cells would help."
            )
        reported = [server for server in self._fleet.in_order() if server.report]
        stated = [server.id for server in reported if not server.measured_capacity]
        if 0 < len(stated) < len(reported):
            notices.append(f"{stated[0]} states its capacity, so the fleet is planned by weight.")
        return notices + [
            f"{server.id} overran its ticks, so plans count on {server.effective_capacity:.0f} "
            f"of its capacity of {server.capacity:g}."
            for server in self._fleet.in_order()
            if server.effective_capacity < server.capacity and not self._figures.by_cost
        ]
