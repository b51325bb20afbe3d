"""Giving the avatars of dead servers to live ones."""

import numpy as np
from redis.asyncio import Redis

from zonemesh.arrays import StructArray
from zonemesh.services.protocol.plans import Plan, incarnations
from zonemesh.services.protocol.records import HEAD
from zonemesh.services.store.avatars import Claims, Orphans
from zonemesh.services.store.scripts import send

_AT_ONCE = 2000
"""Avatars in one script, which holds up all of Redis while it runs."""


def rescue(plan: Plan, orphans: StructArray) -> Claims:
    """Claims that give each avatar to the owner of its cell."""
    heads = orphans.copy()
    heads["owner"] = incarnations(plan)[plan.owners[heads["cell"]]]
    return Claims(plan.generation, heads, np.zeros(0, HEAD))


async def sweep(redis: Redis, plan: Plan) -> int:
    """Rescues all avatars whose owner is not live and whose cell's owner is. Says how many."""
    rescued = 0
    while len(orphans := await send(redis, Orphans(plan.generation, _AT_ONCE))):
        claimed = await send(redis, rescue(plan, orphans))
        moved = int((claimed.heads["version"] > orphans["version"]).sum()) if claimed else 0
        rescued += moved
        if not moved:
            break
    return rescued
