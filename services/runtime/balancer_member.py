"""What a process offers to the balancer's client, and the reports made from that."""

import json
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zonemesh.balancer.model.load import Load
from zonemesh.game.json_fields import fields_to_json
from zonemesh.services.protocol.load_reports import MeasuredLoad, OwnerCounts, load_message
from zonemesh.services.protocol.plans import FleetLoads, Plan
from zonemesh.services.protocol.stubs import balancer_pb2 as pb


class Member:
    """What the client asks of its process, on the event loop. A gateway needs only `follow`."""

    def follow(self, plan: Plan) -> None:
        """A plan with a higher epoch or another generation. The client's incarnation is set."""

    def on_fleet_loads(self, loads: FleetLoads) -> None:
        """Called once a second, for a server that registered with `soft_borders`."""

    def on_fenced(self) -> None:
        """Drop every avatar. The next plan comes under a new incarnation."""

    def on_drain_refused(self, reason: str) -> None:
        """No server could take this one's cells."""

    def load(self) -> tuple[Load, float] | None:
        """Asked once a second: the own avatars' load, and a tick's time ÷ its interval."""
        return None

    def owner_counts(self) -> OwnerCounts | None:
        """Asked straight after `load`. Without it, the leader estimates these from cells."""
        return None

    def measured_load(self) -> MeasuredLoad | None:
        """Asked straight after `load`. None from a server whose capacity was stated."""
        return None

    def positions(self) -> tuple[NDArray[Any], ...]:
        """The own entities' ids, their x and y, and optionally the indexes of their kinds."""
        return np.empty(0, np.int64), np.empty((0, 2))

    def describe(self, entity: int) -> tuple[str, np.void] | None:
        """The name of an own entity's kind, and its state. None if it is not this server's."""
        return None

    def unreachable(self) -> Iterable[str]:
        """The ids of the cell servers to which a connection is wanted and has failed."""
        return ()

    def reclaimed_generation(self) -> str | None:
        """The generation of Redis's data that holds all own avatars, or None if none are held."""
        return None

    def redis_down(self) -> bool:
        """Whether the last call to Redis failed."""
        return False


def status_report(member: Member, epoch: int, *, leaving: bool, with_load: bool) -> pb.Report:
    load = member.load() if with_load else None
    status = pb.Status(
        epoch=epoch,
        load=load and load_message(*load, member.owner_counts(), member.measured_load()),
        leaving=leaving,
        unreachable=member.unreachable(),
        generation=member.reclaimed_generation(),
        redis_down=member.redis_down(),
    )
    return pb.Report(status=status)


def positions_report(member: Member) -> pb.Report:
    ids, xy, *kinds = member.positions()
    packed = kinds[0].astype(np.uint8).tobytes() if kinds else b""
    return pb.Report(positions=pb.Positions(ids=ids.tolist(), xy=xy.ravel().tolist(), kinds=packed))


def entity_report(member: Member, entity_id: int) -> pb.Report:
    entity = pb.Entity(id=entity_id)
    if found := member.describe(entity_id):
        entity.kind, entity.fields = found[0], json.dumps(fields_to_json(found[1]))
    return pb.Report(entity=entity)
