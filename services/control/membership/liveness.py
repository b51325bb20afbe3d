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
    member: MemberState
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

    def is_heard(self, member: MemberState, now: float) -> bool:
        return now - member.heard <= self.timeout

    def is_cleared(self, member: MemberState, now: float) -> bool:
        return now - member.last_troubled > _CLEARED * self.timeout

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
        if not any(member.attending and now - member.heard <= deaf for member in servers):
            # After a pause of our own, the reports are waiting to be read.
            self._wait(now, 1 if paused else _GRACE)
            return []
        if paused:
            self._wait(now, _DEAF)
        witnesses = [
            member
            for member in (*servers, *gateways)
            if member.attending and self.is_heard(member, now)
        ]
        complained_of = {server for member in witnesses for server in member.unreachable}
        patient = now < self._patient_until
        dead = [
            Verdict(member, reason)
            for member in servers
            if (reason := self._death(member, member.id in complained_of, patient, now))
        ]
        if dead:
            return dead
        self._note_troubles(servers, witnesses, now)
        return [] if patient else self._cut_off(servers, now)

    def _wait(self, now: float, timeouts: float) -> None:
        self._patient_until = max(self._patient_until, now + timeouts * self.timeout)

    def _death(
        self, member: MemberState, complained_of: bool, patient: bool, now: float
    ) -> str | None:
        if member.heard == -math.inf:
            if complained_of and now - self._first_resumed > _FINDING * self.timeout:
                return "died"
            return None if patient or now < self._cold_until else "did not come back"
        draining, leaving = (
            member.state == pb.SERVER_STATE_DRAINING,
            member.leaving_since is not None,
        )
        if not member.attending and (complained_of or (draining and leaving)):
            return LEFT if draining else "died"
        return None if patient or self.is_heard(member, now) else "fell silent"

    def _note_troubles(
        self, servers: Collection[MemberState], witnesses: list[MemberState], now: float
    ) -> None:
        """One gateway's word is enough, or two servers'. One who reaches nobody is not heard."""
        ids = {member.id for member in servers}
        votes: Counter[str] = Counter()
        for member in witnesses:
            if member.unreachable and ids - member.unreachable - {member.id}:
                votes.update(dict.fromkeys(member.unreachable, 1 if member.incarnation else 2))
        redis_works = any(member.generation and not member.redis_down for member in servers)
        for member in servers:
            troubled = votes[member.id] >= 2 or (member.redis_down and redis_works)
            member.last_troubled = now if troubled else member.last_troubled
            if troubled and now - member.heard < _RUNNING * self.timeout:
                member.troubled_since = (
                    now if member.troubled_since is None else member.troubled_since
                )
            else:
                member.troubled_since = None

    def _cut_off(self, servers: Collection[MemberState], now: float) -> list[Verdict]:
        away = sum(now < until for until in self._expected_until.values())
        held = sum(member.state == pb.SERVER_STATE_UNREACHABLE for member in servers)
        if away + held + 1 > (away + len(servers)) / 2:
            return []  # With most servers out of reach, the fault is not theirs.
        for member in servers:
            limit = (_WITHOUT_REDIS if member.redis_down else _CUT_OFF) * self.timeout
            lasting = member.troubled_since is not None and now - member.troubled_since > limit
            if lasting and member.state != pb.SERVER_STATE_UNREACHABLE:
                reason = "cannot reach Redis" if member.redis_down else "is out of its peers' reach"
                self._expected_until[member.id] = now + _EXPECTED_BACK * self.timeout
                return [Verdict(member, reason)]
        return []
