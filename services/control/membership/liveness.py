"""Which cell servers are gone.

A wrong verdict is safe, as the server is fenced, but it costs its players a rewind and its
neighbours its load. So silence counts only while the leader is shown to be able to hear.
"""

import math
from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

from zonemesh.services.control.membership.member_state import MemberState
from zonemesh.services.protocol.stubs import balancer_pb2 as pb

LEFT = "left"

# All in death timeouts.
_GRACE = 2.0
"""For servers to find a leader that is new, or that heard from nobody."""
_FINDING = 0.5
"""The same, once another has found it, for a server that its peers miss too."""
_COLD_START = 5.0
"""For a stored server to start, after the last one that did, when the whole cluster starts."""
_DEAF = 0.6
"""A pause this long, in the leader's own work or in all reports, is the leader's fault."""
_CUT_OFF = 0.3
_RUNNING = 0.375
"""A server heard this lately runs. One that merely stalls is judged by its silence alone."""
_WITHOUT_REDIS = 3.0
_CLEARED = 2.5
"""With no complaint, before an unreachable server is trusted again."""
_EXPECTED_BACK = 30.0


class Verdict(NamedTuple):
    seat: MemberState
    reason: str


class Liveness:
    def __init__(self, now: float, timeout: float) -> None:
        self.timeout = timeout
        self._reviewed = now
        self._patient_until = now + _GRACE * timeout
        self._cold_until = now + _COLD_START * timeout
        self._first_resumed = math.inf
        self._expected_until: dict[str, float] = {}
        """Servers that were fenced as out of reach. They still run, and will register afresh."""

    def is_heard(self, seat: MemberState, now: float) -> bool:
        return now - seat.heard <= self.timeout

    def is_cleared(self, seat: MemberState, now: float) -> bool:
        return now - seat.last_troubled > _CLEARED * self.timeout

    def was_cut_off(self, server: str, now: float) -> bool:
        """Asked once, as a server registers afresh."""
        return now < self._expected_until.pop(server, -math.inf)

    def registered(self, now: float, resumed: bool) -> None:
        """A server that resumes its incarnation shows that the cluster has been running."""
        if resumed:
            self._cold_until = -math.inf
            self._first_resumed = min(self._first_resumed, now)
        elif self._cold_until > -math.inf:
            self._cold_until = now + _COLD_START * self.timeout

    def verdicts(
        self, servers: Collection[MemberState], gateways: Collection[MemberState], now: float
    ) -> list[Verdict]:
        """Call it often. It never condemns every server, as none could take their cells."""
        deaf = _DEAF * self.timeout
        paused, self._reviewed = now - self._reviewed > deaf, now
        if not any(seat.attending and now - seat.heard <= deaf for seat in servers):
            # After a pause of our own, the reports are waiting to be read.
            self._wait(now, 1 if paused else _GRACE)
            return []
        if paused:
            self._wait(now, _DEAF)
        witnesses = [
            seat for seat in (*servers, *gateways) if seat.attending and self.is_heard(seat, now)
        ]
        complained_of = {server for seat in witnesses for server in seat.unreachable}
        patient = now < self._patient_until
        dead = [
            Verdict(seat, reason)
            for seat in servers
            if (reason := self._death(seat, seat.id in complained_of, patient, now))
        ]
        if dead:
            return dead
        self._note_troubles(servers, witnesses, now)
        return [] if patient else self._cut_off(servers, now)

    def _wait(self, now: float, timeouts: float) -> None:
        self._patient_until = max(self._patient_until, now + timeouts * self.timeout)

    def _death(
        self, seat: MemberState, complained_of: bool, patient: bool, now: float
    ) -> str | None:
        if seat.heard == -math.inf:
            if complained_of and now - self._first_resumed > _FINDING * self.timeout:
                return "died"
            return None if patient or now < self._cold_until else "did not come back"
        draining, leaving = seat.state == pb.SERVER_STATE_DRAINING, seat.leaving_since is not None
        if not seat.attending and (complained_of or (draining and leaving)):
            return LEFT if draining else "died"
        return None if patient or self.is_heard(seat, now) else "fell silent"

    def _note_troubles(
        self, servers: Collection[MemberState], witnesses: list[MemberState], now: float
    ) -> None:
        """One gateway's word is enough, or two servers'. One who reaches nobody is not heard."""
        ids = {seat.id for seat in servers}
        votes: Counter[str] = Counter()
        for seat in witnesses:
            if seat.unreachable and ids - seat.unreachable - {seat.id}:
                votes.update(dict.fromkeys(seat.unreachable, 1 if seat.incarnation else 2))
        redis_works = any(seat.generation and not seat.redis_down for seat in servers)
        for seat in servers:
            troubled = votes[seat.id] >= 2 or (seat.redis_down and redis_works)
            seat.last_troubled = now if troubled else seat.last_troubled
            if troubled and now - seat.heard < _RUNNING * self.timeout:
                seat.troubled_since = now if seat.troubled_since is None else seat.troubled_since
            else:
                seat.troubled_since = None

    def _cut_off(self, servers: Collection[MemberState], now: float) -> list[Verdict]:
        away = sum(now < until for until in self._expected_until.values())
        held = sum(seat.state == pb.SERVER_STATE_UNREACHABLE for seat in servers)
        if away + held + 1 > (away + len(servers)) / 2:
            return []  # With most servers out of reach, the fault is not theirs.
        for seat in servers:
            limit = (_WITHOUT_REDIS if seat.redis_down else _CUT_OFF) * self.timeout
            lasting = seat.troubled_since is not None and now - seat.troubled_since > limit
            if lasting and seat.state != pb.SERVER_STATE_UNREACHABLE:
                reason = "cannot reach Redis" if seat.redis_down else "is out of its peers' reach"
                self._expected_until[seat.id] = now + _EXPECTED_BACK * self.timeout
                return [Verdict(seat, reason)]
        return []
