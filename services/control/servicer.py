"""The balancer's side of `balancer.proto`."""

import asyncio
import time
from typing import Any

import grpc

from zonemesh.errors import InputError
from zonemesh.services.control.election import Election
from zonemesh.services.control.leader_loop import LeaderLoop
from zonemesh.services.control.membership.fleet import ConflictError, FencedError
from zonemesh.services.control.membership.streams import MemberStream
from zonemesh.services.protocol.plans import world_message
from zonemesh.services.protocol.stubs import balancer_pb2 as pb
from zonemesh.world.grid import World

SERVICE = pb.DESCRIPTOR.services_by_name["Balancer"].full_name


class Servicer:
    def __init__(self, world: World) -> None:
        self.election: Election | None = None
        """Set once the ports are known, which it needs."""
        self._world, self._cells = world_message(world), world.cells
        self._turn = asyncio.Lock()

    def add_to(self, server: grpc.aio.Server) -> None:
        """By hand, as the generated code would serialise each notice again for each member."""
        unary, stream = grpc.unary_unary_rpc_method_handler, grpc.stream_stream_rpc_method_handler
        handlers = {
            "GetWorld": unary(self._get_world, None, pb.World.SerializeToString),
            "Attend": stream(self._attend, pb.Report.FromString),
            "Pulse": unary(
                self._pulse, pb.PulseRequest.FromString, pb.PulseReply.SerializeToString
            ),
        }
        server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(SERVICE, handlers)])

    async def _get_world(self, request: bytes, context: Any) -> pb.World:
        return self._world

    async def _pulse(self, request: pb.PulseRequest, context: Any) -> pb.PulseReply:
        if self.election and self.election.term:
            for member in self.election.term.leader.fleet.servers.values():
                if member.incarnation == request.incarnation:
                    member.heard = time.monotonic()
        return pb.PulseReply()

    async def _attend(self, reports: Any, context: Any) -> None:
        first, election = await context.read(), self.election
        if first is grpc.aio.EOF or not first.HasField("registration"):
            return await context.abort(grpc.StatusCode.INVALID_ARGUMENT, "register first")
        if election and election.other:
            return await context.write(pb.Notice(leader=election.other.grpc).SerializeToString())
        if not (election and election.is_leading):
            return await context.abort(grpc.StatusCode.UNAVAILABLE, "there is no leader yet")
        try:
            return await self._serve(election.leading(), first.registration, context)
        except FencedError as error:
            return await context.write(pb.Notice(fenced=str(error)).SerializeToString())
        except ConflictError as error:
            return await context.abort(grpc.StatusCode.ALREADY_EXISTS, str(error))
        except InputError as error:
            return await context.abort(grpc.StatusCode.INVALID_ARGUMENT, str(error))

    async def _serve(self, term: LeaderLoop, wish: pb.Registration, context: Any) -> None:
        line = term.streams.join(term.leader.admit(wish, time.monotonic()), self._world)
        term.review_soon()
        listening = asyncio.create_task(self._listen(term, line, context))
        try:
            async for notice in line.notices():
                await context.write(notice)
        except (grpc.aio.BaseError, grpc.aio.InternalError):
            pass  # The member has gone.
        finally:
            listening.cancel()
            if term.streams.leave(line):
                term.leader.fleet.hang_up(line.member)
                term.review_soon()
        if listening.done():
            listening.result()

    async def _listen(self, term: LeaderLoop, line: MemberStream, context: Any) -> None:
        try:
            while (report := await context.read()) is not grpc.aio.EOF:
                if report.HasField("positions"):
                    line.take_positions(report.positions)
                elif report.HasField("status"):
                    complained = line.member.unreachable
                    # All servers report at one moment. One at a time, requests get in between.
                    async with self._turn:
                        line.member.hear(report.status, self._cells, time.monotonic())
                        await asyncio.sleep(0)
                    if line.member.unreachable != complained:
                        term.review_soon()
        finally:
            line.close()
