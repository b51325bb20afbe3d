"""A fleet of cell servers in one process, which replay a scenario's reports and run no game."""

import asyncio
import time
from itertools import islice

import numpy as np

from zonemesh.balancer.model.load import Frame, Meter
from zonemesh.balancer.model.placement import completed
from zonemesh.balancer.model.snapshot import snapshot_of
from zonemesh.balancer.offline.cases import Case
from zonemesh.services.protocol.load_reports import load_message
from zonemesh.services.protocol.stubs import balancer_pb2 as pb
from zonemesh.services.runtime import event_loop, rpc
from zonemesh.services.runtime.settings import Settings

_FRAMES = 6
"""Played forwards and backwards in turn, so that the crowd keeps moving."""

Script = tuple[list[bytes], bytes]
"""One server's serialised loads, second by second, and its positions."""


def scripts_of(case: Case) -> list[Script]:
    """Reports for the regions of a first plan. They add up to the world's load under any plan."""
    world, frames = case.setup.world, list(islice(case.frames(), _FRAMES + 1))
    owners = completed(snapshot_of(world, next(case.loads()), case.setup.capacities))
    owner = owners[world.cell_of(frames[0].xy)]
    servers = range(len(case.setup.capacities))
    return [_script(case, frames, np.flatnonzero(owner == server)) for server in servers]


def _script(case: Case, frames: list[Frame], own: np.ndarray) -> Script:
    world, xy = case.setup.world, frames[0].xy
    reach = 4 * world.view_radius
    low, high = xy[own].min(0, initial=1e9) - reach, xy[own].max(0, initial=-1e9) + reach
    near = np.flatnonzero(((xy >= low) & (xy <= high)).all(1))
    ids, meter = np.concatenate([own, np.setdiff1d(near, own)]), Meter(world)
    loads = [meter.load(frame.time, ids, frame.xy[ids], len(own)) for frame in frames][1:]
    reports = [pb.Report(status=pb.Status(load=load_message(load))) for load in loads]
    positions = pb.Positions(ids=own.tolist(), xy=xy[own].ravel().tolist())
    played = [report.SerializeToString() for report in reports + reports[-2:0:-1]]
    return played, pb.Report(positions=positions).SerializeToString()


def run(settings: Settings, capacities: tuple[float, ...], scripts: list[Script]) -> None:
    async def run_all() -> None:
        fleet = enumerate(zip(capacities, scripts, strict=True))
        await asyncio.gather(*(_serve(settings, f"cell-{n}", *server) for n, server in fleet))

    event_loop.run(run_all())


async def _serve(settings: Settings, name: str, capacity: float, script: Script) -> None:
    (loads, positions), epoch, turn = script, 0, asyncio.Lock()
    channel = rpc.channel(settings, settings.balancers[0], patient=True)
    attend = channel.stream_stream("/zonemesh.v1.Balancer/Attend", None, pb.Notice.FromString)
    call = attend(metadata=rpc.metadata(settings), wait_for_ready=True)

    async def write(message: bytes) -> None:
        async with turn:
            await call.write(message)

    async def listen() -> None:
        nonlocal epoch
        async for notice in call:
            epoch = max(epoch, notice.plan.epoch)
            if notice.HasField("positions_request"):
                await write(positions)

    registration = pb.Registration(id=name, capacity=capacity)
    await write(pb.Report(registration=registration).SerializeToString())
    listening, second = asyncio.create_task(listen()), 0
    while not listening.done():
        await asyncio.sleep(0.505 - time.time() % 0.5)
        before, second = second, int(time.time())
        # Serialised messages that are joined end to end are read as one.
        load = loads[second % len(loads)] if second != before else b""
        await write(pb.Report(status=pb.Status(epoch=epoch)).SerializeToString() + load)
