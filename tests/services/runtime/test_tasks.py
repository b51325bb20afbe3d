import asyncio
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest

from zonemesh.polling import poll_async
from zonemesh.services.launcher.ports import free_port
from zonemesh.services.protocol.plans import Plan
from zonemesh.services.protocol.stubs import balancer_pb2 as pb
from zonemesh.services.runtime.links import Links
from zonemesh.services.runtime.settings import LOOPBACK, Settings
from zonemesh.services.runtime.tasks import run_until_one_ends


def test_a_loop_that_loses_a_cancellation_still_ends_with_the_one_that_failed():
    async def stubborn():
        with suppress(asyncio.CancelledError):
            await asyncio.Event().wait()
        await asyncio.Event().wait()

    async def failing():
        raise ConnectionError

    with pytest.raises(ConnectionError):
        asyncio.run(run_until_one_ends(stubborn, failing))


def test_a_link_that_runs_on_after_its_server_left_is_not_counted_and_ends():
    server = pb.Server(id="gone", incarnation=7, address=f"{LOOPBACK}:{free_port(LOOPBACK)}")
    plan = Plan(1, (server,), np.zeros(1), "")

    class SwallowingLinks(Links):
        async def _exchange(self, link):
            if exchanging.is_set():
                return
            exchanging.set()
            with suppress(asyncio.CancelledError):
                await asyncio.Event().wait()

    async def leave_the_plan():
        links = SwallowingLinks(Settings("secret"), on_failure=lambda: None)
        links.follow(plan)
        links.open(7)
        await exchanging.wait()
        links.follow(replace(plan, servers=()))
        await poll_async(lambda: len(asyncio.all_tasks()) == 1 or links.unreachable, 60)
        return links.unreachable

    exchanging = asyncio.Event()
    assert asyncio.run(leave_the_plan()) == []
