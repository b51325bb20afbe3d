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
        self, servers: Iterable[pb.Server], now: float, timeout: float, chance: random.Random
    ) -> None:
        self.servers = {
            s.id: MemberState(s.id, s.address, s.capacity, s.incarnation, s.state) for s in servers
        }
        self.gateways: list[MemberState] = []
        self.liveness = Liveness(now, timeout)
        self.changes: list[str] = []
        """What has happened since the plan last took account of the fleet."""
        self.letters: list[tuple[MemberState, pb.Notice]] = []
        """To be sent once those changes are stored."""
        self.deaths = 0
        self._chance = chance

    def in_order(self) -> list[MemberState]:
        """By id, with cell-2 before cell-10, so that a server's index is steady."""
        return sorted(self.servers.values(), key=lambda seat: _natural(seat.id))

    def admit(self, wish: pb.Registration, now: float, readmit: bool) -> MemberState:
        """`readmit` lets in incarnations that nobody remembers, as Redis came back empty."""
        _check(wish)
        if wish.role == pb.ROLE_GATEWAY:
            seat = MemberState(wish.id, wish.address)
            self.gateways.append(seat)
        else:
            seat = self._seat_for(wish, now, readmit)
            self.liveness.registered(now, resumed=wish.incarnation != 0)
        seat.attending, seat.heard, seat.metrics_address = True, now, wish.metrics_address
        return seat

    def hang_up(self, seat: MemberState) -> None:
        seat.attending = False
        if seat in self.gateways:
            self.gateways.remove(seat)

    def drain(self, seat: MemberState, now: float) -> None:
        if seat.state != pb.SERVER_STATE_DRAINING:
            if not self._heirs([seat], now):
                raise ConflictError(f"{seat.id} is the last server that takes cells")
            self._set(seat, pb.SERVER_STATE_DRAINING, "is draining")

    def undrain(self, seat: MemberState) -> None:
        if seat.leaving_since is not None:
            raise ConflictError(f"{seat.id} was told to stop, and is about to")
        if seat.state == pb.SERVER_STATE_DRAINING:
            self._set(seat, pb.SERVER_STATE_ACTIVE, "takes cells again")

    def review(self, now: float) -> None:
        """Act on the passing of time. Afterwards, if there is a server, one is active."""
        for seat, reason in self.liveness.verdicts(self.servers.values(), self.gateways, now):
            self._dismiss(seat, reason)
            self.deaths += reason != LEFT
        for seat in self.servers.values():
            if seat.state == pb.SERVER_STATE_UNREACHABLE and self.liveness.is_cleared(seat, now):
                self._set(seat, pb.SERVER_STATE_ACTIVE, "can be reached again")
        self._let_leave(now)
        if not any(seat.active for seat in self.servers.values()):
            for seat in self.servers.values():
                self._set(seat, pb.SERVER_STATE_ACTIVE, "is needed again")
                self._keep_from_leaving(seat)

    def _seat_for(self, wish: pb.Registration, now: float, readmit: bool) -> MemberState:
        old = self.servers.get(wish.id)
        if old and old.incarnation == wish.incarnation:
            return old
        if wish.incarnation and (old or not readmit):
            raise FencedError("it was taken for dead, and its cells have gone to others")
        if old and old.attending and self.liveness.is_heard(old, now):
            raise ConflictError(f"another cell server has the id {wish.id}")
        incarnation = wish.incarnation or self._chance.randrange(1, 2**31)
        seat = MemberState(wish.id, wish.address, wish.capacity, incarnation)
        held = old and old.state == pb.SERVER_STATE_UNREACHABLE
        if self.liveness.was_cut_off(wish.id, now) or held:
            seat.state, seat.last_troubled = pb.SERVER_STATE_UNREACHABLE, now
        if old:
            self._dismiss(old, "started again")
        else:
            self.changes.append(f"{seat.id} joined")
        self.servers[seat.id] = seat
        return seat

    def _let_leave(self, now: float) -> None:
        asking = {
            seat: seat.leaving_since
            for seat in self.servers.values()
            if seat.leaving_since is not None and seat.state != pb.SERVER_STATE_DRAINING
        }
        if not asking or now - min(asking.values()) < _LEAVING_TOGETHER:
            return
        possible = self._heirs(list(asking), now)
        for seat in asking:
            if possible:
                self._set(seat, pb.SERVER_STATE_DRAINING, "is stopping")
            else:
                self._keep_from_leaving(seat)

    def _keep_from_leaving(self, seat: MemberState) -> None:
        if seat.leaving_since is not None:
            seat.leaving_since = None
            self.letters.append((seat, pb.Notice(drain_refused="no other server takes cells")))

    def _heirs(self, leavers: list[MemberState], now: float) -> bool:
        return any(
            seat.active and seat.attending and self.liveness.is_heard(seat, now)
            for seat in self.servers.values()
            if seat not in leavers
        )

    def _set(self, seat: MemberState, state: pb.ServerState, event: str) -> None:
        seat.state = state
        self.changes.append(f"{seat.id} {event}")

    def _dismiss(self, seat: MemberState, event: str) -> None:
        del self.servers[seat.id]
        self.changes.append(f"{seat.id} {event}")
        self.letters.append((seat, pb.Notice(fenced=f"{seat.id} {event}")))


def _check(wish: pb.Registration) -> None:
    if not _ID.fullmatch(wish.id):
        raise InputError(
            f"an id is 1 to 63 letters, digits, dots, dashes or underscores, not {wish.id[:80]!r}"
        )
    least, most = _CAPACITIES
    if wish.role != pb.ROLE_GATEWAY and not least <= wish.capacity <= most:
        raise InputError(f"a capacity is from {least:g} to {most:g}, not {wish.capacity:g}")
    if wish.epoch >= 2**53 or wish.incarnation >= 2**31:
        raise InputError("the epoch or incarnation is not one that a balancer gave")


def _natural(text: str) -> list[tuple[int, str]]:
    return [(int(part) if part.isdigit() else -1, part) for part in re.split(r"(\d+)", text)]
