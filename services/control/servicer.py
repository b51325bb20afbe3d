"""The balancer's side of `balancer.proto`."""

import asyncio
import logging
import time
from typing import Any

import grpc

from zonemesh.errors import InputError
from zonemesh.services.control.election import Election
from zonemesh.services.control.errors import ConflictError, FencedError
from zonemesh.services.control.leader_loop import LeaderLoop
from zonemesh.services.control.membership.member_state import MemberState
from zonemesh.services.control.membership.streams import MemberStream
from zonemesh.services.protocol.plans import world_message
from zonemesh.services.protocol.stubs import balancer_pb2 as pb
from zonemesh.services.runtime.tasks import cancel
from zonemesh.world.grid import World

log = logging.getLogger(__name__)

SERVICE = pb.DESCRIPTOR.services_by_name["Balancer"].full_name
_REFUSALS_KEPT = 5


class Servicer:
    """Registers members with the leader, and carries their reports and notices."""

    def __init__(self, world: World) -> None:
        self.election: Election | None = None
        """Set later, as it needs the port that this servicer listens on."""
        self._world, self._cells = world_message(world), world.cells
        self._one_status_at_a_time = asyncio.Lock()

    def add_to(self, server: grpc.aio.Server) -> None:
        """Replaces the generated function, which would serialise a notice for each member."""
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
            for server in self.election.term.leader.fleet.servers.values():
                if server.incarnation == request.incarnation:
                    server.last_heard = server.last_pulsed = time.monotonic()
        return pb.PulseReply()

    async def _attend(self, reports: Any, context: Any) -> None:
        first, election = await context.read(), self.election
        if first is grpc.aio.EOF or not first.HasField("registration"):
            return await context.abort(grpc.StatusCode.INVALID_ARGUMENT, "register first")
        if election and election.other:
            return await context.write(pb.Notice(leader=election.other.grpc).SerializeToString())
        if not (election and election.is_leading):
            return await context.abort(grpc.StatusCode.UNAVAILABLE, "there is no leader yet")
        term = election.current_term()
        try:
            return await self._serve(term, _admit(term, first.registration), context)
        except FencedError as error:
            return await context.write(pb.Notice(fenced=str(error)).SerializeToString())
        except ConflictError as error:
            return await context.abort(grpc.StatusCode.ALREADY_EXISTS, str(error))
        except InputError as error:
            return await context.abort(grpc.StatusCode.INVALID_ARGUMENT, str(error))

    async def _serve(self, term: LeaderLoop, member: MemberState, context: Any) -> None:
        stream = term.streams.open(member, self._world)
        listening = asyncio.create_task(self._listen(term, stream, context))
        try:
            async for notice in stream.notices():
                await context.write(notice)
        except (grpc.aio.BaseError, grpc.aio.InternalError):
            pass  # The member has gone.
        finally:
            cancel(listening)
            # A term that is over keeps its last view of the fleet, for the API to show.
            if term.streams.close(stream) and not term.over:
                term.leader.fleet.on_disconnect(member)
                term.review_soon()
        if listening.done():
            listening.result()

    async def _listen(self, term: LeaderLoop, stream: MemberStream, context: Any) -> None:
        try:
            while (report := await context.read()) is not grpc.aio.EOF and not stream.closed:
                match report.WhichOneof("kind"):
                    case "status":
                        await self._on_status(term, stream.member, report.status)
                    case "positions":
                        term.queries.on_positions(stream, report.positions)
                    case "entity":
                        term.queries.on_entity(stream, report.entity)
        finally:
            stream.close()

    async def _on_status(self, term: LeaderLoop, member: MemberState, status: pb.Status) -> None:
        unreachable = member.unreachable
        # All servers report at once. Taking them in turn lets requests run in between.
        async with self._one_status_at_a_time:
            member.on_status(status, self._cells, time.monotonic())
            await asyncio.sleep(0)
        if member.unreachable != unreachable:
            term.review_soon()


def _admit(term: LeaderLoop, registration: pb.Registration) -> MemberState:
    """Registers a member. A refusal is logged once, and kept for the status to show."""
    name, now = registration.id[:63], time.monotonic()
    _, last_refusal = term.refusals.pop(name, (0, ""))
    try:
        if registration.HasField("lease") and registration.lease != term.state.store.lease.encode():
            raise ConflictError(
                f"{name} uses another Redis or database than the balancer, so it gets no cells "
                "and no players; give both the same --redis"
            )
        return term.leader.admit(registration, now)
    except (ConflictError, InputError) as error:
        if str(error) != last_refusal:
            log.warning("refused a member: %s", error)
        term.context.metrics.refused_members.inc()
        term.refusals[name] = now, str(error)
        term.refusals = dict(list(term.refusals.items())[-_REFUSALS_KEPT:])
        raise
    finally:
        term.review_soon()
