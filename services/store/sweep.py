"""Giving the avatars of dead servers to live ones."""

import numpy as np
from redis.asyncio import Redis

from balancer.arrays import Ints
from services.control.messages import Plan
from services.mesh_rows import Rows
from services.store.avatars import HEAD, NO_OWNER, Claims, Orphans, send

_AT_ONCE = 2000
"""Avatars in one script, which holds up all of Redis while it runs."""


def incarnations(plan: Plan) -> Ints:
    """The plan's incarnations by index. The last, for the index −1, is NO_OWNER."""
    return np.array([*(server.incarnation for server in plan.servers), NO_OWNER], np.int32)


def rescue(plan: Plan, orphans: Rows) -> Claims:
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
