import asyncio
from contextlib import suppress

import pytest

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
