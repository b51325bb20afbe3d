"""Who belongs to the cluster, and which servers may be given cells."""

import random
import re
from collections.abc import Iterable

from zonemesh.errors import InputError
from zonemesh.services.control.membership.liveness import LEFT, Liveness
from zonemesh.services.control.membership.member_state import MemberState
from zonemesh.services.protocol.stubs import balancer_pb2 as pb

_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,62}")
_CAPACITIES = 1e-3, 1e12
_LEAVING_TOGETHER = 0.3
"""Seconds to wait for others who leave too: a cluster that stops whole keeps its plan."""


class FencedError(Exception):
    """The incarnation that registers is over."""


class ConflictError(Exception):
    """A request that the cluster's present state does not allow."""


class Fleet:
    def __init__(
        self, servers: Iterable[pb.Server], now: float, timeout: float, rng: random.Random
    ) -> None:
        self.servers = {
            s.id: MemberState(s.id, s.address, s.capacity, s.incarnation, s.state) for s in servers
        }
        self.gateways: list[MemberState] = []
        self.liveness = Liveness(now, timeout)
        self.changes: list[str] = []
        """What has happened since the plan last took account of the fleet."""
        self.outbox: list[tuple[MemberState, pb.Notice]] = []
        """To be sent once those changes are stored."""
        self.deaths = 0
        self._chance = rng

    def in_order(self) -> list[MemberState]:
        """By id, with cell-2 before cell-10, so that a server's index is steady."""
        return sorted(self.servers.values(), key=lambda member: _natural(member.id))

    def admit(self, wish: pb.Registration, now: float, readmit: bool) -> MemberState:
        """`readmit` lets in incarnations that nobody remembers, as Redis came back empty."""
        _check(wish)
        if wish.role == pb.ROLE_GATEWAY:
            member = MemberState(wish.id, wish.address)
            self.gateways.append(member)
        else:
            member = self._seat_for(wish, now, readmit)
            self.liveness.registered(now, resumed=wish.incarnation != 0)
        member.attending, member.heard, member.metrics_address = True, now, wish.metrics_address
        return member

    def hang_up(self, member: MemberState) -> None:
        member.attending = False
        if member in self.gateways:
            self.gateways.remove(member)

    def drain(self, member: MemberState, now: float) -> None:
        if member.state != pb.SERVER_STATE_DRAINING:
            if not self._heirs([member], now):
                raise ConflictError(f"{member.id} is the last server that takes cells")
            self._set(member, pb.SERVER_STATE_DRAINING, "is draining")

    def undrain(self, member: MemberState) -> None:
        if member.leaving_since is not None:
            raise ConflictError(f"{member.id} was told to stop, and is about to")
        if member.state == pb.SERVER_STATE_DRAINING:
            self._set(member, pb.SERVER_STATE_ACTIVE, "takes cells again")

    def review(self, now: float) -> None:
        """Act on the passing of time. Afterwards, if there is a server, one is active."""
        for member, reason in self.liveness.verdicts(self.servers.values(), self.gateways, now):
            self._dismiss(member, reason)
            self.deaths += reason != LEFT
        for member in self.servers.values():
            if member.state == pb.SERVER_STATE_UNREACHABLE and self.liveness.is_cleared(
                member, now
            ):
                self._set(member, pb.SERVER_STATE_ACTIVE, "can be reached again")
        self._let_leave(now)
        if not any(member.active for member in self.servers.values()):
            for member in self.servers.values():
                self._set(member, pb.SERVER_STATE_ACTIVE, "is needed again")
                self._keep_from_leaving(member)

    def _seat_for(self, wish: pb.Registration, now: float, readmit: bool) -> MemberState:
        old = self.servers.get(wish.id)
        if old and old.incarnation == wish.incarnation:
            return old
        if wish.incarnation and (old or not readmit):
            raise FencedError("it was taken for dead, and its cells have gone to others")
        if old and old.attending and self.liveness.is_heard(old, now):
            raise ConflictError(f"another cell server has the id {wish.id}")
        incarnation = wish.incarnation or self._chance.randrange(1, 2**31)
        member = MemberState(wish.id, wish.address, wish.capacity, incarnation)
        held = old and old.state == pb.SERVER_STATE_UNREACHABLE
        if self.liveness.was_cut_off(wish.id, now) or held:
            member.state, member.last_troubled = pb.SERVER_STATE_UNREACHABLE, now
        if old:
            self._dismiss(old, "started again")
        else:
            self.changes.append(f"{member.id} joined")
        self.servers[member.id] = member
        return member

    def _let_leave(self, now: float) -> None:
        asking = {
            member: member.leaving_since
            for member in self.servers.values()
            if member.leaving_since is not None and member.state != pb.SERVER_STATE_DRAINING
        }
        if not asking or now - min(asking.values()) < _LEAVING_TOGETHER:
            return
        possible = self._heirs(list(asking), now)
        for member in asking:
            if possible:
                self._set(member, pb.SERVER_STATE_DRAINING, "is stopping")
            else:
                self._keep_from_leaving(member)

    def _keep_from_leaving(self, member: MemberState) -> None:
        if member.leaving_since is not None:
            member.leaving_since = None
            self.outbox.append((member, pb.Notice(drain_refused="no other server takes cells")))

    def _heirs(self, leavers: list[MemberState], now: float) -> bool:
        return any(
            member.active and member.attending and self.liveness.is_heard(member, now)
            for member in self.servers.values()
            if member not in leavers
        )

    def _set(self, member: MemberState, state: pb.ServerState, event: str) -> None:
        member.state = state
        self.changes.append(f"{member.id} {event}")

    def _dismiss(self, member: MemberState, event: str) -> None:
        del self.servers[member.id]
        self.changes.append(f"{member.id} {event}")
        self.outbox.append((member, pb.Notice(fenced=f"{member.id} {event}")))


def _check(wish: pb.Registration) -> None:
    if not _ID.fullmatch(wish.id):
        raise InputError(
            f"an id is 1 to 63 outbox, digits, dots, dashes or underscores, not {wish.id[:80]!r}"
        )
    least, most = _CAPACITIES
    if wish.role != pb.ROLE_GATEWAY and not least <= wish.capacity <= most:
        raise InputError(f"a capacity is from {least:g} to {most:g}, not {wish.capacity:g}")
    if wish.epoch >= 2**53 or wish.incarnation >= 2**31:
        raise InputError("the epoch or incarnation is not one that a balancer gave")


def _natural(text: str) -> list[tuple[int, str]]:
    return [(int(part) if part.isdigit() else -1, part) for part in re.split(r"(\d+)", text)]
