"""What every route works with, and how a request that cannot be met is answered."""

import asyncio
import json
from collections import OrderedDict
from dataclasses import dataclass, field
from typing import Annotated, Any

from fastapi import Depends, HTTPException, Request, Response
from fastapi.security import HTTPBearer
from redis.asyncio import Redis

from zonemesh.services.control.api.models import Problem
from zonemesh.services.control.election import Election
from zonemesh.services.control.errors import UnavailableError
from zonemesh.services.control.leader_loop import LeaderLoop
from zonemesh.services.control.planning.leader import Proposal
from zonemesh.services.control.planning.worker import Worker
from zonemesh.services.runtime.credentials import authorises

NO_TOKEN = "this needs the header 'Authorization: Bearer TOKEN', with the balancer's token"


@dataclass
class ApiContext:
    """What the routes of one balancer share."""

    election: Election
    token: str = field(repr=False)
    worker: Worker
    """For requests' heavy work, so that none holds up the leader or its own plans."""
    previews: OrderedDict[str, Proposal] = field(default_factory=OrderedDict)
    strategy_lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    """Held while the strategy or a policy changes, so that the two always fit."""

    @property
    def redis(self) -> Redis:
        """For the game's data. Raises UnavailableError while Redis may lack some of it."""
        term = self.election.current_term()
        if term.leader.reclaiming:
            raise UnavailableError("the servers are writing their avatars to Redis; try again")
        return term.state.store.redis

    def last_term(self) -> LeaderLoop:
        """For reading: without Redis, what was last known is better than nothing."""
        if self.election.term is None:
            raise UnavailableError("there is no leader yet: it is starting, or waiting for Redis")
        return self.election.term


async def _context_of(request: Request) -> ApiContext:
    return request.app.state.context


Api = Annotated[ApiContext, Depends(_context_of)]
_SCHEME = HTTPBearer(
    auto_error=False, description="ZONEMESH_TOKEN, or the file `token` in the data folder."
)


async def _require_token(request: Request, _: Annotated[object, Depends(_SCHEME)]) -> None:
    if not authorises(request.headers.get("authorization", ""), request.app.state.context.token):
        raise HTTPException(401, NO_TOKEN)


WITH_TOKEN = [Depends(_require_token)]
_MEANINGS = {
    400: "The body cannot be read.",
    401: "The token is wrong or missing.",
    404: "There is no such thing.",
    409: "The cluster's present state does not allow it.",
    413: "The body is too large.",
    422: "The request is wrong, or the strategy fails on it.",
    503: "There is no leader that can reach Redis, or it is still taking over.",
}


def problems(*codes: int) -> dict[int | str, dict[str, Any]]:
    """Describes these refusals in a route's documentation."""
    return {code: {"model": Problem, "description": _MEANINGS[code]} for code in codes}


def problem(code: int, detail: str, headers: dict[str, str] | None = None) -> Response:
    hints = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}.get(code, {})
    body = json.dumps({"detail": detail[:1000]})
    return Response(body, code, {**hints, **(headers or {})}, "application/json")
