"""The members' streams, and what is waiting to be sent on each."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator

from zonemesh.services.control.membership.member_state import MemberState
from zonemesh.services.protocol.stubs import balancer_pb2 as pb

_MOST_NOTICES = 64


class MemberStream:
    """One member's stream. A slow reader gets only the latest plan and loads.

    Notices wait here serialised, so that a large plan is serialised once for all members.
    """

    def __init__(self, member: MemberState, welcome: pb.Notice) -> None:
        self.member = member
        self.closed = False
        self._welcome: bytes | None = welcome.SerializeToString()
        self._plan: bytes | None = None
        self._fleet_loads: bytes | None = None
        self._notices: deque[bytes] = deque(maxlen=_MOST_NOTICES)
        self._has_news = asyncio.Event()

    def send(self, notice: pb.Notice) -> None:
        if (serialised := notice.SerializeToString()) not in self._notices:
            self._notices.append(serialised)
        self._has_news.set()

    def send_plan(self, notice: bytes) -> None:
        self._plan = notice
        self._has_news.set()

    def send_fleet_loads(self, notice: bytes) -> None:
        self._fleet_loads = notice
        self._has_news.set()

    def close(self) -> None:
        self.closed, self._plan, self._fleet_loads = True, None, None
        self._has_news.set()

    async def notices(self) -> AsyncIterator[bytes]:
        """The welcome goes with the first plan, as only then is the incarnation live in Redis."""
        while self._notices or not self.closed:
            self._has_news.clear()
            if self._plan and self._welcome:
                notice, self._welcome = self._welcome, None
            elif self._plan:
                notice, self._plan = self._plan, None
            elif self._notices:
                notice = self._notices.popleft()
            elif self._fleet_loads and not self._welcome:
                notice, self._fleet_loads = self._fleet_loads, None
            else:
                await self._has_news.wait()
                continue
            yield notice


class MemberStreams:
    """The open streams of one term, and the stored plan that each is sent."""

    def __init__(self, plan: pb.Plan) -> None:
        self._streams: dict[MemberState, MemberStream] = {}
        self._heartbeats = 0
        self.publish(plan)

    def of_live_servers(self) -> list[MemberStream]:
        return [s for s in self._streams.values() if s.member.incarnation in self._live]

    def open(self, member: MemberState, world: pb.World) -> MemberStream:
        if old := self._streams.get(member):
            old.close()
        welcome = pb.Notice(welcome=pb.Welcome(incarnation=member.incarnation, world=world))
        stream = self._streams[member] = MemberStream(member, welcome)
        self._send_plan(stream)
        return stream

    def close(self, stream: MemberStream) -> bool:
        """Returns whether this was its member's present stream, and not a replaced one."""
        stream.close()
        if self._streams.get(stream.member) is not stream:
            return False
        del self._streams[stream.member]
        return True

    def close_all(self) -> None:
        for stream in self._streams.values():
            stream.close()

    def publish(self, plan: pb.Plan) -> None:
        self._plan, self._epoch = pb.Notice(plan=plan).SerializeToString(), plan.epoch
        self._live = {server.incarnation for server in plan.servers}
        for stream in self._streams.values():
            self._send_plan(stream)

    def send(self, member: MemberState, notice: pb.Notice) -> None:
        if stream := self._streams.get(member):
            stream.send(notice)
            if notice.fenced:
                self.close(stream)

    def send_fleet_loads(self, loads: pb.FleetLoads) -> None:
        notice = pb.Notice(fleet_loads=loads).SerializeToString()
        for stream in self.of_live_servers():
            if stream.member.soft_borders:
                stream.send_fleet_loads(notice)

    def send_heartbeats(self) -> None:
        """Call it once a second. Each member gets an empty notice every other time."""
        self._heartbeats += 1
        for stream in list(self._streams.values())[self._heartbeats % 2 :: 2]:
            stream.send(pb.Notice())

    def _send_plan(self, stream: MemberStream) -> None:
        """A member waits for a plan that has it in it, and is no older than its last."""
        member = stream.member
        is_in_plan = member.incarnation in self._live or not member.incarnation
        if self._live and is_in_plan and self._epoch >= member.registration.epoch:
            stream.send_plan(self._plan)
