"""Who belongs to the cluster, and which servers may be given cells."""

import random
import re
import statistics
from collections.abc import Iterable

from zonemesh.errors import InputError
from zonemesh.services.control.errors import ConflictError, FencedError
from zonemesh.services.control.membership.admission import describe_difference, layout_checksum
from zonemesh.services.control.membership.liveness import LEFT, Liveness
from zonemesh.services.control.membership.member_state import MemberState
from zonemesh.services.control.state.records import Death
from zonemesh.services.protocol.stubs import balancer_pb2 as pb

STARTED_AGAIN = "started again"
_ONE_CORE = 1000.0
_LEAVING_TOGETHER_SECONDS = 0.3
"""How long to wait for others that leave too, so that a cluster that stops whole keeps its plan."""


class Fleet:
    """The cell servers and gateways, and the changes among them that the plan must follow."""

    def __init__(
        self, servers: Iterable[pb.Server], now: float, timeout: float, rng: random.Random
    ) -> None:
        self.servers = {server.id: MemberState.from_message(server) for server in servers}
        self.gateways: list[MemberState] = []
        self.liveness = Liveness(now, timeout)
        self.changes: list[str] = []
        """What has happened since the plan last took account of the fleet."""
        self.deaths: list[Death] = []
        """The deaths among those changes."""
        self.outbox: list[tuple[MemberState, pb.Notice]] = []
        """Notices to be sent once those changes are stored."""
        self.by_cost = False
        """Whether the load was last counted in measured costs, and not in weights."""
        self._rng = rng

    def in_order(self) -> list[MemberState]:
        """The servers by id, with cell-2 before cell-10, so that their indexes are steady."""
        return sorted(self.servers.values(), key=lambda server: _natural_key(server.id))

    def all_measure(self) -> bool:
        """Whether servers have reported, and all of those with measured costs."""
        return {bool(s.report.measured) for s in self.servers.values() if s.report} == {True}

    def capacities(self) -> dict[str, float]:
        """By id, what plans count on. A server yet to measure its own is taken to be typical."""
        servers = self.servers.values()
        if not self.by_cost:
            return {server.id: server.effective_capacity for server in servers}
        known = [server.measured_capacity for server in servers if server.measured_capacity]
        typical = statistics.median(known or [_ONE_CORE])
        return {server.id: server.measured_capacity or typical for server in servers}

    def loads(self, handoff_cost: float) -> pb.FleetLoads:
        """The servers' latest reports, as soft borders need them."""
        servers, capacities = self.servers.values(), self.capacities()
        reports = [s.report and (s.report.in_costs if self.by_cost else s.report) for s in servers]
        return pb.FleetLoads(
            incarnations=[s.incarnation for s in servers],
            loads=[report.weights.sum() if report else 0 for report in reports],
            capacities=[capacities[s.id] if s.active else 0 for s in servers],
            pairs=sum(report.pairs for report in reports if report),
            avatars=sum(s.avatars for s in servers),
            handoff_cost=handoff_cost,
            by_cost=self.by_cost,
        )

    def admit(self, registration: pb.Registration, now: float, readmit: bool) -> MemberState:
        """`readmit` lets in incarnations that nobody remembers, as Redis came back empty."""
        self._check_layout(registration, now)
        if registration.role == pb.ROLE_GATEWAY:
            member = MemberState(registration.id, registration.address)
            self.gateways.append(member)
        else:
            member = self._admit_server(registration, now, readmit)
            self.liveness.on_registration(now, resumed=registration.incarnation != 0)
        member.on_registration(registration, now)
        return member

    def on_disconnect(self, member: MemberState) -> None:
        member.attending = False
        if member in self.gateways:
            self.gateways.remove(member)

    def drain(self, server: MemberState, now: float) -> None:
        if server.state != pb.SERVER_STATE_DRAINING:
            if not self._others_take_cells([server], now):
                raise ConflictError(f"{server.id} is the last server that takes cells")
            self._set_state(server, pb.SERVER_STATE_DRAINING, "is draining")

    def undrain(self, server: MemberState) -> None:
        if server.leaving_since is not None:
            raise ConflictError(f"{server.id} was told to stop, and is about to")
        if server.state == pb.SERVER_STATE_DRAINING:
            self._set_state(server, pb.SERVER_STATE_ACTIVE, "takes cells again")

    def note_draining(self, epoch: int) -> None:
        """The plan of this epoch shows the servers in their present states."""
        for server in self.servers.values():
            draining = server.state == pb.SERVER_STATE_DRAINING
            server.draining_from_epoch = (server.draining_from_epoch or epoch) if draining else None

    def review(self, now: float) -> None:
        """Acts on the passing of time. Afterwards, if there is a server, one is active."""
        servers = self.servers.values()
        for server, reason in self.liveness.find_gone(servers, self.gateways, now):
            self._fence(server, reason)
        for server in servers:
            held = server.state == pb.SERVER_STATE_UNREACHABLE
            if held and self.liveness.is_cleared(server, now):
                self._set_state(server, pb.SERVER_STATE_ACTIVE, "can be reached again")
        self._drain_leavers(now)
        if not any(server.active for server in servers):
            for server in servers:
                self._set_state(server, pb.SERVER_STATE_ACTIVE, "is needed again")
                self._refuse_drain(server)

    def _check_layout(self, registration: pb.Registration, now: float) -> None:
        """The layout can change only once no member of the old one runs."""
        checksum = layout_checksum(registration.layout)
        members = (*self.servers.values(), *self.gateways) if checksum else ()
        others = [member for member in members if member.layout_checksum not in (0, checksum)]
        for other in others:
            if other.attending and self.liveness.is_heard(other, now):
                difference = describe_difference(registration.layout, other.registration.layout)
                raise InputError(
                    f"{registration.id} has another game layout than the running {other.id}: "
                    f"{difference}. Stop every cell server and gateway before changing the layout"
                )
        for other in others:
            if self.liveness.may_return(other, now):
                raise ConflictError(f"{other.id} has another game layout, and may still be running")

    def _admit_server(self, new: pb.Registration, now: float, readmit: bool) -> MemberState:
        old = self.servers.get(new.id)
        if old and old.incarnation == new.incarnation:
            return old
        taken = any(server.incarnation == new.incarnation for server in self.servers.values())
        if new.incarnation and (old or taken or not readmit):
            raise FencedError("it was taken for dead, and its cells have gone to others")
        if old and old.attending and self.liveness.is_heard(old, now):
            raise ConflictError(f"another cell server has the id {new.id}")
        incarnation = new.incarnation or self._rng.randrange(1, 2**31)
        server = MemberState(new.id, new.address, new.capacity, incarnation)
        held = old and old.state == pb.SERVER_STATE_UNREACHABLE
        if self.liveness.was_cut_off(new.id, now) or held:
            server.state, server.last_troubled = pb.SERVER_STATE_UNREACHABLE, now
        if old:
            self._fence(old, STARTED_AGAIN)
        else:
            self.changes.append(f"{server.id} joined")
        self.servers[server.id] = server
        return server

    def _drain_leavers(self, now: float) -> None:
        asking = {
            server: server.leaving_since
            for server in self.servers.values()
            if server.leaving_since is not None and server.state != pb.SERVER_STATE_DRAINING
        }
        if not asking or now - min(asking.values()) < _LEAVING_TOGETHER_SECONDS:
            return
        possible = self._others_take_cells(list(asking), now)
        for server in asking:
            if possible:
                self._set_state(server, pb.SERVER_STATE_DRAINING, "is stopping")
            else:
                self._refuse_drain(server)

    def _refuse_drain(self, server: MemberState) -> None:
        if server.leaving_since is not None:
            server.leaving_since = None
            self.outbox.append((server, pb.Notice(drain_refused="no other server takes cells")))

    def _others_take_cells(self, leavers: list[MemberState], now: float) -> bool:
        return any(
            server.active and server.attending and self.liveness.is_heard(server, now)
            for server in self.servers.values()
            if server not in leavers
        )

    def _set_state(self, server: MemberState, state: pb.ServerState, event: str) -> None:
        server.state = state
        self.changes.append(f"{server.id} {event}")

    def _fence(self, server: MemberState, event: str) -> None:
        del self.servers[server.id]
        self.changes.append(f"{server.id} {event}")
        self.outbox.append((server, pb.Notice(fenced=f"{server.id} {event}")))
        # When the whole cluster starts, the stored servers' places are taken with no death.
        if event != LEFT and (event != STARTED_AGAIN or server.registration.id):
            self.deaths.append(Death(server=server.id, cause=event))


def _natural_key(text: str) -> list[tuple[int, str]]:
    return [(int(part) if part.isdigit() else -1, part) for part in re.split(r"(\d+)", text)]
