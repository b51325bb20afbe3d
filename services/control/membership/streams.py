"""The members that attend a leader, and what is waiting to be sent to each."""

import asyncio
import time
from collections import deque
from collections.abc import AsyncIterator
from contextlib import suppress

import numpy as np

from zonemesh.errors import InputError
from zonemesh.services.control.membership.member_state import MemberState
from zonemesh.services.protocol.stubs import balancer_pb2 as pb

_POSITIONS_LAST = 0.1
"""Seconds for which one gathering serves all who ask: avatars move once a tick."""
_POSITIONS_WAIT = 0.5


class MemberStream:
    """One member's stream. A slow reader misses plans that are out of date, so nothing piles up.

    Notices wait here serialised, so that a large plan is serialised once for all members.
    """

    def __init__(self, member: MemberState, welcome: pb.Notice) -> None:
        self.member = member
        self.positions = np.empty(0, "<u8"), np.empty((0, 2), "<f4")
        self.has_answered = asyncio.Event()
        self.has_answered.set()
        self._welcome: bytes | None = welcome.SerializeToString()
        self._plan: bytes | None = None
        self._notices: deque[bytes] = deque()
        self._waiting = asyncio.Event()
        self._closed = False

    def send(self, notice: pb.Notice) -> None:
        if (serialised := notice.SerializeToString()) not in self._notices:
            self._notices.append(serialised)
        self._waiting.set()

    def send_plan(self, notice: bytes) -> None:
        self._plan = notice
        self._waiting.set()

    def close(self) -> None:
        self._closed, self._plan = True, None
        self._waiting.set()
        self.has_answered.set()

    def take_positions(self, message: pb.Positions) -> None:
        if len(message.xy) != 2 * len(message.ids):
            raise InputError("positions need an x and a y for each id")
        self.positions = np.array(message.ids, "<u8"), np.array(message.xy, "<f4").reshape(-1, 2)
        self.has_answered.set()

    async def notices(self) -> AsyncIterator[bytes]:
        """The welcome goes with the first plan, as only then is the incarnation live in Redis."""
        while self._notices or not self._closed:
            self._waiting.clear()
            if self._plan and self._welcome:
                notice, self._welcome = self._welcome, None
            elif self._plan:
                notice, self._plan = self._plan, None
            elif self._notices:
                notice = self._notices.popleft()
            else:
                await self._waiting.wait()
                continue
            yield notice


class MemberStreams:
    def __init__(self, plan: pb.Plan) -> None:
        self._lines: dict[MemberState, MemberStream] = {}
        self._gathering: asyncio.Task[bytes] | None = None
        self._gathered = 0.0
        self._beats = 0
        self.publish(plan)

    def join(self, member: MemberState, world: pb.World) -> MemberStream:
        if old := self._lines.get(member):
            old.close()
        welcome = pb.Notice(welcome=pb.Welcome(incarnation=member.incarnation, world=world))
        line = self._lines[member] = MemberStream(member, welcome)
        self._tell_plan(line)
        return line

    def leave(self, line: MemberStream) -> bool:
        """Whether this was its member's present stream, not one that it has replaced."""
        line.close()
        if self._lines.get(line.member) is not line:
            return False
        del self._lines[line.member]
        return True

    def publish(self, plan: pb.Plan) -> None:
        self._plan = pb.Notice(plan=plan).SerializeToString()
        self._live = {server.incarnation for server in plan.servers}
        for line in self._lines.values():
            self._tell_plan(line)

    def send(self, member: MemberState, notice: pb.Notice) -> None:
        if line := self._lines.get(member):
            line.send(notice)
            if notice.fenced:
                self.leave(line)

    def reassure(self) -> None:
        """Called once a second. Each member hears every other time that its leader still leads."""
        self._beats += 1
        for line in list(self._lines.values())[self._beats % 2 :: 2]:
            line.send(pb.Notice())

    def dismiss(self) -> None:
        for line in self._lines.values():
            line.close()

    async def positions(self) -> bytes:
        """Every avatar's id as a uint64, then each one's x and y as float32, little-endian."""
        stale = time.monotonic() - self._gathered > _POSITIONS_LAST
        if self._gathering is None or (self._gathering.done() and stale):
            self._gathered = time.monotonic()
            self._gathering = asyncio.create_task(self._gather())
        return await asyncio.shield(self._gathering)

    def _tell_plan(self, line: MemberStream) -> None:
        if self._live and (line.member.incarnation in self._live or not line.member.incarnation):
            line.send_plan(self._plan)

    async def _gather(self) -> bytes:
        lines = [line for line in self._lines.values() if line.member.incarnation in self._live]
        if not lines:
            return b""
        # A server that never answers holds up only the first request.
        asked = [line for line in lines if line.has_answered.is_set()]
        for line in asked:
            line.has_answered.clear()
            line.send(pb.Notice(positions_request=pb.PositionsRequest()))
        with suppress(TimeoutError):
            async with asyncio.timeout(_POSITIONS_WAIT):
                for line in asked:
                    await line.has_answered.wait()
        ids, xy = map(np.concatenate, zip(*(line.positions for line in lines), strict=True))
        # An avatar in mid-handoff may be in two answers.
        ids, first = np.unique(ids, return_index=True)
        return ids.tobytes() + xy[first].tobytes()
