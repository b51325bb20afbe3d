"""The failure detector: which cell servers are gone.

A wrong verdict is safe, as the server is fenced, but it costs its players a rewind and its
neighbours its load. So a server's silence counts only while the leader hears from others.
"""

import math
from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

from zonemesh.services.control.membership.member_state import MemberState
from zonemesh.services.protocol.stubs import balancer_pb2 as pb

LEFT = "left"

# All are multiples of the death timeout.
_GRACE = 2.0
"""For servers to find a leader that is new, or that heard from nobody."""
_SHORT_GRACE = 0.5
"""The same for a server that its peers cannot reach, once another has found the leader."""
_COLD_START = 5.0
"""For a stored server to start, after the last one that did, when the whole cluster starts."""
_LEADER_PAUSE = 0.6
"""A pause this long, in the leader's own work or in all reports, is blamed on the leader."""
_CUT_OFF = 0.3
"""For others to be unable to reach a running server, before it is fenced."""
_RUNNING = 0.375
"""A server heard this recently is running. One that stalls is judged by its silence alone."""
_WITHOUT_REDIS = 3.0
"""For a server to be without Redis while others have it, before it is fenced."""
_CLEARED = 2.5
"""With no complaint, before an unreachable server is trusted again."""
_EXPECTED_BACK = 30.0
"""For a server that was fenced as out of reach to register afresh."""
_REPORT_LIFETIME = 4.0
"""A silent server's last report counts until it is fenced, but for no longer than this."""


class Verdict(NamedTuple):
    """A server that must be fenced, and why."""

    server: MemberState
    reason: str


class Liveness:
    """Judges servers by their silence and by other members' complaints."""

    def __init__(self, now: float, timeout: float) -> None:
        self.timeout = timeout
        self._began = self._last_review = now
        self._grace_until = now + _GRACE * timeout
        self._cold_until = now + _COLD_START * timeout
        self._first_resumed = math.inf
        self._expected_until: dict[str, float] = {}
        """Servers that were fenced as out of reach. They still run, and will register afresh."""

    def is_heard(self, member: MemberState, now: float) -> bool:
        return now - member.last_heard <= self.timeout

    def may_return(self, member: MemberState, now: float) -> bool:
        """Whether a member that is not attending may merely be looking for this leader."""
        return now - max(member.last_heard, self._began) <= _GRACE * self.timeout

    def report_counts(self, server: MemberState, now: float) -> bool:
        return now - server.last_heard <= _REPORT_LIFETIME * self.timeout

    def is_cleared(self, server: MemberState, now: float) -> bool:
        return now - server.last_troubled > _CLEARED * self.timeout

    def was_cut_off(self, server: str, now: float) -> bool:
        """Call it once, when a server registers afresh."""
        return now < self._expected_until.pop(server, -math.inf)

    def on_registration(self, now: float, resumed: bool) -> None:
        """A server that resumes its incarnation shows that this is no cold start."""
        if resumed:
            self._cold_until = -math.inf
            self._first_resumed = min(self._first_resumed, now)
        elif self._cold_until > -math.inf:
            self._cold_until = now + _COLD_START * self.timeout

    def find_gone(
        self, servers: Collection[MemberState], gateways: Collection[MemberState], now: float
    ) -> list[Verdict]:
        """Call it often. It never names every server, as none could take their cells."""
        pause = _LEADER_PAUSE * self.timeout
        was_paused, self._last_review = now - self._last_review > pause, now
        if not any(server.attending and now - server.last_heard <= pause for server in servers):
            # After the leader's own pause, the reports are only waiting to be read.
            self._extend_grace(now, 1 if was_paused else _GRACE)
            return []
        if was_paused:
            self._extend_grace(now, _LEADER_PAUSE)
        witnesses = [m for m in (*servers, *gateways) if m.attending and self.is_heard(m, now)]
        complained_of = {server for member in witnesses for server in member.unreachable}
        in_grace = now < self._grace_until
        dead = [
            Verdict(server, cause)
            for server in servers
            if (cause := self._cause_of_death(server, server.id in complained_of, in_grace, now))
        ]
        if dead:
            return dead
        self._note_complaints(servers, witnesses, now)
        return [] if in_grace else self._find_cut_off(servers, now)

    def _extend_grace(self, now: float, timeouts: float) -> None:
        self._grace_until = max(self._grace_until, now + timeouts * self.timeout)

    def _cause_of_death(
        self, server: MemberState, complained_of: bool, in_grace: bool, now: float
    ) -> str | None:
        if server.last_heard == -math.inf:
            if complained_of and now - self._first_resumed > _SHORT_GRACE * self.timeout:
                return "died"
            return None if in_grace or now < self._cold_until else "did not come back"
        draining = server.state == pb.SERVER_STATE_DRAINING
        leaving = server.leaving_since is not None
        if not server.attending and (complained_of or (draining and leaving)):
            return LEFT if draining else "died"
        return None if in_grace or self.is_heard(server, now) else "fell silent"

    def _note_complaints(
        self, servers: Collection[MemberState], witnesses: list[MemberState], now: float
    ) -> None:
        """One gateway's complaint counts, or two servers'. Not a member's that reaches nobody."""
        ids = {server.id for server in servers}
        votes: Counter[str] = Counter()
        for member in witnesses:
            if member.unreachable and ids - member.unreachable - {member.id}:
                votes.update(dict.fromkeys(member.unreachable, 1 if member.incarnation else 2))
        redis_works = any(server.generation and not server.redis_down for server in servers)
        for server in servers:
            is_cut_off = votes[server.id] >= 2 and now - server.last_pulsed > self.timeout
            troubled = is_cut_off or (server.redis_down and redis_works)
            if troubled:
                server.last_troubled = now
            if not (troubled and now - server.last_heard < _RUNNING * self.timeout):
                server.troubled_since = None
            elif server.troubled_since is None:
                server.troubled_since = now

    def _find_cut_off(self, servers: Collection[MemberState], now: float) -> list[Verdict]:
        away = sum(now < until for until in self._expected_until.values())
        held = sum(server.state == pb.SERVER_STATE_UNREACHABLE for server in servers)
        if away + held + 1 > (away + len(servers)) / 2:
            return []  # With most servers out of reach, the fault is not theirs.
        for server in servers:
            limit = (_WITHOUT_REDIS if server.redis_down else _CUT_OFF) * self.timeout
            lasting = server.troubled_since is not None and now - server.troubled_since > limit
            if lasting and server.state != pb.SERVER_STATE_UNREACHABLE:
                reason = "cannot reach Redis" if server.redis_down else "is out of its peers' reach"
                self._expected_until[server.id] = now + _EXPECTED_BACK * self.timeout
                return [Verdict(server, reason)]
        return []
