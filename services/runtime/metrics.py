"""Every Prometheus metric, grouped by the process that sets it.

No metric has a label per avatar or cell, and every series exists from the start, so that a rate
sees its first rise. Each process has a registry of its own, so several can share one interpreter.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeVar

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    disable_created_metrics,
)

disable_created_metrics()

# A tick has from 17 to 200 ms, so the buckets are finest there.
_TICK_SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.015, 0.02, 0.035, 0.05, 0.075, 0.1, 0.25, 1)
_WAIT_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10)

_Metric = TypeVar("_Metric", Counter, Gauge, Histogram)


class _MetricFactory:
    """Makes metrics in one registry, each carrying the same fixed labels."""

    def __init__(self, **fixed: str) -> None:
        self.registry = CollectorRegistry()
        self._fixed = fixed

    def gauge(self, name: str, meaning: str) -> Gauge:
        return self._bound(self.labelled(Gauge, name, meaning))

    def counter(self, name: str, meaning: str) -> Counter:
        return self._bound(self.labelled(Counter, name, meaning))

    def histogram(self, name: str, meaning: str, buckets: Sequence[float]) -> Histogram:
        return self._bound(
            Histogram(
                name, meaning, self._fixed, "zonemesh", registry=self.registry, buckets=buckets
            )
        )

    def counters(self, name: str, meaning: str, label: str, values: str) -> dict[str, Counter]:
        """One counter for each of a label's values, which are given between spaces."""
        counter = self.labelled(Counter, name, meaning, label)
        return {value: counter.labels(**self._fixed, **{label: value}) for value in values.split()}

    def labelled(self, kind: type[_Metric], name: str, meaning: str, *labels: str) -> _Metric:
        return kind(name, meaning, [*self._fixed, *labels], "zonemesh", registry=self.registry)

    def _bound(self, metric: _Metric) -> _Metric:
        return metric.labels(**self._fixed) if self._fixed else metric


class ProcessMetrics:
    """The metrics that every process has."""

    def __init__(self, role: str, **fixed: str) -> None:
        self._make = make = _MetricFactory(**fixed)
        self.registry = make.registry
        ProcessCollector(registry=self.registry)
        process = make.labelled(Gauge, "process", "1 for each running process.", "role")
        process.labels(**fixed, role=role).set(1)
        self.redis_up = make.gauge("redis_up", "1 if this process's last call to Redis worked.")
        self.redis_up.set(1)


class ServerFigures(NamedTuple):
    """One cell server, as the leader sees it."""

    id: str
    state: str
    capacity: float
    utilisation: float
    avatars: float
    cells: int
    fragments: int


class BalancerMetrics(ProcessMetrics):
    """A balancer's metrics. Those on the world are exported by the leader alone."""

    def __init__(self) -> None:
        super().__init__("balancer")
        make = self._make
        self.leader = make.gauge("leader", "1 on the leader, 0 on a standby.")
        self.plans = make.counters(
            "plans",
            "Attempts to plan; failed is a strategy that raised, hung or proposed nonsense.",
            "result",
            "applied unchanged failed",
        )
        self.plan_seconds = make.histogram("plan_seconds", "Time to make a plan.", _WAIT_SECONDS)
        self.cells_moved = make.counter("cells_moved", "Cells that plans have reassigned.")
        self.deaths = make.counter("server_deaths", "Cell servers fenced as dead.")
        self.rescued = make.counter("avatars_rescued", "Avatars found with no live owner.")
        self.redis_resets = make.counter("redis_resets", "Times that Redis lost data.")
        self.refused_members = make.counter(
            "refused_members", "Registrations refused for another build or Redis database."
        )

        world = _MetricFactory()
        self._world, self._shown = world.registry, False
        self.epoch = world.gauge("epoch", "The epoch of the plan in force.")
        self.avatars = world.gauge("avatars", "Avatars in the world.")
        self.peak = world.gauge("peak", "The busiest server's utilisation ÷ the fleet's.")
        self.cross = world.gauge("cross", "The share of pairs in view on different servers.")
        self.waste = world.gauge("waste", "Peak − 1, plus cross, plus the cost of handoffs.")
        self.forced = world.gauge("forced", "Handoffs per avatar-minute that plans forced.")
        self.walked = world.gauge("walked", "Other handoffs per avatar-minute.")
        self.margin = world.gauge("margin", "The strategy's margin, in view radii.")
        self.set_aside_avatars = world.gauge(
            "set_aside_avatars", "Avatars and other saved entities on which the game fails."
        )
        self.set_aside_gifts = world.gauge(
            "set_aside_gifts", "Gifts and other messages on which the game fails."
        )
        self.fragments = world.gauge("fragments", "Cells cut off from their region, or unowned.")
        self.oversized_cells = world.gauge(
            "oversized_cells", "Cells that alone exceed the largest server."
        )
        self.wanted_servers = world.gauge("wanted_servers", "Cell servers that the load calls for.")
        self._spare = world.labelled(
            Gauge, "spare_server", "1 for the server to give up.", "server"
        )
        self._strategy = world.labelled(Gauge, "strategy", "1 for the strategy in use.", "strategy")
        self._state = world.labelled(
            Gauge, "server_state", "1 for each server's present state.", "server", "state"
        )
        self._by_server = {
            field: world.labelled(Gauge, f"server_{field}", meaning, "server")
            for field, meaning in {
                "capacity": "The load that a server can carry.",
                "utilisation": "A server's load ÷ its capacity.",
                "avatars": "Avatars that a server owns.",
                "cells": "Cells in a server's region.",
                "fragments": "A server's cells outside its largest group.",
            }.items()
        }

    def show_world(self, shown: bool) -> None:
        """Whether to export the world's gauges. If a standby did, they would be counted twice."""
        if shown != self._shown:
            (self.registry.register if shown else self.registry.unregister)(self._world)
        self._shown = shown

    def set_strategy(self, name: str) -> None:
        self._strategy.clear()
        self._strategy.labels(name).set(1)

    def set_spare(self, server: str | None) -> None:
        self._spare.clear()
        if server:
            self._spare.labels(server).set(1)

    def set_servers(self, servers: Iterable[ServerFigures]) -> None:
        """The whole fleet. A server left out loses its series."""
        for gauge in (self._state, *self._by_server.values()):
            gauge.clear()
        for server in servers:
            self._state.labels(server.id, server.state).set(1)
            for field, gauge in self._by_server.items():
                gauge.labels(server.id).set(getattr(server, field))


class CellMetrics(ProcessMetrics):
    """A cell server's metrics, each labelled with its id."""

    def __init__(self, server: str) -> None:
        super().__init__("cell", server=server)
        make = self._make
        self.tick_seconds = make.histogram("tick_seconds", "The work of a tick.", _TICK_SECONDS)
        self.overruns = make.counter("tick_overruns", "Ticks that took longer than their period.")
        self.avatars = make.gauge("owned_avatars", "Avatars that this server owns.")
        self.ghosts = make.gauge("ghosts", "Ghosts that this server holds.")
        self.handoffs = make.counters(
            "handoffs", "Avatars handed to another server.", "kind", "walked forced"
        )
        self.handoffs_waiting = make.gauge("handoffs_waiting", "Handoffs begun and not settled.")
        self.sent_bytes = make.counters("sent_bytes", "Bytes sent.", "to", "gateways servers")
        self.game_errors = make.counter("game_errors", "Calls of the game that raised.")
        self.set_aside = make.counters(
            "set_aside",
            "What this server set aside, as the game fails on it.",
            "what",
            "avatar message",
        )
        self.fenced = make.counter("fenced", "Times that this server learnt that it was fenced.")
        self.balancer_up = make.gauge("balancer_up", "1 while connected to the leader.")
        self.unreachable = make.gauge("unreachable_servers", "Cell servers out of reach from here.")


class GatewayMetrics(ProcessMetrics):
    """A gateway's metrics."""

    def __init__(self) -> None:
        super().__init__("gateway")
        make = self._make
        self.players = make.gauge("players", "Players connected to this gateway.")
        self.player_limit = make.gauge("player_limit", "The most players that it lets in.")
        self.joins = make.counters("joins", "Attempts to join.", "result", "joined resumed refused")
        self.join_seconds = make.histogram("join_seconds", "Time to let one in.", _WAIT_SECONDS)
        self.disconnects = make.counters(
            "disconnects",
            "Players' connections that ended; too_slow is a client that stopped reading.",
            "reason",
            "left replaced too_slow bad_input set_aside redis_away kicked",
        )
        self.inputs = make.counter("inputs", "Inputs received from players.")
        self.events = make.counter("events", "Events sent to players.")
        self.frames = make.counter("frames", "Frames sent to players.")
        self.sent_bytes = make.counters("sent_bytes", "Bytes sent.", "to", "players")
        self.balancer_up = make.gauge("balancer_up", "1 while connected to the leader.")
        self.unreachable = make.gauge("unreachable_servers", "Cell servers out of reach from here.")
